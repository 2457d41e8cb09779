import { setImmediate } from 'node:timers/promises';
import * as z from 'zod/mini';
import { type CheckpointStore, ConflictError, type Entry } from '../../index.js';
import { amount, checkOptions } from '../../support/options.js';
import { checkArguments, checkSnapshot } from '../arguments.js';
import { endsTurn } from '../ends-turn.js';
import { Holds } from '../holds.js';
import { loadPages } from '../pages.js';
import { Watchers } from '../watchers.js';
import { Connection } from './connection.js';
import type { SqliteDatabase } from './database.js';
import { HoldRows } from './hold-rows.js';
import { NewRows } from './new-rows.js';
import { SharedCommits } from './shared-commits.js';

/** Options of `SqliteCheckpointStore`. */
export interface SqliteStoreOptions {
  /** How long a call waits for another connection's lock, or for the host's own transaction to end. Default: 5,000. */
  readonly busyTimeoutMs?: number | undefined;
}

const OWNER = 'SqliteCheckpointStore';

const databaseSchema = z.custom<SqliteDatabase>((value) => {
  const db = value as SqliteDatabase | undefined;
  return typeof db?.prepare === 'function' && ('isTransaction' in db || 'inTransaction' in db);
}, 'expected a DatabaseSync of node:sqlite (Node 22.16 or later) or a Database of better-sqlite3');

const optionsSchema = z.strictObject({
  busyTimeoutMs: z._default(amount, 5000),
});

/** Journals in the host's SQLite database. The host opens and closes it, and its settings decide how durable it is. */
export class SqliteCheckpointStore implements CheckpointStore {
  readonly #connection: Connection;
  readonly #commits: SharedCommits;
  readonly #holds = new Holds(
    OWNER,
    new HoldRows(
      (work) => this.#connection.whenFree(({ sql }) => work(sql)),
      (work) => this.#commits.add(({ sql }) => work(sql)),
    ),
  );
  // A poll does not wait for the database, since the next one comes soon.
  readonly #watchers = new Watchers(() => new NewRows((work) => this.#connection.whenFree(({ sql }) => work(sql), 0)));

  /** The tables are created on first use. */
  constructor(db: SqliteDatabase, options: SqliteStoreOptions = {}) {
    checkOptions(`${OWNER}: db`, databaseSchema, db);
    this.#connection = new Connection(db, checkOptions(OWNER, optionsSchema, options).busyTimeoutMs);
    this.#commits = new SharedCommits(this.#connection);
  }

  async load(id: string, from: number = 0, maxBytes: number = Infinity): Promise<Entry[]> {
    checkArguments(OWNER, { id, from, maxBytes });
    return loadPages(from, maxBytes, (page) => this.#connection.whenFree((tables) => tables.fill(page, id)));
  }

  async append(id: string, expectedLength: number, entries: readonly Entry[]): Promise<void> {
    checkArguments(OWNER, { id, expectedLength });
    const [first] = entries;
    const row = first && { count: entries.length, epoch: first.epoch, json: JSON.stringify(entries) };
    const won = await this.#commits.add(
      (tables) => (row ? tables.append(id, expectedLength, row) : tables.length(id) === expectedLength),
      id,
    );
    if (!won) throw new ConflictError(id);
  }

  async *list(prefix: string = ''): AsyncIterable<string> {
    // All are read first, so that journals that the caller adds do not prolong the list.
    const ids: string[] = [];
    let next: string | undefined;
    do {
      if (next) await setImmediate();
      const page = await this.#connection.whenFree((tables) => tables.ids(prefix, next));
      ids.push(...page.ids);
      next = page.next;
    } while (next);
    for (const [index, id] of ids.entries()) {
      yield id;
      if (endsTurn(index)) await setImmediate();
    }
  }

  async delete(id: string): Promise<void> {
    checkArguments(OWNER, { id });
    return this.#commits.add((tables) => tables.delete(id));
  }

  async saveSnapshot(id: string, name: string, text: string): Promise<void> {
    checkSnapshot(OWNER, id, name, text);
    return this.#commits.add((tables) => tables.saveSnapshot(id, name, text));
  }

  async loadSnapshot(id: string, name: string): Promise<string | undefined> {
    checkSnapshot(OWNER, id, name, '');
    return this.#connection.whenFree((tables) => tables.loadSnapshot(id, name));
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
}
