import { callFingerprint } from '../journal/doubts.js';
import type { CallResult, Ending, Fact, NoteSource } from '../journal/entry.js';
import { SessionState } from '../journal/session-state.js';
import type { CheckpointStore } from '../journal/store.js';
import { JournalWriter } from '../journal/writer.js';
import type { Message } from '../model/message.js';
import { type ModelUsage, readUsage, type Usage } from '../model/usage.js';
import type { RetryEvent } from '../retry/retry-policy.js';
import { type Findings, StopMonitor } from '../stop/monitor.js';
import type { Iteration, RunView } from '../stop/views.js';
import { hasCode } from '../support/errors.js';
import { randomId } from '../support/random-id.js';
import { type Awaitable, isThenable, Scope } from '../support/scope.js';
import { startTimer } from '../support/timer.js';
import type { LoopEvent } from './events.js';
import type { LoopConfig } from './options.js';
import { failed, type Outcome, stopped } from './result.js';
import type { Request } from './task.js';

const UNWATCHED = new StopMonitor<string, RunView, Iteration>([]);

/** What the steps of one run share: its state, its journal, its clock, its conditions and its cancellation. */
export class ActiveRun {
  readonly config: LoopConfig;
  readonly sessionId: string;
  readonly context: unknown;
  readonly publish: (event: LoopEvent) => void;
  /** Aborts on the host's signal, at the deadline, and when the store fails. */
  readonly scope: Scope;
  state: SessionState;
  /** Whether the host may still add to the run, by steering or by reporting usage. */
  open = false;
  /** Whether entries are stored as the run goes. */
  durable = false;
  /** What `stop()` or `suspend()` asked for, to take effect before the next model call. */
  requestedEnding: Ending | undefined;

  #monitor = UNWATCHED;
  #writer: JournalWriter | undefined;
  #cache: Map<string, Awaitable<CallResult>> | undefined;
  #clockOrigin = performance.now();
  #cancelDeadline: (() => void) | undefined;
  #interruption: Outcome | undefined;

  constructor(config: LoopConfig, { sessionId, context, signal }: Request, publish: (event: LoopEvent) => void) {
    this.config = config;
    this.sessionId = sessionId;
    this.context = context;
    this.publish = publish;
    this.scope = new Scope(signal);
    this.state = new SessionState(sessionId);
  }

  /** The number of the iteration under way. */
  get iteration(): number {
    return this.state.run.iterations + 1;
  }

  get elapsedMs(): number {
    return performance.now() - this.#clockOrigin;
  }

  get timeLeftMs(): number {
    return (this.config.deadline?.ms ?? Infinity) - this.elapsedMs;
  }

  /** The results of `cache` tools, by call. */
  get cache(): Map<string, Awaitable<CallResult>> {
    this.#cache ??= new Map();
    return this.#cache;
  }

  /** Why the scope aborted. */
  get interruption(): Outcome {
    return this.#interruption ?? stopped({ reason: 'user_interrupted', detail: 'The signal was aborted' });
  }

  /** Sets the working time, and arms the deadline from it. */
  startClock(elapsedMs: number): void {
    this.#clockOrigin = performance.now() - elapsedMs;
    this.#cancelDeadline?.();
    const { deadline } = this.config;
    if (!deadline) return;
    this.#cancelDeadline = startTimer(deadline.ms - elapsedMs, () =>
      this.#interrupt(stopped(deadline), new DOMException(deadline.detail, 'TimeoutError')),
    );
  }

  /**
   * Lets the run write after `state`. Unless it is `durable`, nothing is stored as it goes, and entries are
   * held only if the run could pause for approval, which it must be able to come back from.
   */
  attach(state: SessionState, store: CheckpointStore, durable: boolean): void {
    const { sessionId } = this;
    this.state = state;
    this.durable = durable;
    state.epoch ||= randomId();
    if (!durable && !this.config.asksApproval) return;
    this.#writer = new JournalWriter(store, state, (length) => {
      if (this.#writer) this.publish({ type: 'checkpoint', sessionId, length });
    });
  }

  /** Sets the conditions to work. They and the cache first catch up with the run's finished `iterations`. */
  watch(iterations: readonly Iteration[]): void {
    this.#monitor = new StopMonitor(this.config.conditions);
    for (const iteration of iterations) this.#monitor.step(iteration);
    const recent = this.state.run.calls?.flatMap(({ part, result }) => (result ? [{ ...part, ...result }] : [])) ?? [];
    for (const call of [...iterations.flatMap(({ calls }) => calls), ...recent]) {
      if (call.status === 'ok' && this.config.tools.get(call.name)?.cache) this.cache.set(callFingerprint(call), call);
    }
  }

  /** Folds a fact into the state at once. It is stored by the next `save`. */
  record(fact: Fact): void {
    const ms = Math.floor(this.elapsedMs);
    const finished = this.state.apply(fact, ms);
    this.#writer?.add(fact, ms);
    if (finished) this.#monitor.step(finished);
  }

  /** Waits until all that is recorded is stored. Rejects if the run is interrupted, as it is when the store fails. */
  save(): Promise<void> | undefined {
    return this.durable ? this.scope.race(this.flush()) : undefined;
  }

  /** Stores all that is recorded, even after an interruption. Rejects with the store's error. */
  async flush(): Promise<void> {
    try {
      await this.#writer?.flush();
    } catch (error) {
      this.#interrupt(storeFailure(error), error);
      throw error;
    }
  }

  /** Starts a write that nothing waits for. Resolves to whether it was acknowledged. */
  trySave(): Awaitable<boolean> {
    return (
      !this.durable ||
      this.flush().then(
        () => true,
        () => false,
      )
    );
  }

  view(): RunView {
    return new View(this);
  }

  check(): Awaitable<Findings> {
    const findings = this.#monitor.check(this.view());
    return isThenable(findings) ? this.scope.race(findings) : findings;
  }

  /** Tells the model the nudges that are due, and holds those that must wait for the open calls' results. */
  nudge(findings: Findings, callsAreOpen: boolean): void {
    for (const text of this.#monitor.nudgesDue(findings, this.state.run.nudges, callsAreOpen))
      this.tell('condition', text);
  }

  /** Appends a message from the loop to the model. */
  tell(source: NoteSource, note: string): void {
    const text = note.toWellFormed();
    this.record({ type: 'note', source, text });
    this.publish({ type: 'nudge', sessionId: this.sessionId, iteration: this.iteration, source, text });
  }

  /** Moves stored steering messages into the history. Returns whether there were any. */
  deliverSteering(): boolean {
    const waiting = this.state.inbox.length > 0;
    if (waiting) this.record({ type: 'deliver' });
    return waiting;
  }

  addUsage(usage: ModelUsage, modelId: string | undefined): void {
    this.record({ type: 'usage', usage });
    this.publish({ type: 'usage', sessionId: this.sessionId, iteration: this.iteration, usage, modelId });
  }

  async reportUsage(usage: ModelUsage, modelId: string | undefined): Promise<boolean> {
    if (!this.open) return false;
    this.addUsage(readUsage(usage, this.config.priceOf(modelId)), modelId);
    try {
      await this.save();
      return (await this.check()).stops.length === 0;
    } catch {
      return false; // the run was interrupted
    }
  }

  publishRetry({ attempt, delayMs, error }: Omit<RetryEvent, 'type'>, call?: { callId: string; name: string }): void {
    this.publish({
      type: 'retry',
      sessionId: this.sessionId,
      iteration: this.iteration,
      call,
      attempt,
      delayMs,
      error,
    });
  }

  /** Lets go of the timer, the host's signal and the journal. */
  close(): void {
    this.open = false;
    this.#writer = undefined;
    this.#cancelDeadline?.();
    this.scope.close();
  }

  #interrupt(outcome: Outcome, reason: unknown): void {
    if (this.scope.aborted) return;
    this.#interruption = outcome;
    this.scope.abort(reason);
  }
}

export function storeFailure(error: unknown): Outcome {
  return failed(hasCode(error, 'conflict') ? 'superseded' : 'store_error', error);
}

/** A snapshot of a run for the host's code. The two costly fields are worked out only if they are read. */
class View implements RunView {
  readonly sessionId: string;
  readonly context: unknown;
  readonly iterations: number;
  readonly last: Iteration | undefined;
  readonly usage: Usage;
  readonly elapsedMs: number;
  readonly #run: ActiveRun;

  constructor(run: ActiveRun) {
    const current = run.state.run;
    this.sessionId = run.sessionId;
    this.context = run.context;
    this.iterations = current.iterations;
    this.last = current.last;
    this.usage = current.usage;
    this.elapsedMs = run.elapsedMs;
    this.#run = run;
  }

  get signal(): AbortSignal {
    return this.#run.scope.signal;
  }

  get messages(): readonly Message[] {
    return this.#run.state.sendableHistory();
  }
}
