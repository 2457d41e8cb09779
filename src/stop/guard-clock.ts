import { type Awaitable, Scope } from '../support/scope.js';
import { startTimer } from '../support/timer.js';
import type { Deadline } from './limits.js';

/**
 * A guard's working time, and the signal for its deadline. A host may drop a guard without closing it, so a timer is set
 * only when something waits for it, and it holds neither the process nor the guard's steps.
 */
export class GuardClock<Reason extends string> {
  readonly scope: Scope;
  /** The deadline, once it has passed. */
  passed: Deadline<Reason> | undefined;
  readonly #deadline: Deadline<Reason> | undefined;
  readonly #now: () => number;
  readonly #origin: number;
  #closedAtMs: number | undefined;
  #cancelTimer: (() => void) | undefined;

  constructor(deadline: Deadline<Reason> | undefined, elapsedMs: number, now: () => number, signal?: AbortSignal) {
    this.scope = new Scope(signal);
    this.#deadline = deadline;
    this.#now = now;
    this.#origin = now() - elapsedMs;
  }

  get isClosed(): boolean {
    return this.#closedAtMs !== undefined;
  }

  get elapsedMs(): number {
    return this.#closedAtMs ?? this.#now() - this.#origin;
  }

  get signal(): AbortSignal {
    this.checkDeadline();
    if (!this.isClosed) this.#cancelTimer ??= this.#startTimer({ holdsProcess: false });
    return this.scope.signal;
  }

  checkDeadline(): void {
    if (this.#deadline && !this.isClosed && this.elapsedMs >= this.#deadline.ms) this.#pass(this.#deadline);
  }

  /** Settles as `work` does, or gives `undefined` at the deadline or the host's abort. */
  async race<Value>(work: Awaitable<Value>): Promise<Value | undefined> {
    const cancel = this.#startTimer({ holdsProcess: true });
    try {
      return await this.scope.race(work);
    } catch {
      return undefined;
    } finally {
      cancel?.();
    }
  }

  close(): void {
    this.#closedAtMs = this.elapsedMs;
    this.#cancelTimer?.();
    this.scope.close();
  }

  #startTimer(options: { readonly holdsProcess: boolean }): (() => void) | undefined {
    const deadline = this.#deadline;
    return deadline && startTimer(deadline.ms - this.elapsedMs, () => this.#pass(deadline), options);
  }

  #pass(deadline: Deadline<Reason>): void {
    if (this.scope.aborted) return;
    this.passed = deadline;
    this.scope.abort(new DOMException(deadline.detail, 'TimeoutError'));
  }
}
