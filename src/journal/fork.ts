import { misuse } from '../support/options.js';
import { randomId } from '../support/random-id.js';
import { JOURNAL_VERSION, type JournalEntry } from './entry.js';
import { SessionState } from './session-state.js';
import type { Entry } from './store.js';

/**
 * A copy of a journal under a new epoch, up to the end of the session's `iterations`-th iteration. Without a count it
 * goes as far as it can: never into a reply with open calls, since both copies would then run them.
 */
export function forkEntries(sessionId: string, entries: readonly Entry[], iterations: number | undefined): Entry[] {
  const state = new SessionState(sessionId);
  let finished = 0;
  let cut = { length: 0, ms: 0, ended: false };
  for (const entry of entries) {
    finished += state.replay([entry]).length;
    const { calls, ending, elapsedMs } = state.run;
    if (!calls)
      cut = { length: state.length, ms: elapsedMs, ended: ending !== undefined && ending.status !== 'paused' };
    if (finished === iterations) break;
  }
  if (iterations !== undefined && finished < iterations) {
    throw misuse('sessions.fork', `iterations: the session has finished only ${finished}`);
  }

  const epoch = randomId();
  const copy = entries.slice(0, cut.length).map((entry) => ({ ...entry, epoch }));
  if (cut.ended) return copy;
  // Without an ending the fork would look crashed, and be resumed at the next boot.
  const ending = { status: 'paused', reason: 'forked' } as const;
  const end: JournalEntry = { v: JOURNAL_VERSION, epoch, ms: cut.ms, type: 'end', at: Date.now(), ending };
  return [...copy, end];
}
