/** A first burst shows no rate, so its requests count as spread over at least this long. */
const MIN_FIRST_SPAN_MS = 500;

/** How the rate changes. */
interface Gains {
  /** What an accepted request multiplies it by, given how many have been accepted in a row. */
  speedUp(streak: number): number;
  /** The least time in which it doubles. */
  readonly doublingMs: number;
  /** The most that it may be, as a multiple of a rate that the server has accepted. */
  readonly mostUnconfirmed: number;
  /** What a refusal divides it by. */
  readonly slowDown: number;
}

/** Until a paced request is first refused. */
const UNTIL_FIRST_REFUSAL: Gains = { speedUp: () => 2, doublingMs: 100, mostUnconfirmed: 2, slowDown: 2 };
/** From then on. It comes to about one refusal in ten requests. */
const STEADY: Gains = {
  speedUp: (streak) => 1.02 + streak / 400,
  doublingMs: 500,
  mostUnconfirmed: 1.2,
  slowDown: 1.3,
};
/** The most that a spell of refusals divides the rate by, since an outage or a lull looks like a low limit. */
const MAX_SLOW_DOWN = 2;
/** Sets how fast the waits grow during such a spell. The more requests were accepted before it, the more may try. */
const PROBE_BACKOFF = 3;
const MAX_PROBE_WAIT_MS = 15_000;
const MIN_GAP_MS = 0.01;
/** Starts that a late timer has missed are made up for, this far back. */
const CATCH_UP_MS = 10;

/** When a request was sent, and the gap between requests at that time. */
export interface Start {
  readonly at: number;
  readonly gapMs: number;
}

/**
 * Learns how often a server takes requests. It speeds up until one is refused, and then slows down until one is
 * accepted. It resumes at no less than the rate at which they were accepted since it last resumed. All times are on one
 * monotonic clock.
 */
export class Pace {
  /** The earliest time for the next request. */
  nextAt = 0;
  #lastAt = 0;
  #gapMs = MIN_GAP_MS;
  #gains = UNTIL_FIRST_REFUSAL;
  #resumedAt: number;
  #resumedGapMs = Infinity;
  /** Since it resumed. */
  #accepted = 0;
  /** When the server began to refuse, until it accepts a request that was sent after that. */
  #refusingSince: number | undefined;
  /** The widest gap to resume at. */
  #slowestMs = Infinity;

  /** Takes the times of the first request that was refused. */
  constructor(sentAt: number, refusedAt: number) {
    this.#resumedAt = sentAt;
    this.#refusingSince = refusedAt;
  }

  /** Makes the first guess, from how many requests were accepted along with the one that was refused. */
  begin(now: number, accepted: number): void {
    this.#accepted = accepted;
    this.#resumedAt = Math.min(this.#resumedAt, now - MIN_FIRST_SPAN_MS);
    this.#gapMs = Math.min(this.#measure(now), MAX_PROBE_WAIT_MS);
  }

  start(now: number): Start {
    this.#lastAt = now - this.nextAt > CATCH_UP_MS ? now : Math.min(now, this.nextAt);
    this.nextAt = this.#lastAt + this.#gapMs;
    return { at: now, gapMs: this.#gapMs };
  }

  accept({ at, gapMs }: Start): void {
    if (this.#isProbe(at)) this.#resume(at);
    this.#accepted++;
    if (this.#refusingSince !== undefined) return;
    const { speedUp, doublingMs, mostUnconfirmed } = this.#gains;
    const factor = Math.min(speedUp(this.#accepted), 2 ** (this.#gapMs / doublingMs));
    const confirmedMs = Math.min(gapMs, this.#resumedGapMs);
    this.#gapMs = Math.min(this.#gapMs, Math.max(this.#gapMs / factor, confirmedMs / mostUnconfirmed, MIN_GAP_MS));
    this.nextAt = Math.min(this.nextAt, this.#lastAt + this.#gapMs);
  }

  refuse({ at, gapMs }: Start, now: number): void {
    if (at < this.#resumedAt) return;
    if (this.#refusingSince === undefined) {
      this.#refusingSince = now;
      this.#slowestMs = Math.max(this.#gapMs, gapMs) * this.#gains.slowDown;
      const usualMs = this.#gains === STEADY ? Math.min(this.#measure(now), this.#resumedGapMs) : 0;
      this.#gapMs = Math.max(this.#slowestMs, usualMs);
      this.#gains = STEADY;
      this.nextAt = Math.max(this.nextAt, now + this.#gapMs);
    } else if (this.#isProbe(at)) {
      this.#slowestMs = MAX_SLOW_DOWN * this.#resumedGapMs;
      const waitMs = (now - this.#refusingSince) * Math.min(1, PROBE_BACKOFF / Math.sqrt(this.#accepted));
      this.#gapMs = Math.max(this.#gapMs, Math.min(waitMs, MAX_PROBE_WAIT_MS));
      this.nextAt = Math.max(this.nextAt, at + this.#gapMs);
    }
  }

  /**
   * Follows a server's hint. One refusal among accepted requests says only that they came too fast, and its hint is
   * often rounded up to a whole second. So a hint holds back every request only if a slower one is refused too.
   */
  holdUntil({ at }: Start, time: number): void {
    if (this.#isProbe(at)) this.nextAt = Math.max(this.nextAt, time);
  }

  /** Whether a request was sent when the server was known to be refusing. */
  #isProbe(sentAt: number): boolean {
    return sentAt > (this.#refusingSince ?? Infinity);
  }

  #resume(at: number): void {
    this.#gapMs = this.#resumedGapMs = Math.min(this.#measure(at), this.#slowestMs);
    this.#resumedAt = at;
    this.#accepted = 0;
    this.#refusingSince = undefined;
  }

  #measure(until: number): number {
    return Math.max(MIN_GAP_MS, (until - this.#resumedAt) / Math.max(1, this.#accepted));
  }
}
