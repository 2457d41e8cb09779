import { describeError } from '../../index.js';
import type { AgentEvent, HostConfig } from './host.js';

/** OpenClaw makes a request's idempotency key its `runId`, so this tells the loop's runs from a user's. */
export const RUN_PREFIX = 'autoloop-';

/** One request over the gateway's WebSocket. The SDK finds the port and the secret itself. */
export async function callGateway(method: string, params: object, signal?: AbortSignal): Promise<unknown> {
  const { callGatewayFromCli } = await import('openclaw/plugin-sdk/gateway-runtime');
  return callGatewayFromCli(method, { json: true, timeout: '30000' }, params, { progress: false, signal });
}

/** How a run ended, in the form of the event that settled it. `undefined` while it is running, or unknown. */
export async function endingOf(runId: string, signal?: AbortSignal): Promise<AgentEvent['data'] | undefined> {
  type Answer = AgentEvent['data'] & { status?: string; endedAt?: number; pendingError?: boolean };
  const answer = (await callGateway('agent.wait', { runId, timeoutMs: 0 }, signal)) as Answer;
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
