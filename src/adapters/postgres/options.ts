import * as z from 'zod/mini';
import { type PostgresPool, poolOption } from '../../stores/postgres/pool.js';
import { callback } from '../../support/options.js';
import type { PgBossApi, PgBossClass } from './pg-boss.js';

/** What the worker, the client and the scheduler are all given. */
export interface QueueOptions {
  /**
   * Your `pg.Pool`, which stays yours to end. Up to five more connections are opened with its settings and its
   * `onConnect`, so that a busy pool delays no heartbeat.
   */
  readonly pool: PostgresPool;
  /**
   * The class that pg-boss 12 exports, which needs Node 22.12 or later. You pass it in, so that the store alone does
   * not need that package.
   */
  readonly PgBoss: PgBossClass;
  /**
   * Give each agent that shares a database its own queue. A name has up to 100 letters, digits, `_`, `-` and `.`. All
   * queues share the session ids, and a session belongs to the queue of its latest `submit`. Default: `default`.
   */
  readonly queue?: string | undefined;
  /** Called for failures in the background, such as a lost connection. Default: a line on `console.error`. */
  readonly onError?: ((error: unknown) => void) | undefined;
}

export const queueShape = {
  pool: poolOption,
  PgBoss: z.custom(
    (value) => typeof (value as { prototype?: Partial<PgBossApi> } | undefined)?.prototype?.findJobs === 'function',
    "expected the class from `import { PgBoss } from 'pg-boss'`",
  ),
  queue: z.optional(
    z.string().check(z.regex(/^[\w.-]{1,100}$/, 'expected up to 100 letters, digits, "_", "-" and "."')),
  ),
  onError: z.optional(callback),
};

export const concurrencyOption = z._default(z.int().check(z.minimum(1), z.maximum(1000)), 10);
