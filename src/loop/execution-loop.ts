import { SessionReader } from '../journal/reader.js';
import type { CheckpointStore } from '../journal/store.js';
import { MemoryCheckpointStore } from '../stores/memory.js';
import { Emitter } from '../support/emitter.js';
import { randomId } from '../support/random-id.js';
import { Turns } from '../support/turns.js';
import type { Tool } from '../tool/tool.js';
import { ActiveRun } from './active-run.js';
import { type AsToolOptions, loopAsTool } from './as-tool.js';
import { LOOP_EVENTS, type LoopEvent } from './events.js';
import { type Follower, perform, type SessionHome } from './lifecycle.js';
import { configure, type LoopConfig, type LoopOptions } from './options.js';
import type { RunResult, StopReason } from './result.js';
import { Run } from './run.js';
import { Sessions } from './sessions.js';
import {
  messageTask,
  type OptionsArgument,
  type Request,
  type ResumeOptions,
  type RunInput,
  type RunOptions,
  resumeTask,
} from './task.js';

/** Thinks, acts and observes until the agent is done or a condition stops it. One loop serves any number of sessions. */
export class ExecutionLoop<Context = unknown, Output = string, Reason extends string = StopReason> extends Emitter<
  LoopEvent<Output, Reason>
> {
  /** List, read, fork and delete sessions. */
  readonly sessions: Sessions;
  /** The store that the loop was given, if any. */
  readonly store: CheckpointStore | undefined;
  readonly #config: LoopConfig;
  readonly #home: SessionHome;
  readonly #publish = (event: LoopEvent): void => this.emit(event as LoopEvent<Output, Reason>);

  constructor(options: LoopOptions<Context, Output, Reason>) {
    super(LOOP_EVENTS);
    this.#config = configure(options as LoopOptions<unknown, unknown>);
    this.store = this.#config.store;
    this.#home = homeIn(this.store);
    this.sessions = new Sessions(this.#home);
  }

  /** Runs one task to its end. Rejects only for misuse: everything else is a result. */
  run(
    input: RunInput,
    ...[options]: OptionsArgument<RunOptions<Context>, Context>
  ): Promise<RunResult<Output, Reason>> {
    return this.#perform(() => this.#message(input, options));
  }

  /** Like `run`, but returns a handle at once, to listen to, steer or stop the run. */
  start(input: RunInput, ...[options]: OptionsArgument<RunOptions<Context>, Context>): Run<Output, Reason> {
    return this.#handle(this.#message(input, options));
  }

  /** Continues a run that crashed or paused. For any other, returns the recorded result. */
  resume(
    sessionId: string,
    ...[options]: OptionsArgument<ResumeOptions<Context>, Context>
  ): Promise<RunResult<Output, Reason>> {
    return this.#perform(() => this.#resumption(sessionId, options));
  }

  /** Like `resume`, but returns a handle at once. */
  startResume(sessionId: string, ...[options]: OptionsArgument<ResumeOptions<Context>, Context>): Run<Output, Reason> {
    return this.#handle(this.#resumption(sessionId, options));
  }

  /** Resumes all of `sessions.unfinished()` at once, for a host with one process to call at boot. */
  async resumeAll(
    ...options: OptionsArgument<Omit<ResumeOptions<Context>, 'approvals' | 'retryFailed' | 'messageId'>, Context>
  ): Promise<RunResult<Output, Reason>[]> {
    const sessionIds: string[] = [];
    for await (const sessionId of this.sessions.unfinished()) sessionIds.push(sessionId);
    return Promise.all(sessionIds.map((sessionId) => this.#perform(() => this.#resumption(sessionId, options[0]))));
  }

  /**
   * This loop as a tool of another. The outer run's context, abort, deadline and budgets reach the inner run, and
   * the inner run's usage counts as the outer's. The inner session is not stored, so a crash leaves the call `unknown`.
   */
  asTool(options: AsToolOptions<Context> = {}): Tool<{ task: string }, Context> {
    return loopAsTool(this.#config, options, (task, { context, signal }, condition, listener) => {
      const config = { ...this.#config, store: undefined, conditions: [condition, ...this.#config.conditions] };
      const publish = (event: LoopEvent): void => {
        listener(event);
        this.#publish(event);
      };
      const request = this.#message(task, { context, signal });
      return perform(new ActiveRun(config, request, publish), homeIn(undefined), request);
    });
  }

  /** @internal Returns a function that removes it. */
  addFollower(follower: Follower): () => void {
    this.#home.followers.add(follower);
    return () => void this.#home.followers.delete(follower);
  }

  #message(input: RunInput, options: RunOptions = {}): Request {
    const task = messageTask(input, options);
    const { sessionId, context, signal } = options;
    return { task, sessionId: sessionId ?? randomId(), named: sessionId !== undefined, context, signal };
  }

  #resumption(sessionId: string, options: ResumeOptions = {}): Request {
    const task = resumeTask(sessionId, options);
    return { task, sessionId, named: true, context: options.context, signal: options.signal };
  }

  /** Rejects if `ask` throws. It is not `async`, which would have each live run hold one more promise. */
  #perform(ask: () => Request): Promise<RunResult<Output, Reason>> {
    try {
      const request = ask();
      const run = new ActiveRun(this.#config, request, this.#publish);
      return perform(run, this.#home, request) as Promise<RunResult<Output, Reason>>;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #handle(request: Request): Run<Output, Reason> {
    return new Run(this.#config, this.#home, request, {
      publish: this.#publish,
      report: (event) => this.emitListenerError(event),
    });
  }
}

function homeIn(store: CheckpointStore = new MemoryCheckpointStore()): SessionHome {
  return { store, reader: new SessionReader(store), turns: new Turns(), followers: new Set() };
}
