import { setTimeout } from 'node:timers/promises';
import { LoopwrightError } from '../../index.js';
import { inTransaction, type SqliteDatabase } from './database.js';
import { Tables } from './tables.js';

const MAX_PAUSE_MS = 25;
const SQLITE_BUSY = 5;

/** The host's handle, which is used only outside the host's transactions: a rollback would undo an acknowledged write. */
export class Connection {
  readonly #db: SqliteDatabase;
  readonly #busyTimeoutMs: number;
  #tables: Tables | undefined;

  constructor(db: SqliteDatabase, busyTimeoutMs: number) {
    this.#db = db;
    this.#busyTimeoutMs = busyTimeoutMs;
  }

  /** When a wait that begins now must end. */
  deadline(): number {
    return performance.now() + this.#busyTimeoutMs;
  }

  /** Runs `work` once the database is free. It is run again if it finds the database busy. */
  async whenFree<Value>(work: (tables: Tables) => Value, deadline: number = this.deadline()): Promise<Value> {
    for (let pauseMs = 1; ; pauseMs = Math.min(pauseMs * 2, MAX_PAUSE_MS)) {
      let cause: unknown;
      try {
        if (!inTransaction(this.#db)) {
          this.#tables ??= new Tables(this.#db);
          return work(this.#tables);
        }
      } catch (error) {
        if (!isBusy(error)) throw error;
        cause = error;
      }
      if (performance.now() >= deadline) {
        const why = cause ? 'The database was still busy' : "The host's transaction on this connection was still open";
        throw new LoopwrightError('timeout', `${why} after ${this.#busyTimeoutMs} ms (busyTimeoutMs)`, { cause });
      }
      await setTimeout(pauseMs * (0.5 + Math.random()));
    }
  }
}

/** node:sqlite gives a number, and better-sqlite3 a name or, while the host iterates over a query, only a message. */
export function isBusy(error: unknown): boolean {
  const { errcode = 0, code = '', message } = error as Error & { errcode?: number; code?: string };
  return (errcode & 0xff) === SQLITE_BUSY || code.startsWith('SQLITE_BUSY') || message.includes('connection is busy');
}
