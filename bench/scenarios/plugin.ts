// The built OpenClaw plugin, in a stand-in gateway. Its store is synced, as a user's is.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type FakeGateway, register } from '../../test/openclaw/fake-api.ts';
import { cpuUsEach, type Scenario } from '../harness/measure.ts';

/** How many sessions reply at once. */
const BATCH = 20;

/** Copies the plugin out of the package, beside an SDK that gives each message to `onRequest`. */
async function install(
  onRequest: (params: { sessionKey: string; idempotencyKey: string }) => void,
): Promise<Parameters<typeof register>[0]> {
  cpSync(new URL('dist/plugin', import.meta.resolve('loopwright/package.json')), 'plugin', { recursive: true });
  mkdirSync('node_modules/openclaw', { recursive: true });
  writeFileSync('node_modules/openclaw/package.json', JSON.stringify({ exports: { './plugin-sdk/*': './sdk.mjs' } }));
  writeFileSync(
    'node_modules/openclaw/sdk.mjs',
    "export const callGatewayFromCli = (method, _, params) => (method === 'agent' ? onRequest(params) : {});",
  );
  Object.assign(globalThis, { onRequest });
  return (await import(pathToFileURL('plugin/index.js').href)).default;
}

/** CPU a reply, from its first hook to the sending of the next message, among `size` sessions that reply in turn. */
export const plugin: Scenario = async (size) => {
  const waiting = new Map<string, (runId: string) => void>();
  const gateway: FakeGateway = {
    config: { plugins: { entries: { 'autonomous-loop': { hooks: { allowConversationAccess: true } } } } },
    pluginConfig: { delayMs: 0, defaultMessage: 'Go on.', maxRounds: 'unlimited' },
    stateDir: resolve('state'),
    listeners: new Set(),
    errors: [],
  };
  const built = await install(({ sessionKey, idempotencyKey }) => waiting.get(sessionKey)?.(idempotencyKey));
  const { hooks, service } = register(built, gateway);
  await service?.start(gateway);

  /** The run that each session's last message began. A session's first run is a user's. */
  const runIds = new Map<string, string>();
  let replies = 0;
  const reply = async (): Promise<void> => {
    const sessionKey = `agent:main:session-${replies++ % size}`;
    const run = { sessionKey, runId: runIds.get(sessionKey) ?? randomUUID(), trigger: 'user' };
    const text = `Did task ${replies}.`;
    const sent = new Promise<string>((resolve) => waiting.set(sessionKey, resolve));
    hooks.before_agent_run?.({}, run);
    const message = { role: 'assistant', timestamp: Date.now(), content: text, usage: { input: 100, output: 10 } };
    hooks.agent_end?.({ messages: [{ role: 'user' }, message] }, run);
    const data = { phase: 'end', executionSettled: true, terminalReply: { text } };
    for (const listener of gateway.listeners) listener({ ...run, stream: 'lifecycle', data });
    runIds.set(sessionKey, await sent);
  };
  const batch = (): Promise<unknown> => Promise.all(Array.from({ length: BATCH }, reply));

  while (replies < size) await batch();
  const cpuUs = await cpuUsEach(BATCH, batch);
  await service?.stop();
  assert.deepEqual([runIds.size, gateway.errors], [size, []]);
  return { cpuUs };
};
