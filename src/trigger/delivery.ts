import { RetryLaterError } from '../retry/retry-policy.js';
import { describeError } from '../support/errors.js';
import type { Scope } from '../support/scope.js';
import { countdown, park, STOPPED_LATE, sendFailed } from './decide.js';
import type { Move, Step } from './step.js';

/** For `send` to throw when it has no way to reach its gateway. It is not retried, and the session parks. */
export class NoGatewayConfigError extends Error {
  override name = 'NoGatewayConfigError';
}

/** By name, which holds across duplicate installs. */
function lacksGateway(error: unknown): boolean {
  return error instanceof Error && error.name === 'NoGatewayConfigError';
}

/** The attempts to hand one stored intent to the host. */
export class Delivery {
  readonly step: Step;
  #attempts = 0;
  #announce: (() => void) | undefined;

  constructor(step: Step) {
    this.step = step;
  }

  /** Emits `message-sent`, once. A reply proves the sending, even if `send` has yet to resolve. */
  confirm(): void {
    this.#announce?.();
    this.#announce = undefined;
  }

  /** Resolves to what must be recorded, if the message did not go out. */
  async run(): Promise<Move | undefined> {
    const { step } = this;
    try {
      return await step.config.retry.executeIn(
        step.scope,
        {
          onFailure: (error) => step.isCurrent && !lacksGateway(error),
          onRetry: ({ error, attempt }) => step.publish({ type: 'send-error', error, attempt, willRetry: true }),
        },
        (scope) => this.#attempt(scope),
      );
    } catch (error) {
      const resumeAt = error instanceof RetryLaterError ? error.resumeAt : undefined;
      if (!lacksGateway(error)) return sendFailed(error, this.#attempts, resumeAt);
      const detail = describeError(error);
      return park('no_gateway_config', detail, { type: 'skipped-no-gateway-config', detail });
    } finally {
      this.#announce = undefined;
    }
  }

  async #attempt(scope: Scope): Promise<Move | undefined> {
    const { step } = this;
    const { state, config, ledger } = step;
    this.#attempts++;
    if (await step.isStopped()) return STOPPED_LATE;
    await ledger.refresh();
    if (!step.isCurrent || scope.aborted) return undefined;
    if (state.paused) return [countdown(step, 0)[0]];

    const call = { ...ledger.session, signal: scope.signal };
    if (state.interrupted || !state.open) return void (await config.resumeTurn?.(call));
    const { resends, ...round } = state.open;
    this.#announce = () => step.publish({ type: 'message-sent', ...round, resent: resends > 0 });
    await config.send({ ...call, ...round });
    this.confirm();
    return undefined;
  }
}
