import type { RunFact } from '../journal/entry.js';
import type { SessionState } from '../journal/session-state.js';
import type { Snapshots } from '../journal/snapshots.js';
import type { Entry } from '../journal/store.js';
import { JournalWriter, type WriterListener } from '../journal/writer.js';
import { STOPPED_BY_POST } from '../sessions/status.js';
import type { SavedConditions } from '../stop/monitor.js';
import type { Awaitable } from '../support/scope.js';
import type { ActiveRun } from './active-run.js';
import { isLost, storeFailure } from './result.js';

/** A live run's use of the store: it writes the run's facts, reads posts, and interrupts the run if the store fails. */
export class RunJournal implements WriterListener {
  /** The store has the run's journal, or its children's. If the run is not `durable`, they go when it ends. */
  hasStoredSome = false;
  readonly #run: ActiveRun;
  #writer: JournalWriter | undefined;

  constructor(run: ActiveRun) {
    this.#run = run;
  }

  /** Lets the run write after its state. */
  open(snapshots: Snapshots<SessionState> | undefined): void {
    const { loop, state, durable, sessionId } = this.#run;
    this.#writer = new JournalWriter(loop.journals.store, state, this, snapshots);
    state.run.finished = undefined;
    if (state.run.conditions) state.run.conditions = undefined;
    if (durable) loop.journals.startPolling(sessionId, () => void this.poll());
    this.#interruptIfStopped();
  }

  close(): void {
    const { loop, durable, sessionId } = this.#run;
    if (this.#writer && durable) loop.journals.stopPolling(sessionId);
    this.#writer = undefined;
  }

  /** Queues a fact that has been folded at the working time `ms`, for the next write. */
  add(fact: RunFact, ms: number, endsIteration: boolean): void {
    const run = this.#run;
    // A run that has lost its journal, or whose parent or child has, is left as after a crash.
    if (!run.scope.aborted || !isLost(run.interruption.ending)) this.#writer?.add(fact, ms);
    if (fact.type === 'run' && !run.durable) this.#writer?.beginPlainIterations();
    if (endsIteration) this.#writer?.extendPlainIterations(ms);
  }

  /** Waits until all that is recorded is stored. Rejects if the run is interrupted, as it is when the store fails. */
  save(): Promise<void> | undefined {
    return this.#run.durable ? this.#run.scope.race(this.flush()) : undefined;
  }

  /** Starts a write that nothing waits for. Resolves to whether it was acknowledged. */
  trySave(): Awaitable<boolean> {
    if (!this.#run.durable) return true;
    return this.flush().then(
      () => true,
      () => false,
    );
  }

  /** Stores all that is recorded, even after an interruption. Rejects with the store's error. */
  async flush(): Promise<void> {
    const { isInTool, parent } = this.#run;
    try {
      if (isInTool && parent?.durable) await parent.journal.flush(); // which holds what this run has spent
      await this.#writer?.flush();
    } catch (error) {
      this.#fail(error);
      throw error;
    }
  }

  /** Stores all that is recorded, even in a run that is not `durable`. */
  storeForReading(): Promise<void> {
    this.hasStoredSome = true;
    return this.flush();
  }

  /** Waits for a read of the store. If that fails, the run is interrupted, as it is by a failed write. */
  async reading<Value>(read: Promise<Value>): Promise<Value> {
    try {
      return await this.#run.scope.race(read);
    } catch (error) {
      this.#fail(error);
      throw error;
    }
  }

  /** Reads what has been posted. Never rejects. */
  async poll(): Promise<void> {
    await this.#writer?.poll().catch((error: unknown) => this.#writer && this.#fail(error));
  }

  onWritten(length: number): void {
    if (this.#writer) this.#run.publish({ type: 'checkpoint', sessionId: this.#run.sessionId, length });
  }

  onPosts(posts: readonly Entry[]): void {
    if (!this.#writer) return;
    this.#run.state.replay(posts);
    this.#interruptIfStopped();
  }

  savedConditions(): SavedConditions | undefined {
    return this.#run.conditions.forSnapshot();
  }

  #fail(error: unknown): void {
    this.#run.interrupt(storeFailure(error), error);
  }

  #interruptIfStopped(): void {
    const run = this.#run;
    if (run.state.run.stopped) run.interrupt({ ending: STOPPED_BY_POST }, new DOMException('Stopped', 'AbortError'));
  }
}
