import { describeError, NoGatewayConfigError, type RoundMessage } from '../../index.js';
import type { AgentEvent, HostConfig } from './host.js';

/** OpenClaw makes a request's idempotency key its `runId`, so this tells the loop's runs from a user's. */
export const RUN_PREFIX = 'autoloop-';

/** The SDK's errors for credentials that are absent or refused, which no retry will mend. */
const NO_ACCESS = /CredentialsRequired|SecretRefUnavailable|AuthRequired|AuthUnavailable|\bunauthorized\b/;

/** One request over the gateway's WebSocket. The SDK finds the port and the secret itself. */
export async function callGateway(method: string, params: object, signal?: AbortSignal): Promise<unknown> {
  const { callGatewayFromCli } = await import('openclaw/plugin-sdk/gateway-runtime');
  return callGatewayFromCli(method, { json: true, timeout: '30000' }, params, { progress: false, signal });
}

/** Starts a round with `agent`, which queues behind a busy session where `chat.send` would merge into its run. */
export async function sendRound(config: HostConfig, round: RoundMessage): Promise<void> {
  if (config.gateway?.mode === 'remote') {
    throw new NoGatewayConfigError('gateway.mode is "remote", so a message would go to another gateway. Use "local"');
  }
  const { agentId, sessionId: sessionKey, message, idempotencyKey, signal } = round;
  const delivery = { deliver: true, bestEffortDeliver: true };
  try {
    await callGateway(
      'agent',
      { agentId, sessionKey, message, idempotencyKey: RUN_PREFIX + idempotencyKey, ...delivery },
      signal,
    );
  } catch (error) {
    const cause = describeSafely(config, error);
    if (!NO_ACCESS.test(`${(error as Error | undefined)?.name} ${cause}`)) throw new Error(cause);
    throw new NoGatewayConfigError(`Set gateway.auth in openclaw.json to what the gateway runs with: ${cause}`);
  }
}

/** How a run ended, in the form of the event that settled it. `undefined` while it is running, or unknown. */
export async function endingOf(runId: string): Promise<AgentEvent['data'] | undefined> {
  type Answer = AgentEvent['data'] & { status?: string; endedAt?: number; pendingError?: boolean };
  const answer = (await callGateway('agent.wait', { runId, timeoutMs: 0 })) as Answer;
  if (answer.endedAt === undefined || answer.pendingError) return undefined;
  const aborted = /^(?:aborted|rpc)$/.test(answer.stopReason ?? '');
  return { ...answer, aborted, phase: answer.status === 'ok' ? 'end' : 'error', executionSettled: true };
}

/** An error as text. The gateway's secret can be any string, so no pattern is sure to mask it. */
export function describeSafely({ gateway }: HostConfig, error: unknown): string {
  const { OPENCLAW_GATEWAY_TOKEN, OPENCLAW_GATEWAY_PASSWORD } = process.env;
  return [gateway?.auth?.token, gateway?.auth?.password, OPENCLAW_GATEWAY_TOKEN, OPENCLAW_GATEWAY_PASSWORD]
    .filter((secret): secret is string => typeof secret === 'string' && secret !== '')
    .reduce((text, secret) => text.replaceAll(secret, '[redacted]'), describeError(error));
}
