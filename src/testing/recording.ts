import * as z from 'zod';
import { checkOptions, type Entry, type JournalEntry, readJournal, type Session, type ToolCallPart } from '../index.js';
import { isInterruption } from './loop-texts.js';

/** A recorded session: what `loop.sessions.read` or a store's `load` gave, directly or through JSON. */
export type Journal = readonly Entry[] | Pick<Session, 'sessionId' | 'entries'>;

export type EntryOf<Type extends JournalEntry['type']> = Extract<JournalEntry, { type: Type }>;

const EXPECTED = 'expected a session, or its entries, of which there is at least one';
const entriesSchema = z.array(z.unknown()).min(1, EXPECTED);
const journalSchema = z.union([entriesSchema, z.object({ sessionId: z.string(), entries: entriesSchema })], EXPECTED);

/** Checks a journal. An empty one is refused, since any test would pass on it. */
export function openJournal(owner: string, journal: Journal | undefined): Pick<Session, 'sessionId' | 'entries'> {
  checkOptions(owner, journalSchema, journal);
  const given = journal as Journal;
  return 'sessionId' in given ? readJournal(given.entries, given.sessionId) : readJournal(given, 'recorded');
}

/** Cuts a journal before each entry of the given types. `start` is a piece's position in the whole. */
export function splitAt(
  entries: readonly JournalEntry[],
  ...types: JournalEntry['type'][]
): { start: number; entries: JournalEntry[] }[] {
  const starts = entries.flatMap(({ type }, index) => (types.includes(type) ? [index] : []));
  return starts.map((start, index) => ({ start, entries: entries.slice(start, starts[index + 1]) }));
}

export function ofType<Type extends JournalEntry['type']>(
  entries: readonly JournalEntry[],
  ...types: Type[]
): EntryOf<Type>[] {
  return entries.filter((entry): entry is EntryOf<Type> => types.includes(entry.type as Type));
}

export function callsOf({ content }: EntryOf<'reply'>): ToolCallPart[] {
  return content.filter((part) => part.type === 'tool-call');
}

/**
 * The working time at the check that followed an entry. A journal only bounds it, by the entries on either side, so
 * this is the latest possible time if a condition spoke at that check, and the earliest if none did.
 */
export function checkTimeMs(entries: readonly JournalEntry[], index: number): number {
  const isPassive = (entry: JournalEntry | undefined): boolean =>
    entry?.type === 'steer' || entry?.type === 'deliver' || (entry?.type === 'result' && entry.status === 'skipped');
  let after = index + 1;
  while (isPassive(entries[after])) after++;
  const next = entries[after];
  const spoke =
    next?.type === 'wrap-up' ||
    (next?.type === 'note' && next.source === 'condition') ||
    (next?.type === 'end' && next.ending.status === 'stopped' && !isInterruption(next.ending));
  return spoke ? next.ms + 0.999 : (entries[index]?.ms ?? 0); // `ms` is rounded down
}
