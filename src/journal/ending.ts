import type { JsonObject } from '../support/json.js';

/** A call that waits for a decision or a result, or whose outcome is unknown. */
export interface PendingCall {
  readonly callId: string;
  readonly name: string;
  readonly input: JsonObject;
}

export const FAILURES = [
  'model_error',
  'quota',
  'refused',
  'empty_reply',
  'invalid_output',
  'context_overflow',
  'store_error',
  'superseded',
  'crash_loop',
  'hook_error',
] as const;

/**
 * Why a run failed.
 *
 * - `model_error`, `quota`: the model's retries were used up, or its credit is spent.
 * - `refused`, `empty_reply`, `invalid_output`: the model gave no usable answer.
 * - `context_overflow`: the prompt is too long, even after a cut.
 * - `hook_error`: a `system` function, `beforeRun` or `beforeModel` threw.
 * - `store_error`: the store failed. The session then looks crashed, so fix the cause and call `resume`.
 * - `superseded`: a new message or another process took the session over, or it was deleted.
 * - `crash_loop`: the run crashed `maxCrashes` times without progress. Continue it with `retryFailed`.
 */
export type FailureReason = (typeof FAILURES)[number];

interface WaitingCalls<Call> {
  readonly status: 'paused';
  /** The calls that wait, in this session and its children. Those that need a decision come first. */
  readonly pending: readonly Call[];
  /** When the first of them expires, in milliseconds since 1970. */
  readonly resumeAt?: number | undefined;
}

/**
 * Why a run waits to be taken up again.
 *
 * - `approval`, `waiting`: the calls in `pending` need a decision or a result.
 * - `rate_limited`, `outage`: the provider can be asked again at `resumeAt`.
 * - `suspended`: `run.suspend()` was called, or its runner was closed.
 * - `forked`: the session was forked in the middle of a run. Call `resume` to continue it.
 */
export type Pause<Call = PendingCall> =
  | (WaitingCalls<Call> & {
      readonly reason: 'approval';
      /** The ids in `pending` that wait for a result and not a decision, if there are any. */
      readonly waiting?: readonly string[] | undefined;
    })
  | (WaitingCalls<Call> & { readonly reason: 'waiting' })
  | { readonly status: 'paused'; readonly reason: 'rate_limited'; readonly resumeAt: number }
  | {
      readonly status: 'paused';
      /** The provider is down, and a runner or a driver waits for it. */
      readonly reason: 'outage';
      readonly resumeAt: number;
      /** The last error. */
      readonly message: string;
      /** How long the outage will have lasted at `resumeAt`. */
      readonly totalMs: number;
    }
  | { readonly status: 'paused'; readonly reason: 'suspended' | 'forked' };

/** How a run ended, as the journal records it. */
export type Ending =
  | { readonly status: 'completed'; readonly reason: 'agent_declares_done' }
  | { readonly status: 'stopped'; readonly reason: string; readonly detail: string }
  | { readonly status: 'failed'; readonly reason: FailureReason; readonly message: string }
  | Pause;

/** Whether a run with this ending is over for good, unless it failed and is retried. */
export function isOver(ending: Ending | undefined): ending is Exclude<Ending, Pause> {
  return ending !== undefined && ending.status !== 'paused';
}

/** Whether a run waits only for its provider, until `resumeAt`. */
export function waitsForProvider<Some extends Pick<Ending, 'status' | 'reason'>>(
  ending: Some | undefined,
): ending is Some & Extract<Pause, { reason: 'rate_limited' | 'outage' }> {
  return ending?.status === 'paused' && (ending.reason === 'rate_limited' || ending.reason === 'outage');
}
