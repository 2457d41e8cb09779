import type { Pacer } from './pacer.js';
import type { PacedCall } from './schedule.js';

/** A request that is passed over more often may be at fault itself, as by its size. It backs off, and slows no other. */
const USUAL_PASSED_OVER = 2;
/** After this many times it goes on to use its retries. */
const MAX_PASSED_OVER = 9;

/** Decides which of one call's `rate-limit` failures use up a retry. */
export class Refusals {
  /** How many use none. */
  free = 0;
  /** How many make the call's own wait longer, though they use none. */
  backoffSteps = 0;
  #count = 0;
  /** The refusals up to the latest one at which others got through. */
  #excused = 0;
  /** How often the model has answered a request that was sent between two of this call's. */
  #passedOver = 0;
  #sentAt = Infinity;

  add(pacer: Pacer, call: PacedCall): void {
    this.#count++;
    if (pacer.newestAnsweredSentAt >= this.#sentAt) this.#passedOver++;
    this.#sentAt = call.sentAt;
    const isSuspect = this.#passedOver > USUAL_PASSED_OVER;
    if (isSuspect) this.backoffSteps++;
    pacer.refused(call, isSuspect);
    const isExcused = this.#passedOver <= MAX_PASSED_OVER && pacer.othersGetThrough(call);
    // Of requests that were sent together, the refused ones come back first. So the next attempt settles the first.
    if (isExcused && this.#count > 1) this.#excused = this.#count;
    this.free = this.#count === 1 && (isExcused || pacer.isBusy) ? 1 : this.#excused;
  }
}
