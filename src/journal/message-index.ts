import { type MessagePart, textOf } from '../model/message.js';
import { HASH_CHARS, hash } from '../support/hash.js';
import { canonicalJson, type Json } from '../support/json.js';
import type { RunMessage } from './entry.js';
import { IdIndex, type SavedIndex } from './id-index.js';
import type { Parts } from './snapshots.js';

/** Begins the id that a driver gives to a message that has none. */
export const NUMBERED_PREFIX = 'loopwright-message-';

const RUN_CHARS = 6;
/** A withdrawn message has no run, and its words are not compared. */
const WITHDRAWN = '0'.repeat(RUN_CHARS + HASH_CHARS);

/** The ids of the messages that have begun or steered a run, or were withdrawn. */
export class MessageIndex {
  readonly #ids = new IdIndex(RUN_CHARS + HASH_CHARS);
  /** The words of those that began with `NUMBERED_PREFIX`, by their place among them, from 0. */
  readonly numbered = new IdIndex(HASH_CHARS);

  has(messageId: string): boolean {
    return this.#ids.get(messageId) !== undefined;
  }

  add(messageId: string, run: number, content: readonly MessagePart[]): void {
    const words = wordsOf(content);
    if (messageId.startsWith(NUMBERED_PREFIX) && !this.has(messageId))
      this.numbered.set(`${this.numbered.size}`, words);
    this.#ids.set(messageId, run.toString(36).padStart(RUN_CHARS, '0') + words);
  }

  withdraw(messageId: string): void {
    this.#ids.set(messageId, WITHDRAWN);
  }

  save(parts: Parts): [SavedIndex, SavedIndex] {
    return [this.#ids.save(parts), this.numbered.save(parts)];
  }

  restore([ids, numbered]: [SavedIndex, SavedIndex], parts: Parts): this {
    this.#ids.restore(ids, parts);
    this.numbered.restore(numbered, parts);
    return this;
  }

  /** The number of the run that a message began or steered. */
  runOf(messageId: string): number | undefined {
    return Number.parseInt(this.#ids.get(messageId)?.slice(0, RUN_CHARS) ?? '', 36) || undefined;
  }

  wordsOf(messageId: string): string | undefined {
    const value = this.#ids.get(messageId);
    return value === WITHDRAWN ? undefined : value?.slice(RUN_CHARS);
  }
}

/** What tells a redelivery from another message with the same id. */
export function wordsOf(content: readonly MessagePart[]): string {
  return hash(content.map((part) => (part.type === 'file' ? part.data : textOf([part]))).join(''));
}

/** What tells a restart from another request: the words, and the history that came with them. */
export function digestOf({ content, history }: RunMessage): string {
  return wordsOf(content) + (history ? hash(canonicalJson(history as unknown as Json)) : '');
}
