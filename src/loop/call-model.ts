import type { Delta, Model, ModelRequest } from '../model/model.js';
import { type CleanReply, checkReply, cleanReply } from '../model/reply.js';
import { LoopwrightError } from '../support/errors.js';
import { type Scope, withSignal } from '../support/scope.js';
import type { ActiveRun } from './active-run.js';

/** Silence is counted in ticks, so that a delta costs one assignment and not a new timer. */
const TICKS_PER_IDLE_TIMEOUT = 8;

/** One model request, with its retries. A failed attempt leaves nothing behind. */
export function callModel(run: ActiveRun, model: Model, request: ModelRequest, publish: boolean): Promise<CleanReply> {
  const { modelRetry, priceOf } = run.config;
  return modelRetry.executeIn(
    run.scope,
    { timeLeftMs: () => run.timeLeftMs, onRetry: (event) => run.publishRetry(event) },
    async (scope, attempt) => {
      const stream = new StreamWatch(run, scope, publish);
      const onDelta = (delta: Delta): void => stream.delta(delta);
      const onRestart = (error: unknown): void => stream.restart(attempt, error);
      try {
        const reply = checkReply(await model(request, withSignal(scope, { onDelta, onRestart })));
        return cleanReply(reply, run.state.prompt.callIds, priceOf(reply.modelId));
      } finally {
        stream.close();
      }
    },
  );
}

/** Publishes an attempt's deltas, and aborts it when they stall. Deltas that come after its end are dropped. */
class StreamWatch {
  readonly #run: ActiveRun;
  readonly #scope: Scope;
  readonly #publish: boolean;
  #open = true;
  #silentTicks = 0;
  #ticker: ReturnType<typeof setInterval> | undefined;

  constructor(run: ActiveRun, scope: Scope, publish: boolean) {
    this.#run = run;
    this.#scope = scope;
    this.#publish = publish;
  }

  delta({ type, text }: Delta): void {
    if (!this.#open || this.#scope.aborted) return;
    const run = this.#run;
    this.#silentTicks = 0;
    if (this.#ticker === undefined && run.config.idleTimeoutMs < Infinity) this.#startTicker(run.config.idleTimeoutMs);
    if (!this.#publish || !text) return;
    run.publish({ type: 'delta', sessionId: run.sessionId, iteration: run.iteration, kind: type, text });
  }

  restart(attempt: number, error: unknown): void {
    if (!this.#open || this.#scope.aborted) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
    this.#run.publishRetry({ attempt, delayMs: 0, error });
  }

  close(): void {
    this.#open = false;
    clearInterval(this.#ticker);
  }

  #startTicker(idleTimeoutMs: number): void {
    // A model that ignores its signal never settles, so the abort must stop the ticker too.
    this.#scope.onAbort(() => this.close());
    this.#ticker = setInterval(() => {
      if (++this.#silentTicks <= TICKS_PER_IDLE_TIMEOUT) return;
      this.#scope.abort(new LoopwrightError('timeout', `The model's stream was idle for ${idleTimeoutMs} ms`));
    }, idleTimeoutMs / TICKS_PER_IDLE_TIMEOUT);
  }
}
