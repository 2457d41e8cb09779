import type { Route } from '../journal/entry.js';
import { ActiveRun } from '../loop/active-run.js';
import type { LoopCore } from '../loop/core.js';
import { perform } from '../loop/lifecycle.js';
import { DEFAULT_OUTAGE_MS } from '../loop/outage.js';
import { isOwnWork } from '../loop/plan.js';
import type { RunResult } from '../loop/result.js';
import type { Request } from '../loop/task.js';
import { dueWork, nextWork, type Work } from '../sessions/due.js';
import { readLiveness } from '../sessions/status.js';
import type { SessionTree } from '../sessions/tree.js';
import { callHook } from '../support/call-hook.js';
import { type Awaitable, Scope } from '../support/scope.js';

/** The run that a `context` function is asked about. */
export interface ContextRequest {
  readonly sessionId: string;
  /** The id of the run's message, if it has one. */
  readonly messageId: string | undefined;
}

/** The context of every run, or a function that gives one each time a run is taken up. */
export type ContextSource<Context> = Context | ((run: ContextRequest) => Awaitable<Context>);

/** `context` is required once a tool or a hook declares a type for it. */
export type WithContextSource<Context> = undefined extends Context
  ? {
      /** The context of every run, or a function that gives one each time a run is taken up. */
      readonly context?: (unknown extends Context ? AnyContext : ContextSource<Context>) | undefined;
    }
  : {
      /** The context of every run, or a function that gives one each time a run is taken up. */
      readonly context: ContextSource<Context>;
    };

/** Every value, spelt out so that a function's argument keeps its type. */
type AnyContext = ((run: ContextRequest) => unknown) | NonNullable<unknown> | null;

/** What `serve`, `resumeAll`, a driver and a worker all take. */
export interface OutageOptions {
  /**
   * How long a provider that is down is waited for, before its run fails. Default: an hour. 0 does not wait.
   *
   * After a server error, a timeout, a lost connection or a rate limit has used up the retries, the run pauses as
   * `outage`. It is due again after a wait of 2 seconds to 2 minutes, which is not working time. The count starts
   * afresh when the model replies or a person writes.
   */
  readonly outageMs?: number | undefined;
}

export interface RunnerOptions extends OutageOptions {
  readonly context: unknown;
  /** Ends the runs at once, as `user_interrupted`. */
  readonly signal?: AbortSignal | undefined;
  /** Whether a session is this runner's to serve. Default: every one. */
  readonly serves?: ((tree: SessionTree) => boolean) | undefined;
  readonly onResult?: ((result: RunResult<unknown>) => void) | undefined;
}

/** What a driver adds to a runner. */
export interface RunnerDriver {
  /** The session may have changed. */
  follow(sessionId: string): Promise<void>;
  owns(tree: SessionTree, work: Work): Promise<boolean>;
  /** Whether work that is due has to wait, as it does for a stop file. */
  holdsBack(tree: SessionTree, work: Work): Promise<boolean>;
}

/** A runner, with the source that tells it which sessions to look at. */
export interface Service {
  readonly runner: Runner;
  /** What a message must carry to reach this service. */
  readonly route?: Route;
  start(): Promise<void>;
  /** Has the runner look at a session soon. */
  wake(sessionId: string): Awaitable<void>;
  close(): Promise<void>;
}

/** How soon a run that is alive is looked at again, in case its process dies. */
const LIVE_RECHECK_MS = 500;
const HELD_BACK_RECHECK_MS = 5000;
/** Where a store cannot tell whether a run is alive, it counts as crashed after this long without an entry. */
const SILENCE_MS = 300_000;
const CONTEXT_LIMIT_MS = 60_000;
const STOP_POLL_MS = 400;

/** What the runner finds in a session: work to do now, or the time to look again, and whether a run is alive. */
type WorkOrWait = { readonly tree: SessionTree; readonly work: Work } | { readonly at: number; readonly live?: true };

/** Takes up what is due in a session: a crash, a post or a timer. What wakes it is up to its `Service`. */
export class Runner {
  driver: RunnerDriver | undefined;
  readonly #loop: LoopCore;
  readonly #options: RunnerOptions;
  readonly #scope = new Scope();
  readonly #startedAt = Date.now();
  readonly #underWay = new Set<Promise<unknown>>();

  constructor(loop: LoopCore, options: RunnerOptions) {
    this.#loop = loop;
    this.#options = options;
  }

  /**
   * Runs whatever is due in a session, and resolves to when it next needs a look, or `Infinity`. Rejects if the store
   * or the `context` function fails. When `leave` aborts, the run is suspended after its iteration.
   */
  async takeUp(sessionId: string, leave?: AbortSignal): Promise<number> {
    const scope = new Scope(leave);
    this.#scope.add(scope);
    try {
      while (!scope.aborted) {
        const found = await scope.race(this.#look(sessionId));
        if ('at' in found) return found.at;
        const result = await this.#run(scope, found.tree, found.work);
        if (!result) return Date.now() + LIVE_RECHECK_MS;
        this.#options.onResult?.(result);
        if (result.status === 'failed' && result.reason === 'store_error') throw result.error;
        if (this.#options.signal?.aborted) break;
      }
    } catch (error) {
      if (!scope.aborted) throw error;
    } finally {
      this.#scope.remove(scope);
      scope.close();
    }
    return Date.now();
  }

  /** Whether a run is at work in the session, or this runner would begin one now. */
  async hasWork(sessionId: string): Promise<boolean> {
    const found = await this.#look(sessionId);
    return !('at' in found) || found.live === true;
  }

  /** Suspends each run after its current iteration, and waits for that. */
  async close(): Promise<void> {
    this.#scope.abort(new DOMException('The runner was closed', 'AbortError'));
    await Promise.allSettled(this.#underWay);
  }

  async #look(sessionId: string): Promise<WorkOrWait> {
    const { journals, config } = this.#loop;
    const live = { at: Date.now() + LIVE_RECHECK_MS, live: true } as const;
    if (journals.turns.isBusy(sessionId)) return live;
    await this.driver?.follow(sessionId);
    const { tree, alive } = await readLiveness(journals, sessionId);
    const work = this.#options.serves?.(tree) === false ? undefined : nextWork(tree);
    const isOwn = work && isOwnWork(config, tree, work) && (await this.driver?.owns(tree, work)) !== false;
    if (!isOwn) return { at: Infinity };
    if (alive) return live;

    const { workedAt } = tree.state;
    const at = alive === undefined && workedAt > this.#startedAt ? workedAt + SILENCE_MS : work.at;
    if (at > Date.now()) return { at };
    return (await this.driver?.holdsBack(tree, work)) ? { at: Date.now() + HELD_BACK_RECHECK_MS } : { tree, work };
  }

  async #run(scope: Scope, { state }: SessionTree, work: Work): Promise<RunResult<unknown> | undefined> {
    const { sessionId, transitions } = state;
    const messageId =
      work.type === 'message' ? work.message.messageId : work.type === 'continue' ? state.run.messageId : undefined;
    const context = work.stops ? undefined : await this.#contextFor(scope, { sessionId, messageId });
    scope.throwIfAborted();

    const { signal, outageMs = DEFAULT_OUTAGE_MS } = this.#options;
    const request: Request = { task: { type: 'due', transitions }, sessionId, named: true, context, signal };
    const run = new ActiveRun(this.#loop, request);
    run.runnerOutageMs = outageMs;
    const suspender = { abort: (): void => run.suspend() };
    const running = perform(run, request);
    scope.add(suspender);
    this.#underWay.add(running);
    return running.finally(() => {
      scope.remove(suspender);
      this.#underWay.delete(running);
    });
  }

  /** A stop does not wait for a context that is slow to come, since it needs none. */
  async #contextFor(scope: Scope, request: ContextRequest): Promise<unknown> {
    const { context } = this.#options;
    if (typeof context !== 'function') return context;
    const asking = new Scope(scope);
    const untilStopped = async (): Promise<undefined> => {
      do await asking.sleep(STOP_POLL_MS);
      while (!dueWork(await this.#loop.journals.readTree(request.sessionId))?.stops);
      return undefined;
    };
    try {
      const asked = callHook('The `context` function', asking, CONTEXT_LIMIT_MS, () => context(request));
      return await Promise.race([asked, untilStopped()]);
    } catch (error) {
      throw scope.aborted ? error : new ContextError(error);
    } finally {
      asking.abort(undefined);
      asking.close();
    }
  }
}

/** The host's `context` function failed. Whatever the `cause` says, that is worth another try. */
export class ContextError extends Error {
  override name = 'ContextError';

  constructor(cause: unknown) {
    super('The `context` function failed', { cause });
  }
}
