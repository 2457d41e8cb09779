import type { Ending } from '../journal/ending.js';
import type { FactOf, NoteSource, RunFact } from '../journal/entry.js';
import { SessionState } from '../journal/session-state.js';
import type { Snapshots } from '../journal/snapshots.js';
import type { Entry } from '../journal/store.js';
import { JournalWriter, type WriterListener } from '../journal/writer.js';
import { addUsage, type ModelUsage, readUsage } from '../model/usage.js';
import type { CallCache } from '../policies/cache.js';
import type { RetryEvent } from '../retry/retry-policy.js';
import { STOPPED_BY_POST } from '../sessions/status.js';
import type { SessionTree } from '../sessions/tree.js';
import { overBudget } from '../stop/budget.js';
import type { SavedConditions, Stop } from '../stop/monitor.js';
import type { RunView } from '../stop/views.js';
import { maskError } from '../support/mask-error.js';
import { type Awaitable, Scope } from '../support/scope.js';
import { startTimer } from '../support/timer.js';
import type { LoopCore } from './core.js';
import type { LoopEvent } from './events.js';
import type { LoopConfig } from './options.js';
import { takeSteering } from './posts.js';
import { isLost, type Outcome, stopped, storeFailure } from './result.js';
import { PARENT_STOP, type RunConditions } from './run-conditions.js';
import type { Request } from './task.js';
import { View } from './view.js';

const SUSPENDED: Ending = { status: 'paused', reason: 'suspended' };

/** What the steps of one run share: its state, its journal, its clock, its conditions and its cancellation. */
export class ActiveRun implements SessionTree, WriterListener {
  readonly loop: LoopCore;
  /** The loop's options or, after a handoff, those that hold for the active agent. */
  config: LoopConfig;
  readonly sessionId: string;
  /** The caller chose the session's id. */
  readonly named: boolean;
  readonly context: unknown;
  readonly publish: (event: LoopEvent) => void;
  /** The run whose call this one is. */
  readonly parent: ActiveRun | undefined;
  /** Aborts on the host's signal, on a posted stop, at the deadline, and when the store fails. */
  readonly scope: Scope;
  /** Whether entries are stored as the run goes. If not, they are stored only if it pauses. */
  readonly durable: boolean;
  state: SessionState;
  children: Map<string, SessionTree> | undefined;
  /** The store has its children's journals, or its own. If it is not `durable`, they go when it ends. */
  hasStoredSome = false;
  /** Whether the host may still add to the run, by steering or by reporting usage. */
  open = false;
  /** What `stop()` or `suspend()` asked for. */
  ownEnding: Ending | undefined;
  /** The host's own tool called it, or a run above it. So it cannot pause, and no journal leads to it after a crash. */
  declare isInTool?: true;
  declare runnerOutageMs?: number | undefined;
  /** The time up to which an outage has been taken off its clock. */
  declare uncountedUntil?: number | undefined;
  /** In the outermost run: the call ids that its subagents have taken. */
  declare childCallIds?: Set<string> | undefined;
  declare cache?: CallCache | undefined;
  /** What the `system` function gave. */
  declare system?: string | undefined;

  /** Set as the run is opened. */
  conditions!: RunConditions;

  #writer: JournalWriter | undefined;
  #clockOrigin = performance.now();
  #cancelDeadline: (() => void) | undefined;
  #interruption: Outcome | undefined;

  constructor(loop: LoopCore, request: Request, publish: LoopCore['publish'] = loop.publish, parent?: ActiveRun) {
    this.loop = loop;
    this.config = loop.config;
    this.sessionId = request.sessionId;
    this.named = request.named;
    this.context = request.context;
    this.publish = publish;
    this.parent = parent;
    this.scope = new Scope(request.signal);
    this.durable = request.named || loop.config.store !== undefined;
    this.state = new SessionState(request.sessionId);
  }

  /** The number of the iteration under way. */
  get iteration(): number {
    return this.state.run.iterations + 1;
  }

  get elapsedMs(): number {
    return performance.now() - this.#clockOrigin;
  }

  get timeLeftMs(): number {
    return Math.min((this.config.deadline?.ms ?? Infinity) - this.elapsedMs, this.parent?.timeLeftMs ?? Infinity);
  }

  /** How long it may pause for an outage. Only a runner's runs may, since nothing would take the others up again. */
  get outageMs(): number {
    return this.isInTool ? 0 : (this.parent?.outageMs ?? this.runnerOutageMs ?? 0);
  }

  /** The ending that is to take effect before the next model call. A subagent is suspended with its parent. */
  get requestedEnding(): Ending | undefined {
    return this.ownEnding ?? (this.parent?.requestedEnding === SUSPENDED && !this.isInTool ? SUSPENDED : undefined);
  }

  /** Why the scope aborted. */
  get interruption(): Outcome {
    if (this.#interruption) return this.#interruption;
    const inherited = this.parent?.scope.aborted && this.parent.interruption;
    if (inherited && inherited.ending.status === 'failed') return inherited;
    return { ...stopped({ reason: 'user_interrupted', detail: 'The signal was aborted' }), interrupted: true };
  }

  suspend(): void {
    this.ownEnding ??= SUSPENDED;
  }

  interrupt(outcome: Outcome, reason: unknown): void {
    if (this.scope.aborted) return;
    this.#interruption = { ...outcome, interrupted: true };
    this.scope.abort(reason);
  }

  /** Sets the working time, and arms the deadline from it. */
  startClock(elapsedMs: number): void {
    this.#clockOrigin = performance.now() - elapsedMs;
    this.#cancelDeadline?.();
    const { deadline } = this.config;
    if (!deadline) return;
    this.#cancelDeadline = startTimer(deadline.ms - elapsedMs, () =>
      this.interrupt(stopped(deadline), new DOMException(deadline.detail, 'TimeoutError')),
    );
  }

  stopClock(): void {
    this.#cancelDeadline?.();
  }

  /** Lets the run write after its state. */
  startWriting(snapshots: Snapshots<SessionState> | undefined): void {
    const { journals } = this.loop;
    const { run } = this.state;
    this.#writer = new JournalWriter(journals.store, this.state, this, snapshots);
    run.finished = undefined;
    if (run.conditions) run.conditions = undefined;
    if (this.durable) journals.startPolling(this.sessionId, () => void this.poll());
    this.#heedStop();
  }

  savedConditions(): SavedConditions | undefined {
    return this.conditions.forSnapshot();
  }

  stopWriting(): void {
    if (this.#writer && this.durable) this.loop.journals.stopPolling(this.sessionId);
    this.#writer = undefined;
  }

  /** Folds a fact into the state at once. It is stored by the next `save`. What it spent counts for the parent too. */
  record(fact: RunFact): void {
    const ms = Math.floor(this.elapsedMs);
    const { active } = this.state;
    const finished = this.state.apply(fact, ms);
    // A run that has lost its journal, or whose parent or child has, is left as after a crash.
    if (!this.scope.aborted || !isLost(this.interruption.ending)) this.#writer?.add(fact, ms);
    if (fact.type === 'run' && !this.durable) this.#writer?.beginAbridging();
    if (finished) {
      this.#writer?.abridge(ms);
      this.conditions.step(finished);
    }
    if (active !== this.state.active) this.conditions.followHandoff();
    if (this.parent?.open && 'usage' in fact && fact.usage) {
      this.parent.record({ type: 'usage', usage: fact.usage, modelId: fact.modelId, child: this.sessionId });
    }
  }

  /** Waits until all that is recorded is stored. Rejects if the run is interrupted, as it is when the store fails. */
  save(): Promise<void> | undefined {
    return this.durable ? this.scope.race(this.flush()) : undefined;
  }

  /** Stores all that is recorded, even after an interruption. Rejects with the store's error. */
  async flush(): Promise<void> {
    try {
      if (this.isInTool && this.parent?.durable) await this.parent.flush(); // which holds what this run has spent
      await this.#writer?.flush();
    } catch (error) {
      this.interrupt(storeFailure(error), error);
      throw error;
    }
  }

  /** Stores all that is recorded, even in a run that is not `durable`. */
  storeForReading(): Promise<void> {
    this.hasStoredSome = true;
    return this.flush();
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

  /** Waits for a read of the store. If that fails, the run is interrupted, as it is by a failed write. */
  async reading<Value>(read: Promise<Value>): Promise<Value> {
    try {
      return await this.scope.race(read);
    } catch (error) {
      this.interrupt(storeFailure(error), error);
      throw error;
    }
  }

  /** Reads what has been posted. Never rejects. */
  async poll(): Promise<void> {
    await this.#writer?.poll().catch((error: unknown) => this.#writer && this.interrupt(storeFailure(error), error));
  }

  onWritten(length: number): void {
    if (this.#writer) this.publish({ type: 'checkpoint', sessionId: this.sessionId, length });
  }

  onPosts(posts: readonly Entry[]): void {
    if (!this.#writer) return;
    this.state.replay(posts);
    this.#heedStop();
  }

  view(isForConditions: boolean = false): RunView {
    return new View(this, isForConditions);
  }

  /** The budget that forbids any more spending. A wrap-up that the host asked for may pass this run's own. */
  overBudget(): Stop | undefined {
    const { usage, budget, wrapUp } = this.state.run;
    const own = !wrapUp && this.config.budget && overBudget(this.config.budget, usage);
    const shared = budget && overBudget(budget, addUsage(budget.spent, usage));
    return own || shared || (this.parent?.overBudget() && PARENT_STOP);
  }

  /** Appends a message from the loop to the model. */
  tell(
    source: NoteSource,
    note: string,
    more?: Pick<FactOf<'note'>, 'callId' | 'detail' | 'unknown' | 'earlier' | 'whole'>,
  ): void {
    const text = note.toWellFormed();
    this.record({ type: 'note', source, text, ...more });
    this.publish({ type: 'nudge', sessionId: this.sessionId, iteration: this.iteration, source, text });
  }

  steer(text: string, messageId: string | undefined, unattended?: boolean): void {
    // By the time that it is delivered, a handoff may have brought other hooks.
    const unchecked = this.config.hooks.beforeRun.length > 0 || this.config.transfers.length > 0 || undefined;
    this.record({ type: 'steer', text, messageId, unattended, unchecked });
  }

  /** Moves steering messages into the history. Returns whether there were any, even if they wait for `beforeRun`. */
  deliverSteering(): boolean {
    if (this.state.posts) takeSteering(this);
    const waiting = this.state.inbox !== undefined;
    if (waiting && !this.state.unchecked) this.record({ type: 'deliver' });
    return waiting;
  }

  addUsage(usage: ModelUsage, modelId: string | undefined): void {
    this.record({ type: 'usage', usage, modelId });
    this.publish({ type: 'usage', sessionId: this.sessionId, iteration: this.iteration, usage, modelId });
  }

  async reportUsage(usage: ModelUsage, modelId: string | undefined): Promise<boolean> {
    if (!this.open) return false;
    this.addUsage(readUsage(usage, this.config.priceOf, modelId), modelId);
    try {
      await this.save();
      return (await this.conditions.checkAll()).stops.length === 0;
    } catch {
      return false; // the run was interrupted
    }
  }

  publishRetry({ attempt, delayMs, error }: Omit<RetryEvent, 'type'>, call?: { callId: string; name: string }): void {
    const { sessionId, iteration } = this;
    this.publish({ type: 'retry', sessionId, iteration, call, attempt, delayMs, error: maskError(error) });
  }

  /** Lets go of the timers, the host's signal and the journal. */
  close(): void {
    this.open = false;
    this.stopWriting();
    this.stopClock();
    this.scope.close();
  }

  #heedStop(): void {
    if (this.state.run.stopped) this.interrupt({ ending: STOPPED_BY_POST }, new DOMException('Stopped', 'AbortError'));
  }
}
