import type { Scope } from '../support/scope.js';
import { classifyError } from './classify.js';
import { type PacedCall, Schedule } from './schedule.js';

/** The requests that were accepted this shortly before a refusal give the first guess at the rate. */
const RECENT_MS = 1000;

const pacers = new WeakMap<object, Pacer>();

/** The pacer that all calls to `model` share. */
export function pacerOf(model: object): Pacer {
  let pacer = pacers.get(model);
  if (!pacer) {
    pacer = new Pacer();
    pacers.set(model, pacer);
  }
  return pacer;
}

/** Makes `model` share a pacer with every other model that is made of the same two. */
export function paceAsPair(model: object, first: object, second: object): void {
  const pacer = pacerOf(first);
  pacer.pairs ??= new WeakMap();
  const shared = pacer.pairs.get(pacerOf(second)) ?? new Pacer();
  pacer.pairs.set(pacerOf(second), shared);
  pacers.set(model, shared);
}

/** Makes one request to `model` in its turn, with no retry. Gives `undefined` if it is called off while it waits. */
export async function requestInTurn<Reply>(
  model: object,
  scope: Scope,
  caller: Pick<PacedCall, 'owner' | 'isCalledOff'>,
  request: () => Promise<Reply>,
): Promise<Reply | undefined> {
  const pacer = pacerOf(model);
  const call: PacedCall = { ...caller, sentAt: 0, isUnscheduled: false };
  try {
    const turn = pacer.waitForTurn(call, scope);
    if (turn && (await turn.then(caller.isCalledOff))) return undefined;
    pacer.sent(call);
    const reply = await request();
    pacer.answered(call);
    return reply;
  } catch (error) {
    if (!scope.aborted && classifyError(error).kind === 'rate-limit') pacer.refused(call);
    throw error;
  } finally {
    pacer.leave(call);
  }
}

/**
 * Shares one model's rate limit among its callers. It has a schedule only from a refusal until no call is left.
 * Otherwise it just counts, since what shows that a limit lets requests through comes before the first refusal.
 *
 * A call asks `waitForTurn` before each request, and tells `sent`, then `answered` or `refused`, and at last `leave`.
 */
export class Pacer {
  declare pairs?: WeakMap<Pacer, Pacer>;
  /** When the newest of the answered requests was sent. */
  newestAnsweredSentAt = -Infinity;
  #schedule: Schedule | undefined;
  /** Requests under way that no schedule started. */
  #unscheduled = 0;
  #recentAnswers = 0;
  #recentSince = -Infinity;
  /** Who was answered last, when, and when anybody else last was. */
  #lastOwner: unknown;
  #lastAt = -Infinity;
  #otherAt = -Infinity;

  /** Gives `undefined` if there is no need to wait. Resolves early if the call is called off. */
  waitForTurn(call: PacedCall, scope: Scope): Promise<void> | undefined {
    return this.#schedule?.wait(call, scope);
  }

  sent(call: PacedCall): void {
    call.sentAt = performance.now();
    call.isUnscheduled = !this.#schedule?.isUnderWay(call);
    if (call.isUnscheduled) this.#unscheduled++;
  }

  answered(call: PacedCall): void {
    if (call.sentAt - this.#recentSince > RECENT_MS) {
      this.#recentSince = call.sentAt;
      this.#recentAnswers = 0;
    }
    this.#recentAnswers++;
    this.newestAnsweredSentAt = Math.max(this.newestAnsweredSentAt, call.sentAt);
    this.noteAnswer(call.owner, this.#schedule ? performance.now() : call.sentAt);
    this.#schedule?.answer(call);
    this.leave(call);
  }

  /** Notes that the model has answered `owner`. */
  noteAnswer(owner: unknown, at: number): void {
    if (owner !== this.#lastOwner) this.#otherAt = this.#lastAt;
    this.#lastOwner = owner;
    this.#lastAt = Math.max(this.#lastAt, at);
  }

  /** The request hit the rate limit. If it is suspect, that says nothing about the rate. */
  refused(call: PacedCall, isSuspect: boolean = false): void {
    this.#endRequest(call);
    const isRecent = call.sentAt - this.#recentSince <= 2 * RECENT_MS;
    this.#schedule ??= new Schedule(call.sentAt, isRecent ? this.#recentAnswers : 0, {
      unscheduled: () => this.#unscheduled,
      answeredAt: (except) => (except !== undefined && except === this.#lastOwner ? this.#otherAt : this.#lastAt),
    });
    this.#schedule.refuse(call, isSuspect);
  }

  /** The request failed for another reason, or was given up. */
  failed(call: PacedCall): void {
    this.#endRequest(call);
    this.#schedule?.forget(call);
  }

  /** Keeps a refused call from its next turn for `delayMs`, of which the server asked for `hintMs`. */
  putOff(call: PacedCall, delayMs: number, hintMs: number): void {
    this.#schedule?.putOff(call, delayMs, hintMs);
  }

  /** Whether the model takes others' requests, so that a refused call only has to wait for its turn. */
  othersGetThrough(call: PacedCall): boolean {
    return this.#schedule?.getsThrough(call.owner) ?? false;
  }

  /** Whether any request is under way, which may yet show that others get through. */
  get isBusy(): boolean {
    return this.#unscheduled > 0 || Boolean(this.#schedule?.isBusy);
  }

  /** The call is over, however it ended. It may be told twice. */
  leave(call: PacedCall): void {
    this.#endRequest(call);
    if (this.#schedule?.remove(call) === 0) this.#schedule = undefined;
  }

  #endRequest(call: PacedCall): void {
    if (call.isUnscheduled) this.#unscheduled--;
    call.isUnscheduled = false;
  }
}
