import * as z from 'zod/mini';
import { foldRuns, stateAfterRun } from '../../journal/earlier-runs.js';
import { type Ending, isOver } from '../../journal/ending.js';
import type { JournalEntry } from '../../journal/entry.js';
import type { SessionState } from '../../journal/session-state.js';
import { recordedOutcome } from '../../loop/answer.js';
import type { LoopConfig, LoopOptions } from '../../loop/options.js';
import { type RunResult, toResult } from '../../loop/result.js';
import type { RunOptions } from '../../loop/task.js';
import { needsAnswer } from '../../runner/follow.js';
import { dueWork, nextWork } from '../../sessions/due.js';
import { Journals } from '../../sessions/journals.js';
import { type RunInput, readHistory, readInput } from '../../sessions/message.js';
import { type Decision, decisionSchema } from '../../sessions/posting.js';
import { type SessionTree, waitingIn } from '../../sessions/tree.js';
import { once } from '../../stores/postgres/pool.js';
import { PostgresCheckpointStore } from '../../stores/postgres/store.js';
import { LoopwrightError } from '../../support/errors.js';
import { abortSignal, checkOptions, identifier, misuse } from '../../support/options.js';
import { errorReporter } from '../../support/report-error.js';
import { Scope } from '../../support/scope.js';
import { printable } from '../../support/text.js';
import { compileSchema } from '../../tool/schema.js';
import { type BossOptions, bossShape } from './boss.js';
import { wakeQueue } from './forward-posts.js';
import type { Jobs } from './jobs.js';
import { type Order, openJobs, postOrder } from './orders.js';

/** Options of a `PostgresClient`. */
export interface PostgresClientOptions<Output = string> extends BossOptions {
  /** The `output` schema of the workers' loop, if it has one. Without it, a result's `output` is the answer's text. */
  readonly output?: LoopOptions<unknown, Output>['output'] | undefined;
}

/** Options of `submit`, which mean what they do for `run`. Both ids default to random ones. */
export type SubmitOptions = Pick<RunOptions, 'sessionId' | 'messageId' | 'messages' | 'unattended'>;

/** Names one run: the one that a message began, or will begin. */
export interface RunRef {
  readonly sessionId: string;
  readonly messageId: string;
}

/** A run. Without a `messageId`, the session's run that is under way or next in turn, or else its last. */
export type RunTarget = Pick<RunRef, 'sessionId'> & Partial<RunRef>;

const OWNER = 'PostgresClient';
const MAX_MESSAGE_CHARS = 32_000_000;

const optionsSchema = z.strictObject({ ...bossShape, output: z.optional(z.unknown()) });
const targetSchema = z.object({ sessionId: identifier, messageId: z.optional(identifier) });
const submitSchema = z.partial(
  z.strictObject({ ...targetSchema.shape, messages: z.array(z.unknown()), unattended: z.boolean() }),
);
const waitSchema = z.strictObject({ signal: z.optional(abortSignal) });
const approvalsSchema = z.record(z.string(), decisionSchema);

/** Sends work to the `PostgresWorker`s of one queue, from any process. It connects on first use. */
export class PostgresClient<Output = string> {
  readonly #store: PostgresCheckpointStore;
  readonly #journals: Journals;
  readonly #output: LoopConfig['output'];
  readonly #report: (error: unknown) => void;
  readonly #connect: () => Promise<Jobs>;
  readonly #scope = new Scope();
  readonly #underWay = new Set<Promise<unknown>>();
  #connected: Promise<Jobs> | undefined;

  constructor(options: PostgresClientOptions<Output>) {
    checkOptions(OWNER, optionsSchema, options);
    this.#store = new PostgresCheckpointStore(options.pool);
    this.#journals = new Journals(this.#store);
    this.#output = options.output === undefined ? undefined : compileSchema(OWNER, 'output', options.output);
    this.#report = errorReporter(OWNER, options.onError);
    this.#connect = once(() => openJobs(options, this.#journals, false, this.#report));
  }

  /**
   * Resolves once the message is stored. A session's messages run in the order in which they were submitted. A known
   * `messageId` starts nothing, so after a rejection, submit again with the same one.
   */
  async submit(input: RunInput, options: SubmitOptions = {}): Promise<RunRef> {
    checkOptions('submit', submitSchema, options);
    const { sessionId = crypto.randomUUID(), messageId = crypto.randomUUID(), messages, unattended } = options;
    const message = {
      input: readInput('submit', input),
      messages: messages && readHistory('submit', 'messages', messages),
    };
    const { length } = JSON.stringify(message);
    if (length > MAX_MESSAGE_CHARS) {
      throw misuse('submit', `input: it has ${length} characters as JSON, and the limit is ${MAX_MESSAGE_CHARS}`);
    }
    const order = { type: 'message', sessionId, messageId, ...message, unattended } as Order;
    return this.#withJobs((jobs) => this.#send(jobs, order));
  }

  /**
   * Waits until a run is over or needs an answer, through crashes, rate limits and lost connections. `signal` ends
   * the wait, and not the run. The result comes from the journal, so it can be had for as long as the session is kept.
   */
  async result(
    target: RunTarget,
    options: { readonly signal?: AbortSignal | undefined } = {},
  ): Promise<RunResult<Output>> {
    checkOptions('result: run', targetSchema, target);
    checkOptions('result', waitSchema, options);
    const scope = new Scope(options.signal);
    this.#scope.add(scope);
    try {
      await scope.race(this.#withJobs(async () => {}));
      let ref: RunRef | undefined;
      // A fold of its own, so that each poll reads only what is new, however many waits there are.
      const journals = new Journals(this.#store);
      const look = async (): Promise<RunResult<unknown> | undefined> => {
        ref ??= await this.#find(target);
        const state = await this.#restingState(journals, ref);
        const reader = state && { config: { output: this.#output }, scope, state };
        return reader && toResult(reader.state, await recordedOutcome(reader, reader.state.run.ending as Ending));
      };
      for (const startedAt = performance.now(); ; ) {
        const result = await scope.race(look()).catch((error: unknown) => {
          if (scope.aborted || error instanceof LoopwrightError) throw error;
          this.#report(error);
        });
        if (result) return result as RunResult<Output>;
        await scope.sleep(Math.min(20 + (performance.now() - startedAt) / 10, 1000));
      }
    } finally {
      this.#scope.remove(scope);
      scope.close();
    }
  }

  /**
   * Decides on calls that a run asked about, and lets it go on. The first decision on a call stands. Without a
   * `messageId`, the run is the latest that the session has begun.
   */
  async approve(target: RunTarget, approvals: { readonly [callId: string]: Decision }): Promise<RunRef> {
    checkOptions('approve: run', targetSchema, target);
    checkOptions('approve: approvals', approvalsSchema, approvals);
    return this.#withJobs(async (jobs) => {
      const tree = await this.#journals.readTree(target.sessionId);
      const ref = refIn(tree, target.messageId ?? tree.state.run.messageId);
      const unasked = await this.#firstUnasked(tree, ref, Object.keys(approvals));
      if (unasked !== undefined) throw misuse('approve', `the run did not ask about "${printable(unasked)}"`);
      return this.#send(jobs, { type: 'decide', ...ref, approvals });
    });
  }

  /**
   * Ends a run as `user_interrupted`: within a second if it is running, and otherwise as soon as a worker takes it
   * up, before any call. `result` tells when it has ended. The session's other messages are not touched.
   */
  async stop(target: RunTarget): Promise<RunRef> {
    checkOptions('stop: run', targetSchema, target);
    return this.#withJobs(async (jobs) => this.#send(jobs, { type: 'stop', ...(await this.#find(target)) }));
  }

  /** Finishes the submissions under way, rejects the waits, and disconnects. Runs go on. The pool stays open. */
  async close(): Promise<void> {
    this.#scope.abort(misuse(OWNER, 'it has been closed'));
    await Promise.allSettled(this.#underWay);
    await (await this.#connected?.catch(() => undefined))?.boss.stop();
  }

  /** Calls begin their work in the order in which they were made, and a session's reads and posts keep that order. */
  #withJobs<Value>(work: (jobs: Jobs) => Promise<Value>): Promise<Value> {
    this.#scope.throwIfAborted();
    this.#connected = this.#connect();
    const working = this.#connected.then(work).finally(() => this.#underWay.delete(working));
    this.#underWay.add(working);
    return working;
  }

  async #send(jobs: Jobs, order: Order): Promise<RunRef> {
    const { sessionId, messageId } = order;
    await postOrder(this.#journals, order, jobs.queue);
    await wakeQueue(jobs, this.#store, this.#journals, sessionId);
    return { sessionId, messageId };
  }

  async #find({ sessionId, messageId }: RunTarget): Promise<RunRef> {
    const tree = await this.#journals.readTree(sessionId);
    const work = nextWork(tree);
    return refIn(tree, messageId ?? (work?.type === 'message' ? work.message : tree.state.run).messageId);
  }

  /** The session as the run left it, if that is over or waits for an answer. */
  async #restingState(journals: Journals, ref: RunRef): Promise<SessionState | undefined> {
    const tree = await journals.readTree(ref.sessionId);
    const { state } = tree;
    const run = state.runOf(refIn(tree, ref.messageId).messageId);
    if (run === undefined) return undefined;
    if (run < state.run.number) return stateAfterRun(this.#store, state, run);
    const { ending } = state.run;
    return isOver(ending) || (ending && needsAnswer(tree) && !dueWork(tree)) ? state : undefined;
  }

  /** The first of these calls that a run never asked about. */
  async #firstUnasked(tree: SessionTree, { messageId }: RunRef, callIds: string[]): Promise<string | undefined> {
    const { state } = tree;
    const run = state.runOf(messageId);
    const unasked = new Set(callIds);
    for (const { call, needs } of run === state.run.number ? waitingIn(tree) : [])
      if (needs === 'decision') unasked.delete(call.callId);
    if (run !== undefined && unasked.size > 0) {
      await foldRuns(this.#store, state, { first: run, last: run }, ({ entry }) => {
        for (const callId of askedIn(entry)) unasked.delete(callId);
      });
    }
    return [...unasked][0];
  }
}

function refIn({ state }: SessionTree, messageId: string | undefined): RunRef {
  const { sessionId } = state;
  if (messageId !== undefined && state.knows(messageId)) return { sessionId, messageId };
  const which = messageId === undefined ? 'any submitted message' : `the message "${printable(messageId)}"`;
  throw new LoopwrightError('unknown_session', `The session "${printable(sessionId)}" has no run for ${which}`);
}

/** The calls whose approval an entry asks for. A pause names those of subagents too. */
function askedIn(entry: JournalEntry): string[] {
  if (entry.type === 'approval') return [entry.callId];
  if (entry.type !== 'end' || entry.ending.reason !== 'approval' || entry.ending.status !== 'paused') return [];
  const { pending, waiting } = entry.ending;
  return pending.map(({ callId }) => callId).filter((callId) => !waiting?.includes(callId));
}
