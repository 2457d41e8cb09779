import { startTimer } from '../support/timer.js';
import type { ActiveRun } from './active-run.js';
import { stopped } from './result.js';

/** A run's working time, and the timer that interrupts the run at its deadline. */
export class RunClock {
  readonly #run: ActiveRun;
  #origin = performance.now();
  #cancelDeadline: (() => void) | undefined;
  /** The time up to which `discount` has taken time off. */
  declare private discountedUntil?: number;

  constructor(run: ActiveRun) {
    this.#run = run;
  }

  get elapsedMs(): number {
    return performance.now() - this.#origin;
  }

  /** Until the run's deadline, or an earlier one of a run above it. */
  get timeLeftMs(): number {
    const { config, parent } = this.#run;
    return Math.min((config.deadline?.ms ?? Infinity) - this.elapsedMs, parent?.clock.timeLeftMs ?? Infinity);
  }

  /** Sets the working time, and arms the deadline from it. */
  start(elapsedMs: number): void {
    this.#origin = performance.now() - elapsedMs;
    this.stop();
    const { deadline } = this.#run.config;
    if (!deadline) return;
    this.#cancelDeadline = startTimer(deadline.ms - elapsedMs, () =>
      this.#run.interrupt(stopped(deadline), new DOMException(deadline.detail, 'TimeoutError')),
    );
  }

  /** Takes the time from `since` until `now` off the working time, here and in the runs above. None is taken twice. */
  discount(since: number, now: number): void {
    this.start(Math.max(0, this.elapsedMs - (now - Math.max(since, this.discountedUntil ?? 0))));
    this.discountedUntil = now;
    this.#run.parent?.clock.discount(since, now);
  }

  stop(): void {
    this.#cancelDeadline?.();
  }
}
