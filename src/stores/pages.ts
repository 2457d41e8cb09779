import { setImmediate } from 'node:timers/promises';
import { type Entry, LoopwrightError } from '../index.js';
import { printable } from '../support/text.js';

/** How much a whole load reads before other work gets to run. */
const CHUNK_BYTES = 2_000_000;

/**
 * Gathers whole appends, from the one that holds the position `from`, until those after it take `maxBytes`. Sizes are
 * in characters. There are never more of those than bytes, so a full page is full by either measure.
 */
export class Page {
  readonly entries: Entry[] = [];
  readonly from: number;
  readonly maxBytes: number;
  #size = 0;

  constructor(from: number, maxBytes: number) {
    this.from = from;
    this.maxBytes = Math.max(1, maxBytes);
  }

  get isFull(): boolean {
    return this.#size >= this.maxBytes;
  }

  /** `at` is the position of the append's first entry, and `size` is the length of its entries as JSON. */
  add(at: number, entries: readonly Entry[], size: number): void {
    if (at > this.from) this.#size += size;
    for (let index = Math.max(0, this.from - at); index < entries.length; index++) {
      this.entries.push(entries[index] as Entry);
    }
  }
}

/** `load` of a store that can fill a page. With no limit, it reads one page after another. */
export async function loadPages(from: number, maxBytes: number, fill: (page: Page) => unknown): Promise<Entry[]> {
  let page = new Page(from, maxBytes === Infinity ? CHUNK_BYTES : maxBytes);
  await fill(page);
  const { entries } = page;
  if (maxBytes !== Infinity || !page.isFull) return entries;

  while (page.isFull) {
    await setImmediate();
    page = new Page(from + entries.length, CHUNK_BYTES);
    await fill(page);
    for (const entry of page.entries) entries.push(entry);
  }
  // The journal may have been deleted, or begun again, between two pages.
  page = new Page(from, 0);
  await fill(page);
  return page.entries[0]?.epoch === entries[0]?.epoch ? entries : loadPages(from, maxBytes, fill);
}

/**
 * Fills a page from the rows of `loopwright_journal`, in order. Each has a position and the JSON of an append, and
 * may have the size that the database counted for it.
 */
export function fillFromRows(page: Page, id: string, rows: Iterable<readonly unknown[]>): void {
  let length: number | undefined;
  for (const [column, json, size] of rows) {
    const position = Number(column);
    length ??= Math.min(position, page.from);
    if (position !== length) throw damaged(id, length, 'its row is missing');
    const entries = parseEntries(json);
    if (!entries) throw damaged(id, position, 'its row holds no list of entries');
    length += entries.length;
    page.add(position, entries, Number(size ?? (json as string).length));
    if (page.isFull) return;
  }
}

function parseEntries(json: unknown): Entry[] | undefined {
  try {
    const entries = JSON.parse(json as string);
    return Array.isArray(entries) ? entries : undefined;
  } catch {
    return undefined;
  }
}

function damaged(id: string, position: number, problem: string): LoopwrightError {
  const message = `The journal "${printable(id)}" in loopwright_journal is damaged at entry ${position}: ${problem}`;
  return new LoopwrightError('damaged_journal', message);
}
