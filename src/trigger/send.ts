import { RetryLaterError } from '../retry/retry-policy.js';
import { describeError } from '../support/errors.js';
import type { Scope } from '../support/scope.js';
import { countdown, park, STOPPED_LATE, sendFailed } from './decide.js';
import type { PhaseWork, Transition } from './phase-work.js';

/** For `send` to throw when it has no way to reach its gateway. It is not retried, and the session parks. */
export class NoGatewayConfigError extends Error {
  override name = 'NoGatewayConfigError';
}

/** By name, which holds across duplicate installs. */
function lacksGateway(error: unknown): boolean {
  return error instanceof Error && error.name === 'NoGatewayConfigError';
}

/** Hands a stored round to the host, with retries. Resolves to what must be recorded, unless the message went out. */
export async function sendRound(work: PhaseWork): Promise<Transition | undefined> {
  const { machine, config, state } = work;
  let attempts = 0;
  let isOut = false;
  // Without a transport that honours the round's key, a message that may have arrived is never sent again.
  const mayRepeat = (error: unknown): boolean =>
    !isOut || config.unanswered === 'resend' || config.retry.hadNoEffect(error);

  const attempt = async (scope: Scope): Promise<Transition | undefined> => {
    attempts++;
    isOut = false;
    if (await work.isStopped()) return STOPPED_LATE;
    await machine.log.refresh();
    if (!work.isCurrent || scope.aborted) return undefined;
    if (state.paused) return [countdown(work, 0)[0]];

    const call = { ...machine.session, signal: scope.signal };
    isOut = true;
    if (state.interrupted || !state.open) return void (await config.resumeTurn?.(call));
    const { resends, ...round } = state.open;
    const sent = { type: 'message-sent', ...round, resent: resends > 0 } as const;
    machine.unconfirmed = sent;
    await config.send({ ...call, ...round });
    if (machine.unconfirmed === sent) machine.confirmSend();
    return undefined;
  };

  try {
    return await config.retry.executeIn(
      work.scope,
      {
        onFailure: (error) => work.isCurrent && !lacksGateway(error) && mayRepeat(error),
        onRetry: ({ error, attempt }) => machine.publish({ type: 'send-error', error, attempt, willRetry: true }),
      },
      attempt,
    );
  } catch (error) {
    if (work.isCurrent || work.scope.aborted) machine.unconfirmed = undefined;
    const detail = describeError(error);
    if (lacksGateway(error)) return park('no_gateway_config', detail, { type: 'skipped-no-gateway-config', detail });
    if (error instanceof RetryLaterError) return sendFailed(error, attempts, error.resumeAt);
    if (mayRepeat(error)) return sendFailed(error, attempts);
    const failure = { type: 'send-error', error, attempt: attempts, willRetry: false } as const;
    return park('unanswered', `A message may have been delivered, though its send failed: ${detail}`, failure);
  }
}
