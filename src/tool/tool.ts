import * as z from 'zod/mini';
import type { Message } from '../model/message.js';
import type { ModelUsage } from '../model/usage.js';
import { policyOption, type RetryPolicy } from '../retry/retry-policy.js';
import { amount, callback, checkOptions, misuse, timeLimit } from '../support/options.js';
import type { Awaitable } from '../support/scope.js';
import { flattenSchema } from './flatten.js';
import { withPlainReading } from './plain-reading.js';
import { type CompiledSchema, compileSchema, type JsonSchema, type StandardSchema } from './schema.js';
import type { Wait, WaitOptions } from './wait.js';

/** What every hook of the host is given. */
export interface HookCall<Context = unknown> {
  readonly sessionId: string;
  /** The `context` that was passed to the run. It is never stored. */
  readonly context: Context;
  /** Aborts when the run is interrupted, or a tool's own time is up. */
  readonly signal: AbortSignal;
}

/** What one attempt at a tool call is given. Annotate it, as `ToolCall<MyContext>`, to type the run's context. */
export interface ToolCall<Context = unknown> extends HookCall<Context> {
  readonly callId: string;
  /**
   * The same for every attempt at this call, in any process. Pass it to APIs that take one. No other call has it,
   * except an idempotent tool's equal call after an unknown outcome.
   */
  readonly idempotencyKey: string;
  /** Counts from 1, and goes on counting after a restart. */
  readonly attempt: number;
  /** The history so far, fit to send: a call with no result yet has a stand-in. Each read copies the list. */
  readonly messages: readonly Message[];
  /** Counts a model call of the tool's own against the run's budgets. Resolves to whether the run may spend more. */
  reportUsage(usage: ModelUsage, modelId?: string): Promise<boolean>;
  /** Emits a `progress` event. The value is not stored, and the model does not see it. */
  progress(value: unknown): void;
  /**
   * Return this to leave the call waiting for `sessions.resolve`, or until it expires. The run pauses meanwhile. The
   * wait is not working time. A result that arrives before `execute` returns is kept, and an expired call can still be
   * resolved. A person's message does not cancel the job: the model hears its outcome later, in a new run if need be.
   */
  wait(options?: WaitOptions): Wait;
}

/** Everything about a tool but its schema. */
export interface ToolBehaviour<Input, Context> {
  /** Tells the model what the tool is for. */
  readonly description?: string | undefined;
  /**
   * Does the work. The model reads what it returns or throws; see `withFiles` for images. Without `execute`, each call
   * waits for `sessions.resolve`. If it is a generator, each value is progress, and the last is the result.
   *
   * The result is copied into JSON. Dates and BigInts become strings, `NaN` and `undefined` become `null`, and Maps
   * and Sets keep their content. Keys are masked in errors, but a result is stored as it is. A result, an input or a
   * message may nest 100 levels, and hold 2,000,000 values and 100,000,000 characters.
   */
  readonly execute?: ((input: Input, call: ToolCall<Context>) => unknown) | undefined;
  /** Running it twice with one `idempotencyKey` does no harm, so it is retried and rerun after a crash. */
  readonly idempotent?: boolean | undefined;
  /** The time limit of each attempt. Default: the run's deadline alone. At most 2^31 - 1, or `Infinity`. */
  readonly timeoutMs?: number | undefined;
  /**
   * Replaces the loop's `retry.tools` for this tool. Unless the tool is `idempotent`, a call is never retried after an
   * error that leaves its outcome unknown.
   */
  readonly retry?: RetryPolicy | undefined;
  /**
   * Pauses the run until a person decides. Give `true`, or a function of the input. A hook cannot waive it. The
   * reply's other calls run meanwhile, unless they come after an `exclusive` one.
   *
   * `pending` shows the input with its defaults filled in, and that input runs. If a new version of the schema would
   * change it, the loop asks again under a new `callId`.
   */
  readonly needsApproval?:
    | boolean
    | ((input: Input, call: HookCall<Context> & Pick<ToolCall, 'callId' | 'messages'>) => Awaitable<boolean>)
    | undefined;
  /**
   * How long a call waits for its approval or, without `execute`, for its result. Default: for ever. An approval that
   * expires is denied, and a result that does is an error.
   */
  readonly expiresAfterMs?: number | undefined;
  /** A successful result is the run's answer, so the model is not asked again. `output` and `verify` still check it. */
  readonly final?: boolean | undefined;
  /** Runs alone: after the earlier calls of its reply, and before the later ones. */
  readonly exclusive?: boolean | undefined;
  /**
   * Repeating a call is how this tool is used, so `stuck()` ignores it. Mark a `sleep` tool that goes with it too. The
   * other limits still apply.
   */
  readonly polling?: boolean | undefined;
  /** Reuses a successful result for equal input, within one run. */
  readonly cache?: boolean | undefined;
}

/** The argument of `tool`. */
export interface ToolOptions<Input, Context, Accepted = unknown> extends ToolBehaviour<Input, Context> {
  /**
   * The schema of the arguments, which are always an object. Default: none. A plain JSON Schema gives no type, so name
   * one: `tool<{ city: string }>({ … })`.
   *
   * A top-level union is shown to the model as one object, with the exact rule in the description. If arguments fail
   * the schema, the loop tries them again with JSON text parsed, and `null` as absent.
   */
  readonly input?: StandardSchema<Input, Accepted> | JsonSchema | undefined;
  /** What the model is shown in place of `input`, for a schema that only validates. One from `zod/v3` is an example. */
  readonly jsonSchema?: JsonSchema | undefined;
}

/** A checked tool. `Tool` with no arguments stands for any tool that needs no context. */
export interface Tool<Input = never, Context = unknown, Accepted = unknown> extends ToolBehaviour<Input, Context> {
  /** `accepts` is for types alone: the arguments as the model gives them, before any default or transform. */
  readonly schema: CompiledSchema<unknown> & { readonly accepts?: Accepted };
}

/** A tool that has an `execute`, which a test may call directly. */
export interface Executing<Input, Context> {
  readonly execute: (input: Input, call: ToolCall<Context>) => unknown;
}

const flag = z.optional(z.boolean());

const behaviourShape = {
  description: z.optional(z.string()),
  execute: z.optional(callback),
  idempotent: flag,
  timeoutMs: z.optional(timeLimit),
  retry: z.optional(policyOption),
  needsApproval: z.optional(z.union([z.boolean(), callback], 'expected a boolean or a function')),
  expiresAfterMs: z.optional(amount),
  final: flag,
  exclusive: flag,
  polling: flag,
  cache: flag,
};

const optionsSchema = z.strictObject({
  ...behaviourShape,
  input: z.optional(z.unknown()),
  jsonSchema: z.optional(z.looseObject({})),
});

export const toolOption: z.ZodMiniType<unknown> = z.pipe(
  z.looseObject(
    { schema: z.object({}, 'expected the result of tool({ … })') },
    'expected the result of tool({ … }); give a function as its `execute`: tool({ description, input, execute })',
  ),
  z.strictObject({ ...behaviourShape, schema: z.object({}) }),
);

/**
 * Defines a tool. The schema gives `execute` its input type. The options that are true or false are all off by
 * default.
 */
export function tool<Input = Record<string, unknown>, Context = unknown, Accepted = unknown>(
  options: ToolOptions<Input, Context, Accepted> & Executing<Input, Context>,
): Tool<Input, Context, Accepted> & Executing<Input, Context>;
export function tool<Input = Record<string, unknown>, Context = unknown, Accepted = unknown>(
  options: ToolOptions<Input, Context, Accepted>,
): Tool<Input, Context, Accepted>;
export function tool<Input, Context>(options: ToolOptions<Input, Context>): Tool<Input, Context> {
  checkOptions('tool', optionsSchema, options);
  const { jsonSchema, input = jsonSchema ?? { type: 'object', properties: {} }, ...behaviour } = options;
  const { json, validate } = compileSchema('tool', 'input', input, jsonSchema);
  const flat = flattenSchema(json);
  if (!flat) throw misuse('tool', 'input: expected the schema of an object, since providers send arguments as one');
  if (flat.rule) behaviour.description = `${behaviour.description ?? ''}\n\n${flat.rule}`.trim();
  return { ...behaviour, schema: { json: flat.json, validate: withPlainReading({ json, validate }) } };
}
