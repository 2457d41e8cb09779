import type { Delta, Model, ModelReply, ModelRequest } from '../model/model.js';
import { type CleanReply, checkReply, cleanReply } from '../model/reply.js';
import { LoopwrightError } from '../support/errors.js';
import type { Scope } from '../support/scope.js';
import type { ActiveRun } from './active-run.js';

/** Silence is counted in ticks, so that a delta costs one assignment and not a new timer. */
const TICKS_PER_IDLE_TIMEOUT = 8;

/** One model request, with its retries. A failed attempt leaves nothing behind. */
export function callModel(run: ActiveRun, model: Model, request: ModelRequest, stream: boolean): Promise<CleanReply> {
  const { modelRetry, priceOf } = run.config;
  return modelRetry.executeIn(
    run.scope,
    { timeLeftMs: () => run.timeLeftMs, onRetry: (event) => run.publishRetry(event) },
    async (scope, attempt) => {
      const reply = checkReply(await watchStream(run, scope, attempt, stream, (call) => model(request, call)));
      return cleanReply(reply, run.state.prompt.callIds, priceOf(reply.modelId));
    },
  );
}

/** Publishes an attempt's deltas, and aborts it when they stall. Deltas that come after its end are dropped. */
async function watchStream(
  run: ActiveRun,
  scope: Scope,
  attempt: number,
  publish: boolean,
  start: (call: Parameters<Model>[1]) => Promise<ModelReply>,
): Promise<ModelReply> {
  const { sessionId, iteration } = run;
  const { idleTimeoutMs } = run.config;
  let open = true;
  let silentTicks = 0;
  let ticker: ReturnType<typeof setInterval> | undefined;

  const onDelta = ({ type, text }: Delta): void => {
    if (!open || scope.aborted) return;
    silentTicks = 0;
    if (ticker === undefined && idleTimeoutMs < Infinity) {
      ticker = setInterval(() => {
        if (++silentTicks <= TICKS_PER_IDLE_TIMEOUT) return;
        scope.abort(new LoopwrightError('timeout', `The model's stream was idle for ${idleTimeoutMs} ms`));
      }, idleTimeoutMs / TICKS_PER_IDLE_TIMEOUT);
    }
    if (publish && text) run.publish({ type: 'delta', sessionId, iteration, kind: type, text });
  };
  const onRestart = (error: unknown): void => {
    if (!open || scope.aborted) return;
    clearInterval(ticker);
    ticker = undefined;
    run.publishRetry({ attempt, delayMs: 0, error });
  };

  try {
    return await scope.race(
      start({
        get signal(): AbortSignal {
          return scope.signal;
        },
        onDelta,
        onRestart,
      }),
    );
  } finally {
    open = false;
    clearInterval(ticker);
  }
}
