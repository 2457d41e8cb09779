import * as z from 'zod/mini';
import { type PostgresPool, poolOption } from '../../stores/postgres/pool.js';
import { callback } from '../../support/options.js';

/** What the worker, the client and the scheduler are all given. */
export interface BossOptions {
  /** pg-boss opens a few connections of its own with this pool's settings, so a busy pool delays no heartbeat. */
  readonly pool: PostgresPool;
  /** The class `PgBoss`, from pg-boss 12. It is passed in, so that the store alone needs no such package. */
  readonly PgBoss: new (
    options: never,
  ) => object;
  /** Sets agents apart that share a database: letters, digits, `_`, `-` and `.`. Default `default`. */
  readonly queue?: string | undefined;
  /** Hears of failures in the background, such as a lost connection. Default: a line on `console.error`. */
  readonly onError?: ((error: unknown) => void) | undefined;
}

export const bossShape = {
  pool: poolOption,
  PgBoss: z.custom(
    (value) => typeof (value as { prototype?: Partial<Boss> } | undefined)?.prototype?.findJobs === 'function',
    "expected the class from `import { PgBoss } from 'pg-boss'`",
  ),
  queue: z.optional(
    z.string().check(z.regex(/^[\w.-]{1,100}$/, 'expected up to 100 letters, digits, "_", "-" and "."')),
  ),
  onError: z.optional(callback),
};

export const concurrencyOption = z._default(z.int().check(z.minimum(1), z.maximum(1000)), 10);

/** One attempt at a job. */
export interface Job {
  readonly id: string;
  /** The value is JSON text, since pg-boss keeps data as `jsonb`, which cannot hold every string. */
  readonly data: { readonly v: number; readonly json: string };
  readonly state: 'created' | 'retry' | 'active' | 'completed' | 'cancelled' | 'failed';
  readonly retryCount: number;
  readonly createdOn: Date;
  /** Aborts when the job has been given to another worker. */
  readonly signal: AbortSignal;
}

/** The part of pg-boss that is used here. */
export interface Boss {
  on(event: 'error', listener: (error: unknown) => void): unknown;
  start(): Promise<unknown>;
  stop(): Promise<void>;
  createQueue(queue: string, options: object): Promise<void>;
  getQueue(queue: string): Promise<object | null>;
  insert(queue: string, jobs: readonly object[], options?: object): Promise<string[] | null>;
  update(queue: string, data: undefined, options: object): Promise<unknown>;
  findJobs(queue: string, options: object): Promise<Job[]>;
  deleteJob(queue: string, id: string): Promise<unknown>;
  work(queue: string, options: object, handler: (jobs: [Job]) => Promise<void>): Promise<string>;
  notifyWorker(id: string): void;
  offWork(queue: string, options: { id?: string | undefined; wait: boolean }): Promise<void>;
  fail(queue: string, job: Job): Promise<{ affected: number }>;
}

/** What a process that takes jobs needs, to notice a dead worker within a second or two. */
const WORKING = {
  useListenNotify: true,
  // The longest timer there is. Behind a pooler this check of LISTEN always fails, and the poll makes up for a lost one.
  notifyHeartbeatIntervalMs: 2 ** 31 - 1,
  superviseIntervalSeconds: 1,
  monitorIntervalSeconds: 1,
  maintenanceIntervalSeconds: 60,
};

/** A pg-boss with the pool's settings, in a schema apart from any that the host has. */
export function createBoss({ pool, PgBoss }: BossOptions, works: boolean): Boss {
  const { password, onConnect } = pool.options as { password?: unknown; onConnect?: (client: unknown) => unknown };
  // pg-boss replaces `onConnect`, so it goes in as the pool's other hook for a new connection.
  const verify = (client: unknown, done: (error?: unknown) => void): void =>
    void (async () => onConnect?.(client))().then(() => done(), done);
  return new PgBoss({
    ...pool.options,
    ...(onConnect && { verify }),
    password, // a pool hides it from a spread
    min: 0,
    max: 4,
    schema: 'loopwright_jobs',
    createSchema: false,
    schedule: false,
    registerInstance: false,
    openTelemetry: { enabled: false },
    ...(works ? WORKING : { supervise: false }),
  } as never) as Boss;
}
