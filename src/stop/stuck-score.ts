import type { Comparison } from './recent-calls.js';

/** The numbers of the rule that were fitted to recorded runs. `bench/stuck` cross-validates them. */
export interface Tuning {
  /** The score at which a run that has done no fresh work is stopped. */
  readonly limit: number;
  /** What each fresh iteration adds to the limit, up to `MAX_GROWTH`. */
  readonly growth: number;
  /** The share of the score that is left after a fresh iteration. */
  readonly decay: number;
  readonly newErrorPoints: number;
  readonly knownErrorPoints: number;
  /** Seeing something again after more fresh iterations than this is checking on work, and does not count. */
  readonly reach: number;
}

export const TUNING: Tuning = { limit: 7, growth: 0.1, decay: 0.75, newErrorPoints: 1, knownErrorPoints: 4, reach: 3 };

const REPEAT_POINTS = 2;
const MAX_GROWTH = 7;

export type SavedScore = readonly [number, number, number, boolean, boolean];

/** How stuck a run looks. */
export class StuckScore {
  readonly #tuning: Tuning;
  #points = 0;
  #fresh = 0;
  /** These three speak of the iterations since the last fresh one. */
  #stale = 0;
  #errorRepeated = false;
  #nudged = false;

  constructor(tuning: Tuning) {
    this.#tuning = tuning;
  }

  save(): SavedScore {
    return [this.#points, this.#fresh, this.#stale, this.#errorRepeated, this.#nudged];
  }

  restore(saved: SavedScore): this {
    [this.#points, this.#fresh, this.#stale, this.#errorRepeated, this.#nudged] = saved;
    return this;
  }

  /** Scores an iteration, and says what to do about it. A stop always comes after a nudge. */
  add({ novelty, failed, freshSince }: Comparison): 'nudge' | 'stop' | undefined {
    const { limit, growth, decay, newErrorPoints, knownErrorPoints, reach } = this.#tuning;
    if (novelty === 'fresh') {
      this.#points *= decay;
      this.#fresh++;
      this.#stale = 0;
      this.#errorRepeated = this.#nudged = false;
      return undefined;
    }
    this.#stale++;
    this.#errorRepeated ||= failed && novelty !== 'new-error';
    if (novelty === 'new-error' || freshSince > reach) {
      if (failed) this.#points += newErrorPoints;
      return undefined;
    }
    // A routine that works has steps that never change. It is a loop only once a whole lap brings nothing.
    if (freshSince > 0 && !this.#errorRepeated) return undefined;
    this.#points += novelty === 'repeat' ? REPEAT_POINTS : knownErrorPoints;

    if (this.#stale < 2) return undefined;
    const room = limit + Math.min(growth * this.#fresh, MAX_GROWTH) - this.#points;
    if (this.#nudged) return novelty === 'repeat' && room <= 0 ? 'stop' : undefined;
    this.#nudged = room <= REPEAT_POINTS;
    return this.#nudged ? 'nudge' : undefined;
  }
}
