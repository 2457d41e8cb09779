import * as z from 'zod/mini';
import type { AgentSession } from '../../journal/keys.js';
import { checkOptions, misuse } from '../../support/options.js';
import { errorReporter } from '../../support/report-error.js';
import type { TriggerScheduler } from '../../trigger/scheduler.js';
import { type BossOptions, bossShape, concurrencyOption } from './boss.js';
import { Jobs } from './jobs.js';
import type { Stop } from './slots.js';

/** Options of a `PostgresScheduler`. */
export interface PostgresSchedulerOptions extends BossOptions {
  /** How many due sessions this replica works on at once. A slow message function holds one slot. Default 10. */
  readonly concurrency?: number | undefined;
}

const OWNER = 'PostgresScheduler';
const optionsSchema = z.strictObject({ ...bossShape, concurrency: concurrencyOption });

/** A trigger's countdowns as pg-boss jobs, each of which wakes one replica. A trigger starts and closes its own. */
export class PostgresScheduler implements TriggerScheduler {
  readonly #options: PostgresSchedulerOptions;
  readonly #concurrency: number;
  #jobs: Jobs | undefined;
  #stop: Stop | undefined;

  constructor(options: PostgresSchedulerOptions) {
    this.#concurrency = checkOptions(OWNER, optionsSchema, options).concurrency;
    this.#options = options;
  }

  async start(wake: (session: AgentSession) => Promise<void>): Promise<void> {
    if (this.#jobs) throw misuse(OWNER, 'each trigger needs one of its own');
    this.#jobs = await Jobs.open(this.#options, true, errorReporter(OWNER, this.#options.onError));
    this.#stop = this.#jobs.work<AgentSession>('countdowns', this.#concurrency, (session) => wake(session));
  }

  /**
   * Earlier wake-ups are left to come and do nothing. Replacing them would let a replica with an old view of the
   * session put off the one that counts.
   */
  async schedule(session: AgentSession, dueAt: number): Promise<void> {
    if (!this.#jobs) throw misuse(OWNER, 'it is not started');
    await this.#jobs.countDown(session, dueAt);
  }

  async close(): Promise<void> {
    await this.#stop?.();
    await this.#jobs?.boss.stop();
    this.#jobs = this.#stop = undefined;
  }
}
