import { setImmediate } from 'node:timers/promises';
import { LoopwrightError } from '../../index.js';
import { type Connection, isBusy } from './connection.js';
import type { Tables } from './tables.js';

interface Write {
  readonly work: (tables: Tables) => unknown;
  readonly id: string | undefined;
  readonly deadline: number;
  readonly resolve: (value: unknown) => void;
  readonly reject: (error: unknown) => void;
}

/** A commit blocks the event loop, so it takes no more writes than this. */
const MAX_WRITES = 500;

/**
 * Puts the writes that are waiting into one transaction, so that they share its wait for the disk. They keep their
 * order, even while the database is busy, so that a late append cannot bring a deleted journal back.
 */
export class SharedCommits {
  readonly #connection: Connection;
  #waiting: Write[] = [];
  #isDraining = false;
  /** The journal that had the last commit to itself. */
  #loneId: string | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Resolves to the result of `work` once that is committed. It may be rolled back and run again. `id` is its journal. */
  add<Value>(work: (tables: Tables) => Value, id?: string): Promise<Value> {
    return new Promise((resolve, reject) => {
      const write = { work, id, deadline: this.#connection.deadline(), resolve: resolve as Write['resolve'], reject };
      this.#waiting.push(write);
      if (!this.#isDraining) void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    this.#isDraining = true;
    while (this.#waiting[0]) {
      // Every run that is ready in this turn of the event loop gets to join. A run that is alone need not wait for that.
      if (this.#loneId === undefined || this.#loneId !== this.#waiting[0].id) await setImmediate();
      try {
        await this.#connection.whenFree((tables) => this.#commit(tables), this.#waiting[0].deadline);
      } catch (error) {
        // Those that came later have time left to wait.
        const now = error instanceof LoopwrightError && error.code === 'timeout' ? performance.now() : Infinity;
        for (const { deadline, reject } of this.#waiting) if (deadline <= now) reject(error);
        this.#waiting = this.#waiting.filter(({ deadline }) => deadline > now);
      }
    }
    this.#isDraining = false;
  }

  /** Throws if the database is busy, with the writes that are not settled still waiting. */
  #commit(tables: Tables, count: number = MAX_WRITES): void {
    const writes = this.#waiting.slice(0, count);
    const results: unknown[] = [];
    this.#loneId = writes.length === 1 ? writes[0]?.id : undefined;
    try {
      tables.sql.transaction(() => {
        for (const { work } of writes) results.push(work(tables));
      });
      for (const [index, { resolve }] of writes.entries()) resolve(results[index]);
    } catch (error) {
      if (isBusy(error)) throw error;
      // One write failed, and must fail alone. But a commit that failed may have landed, and must not be repeated.
      if (writes.length > 1 && results.length < writes.length) {
        for (const _ of writes) this.#commit(tables, 1);
        return;
      }
      for (const { reject } of writes) reject(error);
    }
    this.#waiting.splice(0, writes.length);
  }
}
