import * as z from 'zod/mini';
import { isPost, type JournalEntry, type ResultCause, type RunFact } from '../journal/entry.js';
import { withTypedFields } from '../journal/format-1.js';
import { parseEntry } from '../journal/parse.js';
import { fold } from '../journal/session-state.js';
import type { Entry } from '../journal/store.js';
import { PARENT_LIMIT } from '../loop/options.js';
import type { Session } from '../sessions/sessions.js';
import { checkOptions } from '../support/options.js';

/** A recorded session: what `loop.sessions.read` or a store's `load` gave, directly or through JSON. */
export type Journal = readonly Entry[] | Pick<Session, 'sessionId' | 'entries'>;

/** An entry that a run wrote, and its position in the journal. */
export type Recorded = JournalEntry & RunFact & { readonly position: number };

/** What the runs of a session wrote. Posts are left out, since a run records each one that it takes up. */
export interface Recording {
  readonly sessionId: string;
  readonly entries: readonly Recorded[];
}

const EXPECTED = 'expected a session, or its entries, of which there is at least one';
const entriesSchema = z.array(z.unknown()).check(z.minLength(1, EXPECTED));
const journalSchema = z.union([entriesSchema, z.object({ sessionId: z.string(), entries: entriesSchema })], EXPECTED);

/** Checks and copies a journal. An empty one is refused, since any test would pass on it. */
export function openJournal(owner: string, journal: Journal | undefined): Recording {
  checkOptions(owner, journalSchema, journal);
  const given = journal as Journal;
  const { sessionId, entries } = 'sessionId' in given ? given : { sessionId: 'recorded', entries: given };
  fold(sessionId, entries);
  const read = (stored: Entry, position: number): Recorded[] => {
    const entry = withTypedFields(parseEntry(stored, sessionId, position));
    return isPost(entry) ? [] : [{ ...entry, position }];
  };
  return { sessionId, entries: entries.flatMap(read) };
}

/** Cuts a journal before each entry of the given types. */
export function splitAt(entries: readonly Recorded[], ...types: Recorded['type'][]): Recorded[][] {
  const starts = entries.flatMap(({ type }, index) => (types.includes(type) ? [index] : []));
  return starts.map((start, index) => entries.slice(start, starts[index + 1]));
}

export function ofType<Some extends JournalEntry, Type extends Some['type']>(
  entries: readonly Some[],
  ...types: Type[]
): Extract<Some, { type: Type }>[] {
  return entries.filter((entry): entry is Extract<Some, { type: Type }> => types.includes(entry.type as Type));
}

export function hasCause(entry: RunFact | undefined, ...causes: ResultCause[]): boolean {
  return entry?.type === 'result' && causes.includes(entry.cause as ResultCause);
}

/** Whether an entry is what a waiting call was given: a decision, a result from outside, or its expiry. */
export function isAnswer(entry: RunFact | undefined): boolean {
  return entry?.type === 'approval' ? entry.state === 'granted' : hasCause(entry, 'denied', 'resolved', 'expired');
}

/** Whether an entry is a note that the loop gives before its check, whatever the agent's options are. */
export function isNews(entry: RunFact | undefined): boolean {
  return entry?.type === 'note' && ['retry', 'outcome', 'expired', 'unknown'].includes(entry.source);
}

/** Whether an entry is the sum that a subagent spent just before a crash, which a run counts as it is taken up. */
export function isCarriedUsage(entry: RunFact | undefined): boolean {
  return entry?.type === 'usage' && entry.usage.totalTokens !== undefined;
}

/** Whether an entry is an ending that came from outside the agent. */
export function isInterruption(entry: RunFact | undefined): boolean {
  return entry?.type === 'end' && (entry.interrupted || ['forked', PARENT_LIMIT].includes(entry.ending.reason));
}

/**
 * The working time at the check that followed an entry. A journal only bounds it, by the entries on either side, so
 * this is the latest possible time if a condition spoke at that check, and the earliest if none did.
 */
export function checkTimeMs(entries: readonly Recorded[], index: number): number {
  const isPassive = (entry: Recorded | undefined): boolean =>
    entry?.type === 'steer' || entry?.type === 'deliver' || hasCause(entry, 'run-ended');
  let after = index + 1;
  while (isPassive(entries[after])) after++;
  const next = entries[after];
  const spoke =
    next?.type === 'wrap-up' ||
    (next?.type === 'note' && next.source === 'condition') ||
    (next?.type === 'end' && next.ending.status === 'stopped' && !isInterruption(next));
  return spoke ? next.ms + 0.999 : (entries[index]?.ms ?? 0); // `ms` is rounded down
}
