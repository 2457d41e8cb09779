import { type Fact, JOURNAL_VERSION } from './entry.js';
import { sessionKey } from './keys.js';
import type { SessionState } from './session-state.js';
import type { CheckpointStore, Entry } from './store.js';

const DONE: Promise<void> = Promise.resolve();

/**
 * Appends one session's entries, one write at a time. Entries added while a write is under way share the next.
 * After a failure it writes nothing more, because an append that was not acknowledged may still have landed.
 */
export class JournalWriter {
  /** Facts and their working times. They become entries only when written, which those of an unkept run never are. */
  #unwritten: Fact[] = [];
  #times: number[] = [];
  #length: number;
  #lastWrite: Promise<void> = DONE;
  #nextWrite: Promise<void> | undefined;
  readonly #store: CheckpointStore;
  readonly #key: string;
  readonly #epoch: string;
  readonly #onWritten: (length: number) => void;

  constructor(store: CheckpointStore, { sessionId, epoch, length }: SessionState, onWritten: (length: number) => void) {
    this.#store = store;
    this.#key = sessionKey(sessionId);
    this.#epoch = epoch;
    this.#length = length;
    this.#onWritten = onWritten;
  }

  add(fact: Fact, ms: number): void {
    this.#unwritten.push(fact);
    this.#times.push(ms);
  }

  /** Resolves once everything added so far is stored. */
  flush(): Promise<void> {
    if (this.#unwritten.length > 0 && !this.#nextWrite) {
      this.#nextWrite = this.#lastWrite = this.#lastWrite.then(() => this.#write());
    }
    return this.#lastWrite;
  }

  async #write(): Promise<void> {
    const entries = this.#unwritten.map((fact, index) => toEntry(fact, this.#epoch, this.#times[index] as number));
    this.#unwritten = [];
    this.#times = [];
    this.#nextWrite = undefined;
    await this.#store.append(this.#key, this.#length, entries);
    this.#length += entries.length;
    this.#onWritten(this.#length);
  }
}

/** Plain JSON, so without the keys that a fact leaves `undefined`. */
function toEntry(fact: Fact, epoch: string, ms: number): Entry {
  const entry: Entry & Record<string, unknown> = { v: JOURNAL_VERSION, epoch, ms, type: fact.type };
  for (const key in fact) {
    const value = fact[key as keyof Fact];
    if (value !== undefined) entry[key] = value;
  }
  return entry;
}
