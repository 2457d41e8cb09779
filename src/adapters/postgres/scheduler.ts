import * as z from 'zod';
import { type AgentSession, checkOptions, LoopwrightError, type TriggerScheduler } from '../../index.js';
import { keyOf } from '../../stores/postgres/pool.js';
import {
  type Boss,
  type BossOptions,
  backoffMs,
  bossShape,
  concurrencyOption,
  pack,
  postpone,
  reporter,
  startBoss,
  unpack,
} from './boss.js';
import { Slots } from './slots.js';

/** Options of a `PostgresScheduler`. */
export interface PostgresSchedulerOptions extends BossOptions {
  /** How many due sessions this replica works on at once. A slow message function holds one slot. Default 10. */
  readonly concurrency?: number | undefined;
}

const optionsSchema = z.strictObject({ ...bossShape, concurrency: concurrencyOption });

/** A trigger's countdowns as pg-boss jobs, each of which wakes one replica. A trigger starts and closes its own. */
export class PostgresScheduler implements TriggerScheduler {
  readonly #options: PostgresSchedulerOptions;
  readonly #concurrency: number;
  readonly #queue: string;
  readonly #report: (error: unknown) => void;
  #boss: Boss | undefined;
  #slots: Slots | undefined;

  constructor(options: PostgresSchedulerOptions) {
    this.#concurrency = checkOptions('PostgresScheduler', optionsSchema, options).concurrency;
    this.#options = options;
    this.#queue = `countdowns/${options.queue ?? 'default'}`;
    this.#report = reporter('PostgresScheduler', options.onError);
  }

  async start(wake: (session: AgentSession) => Promise<void>): Promise<void> {
    if (this.#boss) throw new LoopwrightError('invalid_option', 'PostgresScheduler: each trigger needs one of its own');
    const boss = await startBoss(this.#options, { name: this.#queue, policy: 'short', works: true }, this.#report);
    this.#boss = boss;
    this.#slots = new Slots(boss, this.#queue, this.#concurrency, async (job) => {
      try {
        await wake(unpack<AgentSession>(job));
      } catch (error) {
        // A trigger that is closing turns its wake-ups down, for another replica to take.
        if ((error as Error | undefined)?.name !== 'AbortError') this.#report(error);
        await postpone(boss, this.#queue, job, backoffMs(job));
      }
    });
  }

  /**
   * Earlier wake-ups are left to come and do nothing. Replacing them would let a replica with an old view of the
   * session put off the one that counts. Under the `short` policy, those that wait for the same time are one job.
   */
  async schedule({ agentId, sessionId }: AgentSession, dueAt: number): Promise<void> {
    if (!this.#boss) throw new LoopwrightError('invalid_option', 'PostgresScheduler: it is not started');
    const job = {
      data: pack({ agentId, sessionId }),
      singletonKey: keyOf(agentId, sessionId, String(dueAt)),
      // A delay, since the server's clock may differ from this one.
      startAfter: String(Math.max(0, Math.ceil(dueAt - Date.now())) / 1000),
    };
    await this.#boss.insert(this.#queue, [job]);
  }

  async close(): Promise<void> {
    await this.#slots?.close();
    this.#boss = undefined;
  }
}
