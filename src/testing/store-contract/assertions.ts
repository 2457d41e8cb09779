import { type CheckpointStore, ConflictError, describeError, type Entry } from '../../index.js';
import { describeDifference, firstDifference, show } from '../difference.js';

export const RACERS = 8;

export function assertSame(what: string, expected: unknown, actual: unknown): void {
  const difference = firstDifference(expected, actual);
  if (difference) throw new Error(`${what}: ${describeDifference(difference)}`);
}

export async function assertEntries(store: CheckpointStore, id: string, entries: readonly Entry[]): Promise<void> {
  assertSame(`load of ${show(id)}`, entries, await store.load(id));
}

export async function assertIds(store: CheckpointStore, ids: readonly string[]): Promise<void> {
  const listed: string[] = [];
  for await (const id of store.list()) listed.push(id);
  assertSame('the sorted list', ids.toSorted(), listed.sort());
}

export async function assertConflict(what: string, append: Promise<void>): Promise<void> {
  if (await won(what, append)) throw new Error(`${what} succeeded, but must reject with ConflictError`);
}

async function won(what: string, append: Promise<void>): Promise<boolean> {
  try {
    await append;
    return true;
  } catch (error) {
    if (error instanceof ConflictError) return false;
    throw new Error(`${what} must reject with ConflictError, not with: ${describeError(error)}`);
  }
}

/** Starts several appends at one position, and gives the entries of the only winner. */
export async function race(
  stores: CheckpointStore[],
  at: number,
  entriesOf: (racer: number) => Entry[],
): Promise<Entry[]> {
  const outcomes = await settleAll(
    Array.from({ length: RACERS }, (_, racer) => {
      const store = stores[racer % stores.length] as CheckpointStore;
      return won('an append that loses a race', store.append('a', at, entriesOf(racer)));
    }),
  );
  assertSame(`the number of winners at position ${at}`, 1, outcomes.filter(Boolean).length);
  return entriesOf(outcomes.indexOf(true));
}

/** Like `Promise.all`, but leaves no work running when it rejects. */
export async function settleAll<T>(work: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
