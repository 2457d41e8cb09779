import type { Delta, Model, ModelRequest } from '../model/model.js';
import { type CleanReply, checkReply, cleanReply } from '../model/reply.js';
import type { RetryEvent, RetryTerms } from '../retry/retry-policy.js';
import { LoopwrightError } from '../support/errors.js';
import { type Scope, withSignal } from '../support/scope.js';
import type { ActiveRun } from './active-run.js';

/** Silence is counted in ticks, so that a delta costs one assignment and not a new timer. */
const TICKS_PER_IDLE_TIMEOUT = 8;

/** One model request, with its retries. A failed attempt leaves nothing behind. */
export function callModel(run: ActiveRun, model: Model, request: ModelRequest, publish: boolean): Promise<CleanReply> {
  const watch = new CallWatch(run, publish);
  return run.config.modelRetry.executeIn(run.scope, watch, (scope, attempt) => {
    watch.attempt = scope;
    const onDelta = (delta: Delta): void => watch.delta(scope, delta);
    const onRestart = (error: unknown): void => watch.restart(scope, { attempt, delayMs: 0, error });
    return Promise.resolve(model(request, withSignal(scope, { onDelta, onRestart }))).then((reply) =>
      cleanReply(checkReply(reply), run.state.prompt.callIds, run.config.priceOf(reply.modelId)),
    );
  });
}

/** Publishes a call's deltas and retries, and aborts an attempt whose stream stalls. */
class CallWatch implements RetryTerms {
  /** The attempt under way. What an earlier one still sends is dropped. */
  attempt: Scope | undefined;
  readonly #run: ActiveRun;
  readonly #publish: boolean;
  #silentTicks = 0;
  #ticker: ReturnType<typeof setInterval> | undefined;

  constructor(run: ActiveRun, publish: boolean) {
    this.#run = run;
    this.#publish = publish;
  }

  delta(from: Scope, { type, text }: Delta): void {
    if (from !== this.attempt || from.aborted) return;
    const run = this.#run;
    this.#silentTicks = 0;
    if (this.#ticker === undefined && run.config.idleTimeoutMs < Infinity) this.#startTicker(run.config.idleTimeoutMs);
    if (!this.#publish || !text) return;
    run.publish({ type: 'delta', sessionId: run.sessionId, iteration: run.iteration, kind: type, text });
  }

  restart(from: Scope, event: Omit<RetryEvent, 'type'>): void {
    if (from !== this.attempt || from.aborted) return;
    this.#stopTicker();
    this.onRetry(event);
  }

  timeLeftMs(): number {
    return this.#run.timeLeftMs;
  }

  afterAttempt(): void {
    this.attempt = undefined;
    this.#stopTicker();
  }

  onRetry(event: Omit<RetryEvent, 'type'>): void {
    this.#run.publishRetry(event);
  }

  #startTicker(idleTimeoutMs: number): void {
    this.#ticker = setInterval(() => {
      if (++this.#silentTicks <= TICKS_PER_IDLE_TIMEOUT) return;
      this.attempt?.abort(new LoopwrightError('timeout', `The model's stream was idle for ${idleTimeoutMs} ms`));
    }, idleTimeoutMs / TICKS_PER_IDLE_TIMEOUT);
  }

  #stopTicker(): void {
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }
}
