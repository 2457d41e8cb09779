import { yieldToEventLoop } from '../support/timer.js';
import { type CheckpointStore, ConflictError, type Entry } from './store.js';

/** Folding this much takes some tens of milliseconds. */
const PAGE_BYTES = 512 * 1024;
/** Most readers want little, so pages begin small, and grow with what has been read. */
export const FIRST_PAGE_BYTES = 32 * 1024;
/** Escapes can make JSON six times as long as its text. So a page that weighs less than this share was not cut short. */
const LAST_PAGE_SHARE = 1 / 8;

/** A place in one life of a journal. */
export interface Position {
  readonly epoch: string;
  /** How many entries come before it. */
  readonly length: number;
}

/** Some of a journal's entries. */
export interface Page {
  readonly entries: Entry[];
  /** Their weight, and what was asked for. */
  readonly bytes: number;
  readonly maxBytes: number;
  /** Nothing came after them when they were read. */
  readonly isLast: boolean;
}

/** About how many characters a value takes as JSON, at a fraction of the cost of writing it. */
export function weigh(value: unknown): number {
  if (typeof value === 'string') return value.length + 3;
  if (typeof value !== 'object' || value === null) return 6;
  let bytes = 2;
  if (Array.isArray(value)) for (const item of value) bytes += weigh(item);
  else for (const key in value) bytes += key.length + 3 + weigh(value[key as keyof object]);
  return bytes;
}

/** The next entries after a position, or `undefined` if the journal is gone or is no longer of that epoch. */
export async function readPage(
  store: CheckpointStore,
  key: string,
  { epoch, length }: Position,
  maxBytes: number = FIRST_PAGE_BYTES,
): Promise<(Page & { readonly before: Entry | undefined }) | undefined> {
  // Reading the last known entry again shows whether this is still the same journal.
  const read = await store.load(key, Math.max(0, length - 1), maxBytes);
  const before = length > 0 ? read[0] : undefined;
  if (length > 0 && before?.epoch !== epoch) return undefined;
  const entries = before ? read.slice(1) : read;
  const bytes = entries.length > 0 ? weigh(entries) : 0;
  return { entries, bytes, maxBytes, isLast: bytes < maxBytes * LAST_PAGE_SHARE, before };
}

/** The size of the page to ask for after this one. Before a large one, the event loop gets a turn. */
export async function nextPageBytes({ bytes, maxBytes }: Page): Promise<number> {
  if (Math.max(bytes, maxBytes) > PAGE_BYTES / 4) await yieldToEventLoop();
  return Math.min(PAGE_BYTES, 2 * maxBytes);
}

/**
 * A journal from position `from` to its end. Throws a `ConflictError` if
 * it is deleted on the way, or is not of the given `epoch`.
 */
export async function* readPages(
  store: CheckpointStore,
  key: string,
  from: number = 0,
  epoch?: string,
): AsyncGenerator<Entry[], void> {
  epoch ??= from > 0 ? (await store.load(key, from - 1, 1))[0]?.epoch : '';
  if (epoch === undefined) return;
  let position: Position = { epoch, length: from };
  for (let maxBytes = FIRST_PAGE_BYTES; ; ) {
    const page = await readPage(store, key, position, maxBytes);
    if (!page) throw new ConflictError(key);
    const [first] = page.entries;
    if (position.epoch && position.length === 0 && first?.epoch !== epoch) throw new ConflictError(key);
    if (first) yield page.entries;
    if (!first || page.isLast) return;
    position = { epoch: first.epoch, length: position.length + page.entries.length };
    maxBytes = await nextPageBytes(page);
  }
}
