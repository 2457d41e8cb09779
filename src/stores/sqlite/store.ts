import { setTimeout } from 'node:timers/promises';
import * as z from 'zod';
import {
  type CheckpointStore,
  ConflictError,
  checkOptions,
  type Entry,
  LoopwrightError,
  optionKinds,
} from '../../index.js';
import { checkArguments } from '../arguments.js';
import { Holds } from '../holds.js';
import { loadPages } from '../pages.js';
import { Watchers } from '../watchers.js';
import type { SqliteDatabase } from './database.js';
import { HoldRows } from './hold-rows.js';
import { NewRows } from './new-rows.js';
import { Tables } from './tables.js';

/** Options of `SqliteCheckpointStore`. */
export interface SqliteStoreOptions {
  /** How long a call waits for another connection's lock, or for the host's own transaction to end. Default: 5,000. */
  readonly busyTimeoutMs?: number | undefined;
}

const OWNER = 'SqliteCheckpointStore';
const MAX_PAUSE_MS = 25;
const SQLITE_BUSY = 5;

const databaseSchema = z.custom<SqliteDatabase>((value) => {
  const db = value as SqliteDatabase | undefined;
  return typeof db?.prepare === 'function' && ('isTransaction' in db || 'inTransaction' in db);
}, 'expected a DatabaseSync of node:sqlite (Node 22.16 or later) or a Database of better-sqlite3');

const optionsSchema = z.strictObject({
  busyTimeoutMs: optionKinds.amount.default(5000),
});

/** Journals in the host's SQLite database. The host opens and closes it, and its settings decide how durable it is. */
export class SqliteCheckpointStore implements CheckpointStore {
  readonly #db: SqliteDatabase;
  readonly #busyTimeoutMs: number;
  readonly #holds = new Holds(OWNER, new HoldRows((work) => this.#whenFree(({ sql }) => work(sql))));
  // A poll does not wait for the database, since the next one comes soon.
  readonly #watchers = new Watchers(() => new NewRows((work) => this.#whenFree(({ sql }) => work(sql), 0)));
  #tables: Tables | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();

  /** The tables are created on first use. */
  constructor(db: SqliteDatabase, options: SqliteStoreOptions = {}) {
    this.#db = checkOptions(`${OWNER}: db`, databaseSchema, db);
    this.#busyTimeoutMs = checkOptions(OWNER, optionsSchema, options).busyTimeoutMs;
  }

  async load(id: string, from: number = 0, maxBytes: number = Infinity): Promise<Entry[]> {
    checkArguments(OWNER, { id, from, maxBytes });
    return loadPages(from, maxBytes, (page) => this.#whenFree((tables) => tables.fill(page, id)));
  }

  async append(id: string, expectedLength: number, entries: readonly Entry[]): Promise<void> {
    checkArguments(OWNER, { id, expectedLength });
    const [first] = entries;
    const row = first && { count: entries.length, epoch: first.epoch, json: JSON.stringify(entries) };
    const won = await this.#inOrder((tables) =>
      row ? tables.append(id, expectedLength, row) : tables.length(id) === expectedLength,
    );
    if (!won) throw new ConflictError(id);
  }

  async *list(prefix: string = ''): AsyncIterable<string> {
    // Read at once, so that no cursor holds the host's connection, and journals that the caller adds do not prolong it.
    yield* await this.#whenFree((tables) => tables.ids(prefix));
  }

  async delete(id: string): Promise<void> {
    checkArguments(OWNER, { id });
    return this.#inOrder((tables) => tables.delete(id));
  }

  async saveSnapshot(id: string, name: string, text: string): Promise<void> {
    checkArguments(OWNER, { id, name, text });
    return this.#inOrder((tables) => tables.saveSnapshot(id, name, text));
  }

  async loadSnapshot(id: string, name: string): Promise<string | undefined> {
    checkArguments(OWNER, { id, name });
    return this.#whenFree((tables) => tables.loadSnapshot(id, name));
  }

  hold(token: string): Promise<void> {
    return this.#holds.hold(token);
  }

  release(token: string): Promise<void> {
    return this.#holds.release(token);
  }

  isHeld(token: string): Promise<boolean> {
    return this.#holds.isHeld(token);
  }

  watch(listener: (id: string) => void): () => void {
    return this.#watchers.add(listener);
  }

  /** Writes keep their order while the database is busy, so that a late append cannot bring a deleted journal back. */
  #inOrder<Value>(write: (tables: Tables) => Value): Promise<Value> {
    const deadline = performance.now() + this.#busyTimeoutMs;
    const done = this.#lastWrite.then(() => this.#whenFree(write, deadline));
    this.#lastWrite = done.catch(() => {});
    return done;
  }

  /** Runs `work` outside any transaction of the host, whose rollback would undo a write that was acknowledged. */
  async #whenFree<Value>(
    work: (tables: Tables) => Value,
    deadline: number = performance.now() + this.#busyTimeoutMs,
  ): Promise<Value> {
    const db = this.#db;
    for (let pauseMs = 1; ; pauseMs = Math.min(pauseMs * 2, MAX_PAUSE_MS)) {
      let cause: unknown;
      try {
        if (!(db.isTransaction ?? db.inTransaction)) {
          this.#tables ??= new Tables(db);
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
function isBusy(error: unknown): boolean {
  const { errcode = 0, code = '', message } = error as Error & { errcode?: number; code?: string };
  return (errcode & 0xff) === SQLITE_BUSY || code.startsWith('SQLITE_BUSY') || message.includes('connection is busy');
}
