import { setTimeout as sleep } from 'node:timers/promises';
import pTimeout from 'p-timeout';
import * as z from 'zod';
import {
  checkOptions,
  type Decision,
  ExecutionLoop,
  type LoopOptions,
  LoopwrightError,
  optionKinds,
  printable,
  type RunInput,
  type RunOptions,
  type RunResult,
} from '../../index.js';
import { once } from '../../stores/postgres/pool.js';
import { PostgresCheckpointStore } from '../../stores/postgres/store.js';
import { type BossOptions, bossShape, reporter } from './boss.js';
import { jobId, type Order, Orders, type RunRef } from './orders.js';
import { idleModel, isOver, type RecordedRun, readRun, resultOf } from './recorded.js';

/** Options of a `PostgresClient`. */
export interface PostgresClientOptions<Output = string> extends BossOptions {
  /** The `output` schema of the workers' loop, if it has one. Without it, a result's `output` is the answer's text. */
  readonly output?: LoopOptions<unknown, Output>['output'] | undefined;
}

/** Options of `submit`, which mean what they do for `run`. Both ids default to random ones. */
export type SubmitOptions = Pick<RunOptions, 'sessionId' | 'messageId' | 'messages' | 'unattended'>;

/** A run. Without a `messageId`, the session's run that is under way or next in turn, or else its last. */
export type RunTarget = Pick<RunRef, 'sessionId'> & Partial<RunRef>;

const MAX_MESSAGE_CHARS = 32_000_000;

const optionsSchema = z.strictObject({ ...bossShape, output: z.unknown().optional() });
const targetSchema = z.object({ sessionId: optionKinds.identifier, messageId: optionKinds.identifier.optional() });
const submitSchema = z
  .strictObject({ ...targetSchema.shape, messages: z.unknown(), unattended: z.boolean() })
  .partial();
const waitSchema = z.strictObject({ signal: z.instanceof(AbortSignal).optional() });
const approvalsSchema = z.record(
  z.string(),
  z.union([z.boolean(), z.strictObject({ deny: z.string() })], 'expected true, false or { deny }'),
);

/** Sends work to the `PostgresWorker`s of one queue, from any process. It connects on first use. */
export class PostgresClient<Output = string> {
  readonly #store: PostgresCheckpointStore;
  readonly #output: PostgresClientOptions<Output>['output'];
  readonly #checker: ExecutionLoop<unknown, Output>;
  readonly #report: (error: unknown) => void;
  readonly #connect: () => Promise<Orders>;
  readonly #closing = new AbortController();
  /** The latest submission under way for each session. */
  readonly #submitting = new Map<string, Promise<unknown>>();
  #connected: Promise<Orders> | undefined;

  constructor(options: PostgresClientOptions<Output>) {
    checkOptions('PostgresClient', optionsSchema, options);
    this.#store = new PostgresCheckpointStore(options.pool);
    this.#output = options.output;
    this.#checker = new ExecutionLoop({ model: idleModel, output: options.output });
    this.#report = reporter('PostgresClient', options.onError);
    this.#connect = once(() => Orders.open(options, false, this.#report));
  }

  /**
   * Resolves once the message is stored. A session's messages run in the order in which they were submitted. A known
   * `messageId` starts nothing, so after a rejection, submit again with the same one.
   */
  async submit(input: RunInput, options: SubmitOptions = {}): Promise<RunRef> {
    checkOptions('submit', submitSchema, options);
    const { sessionId = crypto.randomUUID(), messageId = crypto.randomUUID(), messages, unattended } = options;
    // A loop refuses a bad message as the worker's would. With this signal, it does no more.
    this.#checker.start(input, { messages, signal: AbortSignal.abort() });
    const run = { sessionId, messageId };
    const text = JSON.stringify({ type: 'message', ...run, input, messages, unattended } satisfies Order);
    if (text.length > MAX_MESSAGE_CHARS) {
      const problem = `submit: input: it has ${text.length} characters as JSON, and the limit is ${MAX_MESSAGE_CHARS}`;
      throw new LoopwrightError('invalid_option', problem);
    }

    const connected = this.#orders();
    const add = async (): Promise<void> => (await connected).add(JSON.parse(text), [jobId(run, 'message')]);
    const added = Promise.allSettled([connected, this.#submitting.get(sessionId)]).then(add);
    this.#submitting.set(sessionId, added);
    await added.finally(() => this.#submitting.get(sessionId) === added && this.#submitting.delete(sessionId));
    return run;
  }

  /**
   * Waits until a run is over or needs approval, through crashes, rate limits and lost connections. `signal` ends
   * the wait, and not the run. The result comes from the journal, so it can be had for as long as the session is kept.
   */
  async result(
    target: RunTarget,
    options: { readonly signal?: AbortSignal | undefined } = {},
  ): Promise<RunResult<Output>> {
    checkOptions('result: run', targetSchema, target);
    const { signal: given } = checkOptions('result', waitSchema, options);
    const orders = await this.#orders();
    const signal = AbortSignal.any(given ? [given, this.#closing.signal] : [this.#closing.signal]);
    const ref = await pTimeout(this.#resolve(orders, target), { milliseconds: Infinity, signal });

    /** The job to wait for. Looking at it costs less than reading the journal. */
    let job: string | undefined = jobId(ref, 'message');
    /** The journal's length just before no job was found open. */
    let idleAt: number | undefined;
    const look = async (): Promise<RecordedRun | undefined> => {
      if (job && (await orders.isOpen(job))) return undefined;
      const run = await this.#read(ref);
      if (isOver(run) || (run.ending?.reason === 'approval' && run.entries.length === idleAt)) return run;
      const jobs = [...jobsOf(run), jobId(ref, 'stop')];
      const open = await Promise.all(jobs.map((id) => orders.isOpen(id)));
      job = jobs.find((_, index) => open[index]);
      idleAt = job ? undefined : run.entries.length;
      return undefined;
    };

    for (const startedAt = performance.now(); ; ) {
      const run = await pTimeout(look(), { milliseconds: Infinity, signal }).catch((error: unknown) => {
        if (signal.aborted || error instanceof LoopwrightError) throw error;
        this.#report(error);
      });
      if (run) return resultOf(run, this.#output);
      const delayMs = Math.min(20 + (performance.now() - startedAt) / 10, 1000);
      await sleep(delayMs, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }

  /**
   * Decides on calls that a run asked about, and lets it go on. The first decision on a call stands. Without a
   * `messageId`, the run is the latest that the session has begun.
   */
  async approve(target: RunTarget, approvals: { readonly [callId: string]: Decision }): Promise<RunRef> {
    checkOptions('approve: run', targetSchema, target);
    checkOptions('approve: approvals', approvalsSchema, approvals);
    const orders = await this.#orders();
    const { sessionId, messageId, asked } = await this.#read(target);
    const callIds = Object.keys(approvals);
    const unknown = callIds.find((callId) => !asked.includes(callId));
    if (unknown !== undefined) {
      throw new LoopwrightError('invalid_option', `approve: the run did not ask about "${printable(unknown)}"`);
    }
    const run = { sessionId, messageId };
    const ids = callIds.map((callId) => jobId(run, 'decide', callId));
    if (ids.length > 0) await orders.add({ type: 'decide', ...run, approvals }, ids);
    return run;
  }

  /**
   * Ends a run as `user_interrupted`: in about a second if it is running, and otherwise as soon as a worker takes it
   * up, before any call. `result` tells when it has ended. The session's other messages are not touched.
   */
  async stop(target: RunTarget): Promise<RunRef> {
    checkOptions('stop: run', targetSchema, target);
    const orders = await this.#orders();
    const ref = await this.#resolve(orders, target);
    const isQueued = await orders.isOpen(jobId(ref, 'message'));
    const run = isQueued ? { ...ref, asked: [] } : await this.#read(ref);
    await orders.add({ type: 'stop', ...ref }, [jobId(ref, 'stop')]);
    await Promise.all(jobsOf(run).map((id) => orders.wake(id)));
    return ref;
  }

  /** Finishes the submissions under way, rejects the waits, and disconnects. Runs go on. The pool stays open. */
  async close(): Promise<void> {
    this.#closing.abort(new LoopwrightError('invalid_option', 'PostgresClient: it has been closed'));
    await Promise.allSettled(this.#submitting.values());
    await (await this.#connected?.catch(() => undefined))?.boss.stop();
  }

  #orders(): Promise<Orders> {
    this.#closing.signal.throwIfAborted();
    this.#connected = this.#connect();
    return this.#connected;
  }

  /** A message that has been submitted counts, even if no worker has begun it. */
  async #resolve(orders: Orders, { sessionId, messageId }: RunTarget): Promise<RunRef> {
    await Promise.allSettled([this.#submitting.get(sessionId)]);
    if (messageId !== undefined) return { sessionId, messageId };
    for (const { messageId } of await orders.openFor(sessionId)) {
      if (!isOver(await readRun(this.#store, sessionId, messageId))) return { sessionId, messageId };
    }
    return { sessionId, messageId: (await this.#read({ sessionId })).messageId };
  }

  async #read({ sessionId, messageId }: RunTarget): Promise<RecordedRun> {
    const run = await readRun(this.#store, sessionId, messageId);
    if (run) return run;
    const which = messageId === undefined ? 'any submitted message' : `the message "${printable(messageId)}"`;
    throw new LoopwrightError('unknown_session', `The session "${printable(sessionId)}" has no run for ${which}`);
  }
}

/** The jobs under which a run can be at work. */
function jobsOf(run: RunRef & Pick<RecordedRun, 'asked'>): string[] {
  return [jobId(run, 'message'), ...run.asked.map((callId) => jobId(run, 'decide', callId))];
}
