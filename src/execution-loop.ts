import type { PendingCall } from './journal/ending.js';
import type { CheckpointStore } from './journal/store.js';
import { ActiveRun } from './loop/active-run.js';
import { type AsToolOptions, loopAsTool, type Subagent } from './loop/as-tool.js';
import type { LoopCore } from './loop/core.js';
import { LOOP_EVENTS, type LoopEvent } from './loop/events.js';
import { perform, resumeWithPosts } from './loop/lifecycle.js';
import { configure, type LoopOptions } from './loop/options.js';
import type { RunResult } from './loop/result.js';
import { Run } from './loop/run.js';
import {
  messageTask,
  type OptionsArgument,
  type Request,
  type ResumeOptions,
  type RunOptions,
  resumeTask,
} from './loop/task.js';
import { type LoopRunner, type ResumeAllOptions, resumeAll, type ServeOptions, serve } from './runner/serve.js';
import { Journals } from './sessions/journals.js';
import type { RunInput } from './sessions/message.js';
import { Sessions } from './sessions/sessions.js';
import { MemoryCheckpointStore } from './stores/memory.js';
import { Emitter } from './support/emitter.js';
import { randomId } from './support/random-id.js';

/** Thinks, acts and observes until the agent is done or a condition stops it. One loop serves any number of sessions. */
export class ExecutionLoop<
  Context = unknown,
  Output = string,
  Reason extends string = string,
  Call extends PendingCall = PendingCall,
> extends Emitter<LoopEvent<Output, Reason, Call>> {
  /** The sessions in the loop's store, to look at and post to. */
  readonly sessions: Sessions;
  /** The store that the loop was given, if any. */
  readonly store: CheckpointStore | undefined;
  /** @internal */
  readonly core: LoopCore;

  constructor(options: LoopOptions<Context, Output, Reason>) {
    super(LOOP_EVENTS);
    const config = configure(options as LoopOptions<unknown, unknown>);
    const journals = new Journals(config.store ?? new MemoryCheckpointStore());
    const publish = (event: LoopEvent): void => this.emit(event as LoopEvent<Output, Reason, Call>);
    this.core = { config, journals, publish, termsSources: new Set() };
    this.store = config.store;
    this.sessions = new Sessions(journals, config.agent.name);
  }

  /**
   * Runs one task to its end. Rejects only for misuse: everything else is a result.
   *
   * A known `sessionId` continues its history, and runs on one session take turns. A new message ends a crashed or
   * paused run as `superseded`. But if neither has a `messageId` and the words and `messages` are the same, as when a
   * script is started again, it does what `resume` does. Once that run has ended, the same words are a new message.
   *
   * When the provider is down, the run fails once its retries are used up. Only `serve`, `resumeAll`, drivers and
   * workers pause it instead.
   */
  run(
    input: RunInput,
    ...[options]: OptionsArgument<RunOptions<Context>, Context>
  ): Promise<RunResult<Output, Reason, Call>> {
    // It is not `async`, which would have each live run hold one more promise.
    try {
      const request = messageRequest(input, options);
      return perform(new ActiveRun(this.core, request), request) as Promise<RunResult<Output, Reason, Call>>;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Like `run`, but returns a handle at once, to listen to, steer or stop the run. */
  start(input: RunInput, ...[options]: OptionsArgument<RunOptions<Context>, Context>): Run<Output, Reason, Call> {
    return this.#handle(messageRequest(input, options));
  }

  /**
   * Continues a run that crashed or paused, and then runs the messages that have been posted. It waits for a run that
   * is alive in another process. With nothing to do, it returns the recorded result.
   *
   * Limits carry on from where they were, and time spent dead does not count. Hooks are not asked again about what
   * they have decided. A call that waited goes on waiting.
   */
  async resume(
    sessionId: string,
    ...[options]: OptionsArgument<ResumeOptions<Context>, Context>
  ): Promise<RunResult<Output, Reason, Call>> {
    return resumeWithPosts(this.core, resumeRequest(sessionId, options)) as Promise<RunResult<Output, Reason, Call>>;
  }

  /** Like `resume`, but takes up one run only, and returns its handle at once. */
  startResume(
    sessionId: string,
    ...[options]: OptionsArgument<ResumeOptions<Context>, Context>
  ): Run<Output, Reason, Call> {
    return this.#handle(resumeRequest(sessionId, options));
  }

  /**
   * Takes up everything that is due now, in every session, and leaves live runs to their owners. An unreadable session
   * is reported as `store_error`.
   */
  async resumeAll(
    ...[options]: OptionsArgument<ResumeAllOptions<Context>, Context>
  ): Promise<RunResult<Output, Reason, Call>[]> {
    const results = await resumeAll(this.core, this.sessions, (options ?? {}) as ResumeAllOptions);
    return results as RunResult<Output, Reason, Call>[];
  }

  /**
   * Takes up crashes, posts and timers in the loop's store as they fall due, until the runner is closed. Any number of
   * runners, drivers and workers may share a store, and each leaves a live run to its owner. Listen with `loop.on`.
   */
  serve(...[options]: OptionsArgument<ServeOptions<Context>, Context>): LoopRunner {
    return serve(this.core, (options ?? {}) as ServeOptions);
  }

  /**
   * This loop as a tool of another. Each call is a child session in the outer loop's store, which pauses and resumes
   * with its parent. It gets the outer run's context, abort, deadline and budgets, and its usage counts as the
   * outer's.
   *
   * - The child runs under its own hooks, not its parent's. It stops as `parent_limit` when a condition of the
   *   parent's fires.
   * - Its approvals and waits show in the parent's `pending`, and its unknown calls in the parent's `unknown`. If a
   *   result is posted too late for the child to read, the call stays there, and you can resolve it again.
   * - A child that ends without an answer gives `error`, or `unknown` if it ran a tool that is not `idempotent`. If
   *   the parent repeats the call, the same child goes on, and asks afresh for any approval.
   * - Your own tool may call the subagent's `execute` with the `call` that it was given. Such a child cannot pause.
   */
  asTool(options: AsToolOptions<Context> = {}): Subagent<Context> {
    return loopAsTool(this.core, options);
  }

  #handle(request: Request): Run<Output, Reason, Call> {
    return new Run(this.core, request, (event) => this.emitListenerError(event));
  }
}

function messageRequest(input: RunInput, options: RunOptions = {}): Request {
  const task = messageTask(input, options);
  const { sessionId, context, signal } = options;
  return { task, sessionId: sessionId ?? randomId(), named: sessionId !== undefined, context, signal };
}

function resumeRequest(sessionId: string, options: ResumeOptions = {}): Request {
  return {
    task: resumeTask(sessionId, options),
    sessionId,
    named: true,
    context: options.context,
    signal: options.signal,
  };
}
