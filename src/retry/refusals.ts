import type { Pacer } from './pacer.js';
import type { PacedCall } from './schedule.js';

/** A request that is passed over this often is at fault itself, and goes on to use its retries. */
const MAX_PASSED_OVER = 20;
/** Until then its own wait doubles this seldom, since any request may be unlucky a few times. */
const PASSED_OVER_PER_STEP = 3;

/** Decides which of one call's `rate-limit` failures use up a retry. */
export class Refusals {
  /** How many use none. */
  free = 0;
  #count = 0;
  /** The refusals up to the latest one at which others got through. */
  #excused = 0;
  /** The refusals with an answer to somebody else since the one before. */
  #passedOver = 0;
  #answeredAt: number | undefined;

  get backoffSteps(): number {
    return Math.ceil(this.#passedOver / PASSED_OVER_PER_STEP);
  }

  add(pacer: Pacer, call: PacedCall): void {
    pacer.refused(call);
    this.#count++;
    if (pacer.answeredAt !== this.#answeredAt) this.#passedOver++;
    this.#answeredAt = pacer.answeredAt;
    if (this.#passedOver <= MAX_PASSED_OVER && pacer.othersGetThrough(call)) this.#excused = this.#count;
    // Of requests that were sent together, the refused ones come back first. The next attempt will tell.
    this.free = this.#count === 1 && pacer.isBusy ? 1 : this.#excused;
  }
}
