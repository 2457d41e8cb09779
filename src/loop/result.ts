import type { Ending, FailureReason, Pause, PendingCall } from '../journal/ending.js';
import type { SessionState } from '../journal/session-state.js';
import type { Message } from '../model/message.js';
import type { Usage } from '../model/usage.js';
import type { Stop } from '../stop/monitor.js';
import { describeError, hasCode, toError } from '../support/errors.js';
import { maskError } from '../support/mask-error.js';
import { clip } from '../support/text.js';

/** The reasons for which the library's own conditions and interruptions stop a run. */
export type StopReason =
  | 'max_iterations'
  | 'timeout'
  | 'user_interrupted'
  | 'error_threshold'
  | 'stuck'
  | 'tool_called'
  | 'max_tokens'
  | 'max_cost';

interface RunSummary {
  readonly sessionId: string;
  /** The name of the agent that has the conversation, if it has a name. */
  readonly agent?: string;
  /** The session's history as the model would next see it. It can always be sent as it is. */
  readonly messages: Message[];
  /** Finished iterations of this run. */
  readonly iterations: number;
  readonly usage: Usage;
}

interface Stopped<Reason> {
  readonly status: 'stopped';
  readonly reason: Reason;
  readonly detail: string;
  readonly output: string;
}

/** A reason of the host's own can be any string. With these keys, a test of `reason` alone still narrows the result. */
type NoOtherFields = { readonly [Key in 'pending' | 'waiting' | 'resumeAt' | 'error' | 'message' | 'totalMs']: never };

/** How a run ended. Narrow it by `status`. Unless it completed, `output` is the wrap-up answer, or else empty. */
export type RunResult<Output = string, Reason extends string = string, Call = PendingCall> = RunSummary &
  (
    | { readonly status: 'completed'; readonly reason: 'agent_declares_done'; readonly output: Output }
    | Stopped<StopReason>
    | (Stopped<Reason> & NoOtherFields)
    | { readonly status: 'failed'; readonly reason: FailureReason; readonly error: Error; readonly output: string }
    | (Pause<Call> & { readonly output: string })
  );

/** An ending, with what only the live run has: the parsed answer, and the error as it was thrown. */
export interface Outcome {
  readonly ending: Ending;
  readonly output?: unknown;
  readonly error?: Error;
  /** It came from outside, and cut short whatever was under way. */
  readonly interrupted?: boolean;
}

const MAX_MESSAGE_CHARS = 2000;

export function completed(output: unknown): Outcome {
  return { ending: { status: 'completed', reason: 'agent_declares_done' }, output };
}

export function stopped({ reason, detail }: Stop): Outcome {
  return { ending: { status: 'stopped', reason, detail } };
}

export function storeFailure(error: unknown): Outcome {
  return failed(hasCode(error, 'conflict') ? 'superseded' : 'store_error', error);
}

/** Whether a run ended because it lost its journal, so that its ending is not stored. */
export function isLost({ status, reason }: Pick<Ending, 'status' | 'reason'>): boolean {
  return status === 'failed' && (reason === 'store_error' || reason === 'superseded');
}

export function failed(reason: FailureReason, thrown: unknown): Outcome {
  const message = clip(describeError(thrown), MAX_MESSAGE_CHARS);
  return { ending: { status: 'failed', reason, message }, error: maskError(toError(thrown)) };
}

export function toResult(state: SessionState, { ending, output, error }: Outcome): RunResult<unknown> {
  const { iterations, usage, text, wrapUp } = state.run;
  const summary = { messages: state.sendableHistory(), iterations, usage: { ...usage }, sessionId: state.sessionId };
  const agent = (state.active ?? state.agent)?.name;
  if (agent !== undefined) Object.assign(summary, { agent });
  switch (ending.status) {
    case 'completed':
      return { ...ending, output, ...summary };
    case 'failed':
      return {
        status: 'failed',
        reason: ending.reason,
        error: error ?? new Error(ending.message),
        output: '',
        ...summary,
      };
    default:
      return { ...ending, output: wrapUp?.answered ? text : '', ...summary } as RunResult<unknown>;
  }
}

/** What a result says about its reason, in words; empty if the reason says it all. */
export function explain(result: RunResult<unknown>): string {
  if (result.status === 'failed') return describeError(result.error);
  if (result.status === 'stopped') return result.detail;
  if (result.reason === 'outage') return result.message;
  return 'pending' in result ? result.pending.map(({ name, callId }) => `${name} (${callId})`).join(', ') : '';
}
