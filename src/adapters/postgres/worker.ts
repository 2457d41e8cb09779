import pTimeout from 'p-timeout';
import * as z from 'zod';
import { checkOptions, type ExecutionLoop, LoopwrightError, optionKinds, type Run, sessionKey } from '../../index.js';
import { once } from '../../stores/postgres/pool.js';
import { PostgresCheckpointStore } from '../../stores/postgres/store.js';
import {
  type BossOptions,
  backoffMs,
  bossShape,
  concurrencyOption,
  type Job,
  postpone,
  reporter,
  unpack,
} from './boss.js';
import { type Order, Orders, type RunRef } from './orders.js';
import { isOver, readRun } from './recorded.js';
import { closeOnSignals, SIGNALS, type Signal } from './signals.js';
import { Slots } from './slots.js';

type ContextOf<Context> = (run: RunRef) => Context | Promise<Context>;

/** Options of a `PostgresWorker`. */
export type PostgresWorkerOptions<Context = unknown, Output = string, Reason extends string = never> = BossOptions & {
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

const optionsSchema = z.strictObject({
  ...bossShape,
  loop: z.custom(
    (value) => typeof (value as Partial<ExecutionLoop> | undefined)?.startResume === 'function',
    'expected an ExecutionLoop',
  ),
  concurrency: concurrencyOption,
  context: optionKinds.callback.optional(),
  signals: z.array(z.enum(SIGNALS)).default(['SIGTERM', 'SIGINT']),
});

const STOP_POLL_MS = 1000;
const CONTEXT_TIMEOUT = { milliseconds: 60_000, message: 'The `context` function did not answer within a minute' };

/** Errors that no retry mends. A job that waited for them to pass would hold back its session for ever. */
const LASTING: readonly unknown[] = ['damaged_journal', 'invalid_option'];

/** What can cut a job short. */
interface Interruptions {
  /** The user has stopped the run. */
  readonly stop: AbortController;
  /** The worker is closing, or has lost the job. That is not the user's wish, so it only suspends the run. */
  readonly leave: AbortController;
}

/** What became of a job: it is done, or is to be tried again after some milliseconds. */
type Next = 'done' | number;

/** Runs the messages that `PostgresClient`s submit. Start any number of them, in any number of processes. */
export class PostgresWorker<Context = unknown, Output = string, Reason extends string = never> {
  readonly #loop: ExecutionLoop<unknown, unknown, string>;
  readonly #context: ContextOf<unknown> | undefined;
  readonly #store: PostgresCheckpointStore;
  readonly #report: (error: unknown) => void;
  readonly #start: () => Promise<Slots>;
  readonly #inHand = new Set<Interruptions>();
  #stopListening: (() => void) | undefined;
  #started: Promise<Slots> | undefined;
  #closed: Promise<void> | undefined;

  constructor(options: PostgresWorkerOptions<Context, Output, Reason>) {
    const { concurrency, signals } = checkOptions('PostgresWorker', optionsSchema, options);
    this.#loop = options.loop as unknown as ExecutionLoop<unknown, unknown, string>;
    this.#context = options.context;
    this.#store = new PostgresCheckpointStore(options.pool);
    this.#report = reporter('PostgresWorker', options.onError);
    this.#start = once(async () => {
      await this.#checkStore();
      const orders = await Orders.open(options, true, this.#report);
      this.#stopListening = closeOnSignals({ signals, close: () => this.close().catch(this.#report) });
      return new Slots(orders.boss, orders.queue, concurrency, (job) => this.#handle(orders, job));
    });
  }

  /** Connects, creates the tables that are missing, and begins to take runs. */
  async start(): Promise<void> {
    if (this.#closed) throw new LoopwrightError('invalid_option', 'PostgresWorker: it has been closed');
    this.#started = this.#start();
    await this.#started;
  }

  /** Lets each run finish its iteration, hands it on to another worker, and disconnects. */
  close(): Promise<void> {
    for (const { leave } of this.#inHand) leave.abort();
    const close = async (): Promise<void> => (await this.#started?.catch(() => undefined))?.close();
    this.#closed ??= close().finally(() => this.#stopListening?.());
    return this.#closed;
  }

  /** With its journals anywhere else, a run that is taken over would begin again, and repeat its side effects. */
  async #checkStore(): Promise<void> {
    const { store } = this.#loop;
    if (store && (await this.#store.isSharedWith(store))) return;
    const problem = 'PostgresWorker: loop: its store must be a PostgresCheckpointStore on the same database as `pool`';
    throw new LoopwrightError('invalid_option', problem);
  }

  async #handle(orders: Orders, job: Job): Promise<void> {
    const interruptions = { stop: new AbortController(), leave: new AbortController() };
    job.signal.addEventListener('abort', () => interruptions.leave.abort());
    if (this.#closed) interruptions.leave.abort();
    this.#inHand.add(interruptions);

    let order: Order | undefined;
    const lookForStop = async (): Promise<void> => {
      if (order && (await orders.isStopping(order))) interruptions.stop.abort();
    };
    const timer = setInterval(() => lookForStop().catch(this.#report), STOP_POLL_MS);
    let next: Next;
    try {
      order = unpack<Order>(job);
      next = await this.#advance(orders, job, order, interruptions);
    } catch (error) {
      this.#report(error);
      next = LASTING.includes((error as LoopwrightError | undefined)?.code) ? 'done' : backoffMs(job);
    }
    clearInterval(timer);
    this.#inHand.delete(interruptions);
    if (next === 'done') return;
    await postpone(orders.boss, orders.queue, job, next);
    // A stop that came a moment ago found no waiting job to wake. After an error, waking would only spin.
    if (order && next > backoffMs(job) && (await orders.isStopping(order))) await orders.wake(job.id);
  }

  async #advance(orders: Orders, job: Job, order: Order, { stop, leave }: Interruptions): Promise<Next> {
    const { sessionId, messageId } = order;
    // The journal is what keeps a message from running twice, so one that has lost its journal must not begin again.
    if (job.retryCount > 0 && (await this.#store.deletedSince(sessionKey(sessionId), job.createdOn))) {
      if (!(await readRun(this.#store, sessionId, messageId))) return 'done';
    }

    const stopping = order.type === 'stop' || (await orders.isStopping(order));
    const isPlain = order.type === 'message' && !stopping;
    const recorded = isPlain ? undefined : await readRun(this.#store, sessionId, messageId);
    if (isOver(recorded) || (!recorded && order.type !== 'message')) return 'done';
    const ending = recorded?.ending;
    if (!stopping && ending?.status === 'paused' && ending.reason === 'rate_limited' && ending.resumeAt > Date.now()) {
      return ending.resumeAt - Date.now();
    }

    let context: unknown;
    if (this.#context && !stopping) {
      const signal = AbortSignal.any([stop.signal, leave.signal]);
      try {
        const asked = (async () => this.#context?.({ sessionId, messageId }))();
        // It may still reject after the wait for it has ended.
        asked.catch(() => {});
        context = await pTimeout(asked, { ...CONTEXT_TIMEOUT, signal });
      } catch (error) {
        if (signal.aborted) return 0;
        this.#report(error);
        return backoffMs(job);
      }
    }
    // A worker that was frozen until now must not claim the run back from its successor.
    if ((await orders.boss.touch(orders.queue, job)).affected === 0 || leave.signal.aborted) return 0;

    const halt = new AbortController();
    const options = { messageId, context, signal: halt.signal };
    const run =
      order.type === 'message' && !recorded
        ? this.#loop.start(order.input, {
            ...options,
            sessionId,
            messages: order.messages,
            unattended: order.unattended,
          })
        : this.#loop.startResume(sessionId, { ...options, approvals: order.type === 'decide' ? order.approvals : {} });
    leave.signal.addEventListener('abort', () => run.suspend());
    if (stopping || stop.signal.aborted) {
      // Aborted only once its journal is open, so that the stop is recorded however long that takes.
      run.stop();
      run.on('start', () => halt.abort());
    } else {
      stop.signal.addEventListener('abort', () => halt.abort());
    }
    return this.#attend(run, job, order);
  }

  async #attend(run: Run<unknown>, job: Job, order: Order): Promise<Next> {
    let wasLive = false;
    run.on('start', () => (wasLive = true));
    const result = await run.result;
    switch (result.status) {
      case 'paused':
        if (result.reason === 'rate_limited') return result.resumeAt - Date.now();
        return result.reason === 'suspended' ? 0 : 'done';
      case 'failed':
        if (result.reason === 'store_error') throw result.error;
        return result.reason === 'superseded' && wasLive ? 0 : 'done';
      case 'stopped':
        // A run stops on time even if its store is silent, so the ending may not have been stored.
        return isOver(await readRun(this.#store, order.sessionId, order.messageId)) ? 'done' : backoffMs(job);
      default:
        return 'done';
    }
  }
}
