import { asText } from '../support/json.js';
import type { CallOutcome, CallResult, ResultCause } from './entry.js';
import type { Job, OpenCall } from './run-state.js';

export function unknownResult(name: string, cause: ResultCause, detail: string): CallResult {
  const output =
    `Outcome unknown: ${detail}. The call to ${name} had started, so it may have happened, or may still be running. ` +
    'Check before you repeat it.';
  return { status: 'unknown', output, cause, detail };
}

/** The result of a call that its run will not get back to. */
export function abandonedResult({ part, attempts, approval }: OpenCall, why: string): CallResult {
  if (attempts > 0) return unknownResult(part.name, 'run-ended', why);
  return approval?.state === 'asked'
    ? { status: 'denied', output: `Not run: it was not approved, and ${why}.`, cause: 'run-ended' }
    : { status: 'skipped', output: `Not run: ${why}.`, cause: 'run-ended' };
}

export const UNDER_WAY: CallResult = {
  status: 'ok',
  output: 'This call is still under way. You will be told its outcome later, so do not make it again.',
  cause: 'under-way',
};

export function deniedResult(reason: string | undefined): CallResult {
  return { status: 'denied', output: `Denied by the user. ${reason ?? ''}`.trim(), cause: 'denied', detail: reason };
}

export function outcomeResult(name: string, outcome: CallOutcome, cause: ResultCause): CallResult {
  if (outcome.error === undefined) return { status: 'ok', output: outcome.output, files: outcome.files, cause };
  return { status: 'error', output: `${name} failed: ${outcome.error}`, cause, detail: outcome.error };
}

/** The result of a call whose wait for a result has run out. */
export function expiredResult({ part, attempts, wait }: Job): CallResult {
  if (wait?.onExpiry) return outcomeResult(part.name, wait.onExpiry, 'expired');
  if (attempts > 0) return unknownResult(part.name, 'expired', 'no result came in time');
  return { status: 'error', output: `No result for ${part.name} came in time.`, cause: 'expired' };
}

/** What a history shows for a call that has no result yet. */
export function placeholderResult(call: OpenCall): CallResult {
  if (call.approval?.state === 'asked') return { status: 'skipped', output: 'Not run: it is waiting for approval.' };
  if (call.wait || call.child) return { status: 'skipped', output: 'No result yet: the call is waiting for it.' };
  return abandonedResult(call, 'the run is unfinished');
}

/** Tells the model of a result that came after its call was closed. */
export function lateResultText(name: string, callId: string, { status, output, files }: CallResult): string {
  const more = files ? `\n[${files.length} files left out]` : '';
  return `Your earlier call to ${name} (${callId}) now has its result (${status}): ${asText(output)}${more}`;
}
