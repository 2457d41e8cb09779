import type { AgentSession } from '../../journal/keys.js';
import { asciiJson } from '../../stores/postgres/encoding.js';
import { keyOf } from '../../stores/postgres/key.js';
import { checkVersion, FORMAT_VERSION } from '../../stores/postgres/table.js';
import type { QueueOptions } from './options.js';
import { createPgBoss, type Job, type PgBossApi } from './pg-boss.js';
import { type Stop, takeJobs } from './take-jobs.js';

type Kind = 'sessions' | 'countdowns';

const DAY_SECONDS = 86_400;

/** No job is given up: a crash and an error each use a retry, and a backlog may be of any age. */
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

// pg-boss would need the right to create a schema even if this one exists.
const CREATE_SCHEMA = `do $$ begin
  if to_regnamespace('loopwright_jobs') is null then create schema loopwright_jobs; end if;
  exception when unique_violation or duplicate_schema then null; end $$`;

const JOURNAL_SCHEMA = `select coalesce(
  (select relnamespace::regnamespace::text from pg_class where oid = to_regclass('loopwright_journal')),
  quote_ident(current_schema()), '') as schema`;

/** The pg-boss jobs of one queue, for the journals of one schema. A job only says where to look, and when. */
export class Jobs {
  readonly pgBoss: PgBossApi;
  readonly queue: string;
  readonly #names: Record<Kind, string>;
  readonly #report: (error: unknown) => void;

  /** Starts pg-boss, and creates what is missing. `prepare` is the last step of that. */
  static async open(
    options: QueueOptions,
    takesJobs: boolean,
    report: (error: unknown) => void,
    prepare?: (jobs: Jobs) => Promise<void>,
  ): Promise<Jobs> {
    await options.pool.query(CREATE_SCHEMA);
    const [{ schema }] = (await options.pool.query(JOURNAL_SCHEMA)).rows as [{ schema: string }];
    const pgBoss = createPgBoss(options.PgBoss, options.pool, takesJobs);
    const jobs = new Jobs(pgBoss, options.queue ?? 'default', schema, report);
    pgBoss.on('error', report);
    try {
      await pgBoss.start();
      // Under `stately`, a session has one job that is worked on and one that waits. Under `short`, equal ones merge.
      await pgBoss.createQueue(jobs.#names.sessions, { ...QUEUE_SETTINGS, policy: 'stately' });
      await pgBoss.createQueue(jobs.#names.countdowns, { ...QUEUE_SETTINGS, policy: 'short' });
      await prepare?.(jobs);
      return jobs;
    } catch (error) {
      await pgBoss.stop().catch(report);
      throw error;
    }
  }

  private constructor(pgBoss: PgBossApi, queue: string, schema: string, report: (error: unknown) => void) {
    const suffix = `${queue}/${schema.replace(/\W/g, (unit) => `.${unit.charCodeAt(0)}.`)}`;
    this.pgBoss = pgBoss;
    this.queue = queue;
    this.#names = { sessions: `sessions/${suffix}`, countdowns: `countdowns/${suffix}` };
    this.#report = report;
  }

  /** Has a worker look at a session, no later than `at`. If a job waits already, it comes now, and finds the right time. */
  async schedule(sessionId: string, at: number = 0): Promise<void> {
    const [name, singletonKey] = [this.#names.sessions, keyOf(sessionId)];
    if (await this.pgBoss.insert(name, [newJob({ sessionId }, singletonKey, at)], { returnId: true })) return;
    await this.pgBoss.update(name, undefined, { singletonKey, match: 'all', startAfter: 0 });
  }

  /** Wakes one replica of a trigger at `dueAt`. */
  async scheduleCountdown({ agentId, sessionId }: AgentSession, dueAt: number): Promise<void> {
    const job = newJob({ agentId, sessionId }, keyOf(agentId, sessionId, String(dueAt)), dueAt);
    await this.pgBoss.insert(this.#names.countdowns, [job]);
  }

  /** Takes up to `concurrency` jobs at once. One whose handler rejects is tried again, after a delay that grows. */
  work<Value>(kind: Kind, concurrency: number, handle: (value: Value, lost: AbortSignal) => Promise<void>): Stop {
    const name = this.#names[kind];
    return takeJobs(this.pgBoss, name, concurrency, async (job) => {
      try {
        await handle(unpack(job), job.signal);
      } catch (error) {
        // A trigger that is closing turns its wake-ups down, for another replica to take.
        if (kind === 'sessions' || (error as Error | undefined)?.name !== 'AbortError') this.#report(error);
        if ((await this.pgBoss.fail(name, job)).affected === 0) return; // it has gone to another worker
        await this.pgBoss.update(name, undefined, { id: job.id, startAfter: Math.min(2 ** job.retryCount / 2, 10) });
      }
    });
  }
}

function newJob(value: object, singletonKey: string, at: number): object {
  // A delay, since the server's clock may differ from this one.
  const startAfter = String(Math.min(Math.max(0, Math.ceil(at - Date.now()) / 1000), QUEUE_SETTINGS.retentionSeconds));
  return { data: { v: FORMAT_VERSION, json: asciiJson(JSON.stringify(value)) }, singletonKey, startAfter };
}

export function unpack<Value>({ data }: Job): Value {
  checkVersion('A job', data.v);
  return JSON.parse(data.json);
}
