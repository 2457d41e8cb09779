import { misuse } from '../support/options.js';
import { shortRandomId } from '../support/random-id.js';
import { isOver } from './ending.js';
import { isPost, type JournalEntry, toEntry } from './entry.js';
import { SessionState } from './session-state.js';
import type { Entry } from './store.js';

/**
 * A copy of a journal under a new epoch, up to the end of the session's `iterations`-th iteration. Without a count it
 * goes as far as it can: never into a reply with open calls, since both copies would then run them.
 */
export function forkEntries(sessionId: string, entries: readonly Entry[], iterations: number | undefined): Entry[] {
  // What was posted to the original is the original's to act on.
  const facts = entries.filter((entry) => !isPost(entry));
  const state = new SessionState(sessionId);
  let finished = 0;
  let cut = { length: 0, ms: 0, ended: false };
  for (const entry of facts) {
    const before = state.run.last;
    state.replay([entry]);
    const { calls, ending, elapsedMs, last } = state.run;
    if (last && last !== before) finished++;
    if (!calls) cut = { length: state.length, ms: elapsedMs, ended: isOver(ending) };
    if (finished === iterations) break;
  }
  if (cut.length === 0 || (iterations !== undefined && finished < iterations)) {
    throw misuse('sessions.fork', `iterations: the session has finished only ${finished}`);
  }

  const epoch = shortRandomId();
  const copy = facts.slice(0, cut.length).map((entry) => ({ ...withoutJob(entry as JournalEntry), epoch }));
  // A new copy of an old session is not old.
  if (cut.ended) return copy.with(-1, { ...(copy.at(-1) as JournalEntry), at: Date.now() });
  // Without an ending the fork would look crashed, and be resumed at the next boot.
  return [...copy, toEntry({ type: 'end', ending: { status: 'paused', reason: 'forked' } }, epoch, cut.ms, Date.now())];
}

/** A job that is under way belongs to the original too. Left in, its expiry would wake both. */
function withoutJob(entry: JournalEntry): JournalEntry {
  if (entry.type !== 'result' || entry.cause !== 'under-way') return entry;
  const { cause: _, ...rest } = entry;
  return rest;
}
