import type { Scope } from '../support/scope.js';
import { startTimer } from '../support/timer.js';
import { Pace, type Start } from './pace.js';

/** A limit counts by the minute at most, or else says how long to wait. After this long, no success is coming. */
const SUCCESS_WINDOW_MS = 90_000;
/** How often a waiting call is asked whether it still wants its turn. */
const CHECK_MS = 250;
/** A request that has outlasted the time of a refusal by this much was accepted, though it has no reply yet. */
const REFUSAL_TIME_FACTOR = 1.5;
const REFUSAL_TIME_MARGIN_MS = 5;
const REFUSAL_TIME_DECAY = 0.95;
/** A refusal can come late, inside a stream. The pace waits no longer than this for one. */
const MAX_REFUSAL_MS = 2000;
/** Requests under way count for nothing once the model has given no reply at all for this long. */
const LONGEST_REPLY_MS = 600_000;
const KEEP_ALIVE_MS = 5000;

/** Taken at import, so that a host's fake timers do not have to run through one for each waiting call. */
const { setInterval, clearInterval } = globalThis;

/** One model call, through all its attempts. */
export interface PacedCall {
  /** Whose call it is. An owner's own replies do not show that others get through. */
  readonly owner: unknown;
  /** Kept by the pacer: when the latest request was sent, and whether it is under way without a turn. */
  sentAt: number;
  isUnscheduled: boolean;
  /** Whether to let a waiting call go without a turn. */
  isCalledOff(): boolean;
}

/** What is known of the model's requests outside the schedule. */
interface UnscheduledRequests {
  /** How many are under way. */
  unscheduled(): number;
  /** When anybody but `except` was last answered. */
  answeredAt(except?: unknown): number;
}

interface Place {
  notBefore: number;
  /** Set while the call waits. */
  wake?: (() => void) | undefined;
  /** Its latest turn, unless the pace is to take no notice of that. */
  start?: Start | undefined;
  hasLostTurn?: boolean;
}

/** Starts the calls to a rate-limited model in order of arrival, at the pace that the model is found to take. */
export class Schedule {
  readonly #pace: Pace;
  readonly #outside: UnscheduledRequests;
  readonly #beganAt = performance.now();
  /** In order of arrival. A call keeps its place until it has been refused in two turns. */
  readonly #places = new Map<PacedCall, Place>();
  /** The requests under way, oldest first, and those of them that may yet be refused. */
  readonly #underWay = new Map<PacedCall, Start>();
  readonly #unsettled = new Map<PacedCall, Start>();
  /** The answers until the first turn, which give the first guess at the rate. */
  #earlyAnswers: number | undefined;
  /** The longest that the server has taken to refuse: lately, and at all. */
  #refusalMs = 0;
  #slowestRefusalMs = 0;
  #hasRefusedTurn = false;
  #waiting = 0;
  #checkedAt = -Infinity;
  #wakeAt = Infinity;
  #cancelTimer: (() => void) | undefined;

  constructor(firstSentAt: number, earlyAnswers: number, outside: UnscheduledRequests) {
    this.#pace = new Pace(firstSentAt, this.#beganAt);
    this.#earlyAnswers = earlyAnswers;
    this.#outside = outside;
  }

  get isBusy(): boolean {
    return this.#underWay.size > 0;
  }

  isUnderWay(call: PacedCall): boolean {
    return this.#underWay.has(call);
  }

  async wait(call: PacedCall, scope: Scope): Promise<void> {
    const place = this.#placeOf(call);
    const turn = new Promise<void>((resolve) => (place.wake = resolve));
    // workerd cancels a request that waits with no timer of its own, and drops the timers of one that has ended.
    const keepAlive = setInterval(() => performance.now() > this.#wakeAt + CHECK_MS && this.#startDue(), KEEP_ALIVE_MS);
    this.#wakeBy(Math.min(place.notBefore, performance.now() + CHECK_MS));
    this.#waiting++;
    try {
      await scope.race(turn);
    } finally {
      this.#waiting--;
      clearInterval(keepAlive);
      place.wake = undefined;
    }
  }

  answer(call: PacedCall): void {
    if (this.#earlyAnswers !== undefined) this.#earlyAnswers++;
    this.#accept(call);
  }

  #accept(call: PacedCall): void {
    const start = this.#unsettled.get(call);
    if (!start) return;
    this.#unsettled.delete(call);
    this.#pace.accept(start);
    this.#wakeBy(this.#pace.nextAt);
  }

  refuse(call: PacedCall, isSuspect: boolean): void {
    const now = performance.now();
    const tookMs = now - call.sentAt;
    const place = this.#placeOf(call);
    const { start } = place;
    // A request that the server never takes must not have every turn.
    if (start && place.hasLostTurn && this.#places.delete(call)) this.#places.set(call, place);
    place.hasLostTurn = start !== undefined;
    this.#slowestRefusalMs = Math.max(tookMs, this.#slowestRefusalMs);
    // A burst is refused more slowly than requests that come one by one.
    if (start && !this.#hasRefusedTurn) this.#refusalMs = 0;
    this.#hasRefusedTurn ||= start !== undefined;
    this.#refusalMs = Math.max(Math.min(tookMs, MAX_REFUSAL_MS), this.#refusalMs * REFUSAL_TIME_DECAY);
    if (isSuspect) place.start = undefined;
    else if (start) this.#pace.refuse(start, now);
    this.forget(call);
  }

  putOff(call: PacedCall, delayMs: number, hintMs: number): void {
    const now = performance.now();
    const place = this.#placeOf(call);
    place.notBefore = now + delayMs;
    if (place.start) this.#pace.holdUntil(place.start, now + hintMs);
  }

  /** The call's request is no longer under way. */
  forget(call: PacedCall): void {
    this.#underWay.delete(call);
    this.#unsettled.delete(call);
  }

  /** Returns how many calls are left. With none, no timer is left either. */
  remove(call: PacedCall): number {
    this.forget(call);
    this.#places.delete(call);
    if (this.#places.size === 0) this.#cancelTimer?.();
    return this.#places.size;
  }

  /** Whether the model has lately accepted a request of anybody but `except`. */
  getsThrough(except?: unknown): boolean {
    const now = performance.now();
    const isAccepted = (sentAt: number): boolean =>
      now >= this.#settledAt(sentAt, this.#slowestRefusalMs) && now - sentAt < SUCCESS_WINDOW_MS;
    if (now - this.#outside.answeredAt(except) < SUCCESS_WINDOW_MS) return true;
    if (now - Math.max(this.#beganAt, this.#outside.answeredAt()) > LONGEST_REPLY_MS) return false;
    if (this.#outside.unscheduled() > 0 && isAccepted(this.#beganAt)) return true;
    for (const { at } of this.#underWay.values()) if (now - at < SUCCESS_WINDOW_MS) return isAccepted(at);
    return false;
  }

  #placeOf(call: PacedCall): Place {
    const place = this.#places.get(call) ?? { notBefore: 0 };
    this.#places.set(call, place);
    return place;
  }

  /** When a request that has not been refused counts as accepted. */
  #settledAt(sentAt: number, refusalMs: number = this.#refusalMs): number {
    return sentAt + refusalMs * REFUSAL_TIME_FACTOR + REFUSAL_TIME_MARGIN_MS;
  }

  #startDue(): void {
    const now = performance.now();
    this.#cancelTimer?.();
    this.#wakeAt = now;
    for (const [call, { at }] of this.#unsettled) {
      if (now < this.#settledAt(at)) break;
      this.#accept(call);
    }
    if (now >= this.#checkedAt + CHECK_MS) this.#releaseCalledOff(now);
    const nextAt = Math.min(this.#giveTurns(now), this.#checkedAt + CHECK_MS);
    const [oldest] = this.#unsettled.values();
    this.#wakeAt = Infinity;
    if (this.#waiting > 0) this.#wakeBy(Math.min(nextAt, oldest ? this.#settledAt(oldest.at) : Infinity));
  }

  #releaseCalledOff(now: number): void {
    this.#checkedAt = now;
    for (const [call, place] of this.#places) if (place.wake && call.isCalledOff()) wake(place);
  }

  /** Returns when the next turn is due. */
  #giveTurns(now: number): number {
    const unscheduled = this.#outside.unscheduled();
    // The first guess waits to see which of the requests under way were accepted.
    const guessAt = this.#settledAt(this.#beganAt, Math.min(this.#slowestRefusalMs, MAX_REFUSAL_MS));
    if (this.#earlyAnswers !== undefined && unscheduled > 0 && now < guessAt) return guessAt;
    // With nobody getting through there is no rate to keep to, and each call goes by its own retries.
    const [first] = this.#places.keys();
    const isPaced = this.getsThrough(this.#places.size > 1 ? undefined : first?.owner);
    let nextAt = Infinity;
    for (const [call, place] of this.#places) {
      if (!place.wake) continue;
      if (isPaced && now < this.#pace.nextAt) return this.#pace.nextAt;
      if (now < place.notBefore) {
        nextAt = Math.min(nextAt, place.notBefore);
        continue;
      }
      if (this.#earlyAnswers !== undefined) this.#pace.begin(now, this.#earlyAnswers + unscheduled);
      this.#earlyAnswers = undefined;
      place.start = this.#pace.start(now);
      this.#underWay.set(call, place.start);
      this.#unsettled.set(call, place.start);
      wake(place);
    }
    return nextAt;
  }

  #wakeBy(time: number): void {
    const now = performance.now();
    if (Math.max(time, now) >= this.#wakeAt) return;
    this.#cancelTimer?.();
    this.#wakeAt = Math.max(time, now);
    this.#cancelTimer = startTimer(time - now, () => this.#startDue());
  }
}

function wake(place: Place): void {
  place.wake?.();
  place.wake = undefined;
}
