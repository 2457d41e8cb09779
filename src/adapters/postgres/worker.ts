import * as z from 'zod/mini';
import type { ExecutionLoop } from '../../execution-loop.js';
import type { SessionState } from '../../journal/session-state.js';
import type { TermsSource } from '../../loop/core.js';
import type { RoundOptions } from '../../runner/drive-options.js';
import { LoopDriver } from '../../runner/driver.js';
import { ContextError, type ContextRequest, type OutageOptions, Runner } from '../../runner/runner.js';
import { once } from '../../stores/postgres/pool.js';
import { PostgresCheckpointStore } from '../../stores/postgres/store.js';
import { hasCode } from '../../support/errors.js';
import { amount, callback, checkOptions, misuse, objectWith } from '../../support/options.js';
import { errorReporter } from '../../support/report-error.js';
import type { TriggerScheduler } from '../../trigger/scheduler.js';
import { type BossOptions, bossShape, concurrencyOption } from './boss.js';
import { forwardPosts, wakeQueue } from './forward-posts.js';
import type { Jobs } from './jobs.js';
import { openJobs } from './orders.js';
import { PostgresScheduler } from './scheduler.js';
import { closeOnSignals, SIGNALS, type Signal } from './signals.js';
import { PostgresStopFlag } from './stop-flag.js';

type ContextOf<Context> = (run: ContextRequest) => Context | Promise<Context>;

/** Options of a `PostgresWorker`. */
export type PostgresWorkerOptions<Context = unknown, Output = string, Reason extends string = never> = BossOptions &
  OutageOptions & {
    /** Its store must be a `PostgresCheckpointStore` on the same database. */
    readonly loop: ExecutionLoop<Context, Output, Reason>;
    /** How many runs this worker has at once. Default 10. */
    readonly concurrency?: number | undefined;
    /** Gives a run its `context`, each time that it is taken up. If it throws or takes a minute, it is asked again. */
    readonly context?: ContextOf<Context> | undefined;
    /**
     * The worker closes on these, and then ends the process, unless the host also listens for that signal.
     * Default `['SIGTERM', 'SIGINT']`.
     */
    readonly signals?: readonly Signal[] | undefined;
  } & (undefined extends Context ? unknown : { readonly context: ContextOf<Context> });

const OWNER = 'PostgresWorker';
const optionsSchema = z.strictObject({
  ...bossShape,
  loop: objectWith('an ExecutionLoop', 'startResume'),
  concurrency: concurrencyOption,
  context: z.optional(callback),
  outageMs: z.optional(amount),
  signals: z._default(z.array(z.enum(SIGNALS)), ['SIGTERM', 'SIGINT']),
});
const driveSchema = z.looseObject({
  context: z.optional(z.undefined("runs get the worker's context")),
  outageMs: z.optional(z.undefined('give it to the worker')),
});

/** Takes up whatever falls due in the sessions of one queue. Start any number of them, in any number of processes. */
export class PostgresWorker<Context = unknown, Output = string, Reason extends string = never> {
  /** @internal With `route`, `start`, `wake` and `close`, this makes it a driver's `Service`. */
  readonly runner: Runner;
  /** @internal */
  readonly route: { readonly queue: string };
  readonly #loop: ExecutionLoop<unknown, unknown, string>;
  readonly #options: BossOptions;
  readonly #store: PostgresCheckpointStore;
  readonly #report: (error: unknown) => void;
  readonly #open: () => Promise<Jobs>;
  readonly #inHand = new Set<string>();
  #driver: LoopDriver | undefined;
  #opened: Promise<Jobs> | undefined;
  #disconnect: (() => Promise<void>) | undefined;
  #closed: Promise<void> | undefined;

  constructor(options: PostgresWorkerOptions<Context, Output, Reason>) {
    const { concurrency, signals, outageMs } = checkOptions(OWNER, optionsSchema, options);
    const { pool, PgBoss, queue = 'default', onError, context } = options;
    this.#loop = options.loop as unknown as ExecutionLoop<unknown, unknown, string>;
    this.#options = { pool, PgBoss, queue, onError };
    this.#store = new PostgresCheckpointStore(pool);
    this.#report = errorReporter(OWNER, onError);
    this.route = { queue };
    // A session without a queue belongs to the one that was given its job.
    this.runner = new Runner(this.#loop.core, {
      context,
      outageMs,
      serves: ({ state }) => (state.route?.queue ?? queue) === queue,
    });
    this.#open = once(() => this.#connect(concurrency, signals));
  }

  /** Connects, creates the tables that are missing, and begins to take runs. */
  async start(): Promise<void> {
    if (this.#closed) throw misuse(OWNER, 'it has been closed');
    this.#opened = this.#open();
    await this.#opened;
  }

  /**
   * Drives the worker's sessions as `driveLoop` does, with countdowns and the stop flag in Postgres. Starting the driver
   * starts the worker, and closing the worker closes the driver.
   */
  drive(options: RoundOptions): LoopDriver {
    checkOptions('drive', driveSchema, options);
    if (this.#closed) throw misuse(OWNER, 'it has been closed');
    if (this.runner.driver) throw misuse('drive', 'the worker has a driver. Close that first');
    const { stopFlag = new PostgresStopFlag(this.#options.pool), scheduler = this.#scheduler() } = options;
    // Drivers with one `agentId` share their sessions, which those of two queues must not.
    const { agentId = this.route.queue === 'default' ? undefined : this.route.queue } = options;
    this.#driver = new LoopDriver(this.#loop, { ...options, agentId, stopFlag, scheduler }, this);
    return this.#driver;
  }

  /** @internal */
  async wake(sessionId: string): Promise<void> {
    if (this.#closed) return; // another worker finds the post in the store
    await this.start();
    await wakeQueue(await this.#open(), this.#store, this.#loop.core.journals, sessionId);
  }

  /** Lets each run finish its iteration, hands it on to another worker, and disconnects. */
  close(): Promise<void> {
    const disconnect = (): unknown => this.#opened?.catch(() => {}).then(() => this.#disconnect?.());
    this.#closed ??= Promise.all([this.runner.close(), this.#driver?.close(), disconnect()]).then(() => {});
    return this.#closed;
  }

  async #connect(concurrency: number, signals: readonly Signal[]): Promise<Jobs> {
    const { store, core } = this.#loop;
    // With its journals anywhere else, a run that is taken over would begin again, and repeat its side effects.
    if (!store || !(await this.#store.isSharedWith(store))) {
      throw misuse(OWNER, 'loop: its store must be a PostgresCheckpointStore on the same database as `pool`');
    }
    const jobs = await openJobs(this.#options, core.journals, true, this.#report);
    const recordQueue: TermsSource = async (sessionId) =>
      this.#inHand.has(sessionId) ? { route: this.route } : undefined;
    core.termsSources.add(recordQueue);
    const stopTaking = jobs.work<{ sessionId: string }>('sessions', concurrency, ({ sessionId }, lost) =>
      this.#handle(jobs, sessionId, lost),
    );
    const forward = async (sessionId: string): Promise<boolean> =>
      this.#isOwn(await core.journals.read(sessionId)) && jobs.look(sessionId).then(() => true);
    const stopForwarding = forwardPosts(this.#store, forward, this.#report);
    const stopListening = closeOnSignals({ signals, close: () => this.close().catch(this.#report) });
    this.#disconnect = async () => {
      await Promise.all([stopTaking(), stopForwarding()]);
      core.termsSources.delete(recordQueue);
      await jobs.boss.stop().finally(stopListening);
    };
    return jobs;
  }

  /** The job stays open while the run is at work, so that another worker gets it if this one dies. */
  async #handle(jobs: Jobs, sessionId: string, lost: AbortSignal): Promise<void> {
    this.#inHand.add(sessionId);
    try {
      const at = await this.runner.takeUp(sessionId, lost);
      if (at < Infinity) await jobs.look(sessionId, at);
      // A replica that has a driver must hear of what has happened here.
      const agentId = this.runner.driver ? undefined : (await this.#loop.core.journals.read(sessionId)).route?.agentId;
      if (agentId !== undefined) await jobs.countDown({ agentId, sessionId }, 0);
    } catch (error) {
      if (!hasCode(error, 'damaged_journal')) throw error instanceof ContextError ? error.cause : error;
      this.#report(error);
    } finally {
      this.#inHand.delete(sessionId);
    }
  }

  /** Whether a post that came with no job is for this queue. */
  #isOwn({ route, agent, run }: SessionState): boolean {
    if (route?.queue !== undefined) return route.queue === this.route.queue;
    const own = this.#loop.core.config.agent;
    const name = route?.name ?? agent?.name;
    if (name !== undefined) return name === own.name;
    return run.number === 0 ? this.route.queue === 'default' : agent?.id === own.id;
  }

  /** Each wake-up first reads the journal, since another worker may have run the round. */
  #scheduler(): TriggerScheduler {
    const scheduler = new PostgresScheduler(this.#options);
    return {
      start: (wake) =>
        scheduler.start(async (session) => {
          await this.runner.driver?.follow(session.sessionId);
          await wake(session);
        }),
      schedule: (session, dueAt) => scheduler.schedule(session, dueAt),
      close: () => scheduler.close(),
    };
  }
}
