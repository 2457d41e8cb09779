import type { CheckpointStore } from '../checkpoint/store.js';
import type { JournalEntry } from './entry.js';

const DONE: Promise<void> = Promise.resolve();

/**
 * Appends one session's entries, one write at a time. Entries added while a write is under way share the next.
 * After a failure it writes nothing more, because an append that was not acknowledged may still have landed.
 */
export class JournalWriter {
  #unwritten: JournalEntry[] = [];
  #length: number;
  #lastWrite: Promise<void> = DONE;
  #nextWrite: Promise<void> | undefined;
  readonly #store: CheckpointStore;
  readonly #key: string;
  readonly #onWritten: (length: number) => void;

  constructor(store: CheckpointStore, key: string, length: number, onWritten: (length: number) => void) {
    this.#store = store;
    this.#key = key;
    this.#length = length;
    this.#onWritten = onWritten;
  }

  add(entry: JournalEntry): void {
    this.#unwritten.push(entry);
  }

  /** Resolves once everything added so far is stored. */
  flush(): Promise<void> {
    if (this.#unwritten.length > 0 && !this.#nextWrite) {
      this.#nextWrite = this.#lastWrite = this.#lastWrite.then(() => this.#write());
    }
    return this.#lastWrite;
  }

  async #write(): Promise<void> {
    const entries = this.#unwritten;
    this.#unwritten = [];
    this.#nextWrite = undefined;
    await this.#store.append(this.#key, this.#length, entries);
    this.#length += entries.length;
    this.#onWritten(this.#length);
  }
}
