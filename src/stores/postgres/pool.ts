import { createHash } from 'node:crypto';
import * as z from 'zod/mini';
import { newerFormat } from '../../support/errors.js';

/** The part of a `pg.Pool` that is used here. */
export interface PostgresPool {
  query(text: string, values?: unknown[]): Promise<{ readonly rows: unknown[] }>;
  on(event: 'error', listener: (error: Error) => void): unknown;
  listenerCount(event: 'error'): number;
  readonly options: object;
}

export const poolOption: z.ZodMiniType<PostgresPool> = z.custom<PostgresPool>((value) => {
  const pool = value as Partial<PostgresPool> | null | undefined;
  return typeof pool?.query === 'function' && typeof pool.on === 'function' && typeof pool.options === 'object';
}, 'expected a pg.Pool');

/**
 * A UUID that stands for some strings. Postgres refuses NUL, replaces a lone surrogate and indexes only short text,
 * so ids are never keys themselves.
 */
export function keyOf(...parts: string[]): string {
  const hex = createHash('sha256').update(JSON.stringify(parts)).digest('hex');
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20, 32)}`;
}

/** Ends a statement whose commit need not wait for the disk. The setting lasts for that statement's transaction. */
export const NO_SYNC = `select set_config('synchronous_commit', 'off', true)`;

/** The format of the tables and of the jobs. */
export const FORMAT_VERSION = 1;

export function checkVersion(what: string, version: number): void {
  if (version > FORMAT_VERSION) throw newerFormat(what, version, FORMAT_VERSION);
}

/** Shares one call of `work` among all callers. After a failure, the next caller tries again. */
export function once<Value>(work: () => Promise<Value>): () => Promise<Value> {
  let shared: Promise<Value> | undefined;
  return () => {
    shared ??= work().catch((error: unknown) => {
      shared = undefined;
      throw error;
    });
    return shared;
  };
}

/** A table that is created on first use. */
export class Table {
  readonly #pool: PostgresPool;
  readonly #name: string;
  #exists = false;
  /** Resolves once the table exists. */
  readonly ready: () => Promise<void>;

  /** `definition` is the statements that create the table, if it does not exist. */
  constructor(pool: PostgresPool, name: string, definition: string) {
    this.#pool = pool;
    this.#name = name;
    this.ready = once(async () => {
      // Looking first lets a role that may not create tables use one that exists.
      if (!(await this.exists())) await createTable(pool, name, definition);
      this.#exists = true;
    });
    // A pool reports a lost idle connection, which it has already dropped. Unheard, that would end the process.
    if (pool.listenerCount('error') === 0) pool.on('error', () => {});
  }

  /** Looks for the table, and creates nothing. */
  async exists(): Promise<boolean> {
    this.#exists ||= await findTable(this.#pool, this.#name);
    return this.#exists;
  }

  async query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    await this.ready();
    return (await this.#pool.query(text, values)).rows as Row[];
  }
}

async function findTable(pool: PostgresPool, name: string): Promise<boolean> {
  const { rows } = await pool.query(
    `select obj_description(oid, 'pg_class') as comment from pg_class where oid = to_regclass($1)`,
    [name],
  );
  const [found] = rows as { comment: string | null }[];
  if (found) checkVersion(`The table ${name}`, Number(found.comment?.match(/format (\d+)/)?.[1] ?? 1));
  return found !== undefined;
}

async function createTable(pool: PostgresPool, name: string, definition: string): Promise<void> {
  // Statements sent together are one transaction. Without the lock, `if not exists` fails when two processes race.
  await pool.query(`
    select pg_advisory_xact_lock(hashtext('${name}'));
    ${definition};
    comment on table ${name} is 'loopwright format ${FORMAT_VERSION}'`);
}
