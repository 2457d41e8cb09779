import * as z from 'zod/mini';
import type { Ending } from '../../journal/ending.js';
import { recordedOutcome } from '../../loop/answer.js';
import type { LoopConfig, LoopOptions } from '../../loop/options.js';
import { type RunResult, toResult } from '../../loop/result.js';
import type { RunOptions } from '../../loop/task.js';
import { Journals } from '../../sessions/journals.js';
import { type RunInput, readHistory, readInput } from '../../sessions/message.js';
import { type Decision, decisionSchema } from '../../sessions/posting.js';
import { once } from '../../stores/postgres/once.js';
import { PostgresCheckpointStore } from '../../stores/postgres/store.js';
import { LoopwrightError } from '../../support/errors.js';
import { abortSignal, checkOptions, identifier, misuse } from '../../support/options.js';
import { errorReporter } from '../../support/report-error.js';
import { Scope } from '../../support/scope.js';
import { printable } from '../../support/text.js';
import { compileSchema } from '../../tool/schema.js';
import { moveFormat1Jobs } from './format-1-jobs.js';
import { scheduleForPost } from './forward-posts.js';
import { Jobs } from './jobs.js';
import { type QueueOptions, queueShape } from './options.js';
import { finalOrWaitingState, findRun, firstUnasked, type RunRef, type RunTarget, refIn } from './read-run.js';
import { type ClientRequest, postRequest } from './requests.js';

/** Options of a `PostgresClient`. */
export interface PostgresClientOptions<Output = string> extends QueueOptions {
  /** The `output` schema of the workers' loop, if it has one. Without it, a result's `output` is the answer's text. */
  readonly output?: LoopOptions<unknown, Output>['output'] | undefined;
}

/** Options of `submit`, which mean what they do for `run`. Both ids default to random ones. */
export type SubmitOptions = Pick<RunOptions, 'sessionId' | 'messageId' | 'messages' | 'unattended'>;

const OWNER = 'PostgresClient';
const MAX_MESSAGE_CHARS = 32_000_000;

const optionsSchema = z.strictObject({ ...queueShape, output: z.optional(z.unknown()) });
const targetSchema = z.object({ sessionId: identifier, messageId: z.optional(identifier) });
const submitSchema = z.partial(
  z.strictObject({ ...targetSchema.shape, messages: z.array(z.unknown()), unattended: z.boolean() }),
);
const waitSchema = z.strictObject({ signal: z.optional(abortSignal) });
const approvalsSchema = z.record(z.string(), decisionSchema);

/**
 * Sends work to the `PostgresWorker`s of one queue, from any process. It connects on first use. Its methods reject with
 * `damaged_journal` for a damaged session, which `sessions.delete` clears.
 */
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
    this.#connect = once(() =>
      Jobs.open(options, false, this.#report, (jobs) =>
        moveFormat1Jobs(options.pool, jobs, this.#journals, this.#report),
      ),
    );
  }

  /**
   * Stores a message, and resolves to the ids that name its run. The message may have 32 million characters as JSON. A
   * known `messageId` starts nothing, and is refused if its text differs. So pass your transport's id, and submit again
   * after a rejection.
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
    const request = { type: 'message', sessionId, messageId, ...message, unattended } as ClientRequest;
    return this.#withJobs((jobs) => this.#send(jobs, request));
  }

  /**
   * Waits until a run is over, or needs an approval or a call's result. It keeps waiting through crashes, rate limits
   * and lost connections. `signal` ends only the wait.
   *
   * It polls the journal, so it works for as long as the session is kept. A result comes late by up to a tenth of the
   * wait, and by a second at most. If the session is deleted, it rejects with `unknown_session`.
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
      const poll = async (): Promise<RunResult<unknown> | undefined> => {
        ref ??= await findRun(this.#journals, target);
        const state = await finalOrWaitingState(this.#store, journals, ref);
        const reader = state && { config: { output: this.#output }, scope, state };
        return reader && toResult(reader.state, await recordedOutcome(reader, reader.state.run.ending as Ending));
      };
      for (const startedAt = performance.now(); ; ) {
        const result = await scope.race(poll()).catch((error: unknown) => {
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
   * Decides on the calls that a run asked about, and lets it go on. A decision is `true`, `false`, `{ deny }` or `{
   * input }`, and the first one on a call stands. Without a `messageId`, the run is the latest that the session has
   * begun.
   */
  async approve(target: RunTarget, approvals: { readonly [callId: string]: Decision }): Promise<RunRef> {
    checkOptions('approve: run', targetSchema, target);
    checkOptions('approve: approvals', approvalsSchema, approvals);
    return this.#withJobs(async (jobs) => {
      const tree = await this.#journals.readTree(target.sessionId);
      const ref = refIn(tree, target.messageId ?? tree.state.run.messageId);
      const unasked = await firstUnasked(this.#store, tree, ref, Object.keys(approvals));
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
    return this.#withJobs(async (jobs) =>
      this.#send(jobs, { type: 'stop', ...(await findRun(this.#journals, target)) }),
    );
  }

  /** Finishes the submissions under way, rejects the waits, and disconnects. Runs go on. The pool stays open. */
  async close(): Promise<void> {
    this.#scope.abort(misuse(OWNER, 'it has been closed'));
    await Promise.allSettled(this.#underWay);
    await (await this.#connected?.catch(() => undefined))?.pgBoss.stop();
  }

  /** Calls begin their work in the order in which they were made, and a session's reads and posts keep that order. */
  #withJobs<Value>(work: (jobs: Jobs) => Promise<Value>): Promise<Value> {
    this.#scope.throwIfAborted();
    this.#connected = this.#connect();
    const working = this.#connected.then(work).finally(() => this.#underWay.delete(working));
    this.#underWay.add(working);
    return working;
  }

  async #send(jobs: Jobs, request: ClientRequest): Promise<RunRef> {
    const { sessionId, messageId } = request;
    await postRequest(this.#journals, request, jobs.queue);
    await scheduleForPost(jobs, this.#store, this.#journals, sessionId);
    return { sessionId, messageId };
  }
}
