import { setImmediate as nextTick, setTimeout as sleep } from 'node:timers/promises';
import { NoGatewayConfigError, RetryPolicy, type RoundMessage } from '../../index.js';
import { callGateway, describeSafely, endingOf, RUN_PREFIX } from './gateway.js';
import type { HostConfig } from './host.js';

/** The SDK's errors for credentials that are absent or refused, which no retry will mend. */
const NO_ACCESS = /CredentialsRequired|SecretRefUnavailable|AuthRequired|AuthUnavailable|\bunauthorized\b/;

const RETRY_WAIT_MS = 2000;
const STOP_GRACE_MS = 2000;

/** The statuses by which the trigger knows that a round did not arrive, and whether to try again. */
const NOT_NOW = 503;
const REFUSED = 400;

/** Hands rounds to a gateway that may be starting, restarting or stopping. */
export class RoundSender {
  /** A countdown that ran out during a restart is due before the gateway takes requests, so the retries span a minute. */
  readonly retry: RetryPolicy = new RetryPolicy({ maxRetries: 30, minDelayMs: 0 });
  readonly #config: HostConfig;
  readonly #stopping = new AbortController();
  readonly #underWay = new Set<Promise<void>>();
  #hasAnswered = false;

  constructor(config: HostConfig) {
    this.#config = config;
  }

  send(round: RoundMessage): Promise<void> {
    const sending = this.#attempt(round).finally(() => this.#underWay.delete(sending));
    this.#underWay.add(sending);
    return sending;
  }

  /**
   * Fails each round that has not gone out, so that the trigger records this before it closes. After the restart it
   * would otherwise have to assume that the round had arrived.
   */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.race([Promise.allSettled(this.#underWay), sleep(STOP_GRACE_MS, undefined, { ref: false })]);
    await nextTick();
  }

  async #attempt({
    agentId,
    sessionId: sessionKey,
    message,
    idempotencyKey: key,
    signal,
  }: RoundMessage): Promise<void> {
    if (this.#config.gateway?.mode === 'remote') {
      throw new NoGatewayConfigError('gateway.mode is "remote", so a message would go to another gateway. Use "local"');
    }
    const idempotencyKey = RUN_PREFIX + key;
    const wanted = AbortSignal.any([signal, this.#stopping.signal]);
    let isOut = false;
    try {
      // The SDK's errors for a timeout or a closed socket do not say if the request went out, so a harmless one leads.
      if (!this.#hasAnswered) await endingOf(idempotencyKey, wanted);
      this.#hasAnswered = true;
      wanted.throwIfAborted();
      isOut = true;
      // `agent` queues behind a busy session, where `chat.send` would merge into its run.
      const delivery = { deliver: true, bestEffortDeliver: true };
      await callGateway('agent', { agentId, sessionKey, message, idempotencyKey, ...delivery }, signal);
    } catch (error) {
      this.#hasAnswered = false;
      const cause = describeSafely(this.#config, error);
      if (NO_ACCESS.test(`${(error as Error | undefined)?.name} ${cause}`)) {
        throw new NoGatewayConfigError(`Set gateway.auth in openclaw.json to what the gateway runs with: ${cause}`);
      }
      const status = isOut ? statusOf(error) : NOT_NOW;
      // The wait is here, and not in the policy, so that `stop` can end it.
      if (status === NOT_NOW) await sleep(RETRY_WAIT_MS, undefined, { signal: wanted }).catch(() => undefined);
      throw Object.assign(new Error(cause), { status: status && wanted.aborted ? REFUSED : status });
    }
  }
}

/** `undefined` if the gateway may have taken the request. */
function statusOf(error: unknown): number | undefined {
  const { name, kind, code, retryable } = Object(error) as Record<string, unknown>;
  if (name === 'GatewayClientRequestError') return retryable || code === 'UNAVAILABLE' ? NOT_NOW : REFUSED;
  // A socket that had opened closes with a code.
  return name === 'GatewayTransportError' && kind === 'closed' && code === undefined ? NOT_NOW : undefined;
}
