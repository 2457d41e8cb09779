import { startTimer } from '../../support/timer.js';

/** A timer that stands still while its run is paused. */
export class WorkTimer {
  readonly #fire: () => void;
  #leftMs = Infinity;
  #startedAt = 0;
  #cancel: (() => void) | undefined;

  constructor(fire: () => void) {
    this.#fire = fire;
  }

  start(leftMs: number): void {
    this.#cancel?.();
    this.#leftMs = leftMs;
    this.#startedAt = performance.now();
    this.#cancel = startTimer(leftMs, this.#fire);
  }

  pause(): void {
    if (this.#cancel) this.#leftMs -= performance.now() - this.#startedAt;
    this.#cancel?.();
    this.#cancel = undefined;
  }

  resume(): void {
    this.start(this.#leftMs);
  }
}
