import type { FilePart, Json, JsonObject, ToolCallPart, ToolMessage } from '../../../index.js';
import { asText, isObject } from '../../../support/json.js';

/**
 * A tool that OpenAI defines and the loop runs. Its call and its result are items of their own kind, and
 * `@ai-sdk/openai` throws on, or sends as an unmatched function result, whatever does not have their shape.
 */
interface ClientTool {
  takes(input: JsonObject): boolean;
  /** The field of the input that repeats the call's id. */
  readonly idField?: string;
  isOutput(output: Readonly<Record<string, unknown>>): boolean;
  /** Any other result, such as an error or a denial, in the tool's own shape. */
  wrap(text: string, succeeded: boolean, image: FilePart | undefined): Json;
  /** That shape has no room for the text. */
  readonly dropsText?: boolean;
}

/** One transparent pixel. */
const BLANK_PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==';

/** By the id of the provider's tool. */
export const CLIENT_TOOLS: Readonly<Record<string, ClientTool>> = {
  'openai.apply_patch': {
    takes: ({ callId, operation }) => typeof callId === 'string' && isObject(operation),
    idField: 'callId',
    isOutput: ({ status, output = '' }) =>
      (status === 'completed' || status === 'failed') && typeof output === 'string',
    wrap: (output, succeeded) => ({ status: succeeded ? 'completed' : 'failed', output }),
  },
  'openai.shell': {
    takes: ({ action }) => Array.isArray(Object(action).commands),
    isOutput: ({ output }) => Array.isArray(output) && output.every((each) => isObject(Object(each).outcome)),
    wrap: (text, succeeded) => {
      const streams = succeeded ? { stdout: text, stderr: '' } : { stdout: '', stderr: text };
      return { output: [{ ...streams, outcome: { type: 'exit', exitCode: succeeded ? 0 : 1 } }] };
    },
  },
  'openai.local_shell': {
    takes: ({ action }) => Array.isArray(Object(action).command),
    isOutput: ({ output }) => typeof output === 'string',
    wrap: (output) => ({ output }),
  },
  'openai.tool_search': {
    takes: () => true,
    idField: 'call_id',
    isOutput: ({ tools }) => Array.isArray(tools),
    wrap: () => ({ tools: [] }),
    dropsText: true,
  },
  'openai.computer': {
    takes: ({ actions, pendingSafetyChecks }) => Array.isArray(actions) && Array.isArray(pendingSafetyChecks),
    isOutput: ({ output }) => Object(output).type === 'computer_screenshot',
    wrap: (_text, _succeeded, image) => {
      const imageUrl = `data:${image?.mediaType ?? 'image/png'};base64,${image?.data ?? BLANK_PNG}`;
      return { output: { type: 'computer_screenshot', imageUrl } };
    },
    dropsText: true,
  },
};

export function clientInput({ idField }: ClientTool, { input }: ToolCallPart, id: string): JsonObject {
  return idField && input[idField] ? { ...input, [idField]: id } : input;
}

/** A result in the tool's shape, and the text that must follow in a user message if the shape cannot hold it. */
export function clientOutput(tool: ClientTool, { status, output, files }: ToolMessage): { value: Json; note?: string } {
  if (status === 'ok' && isObject(output) && tool.isOutput(output)) return { value: output };
  const text = asText(output);
  const image = files?.find(({ mediaType }) => mediaType.startsWith('image/'));
  return { value: tool.wrap(text, status === 'ok', image), note: tool.dropsText ? text : undefined };
}
