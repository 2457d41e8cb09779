import { HASH_CHARS, hash } from '../support/hash.js';
import type { Parts } from './snapshots.js';

/** How many ids are kept as they are, before `pack` hashes them. */
const MIN_PACKED = 64;

/** An index as a snapshot holds it: the recent ids with their values, and the names of the blocks. */
export interface SavedIndex {
  readonly recent: [string, string][];
  readonly blocks: string[];
}

/**
 * Every id of one kind that a session has had, each with a value of `valueChars` characters. Older ids are packed into
 * blocks of sorted hashes, which take a few bytes an id and need no parsing when a snapshot is read.
 */
export class IdIndex {
  readonly #width: number;
  #recent = new Map<string, string>();
  /** Each is over twice as long as the next, so there are few. */
  #blocks: { readonly name: string; readonly text: string }[] = [];

  constructor(valueChars: number) {
    this.#width = HASH_CHARS + valueChars;
  }

  get size(): number {
    return this.#blocks.reduce((sum, { text }) => sum + text.length / this.#width, this.#recent.size);
  }

  set(id: string, value: string = ''): void {
    this.#recent.set(id, value);
  }

  get(id: string): string | undefined {
    const recent = this.#recent.get(id);
    if (recent !== undefined || this.#blocks.length === 0) return recent;
    const key = hash(id);
    for (const { text } of this.#blocks.toReversed()) {
      const value = this.#search(text, key);
      if (value !== undefined) return value;
    }
    return undefined;
  }

  save(parts: Parts): SavedIndex {
    if (this.#recent.size >= MIN_PACKED) this.#pack();
    for (const { name, text } of this.#blocks) parts.set(name, text);
    return { recent: [...this.#recent], blocks: this.#blocks.map(({ name }) => name) };
  }

  restore({ recent, blocks }: SavedIndex, parts: Parts): this {
    this.#recent = new Map(recent);
    this.#blocks = blocks.map((name) => ({ name, text: parts.get(name) ?? '' }));
    return this;
  }

  #pack(): void {
    let text = Array.from(this.#recent, ([id, value]) => hash(id) + value)
      .sort()
      .join('');
    this.#recent = new Map();
    while ((this.#blocks.at(-1)?.text.length ?? Infinity) <= 2 * text.length)
      text = this.#merge(this.#blocks.pop()?.text ?? '', text);
    this.#blocks.push({ name: `ids-${hash(text)}`, text });
  }

  #merge(older: string, newer: string): string {
    const width = this.#width;
    const records: string[] = [];
    let [left, right] = [0, 0];
    while (left < older.length && right < newer.length) {
      const [one, other] = [older.slice(left, left + HASH_CHARS), newer.slice(right, right + HASH_CHARS)];
      records.push(one < other ? older.slice(left, left + width) : newer.slice(right, right + width));
      if (one <= other) left += width;
      if (one >= other) right += width;
    }
    return [...records, older.slice(left), newer.slice(right)].join('');
  }

  #search(text: string, key: string): string | undefined {
    const width = this.#width;
    for (let low = 0, high = text.length / width; low < high; ) {
      const middle = (low + high) >>> 1;
      const start = middle * width;
      const found = text.slice(start, start + HASH_CHARS);
      if (found === key) return text.slice(start + HASH_CHARS, start + width);
      if (found < key) low = middle + 1;
      else high = middle;
    }
    return undefined;
  }
}
