import pRetry from 'p-retry';
import pTimeout from 'p-timeout';
import * as z from 'zod/mini';
import { Emitter } from '../support/emitter.js';
import { describeError, LoopwrightError } from '../support/errors.js';
import { maskError } from '../support/mask-error.js';
import {
  abortSignal,
  amount,
  callback,
  checkOptions,
  count,
  misuse,
  objectWith,
  timeLimit,
} from '../support/options.js';
import { type Awaitable, Scope } from '../support/scope.js';
import { LATEST_DATE } from '../support/timer.js';
import { type Classification, classifyError } from './classify.js';
import { gatherEvidence } from './evidence.js';
import { isOutcomeUnknown, showsNoEffect } from './outcome.js';

/** Options of a `RetryPolicy`. */
export interface RetryPolicyOptions {
  /** Attempts after the first. Default 2. */
  readonly maxRetries?: number | undefined;
  /** The first wait. It doubles with each retry, and jitter adds up to half. Default 500. */
  readonly minDelayMs?: number | undefined;
  /** The longest wait. A server's hint above it ends the retries with a `RetryLaterError`. Default 60,000. */
  readonly maxDelayMs?: number | undefined;
  /** The time limit of each attempt. Default `Infinity`. */
  readonly attemptTimeoutMs?: number | undefined;
  /** Your own reading of an error. The fields that it leaves out come from `classifyError`. */
  readonly classify?: ((error: unknown) => Partial<Classification> | undefined) | undefined;
}

/** What each attempt is given. */
export interface Attempt {
  /** Counts from 1. */
  readonly attempt: number;
  /** Aborts with the caller's signal, or when this attempt times out. */
  readonly signal: AbortSignal;
}

/** An attempt failed, and the next will start after `delayMs`. */
export interface RetryEvent {
  readonly type: 'retry';
  /** The attempt that failed. */
  readonly attempt: number;
  readonly delayMs: number;
  readonly error: unknown;
}

/** The server asked for a longer wait than is allowed. Its own error is the `cause`. */
export class RetryLaterError extends LoopwrightError {
  override name = 'RetryLaterError';
  /** When to try again, in milliseconds since 1970. */
  readonly resumeAt: number;

  constructor(retryAfterMs: number, cause: unknown) {
    super('retry_later', `Asked to wait ${Math.ceil(retryAfterMs / 1000)} s: ${describeError(cause)}`, { cause });
    this.resumeAt = Math.min(Date.now() + Math.ceil(retryAfterMs), LATEST_DATE);
  }
}

/** @internal How the loop narrows a policy for one call. */
export interface RetryTerms {
  readonly timeoutMs?: number | undefined;
  timeLeftMs?(): number;
  /** Awaited before each attempt, outside its time limit. */
  beforeAttempt?(): Promise<void> | undefined;
  /** Told when an attempt is over, however it ended, and even if its work goes on. */
  afterAttempt?(): void;
  /** Told of each failure that is not an abort. Returns whether a retry is allowed. */
  onFailure?(error: unknown, failure: Classification): boolean;
  onRetry?(event: RetryEvent): void;
  /** How many of the failures so far use up no retry, and as after how many failures to wait at the least. */
  readonly refusals?: { readonly free: number; readonly backoffSteps: number };
  /** Returns whether `beforeAttempt` will do the waiting, in place of the policy. */
  takesOverWait?(delayMs: number, failure: Classification): boolean;
  /** Told when a call whose first attempt failed is over, however it ended. */
  afterRetries?(): void;
}

type ScopedWork<Value> = (scope: Scope, attempt: number) => Awaitable<Value>;

const optionsSchema = z.strictObject({
  maxRetries: z.optional(count(0)),
  minDelayMs: z.optional(z.number().check(z.minimum(0))),
  maxDelayMs: z.optional(amount),
  attemptTimeoutMs: z.optional(timeLimit),
  classify: z.optional(callback),
});

const executeSchema = z.strictObject({ signal: z.optional(abortSignal) });

export const policyOption = objectWith('a RetryPolicy', 'execute', 'executeIn');

/**
 * Retries one request, with exponential backoff and jitter, or after the wait that the server asks for. Keep one layer
 * of retries: the official OpenAI and Anthropic clients need `maxRetries: 0`.
 */
export class RetryPolicy extends Emitter<RetryEvent> {
  readonly #options: Required<RetryPolicyOptions>;

  constructor(options: RetryPolicyOptions = {}) {
    super({ retry: true });
    checkOptions('RetryPolicy', optionsSchema, options);
    const { maxRetries = 2, maxDelayMs = 60_000, attemptTimeoutMs = Infinity, classify = () => undefined } = options;
    const { minDelayMs = Math.min(500, maxDelayMs) } = options;
    if (minDelayMs > maxDelayMs) throw misuse('RetryPolicy', `minDelayMs: expected at most maxDelayMs, ${maxDelayMs}`);
    this.#options = { maxRetries, minDelayMs, maxDelayMs, attemptTimeoutMs, classify };
  }

  /**
   * Calls `work` until it succeeds. Rejects with its last error, as thrown; with a `RetryLaterError`; or, at once,
   * with the signal's reason. It retries after a timeout too, so `work` must be safe to repeat.
   */
  async execute<Value>(
    work: (attempt: Attempt) => Awaitable<Value>,
    options: { readonly signal?: AbortSignal | undefined } = {},
  ): Promise<Value> {
    if (typeof work !== 'function') throw misuse('RetryPolicy.execute', 'expected a function to call');
    checkOptions('RetryPolicy.execute', executeSchema, options);
    const scope = new Scope(options.signal);
    try {
      return await this.executeIn(scope, {}, ({ signal }, attempt) => work({ attempt, signal }));
    } finally {
      scope.close();
    }
  }

  /** How this policy reads an error. */
  classify(error: unknown): Classification {
    return { ...classifyError(error), ...this.#hostReading(error) };
  }

  /** @internal Whether the error shows that nothing happened, so that even a side effect may be tried again. */
  hadNoEffect(error: unknown): boolean {
    const { outcomeUnknown } = this.#hostReading(error);
    if (outcomeUnknown !== undefined) return !outcomeUnknown;
    const evidence = gatherEvidence(error);
    return !isOutcomeUnknown(evidence) && showsNoEffect(evidence);
  }

  #hostReading(error: unknown): Partial<Classification> {
    try {
      const given = Object.entries(this.#options.classify(error) ?? {});
      return Object.fromEntries(given.filter(([, value]) => value !== undefined));
    } catch {
      // The error at hand is the one to report, not the classifier's own.
      return {};
    }
  }

  /** @internal `execute` within a scope. Each attempt gets a scope of its own, which it may abort to fail. */
  executeIn<Value>(scope: Scope, terms: RetryTerms, work: ScopedWork<Value>): Promise<Value> {
    return this.#attempt(scope, terms, work, 1);
  }

  async #attempt<Value>(scope: Scope, terms: RetryTerms, work: ScopedWork<Value>, attempt: number): Promise<Value> {
    const own = new Scope(scope);
    let failure: Error;
    try {
      own.throwIfAborted();
      const preparing = terms.beforeAttempt?.();
      if (preparing) await preparing;
      own.throwIfAborted();
      const timeoutMs = Math.min(terms.timeoutMs ?? Infinity, this.#options.attemptTimeoutMs);
      return await limit(own, own.race(work(own, attempt)), timeoutMs);
    } catch (error) {
      // p-retry would replace a thrown non-Error and give up on a TypeError, so it is shown neither.
      failure = new Error('The attempt failed', { cause: error });
    } finally {
      own.close();
      terms.afterAttempt?.();
    }
    if (attempt > 1) throw failure;
    return this.#retry(scope, terms, work, failure);
  }

  /** Nearly every first attempt succeeds, so p-retry is set up only once one has failed. */
  #retry<Value>(scope: Scope, terms: RetryTerms, work: ScopedWork<Value>, first: Error): Promise<Value> {
    return pRetry((attempt) => (attempt === 1 ? Promise.reject(first) : this.#attempt(scope, terms, work, attempt)), {
      retries: Infinity,
      minTimeout: 0,
      factor: 1,
      onFailedAttempt: ({ error, attemptNumber }) => this.#waitOrThrow(scope, terms, error.cause, attemptNumber),
    }).finally(() => terms.afterRetries?.());
  }

  async #waitOrThrow(scope: Scope, terms: RetryTerms, error: unknown, attempt: number): Promise<void> {
    scope.throwIfAborted();
    const { maxRetries, minDelayMs, maxDelayMs } = this.#options;
    const failure = this.classify(error);
    const { kind, retryAfterMs = 0 } = failure;
    if (terms.onFailure?.(error, failure) === false || (kind !== 'transient' && kind !== 'rate-limit')) throw error;

    const longestMs = Math.max(0, Math.min(maxDelayMs, terms.timeLeftMs?.() ?? Infinity));
    if (retryAfterMs > longestMs) throw new RetryLaterError(retryAfterMs, error);
    const failures = attempt - (terms.refusals?.free ?? 0);
    if (failures > maxRetries) throw error;

    const doublings = Math.max(failures, terms.refusals?.backoffSteps ?? 0) - 1;
    const backoffMs = minDelayMs * 2 ** Math.min(doublings, 50) * (1 + Math.random() / 2);
    const delayMs = Math.ceil(retryAfterMs > 0 ? retryAfterMs : Math.min(backoffMs, maxDelayMs));
    const event: RetryEvent = { type: 'retry', attempt, delayMs, error };
    this.emit({ ...event, error: maskError(error) });
    terms.onRetry?.(event);
    if (!terms.takesOverWait?.(delayMs, failure)) await scope.sleep(delayMs);
  }
}

/** p-timeout builds an error for every finite limit, which costs more than a whole step, so no limit means no call. */
function limit<Value>(scope: Scope, work: Promise<Value>, milliseconds: number): Promise<Value> {
  if (milliseconds === Infinity) return work;
  const fallback = (): Promise<Value> => {
    scope.abort(new LoopwrightError('timeout', `Timed out after ${milliseconds} ms`));
    return work;
  };
  return pTimeout(work, { milliseconds, fallback });
}
