import * as z from 'zod';
import { describeError, optionKinds, printable } from '../../index.js';
import { checkVersion, FORMAT_VERSION, type PostgresPool, poolOption } from '../../stores/postgres/pool.js';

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
  queue: z
    .string()
    .regex(/^[\w.-]{1,100}$/, 'expected up to 100 letters, digits, "_", "-" and "."')
    .optional(),
  onError: optionKinds.callback.optional(),
};

export const concurrencyOption = z.int().min(1).max(1000).default(10);

/** One attempt at a job. */
export interface Job {
  readonly id: string;
  readonly data: JobData;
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
  insert(queue: string, jobs: readonly object[]): Promise<unknown>;
  update(queue: string, data: undefined, options: { id: string; startAfter: number }): Promise<unknown>;
  findJobs(queue: string, options: { id: string } | { key: string }): Promise<Job[]>;
  work(queue: string, options: object, handler: (jobs: [Job]) => Promise<void>): Promise<string>;
  notifyWorker(id: string): void;
  offWork(queue: string, options: { id?: string; wait: boolean }): Promise<void>;
  touch(queue: string, job: Job): Promise<{ affected: number }>;
  fail(queue: string, job: Job): Promise<{ affected: number }>;
}

/** A job's data. The value is JSON text, since pg-boss keeps data as `jsonb`, which cannot hold every string. */
interface JobData {
  readonly v: number;
  readonly json: string;
}

export function pack(value: object): JobData {
  return { v: FORMAT_VERSION, json: JSON.stringify(value) };
}

export function unpack<Value>({ data }: Job): Value {
  checkVersion('A job', data.v);
  return JSON.parse(data.json);
}

const DAY_SECONDS = 86_400;

/** No job is given up: a crash, a hand-over and a wait each use a retry, and a backlog may be of any age. */
const QUEUE_SETTINGS = {
  notify: true,
  heartbeatSeconds: 10, // the least that pg-boss allows
  expireInSeconds: 14 * DAY_SECONDS, // the most
  retryLimit: 2 ** 31 - 1,
  retryDelay: 0,
  retentionSeconds: 3650 * DAY_SECONDS,
  // The journal is the record. pg-boss counts its table at every check for dead workers, so that is kept short.
  deleteAfterSeconds: 60,
};

/** What a process that takes jobs needs, to notice a dead worker within a second or two. */
const WORKING = {
  useListenNotify: true,
  superviseIntervalSeconds: 1,
  monitorIntervalSeconds: 1,
  maintenanceIntervalSeconds: 60,
};

/** Starts pg-boss, in a schema apart from any that the host has, and creates the queue. */
export async function startBoss(
  { pool, PgBoss }: BossOptions,
  queue: { readonly name: string; readonly policy: string; readonly works: boolean },
  report: (error: unknown) => void,
): Promise<Boss> {
  const boss = new PgBoss({
    ...pool.options,
    // A pool hides its password from a spread.
    password: (pool.options as { password?: unknown }).password,
    min: 0,
    max: 4,
    schema: 'loopwright_jobs',
    schedule: false,
    registerInstance: false,
    openTelemetry: { enabled: false },
    ...(queue.works ? WORKING : { supervise: false }),
  } as never) as Boss;
  boss.on('error', report);
  try {
    await boss.start();
    await boss.createQueue(queue.name, { ...QUEUE_SETTINGS, policy: queue.policy });
    return boss;
  } catch (error) {
    await boss.stop().catch(report);
    throw error;
  }
}

/** Gives a job back, to be tried again after `delayMs`. Does nothing if it has gone to another worker. */
export async function postpone(boss: Boss, queue: string, job: Job, delayMs: number): Promise<void> {
  const { affected } = await boss.fail(queue, job);
  if (affected === 0 || delayMs <= 0) return;
  await boss.update(queue, undefined, { id: job.id, startAfter: Math.ceil(delayMs) / 1000 });
}

/** How long a job waits after an error. */
export function backoffMs({ retryCount }: Job): number {
  return Math.min(500 * 2 ** retryCount, 10_000);
}

const QUIET_MS = 5000;

/** Reports errors to the host, and never throws. In an outage every slot fails twice a second, so the log skips some. */
export function reporter(owner: string, onError: BossOptions['onError']): (error: unknown) => void {
  let loggedAt = -Infinity;
  const log = (error: unknown): void => {
    if (performance.now() - loggedAt < QUIET_MS) return;
    loggedAt = performance.now();
    console.error(`loopwright: ${owner}: ${printable(describeError(error), 500)}`);
  };
  return onError ? (error) => void (async () => onError(error))().catch(log) : log;
}
