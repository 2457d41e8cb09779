import type { JournalEntry } from '../index.js';
import { isInterruption, says } from './loop-texts.js';
import { callsOf } from './recording.js';

export type Check = 'before-model' | 'before-tools';

/** A run just after one of its entries. */
interface Moment {
  readonly index: number;
  readonly entry: JournalEntry;
  /** The entry finishes an iteration. */
  readonly finishes: boolean;
  /** Some call has no result yet. */
  readonly isOpen: boolean;
  /** The check of the conditions that the loop made here. */
  readonly check: Check | undefined;
}

/** Finds where in one run's entries the loop checked its conditions. */
export function* momentsOf(entries: readonly JournalEntry[]): Generator<Moment> {
  let open = 0;
  /** The last reply may be the final one, which is judged and not checked. */
  let answered = false;
  /** The loop has moved on since its last check. */
  let due = false;
  let wrappingUp = false;

  for (const [index, entry] of entries.entries()) {
    const next = entries[index + 1];
    if (entry.type === 'reply') {
      open = callsOf(entry).length;
      answered = entry.finish === 'refusal' || (open === 0 && entry.finish !== 'continue');
    }
    const finishes = (entry.type === 'reply' && open === 0) || (entry.type === 'result' && --open === 0);
    const isReplyToAnswer = answered && (entry.type === 'note' || entry.type === 'deliver');
    if (isReplyToAnswer || (entry.type === 'end' && entry.ending.status !== 'paused')) answered = false;
    wrappingUp ||= entry.type === 'wrap-up';
    due ||= isReplyToAnswer || ['run', 'claim', 'reply', 'compaction'].includes(entry.type);
    due ||= entry.type === 'note' && entry.source === 'files';
    if (entry.type === 'end') due = false;
    if (entry.type === 'result' && finishes) due = !isClosing(entry, next);

    // These are recorded along with their reply or their claim, before the next check.
    const waits =
      says(next, 'cutOff', 'badArguments', 'denied') ||
      (next?.type === 'approval' && next.state === 'granted') ||
      (next?.type === 'note' && next.source === 'retry') ||
      (next?.type === 'end' && next.ending.reason === 'crash_loop');
    const checks: boolean = due && !waits && !answered && !wrappingUp;
    if (checks) due = false;
    yield {
      index,
      entry,
      finishes,
      isOpen: open > 0,
      check: !checks ? undefined : open ? 'before-tools' : 'before-model',
    };
  }
}

/** Whether a result was given only because the run was ending. */
function isClosing(result: JournalEntry & { type: 'result' }, next: JournalEntry | undefined): boolean {
  if (result.status === 'ok' || result.status === 'error') return false;
  if (next?.type !== 'end') return next?.type === 'wrap-up' && result.status === 'skipped';
  return isInterruption(next.ending) || result.status === 'skipped' || says(result, 'endedUnapproved', 'endedUnknown');
}
