import * as z from 'zod/mini';
import { type StandardSchema, type Tool, type ToolCall, tool, withFiles } from '../../index.js';
import { describeError } from '../../support/errors.js';
import { asText } from '../../support/json.js';
import { callback, checkOptions, describeIssues, misuse } from '../../support/options.js';
import { isThenable } from '../../support/scope.js';
import { printable } from '../../support/text.js';
import { readToolOutput } from './history/content.js';
import { toModelMessages } from './history/to-model-messages.js';

/** What is read of an AI SDK tool. */
interface AiSdkTool {
  readonly type?: string;
  readonly isProviderExecuted?: boolean;
  readonly description?: string;
  readonly inputSchema?: unknown;
  readonly contextSchema?: unknown;
  readonly replay?: 'never' | 'safe';
  readonly needsApproval?: boolean | ((input: unknown, options: object) => boolean | PromiseLike<boolean>);
  execute?(input: unknown, options: object): unknown;
  toModelOutput?(options: { toolCallId: string; input: unknown; output: unknown }): unknown;
}

/** What the AI SDK's `jsonSchema` and `zodSchema` give. */
interface AiSdkSchema {
  readonly jsonSchema: Record<string, unknown>;
  validate?(value: unknown): PromiseLike<{ success: boolean; value?: unknown; error?: unknown }>;
}

/** What the loop gives to both `execute` and `needsApproval`. */
type Given = Pick<ToolCall, 'callId' | 'context' | 'signal' | 'messages'>;

const toolShape = z.looseObject(
  {
    description: z.optional(z.string('expected text, since a loop describes its tools once')),
    inputSchema: z.custom(Boolean, 'expected the schema of an AI SDK tool'),
    execute: z.optional(callback),
    toModelOutput: z.optional(callback),
    replay: z.optional(z.enum(['never', 'safe'])),
  },
  'expected an AI SDK tool',
);

/**
 * AI SDK tools as tools of a loop, with their validation, `needsApproval`, `toModelOutput` and progress. One with
 * `replay: 'safe'` is `idempotent`, and any other runs at most once.
 */
export function fromAiSdkTools<Tools extends { readonly [name: string]: object }>(
  tools: Tools,
): { [Name in keyof Tools]: Tool } {
  checkOptions('fromAiSdkTools', z.record(z.string(), toolShape), tools);
  const converted = Object.entries(tools).map(([name, given]) => {
    try {
      return [name, convert(given)];
    } catch (error) {
      throw misuse('fromAiSdkTools', `${printable(name)}: ${describeError(error)}`);
    }
  });
  return Object.fromEntries(converted);
}

function convert(given: AiSdkTool): Tool {
  const { description, needsApproval, execute } = given;
  if (given.type === 'provider' && (given.isProviderExecuted ?? !execute))
    throw new Error('the provider runs this tool, so pass it to aiSdkModel in `providerTools`');
  if (given.toModelOutput && !execute)
    throw new Error('`toModelOutput` needs an `execute`. Change a posted result with an `afterCall` hook');
  const contextSchema = given.contextSchema ? validatorOf(resolved(given.contextSchema)) : undefined;
  const schema = resolved(given.inputSchema);
  const jsonSchema = '~standard' in schema ? undefined : schema.jsonSchema;
  if (isThenable(jsonSchema)) throw new Error('its JSON Schema is a promise. Await it first');

  return tool<unknown>({
    description,
    input: validatorOf(schema),
    jsonSchema,
    idempotent: given.replay === 'safe',
    needsApproval:
      typeof needsApproval === 'function'
        ? async (input, call) => needsApproval.call(given, input, await optionsFor(call, contextSchema))
        : needsApproval,
    execute: execute && (async (input, call) => run(given, input, call, await optionsFor(call, contextSchema))),
  });
}

/** A schema may be given as a function that makes it. ArkType's schemas are functions too. */
function resolved(schema: unknown): StandardSchema | AiSdkSchema {
  return typeof schema === 'function' && !('~standard' in schema) ? schema() : (schema as AiSdkSchema);
}

function validatorOf(schema: StandardSchema | AiSdkSchema): StandardSchema | undefined {
  if ('~standard' in schema) return schema;
  const { validate } = schema;
  if (!validate) return undefined;
  return {
    '~standard': {
      async validate(input) {
        const { success, value, error } = await validate(input);
        return success ? { value } : { issues: [{ message: describeError(error) }] };
      },
    },
  };
}

async function optionsFor(call: Given, contextSchema: StandardSchema | undefined): Promise<object> {
  const checked = (await contextSchema?.['~standard'].validate(call.context)) ?? { value: call.context };
  if (checked.issues) throw misuse('contextSchema', describeIssues(checked.issues));
  return {
    context: checked.value,
    experimental_context: checked.value,
    abortSignal: call.signal,
    toolCallId: call.callId,
    // As in the AI SDK, the history ends before the reply that made the call.
    get messages(): unknown {
      const { messages } = call;
      return toModelMessages(
        messages.slice(
          0,
          messages.findLastIndex(({ role }) => role === 'assistant'),
        ),
      );
    },
  };
}

async function run(given: AiSdkTool, input: unknown, call: ToolCall, options: object): Promise<unknown> {
  call.signal.throwIfAborted();
  let output = await given.execute?.(input, options);
  if (Symbol.asyncIterator in Object(output)) {
    const values = output as AsyncIterable<unknown>;
    output = undefined;
    for await (output of values) {
      call.signal.throwIfAborted();
      call.progress(output);
    }
  }
  if (!given.toModelOutput) return output;

  let result: ReturnType<typeof readToolOutput>;
  try {
    result = readToolOutput(await given.toModelOutput({ toolCallId: call.callId, input, output }));
  } catch (error) {
    throw new Error('It ran, so do not run it again, but its `toModelOutput` failed', { cause: error });
  }
  if (result.status !== 'ok') throw new Error(asText(result.output));
  return result.files ? withFiles(result.output, result.files) : result.output;
}
