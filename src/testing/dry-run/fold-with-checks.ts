import type { SessionState } from '../../journal/session-state.js';
import type { Iteration } from '../../stop/views.js';
import { hasCause, isAnswer, isCarriedUsage, isInterruption, isNotice, type Recorded } from '../recording.js';

/** A run just after one of its entries. */
interface FoldStep {
  readonly index: number;
  /** The iteration that the entry finishes. */
  readonly finished: Iteration | undefined;
  /** The loop checked its conditions here. */
  readonly checks: boolean;
}

/** Folds one run's entries into `state`, one for each step of the iteration, and finds where the loop made its checks. */
export function* foldWithChecks(state: SessionState, entries: readonly Recorded[]): Generator<FoldStep> {
  /** The loop has moved on since its last check. */
  let due = false;
  for (const [index, entry] of entries.entries()) {
    const next = entries[index + 1];
    const hadAnswer = state.run.answer !== undefined;
    const finished = state.apply(entry, entry.ms);
    const { calls, answer, wrapUp, ending, halt } = state.run;

    due ||= hadAnswer || isAnswer(entry) || ['run', 'claim', 'reply', 'compaction'].includes(entry.type);
    due ||= entry.type === 'no-summary' && !(next?.type === 'compaction' && next.overflow);
    due ||= entry.type === 'note' && entry.source === 'files';
    if (entry.type === 'result' && finished) due = !isClosing(entry, next);
    if (ending || halt) due = false;

    const checks: boolean =
      due && !answer && !wrapUp && !state.run.unchecked && !precedesCheck(next, calls !== undefined);
    if (checks) due = false;
    yield { index, finished, checks };
  }
}

/** Whether the loop records this entry on its way to a check. */
function precedesCheck(entry: Recorded | undefined, callsAreOpen: boolean): boolean {
  if (entry?.type === 'end') return entry.ending.reason === 'crash_loop';
  if (entry?.type === 'usage') return isCarriedUsage(entry) || (entry.child !== undefined && !callsAreOpen);
  return isAnswer(entry) || isNotice(entry) || hasCause(entry, 'cut-off', 'bad-arguments');
}

/** Whether a result was given only because the run was ending. */
function isClosing(result: Recorded, next: Recorded | undefined): boolean {
  return hasCause(result, 'run-ended', 'under-way') || (hasCause(result, 'interrupted') && isInterruption(next));
}
