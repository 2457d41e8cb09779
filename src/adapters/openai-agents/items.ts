import type { CallStatus, GuardCall } from '../../index.js';
import { textIn } from '../../stop/guard-adapter.js';
import { isObject } from '../../support/json.js';

/** What is read of the SDK's `AgentInputItem`. */
export interface Item {
  readonly type?: string | undefined;
  readonly role?: string | undefined;
  readonly content?: unknown;
  readonly callId?: string | undefined;
  readonly name?: string | undefined;
  readonly status?: string | undefined;
  readonly arguments?: unknown;
  readonly action?: unknown;
  readonly actions?: unknown;
  readonly operation?: unknown;
  readonly output?: unknown;
}

/**
 * The SDK gives a failed call the status `completed`, so its own words are the only sign. They are those of tool.ts,
 * runner/turnResolution.ts and runner/approvalRejection.ts in @openai/agents-core 0.20.
 */
const SDK_TEXTS: readonly (readonly [RegExp, CallStatus])[] = [
  [/^An error occurred while (running the tool|parsing tool arguments)\b/, 'error'],
  [/^Tool '[^']*' not found\.$/, 'error'],
  [/^Tool '[^']*' timed out after /, 'unknown'],
  [/^Tool execution was not approved\.$/, 'denied'],
];

function isResult({ type = '' }: Item): boolean {
  return type.endsWith('_call_result') || type.endsWith('_call_output');
}

/** The last reply in a prompt, with its results. `started` has the calls, for a prompt that holds only their results. */
export function lastStepIn(
  prompt: readonly Item[],
  started: ReadonlyMap<string | undefined, Item>,
): { text: string; calls: GuardCall[] } {
  const replyEnd = prompt.findLastIndex((item) => item.role !== 'user') + 1;
  const resultsStart = prompt.findLastIndex((item, index) => index < replyEnd && !isResult(item)) + 1;
  const replyStart =
    prompt.findLastIndex((item, index) => index < resultsStart && (item.role === 'user' || isResult(item))) + 1;
  const reply = prompt.slice(replyStart, resultsStart);
  const calls = prompt.slice(resultsStart, replyEnd).map((result): GuardCall => {
    const { callId } = result;
    const call = reply.find((item) => item.callId === callId) ?? started.get(callId);
    const output = isObject(result.output) && result.output.type === 'text' ? result.output.text : result.output;
    const name = result.name ?? call?.type ?? String(result.type);
    // Calls whose input is not known must not look alike.
    return { callId, name, input: call ? inputOf(call) : { callId }, output, status: statusOf(result, output) };
  });
  return { text: reply.map((item) => (item.role === 'assistant' ? textIn(item.content) : '')).join(''), calls };
}

function inputOf(call: Item): unknown {
  if (typeof call.arguments !== 'string') return call.actions ?? call.action ?? call.operation;
  try {
    return JSON.parse(call.arguments);
  } catch {
    return call.arguments;
  }
}

function statusOf({ status }: Item, output: unknown): CallStatus {
  if (status === 'failed' || status === 'incomplete') return 'error';
  return (typeof output === 'string' && SDK_TEXTS.find(([text]) => text.test(output))?.[1]) || 'ok';
}
