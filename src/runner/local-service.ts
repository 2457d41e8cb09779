import { isChild, rootOf, sessionIdOf } from '../journal/keys.js';
import { type Position, readPage } from '../journal/pages.js';
import { isUnreadable } from '../journal/parse.js';
import { nextWork } from '../sessions/due.js';
import type { Journals } from '../sessions/journals.js';
import { startAlarm } from '../support/alarm.js';
import { inBatches } from '../support/in-batches.js';
import { unref } from '../support/timer.js';
import type { Runner, Service } from './runner.js';

/** The least time between two passes over the store, with and without a store that reports its changes. */
const SWEEP_MS = { watched: 2000, unwatched: 300 };
/** A pass is followed by a rest this many times as long, so that a large store keeps the process nearly idle. */
const REST_FACTOR = 200;
/** A pass that was slow for some other reason than the size of the store does not lead to a long rest. */
const MAX_REST_MS_A_SESSION = 40;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 10_000;

export interface LocalServiceOptions {
  /** Hears of a failure, which is tried again unless the journal is unreadable. It must not throw. */
  readonly onError: (error: unknown, sessionId: string | undefined) => void;
  /** Whether the process stays up when there is nothing to do. */
  readonly keepAlive: boolean;
}

interface Visit {
  /** The runner is at work on the session, and is to look once more if `again`. */
  looking: boolean;
  again: boolean;
  failures: number;
  cancelTimer: (() => void) | undefined;
}

/** Wakes a runner from this process: by timers, by what the store reports, and by a pass over it now and then. */
export class LocalService implements Service {
  readonly runner: Runner;
  readonly #journals: Journals;
  readonly #options: LocalServiceOptions;
  /** The sessions that are being looked at, or have a time to be. */
  readonly #visits = new Map<string, Visit>();
  /** How far each journal reached at the last pass. An unreadable one is left alone until the store reports a change. */
  #seen = new Map<string, Position | undefined>();
  readonly #stopListening: ((() => void) | undefined)[] = [];
  #sweepTimer: ReturnType<typeof setTimeout> | undefined;
  #starting: Promise<void> | undefined;
  #closed = false;

  constructor(runner: Runner, journals: Journals, options: LocalServiceOptions) {
    this.runner = runner;
    this.#journals = journals;
    this.#options = options;
  }

  /** Resolves after the first pass. */
  start(): Promise<void> {
    if (this.#starting || this.#closed) return this.#starting ?? Promise.resolve();
    const { liveness, store } = this.#journals;
    this.#stopListening.push(
      liveness.listen((sessionId) => this.wake(rootOf(sessionId))),
      store.watch?.((key) => this.#wakeKey(key)),
    );
    this.#starting = this.#sweepAndRest();
    return this.#starting;
  }

  wake(sessionId: string): void {
    if (this.#closed) return;
    const visit = this.#visits.get(sessionId) ?? { looking: false, again: false, failures: 0, cancelTimer: undefined };
    this.#visits.set(sessionId, visit);
    // After a failure the session waits out its delay, though the failed run has itself changed it.
    if (visit.failures > 0 && visit.cancelTimer) return;
    visit.again = true;
    if (!visit.looking) void this.#look(sessionId, visit);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#sweepTimer);
    for (const stop of this.#stopListening.splice(0)) stop?.();
    for (const { cancelTimer } of this.#visits.values()) cancelTimer?.();
    await this.runner.close();
  }

  #wakeKey(key: string): void {
    const sessionId = isChild(key) ? rootOf(key) : sessionIdOf(key);
    if (sessionId !== undefined) this.wake(sessionId);
  }

  async #look(sessionId: string, visit: Visit): Promise<void> {
    visit.looking = true;
    visit.cancelTimer?.();
    visit.cancelTimer = undefined;
    let at = Infinity;
    try {
      while (visit.again && !this.#closed) {
        visit.again = false;
        at = await this.runner.takeUp(sessionId);
      }
      visit.failures = 0;
    } catch (error) {
      this.#options.onError(error, sessionId);
      at = isUnreadable(error)
        ? Infinity
        : Date.now() + Math.min(FIRST_RETRY_MS * 2 ** visit.failures++, LAST_RETRY_MS);
    }
    visit.looking = false;
    if (at === Infinity || this.#closed) return void this.#visits.delete(sessionId);
    visit.cancelTimer = startAlarm(at, () => {
      visit.cancelTimer = undefined;
      this.wake(sessionId);
    });
  }

  async #sweepAndRest(): Promise<void> {
    const isFirst = this.#sweepTimer === undefined;
    const startedAt = performance.now();
    await this.#sweep().catch((error: unknown) => this.#closed || this.#options.onError(error, undefined));
    if (this.#closed) return;
    const isWatched = this.#journals.store.watch !== undefined;
    // The first pass folds every journal, and so costs far more than the next will, which may be all that can find a post.
    const restMs = isFirst && !isWatched ? 0 : (performance.now() - startedAt) * REST_FACTOR;
    this.#sweepTimer = setTimeout(
      () => void this.#sweepAndRest(),
      Math.max(
        SWEEP_MS[isWatched ? 'watched' : 'unwatched'],
        Math.min(restMs, this.#seen.size * MAX_REST_MS_A_SESSION),
      ),
    );
    if (!this.#options.keepAlive) unref(this.#sweepTimer);
  }

  async #sweep(): Promise<void> {
    const seen = new Map<string, Position | undefined>();
    for await (const _ of inBatches(this.#journals.store.list(), (key) => this.#check(key, seen)))
      if (this.#closed) return;
    this.#seen = seen;
  }

  /** Wakes the runner if a journal has changed since the last pass, and notes in `seen` how far it reaches. */
  async #check(key: string, seen: Map<string, Position | undefined>): Promise<void> {
    const { store } = this.#journals;
    // A post to a child is found here only if the store reports none.
    const sessionId = isChild(key) && !store.watch ? key : sessionIdOf(key);
    if (sessionId === undefined) return;
    let mark = this.#seen.get(key);
    try {
      const isSame = mark ? (await readPage(store, key, mark, 1))?.entries.length === 0 : this.#seen.has(key);
      if (!isSame) {
        const tree = await this.#journals.readTree(sessionId);
        mark = { epoch: tree.state.epoch, length: tree.state.length };
        // A driver also has its records to bring up to date.
        if (this.runner.driver || isChild(key) || nextWork(tree)) this.#wakeKey(key);
      }
      seen.set(key, mark);
    } catch (error) {
      // The runner's own read reports it.
      if (isUnreadable(error)) seen.set(key, undefined);
      this.#wakeKey(key);
    }
  }
}
