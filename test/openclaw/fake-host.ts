// Plays OpenClaw's side of the plugin API. The test under integration/openclaw holds the plugin to the real one.
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, onTestFinished, vi } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { register } from './fake-api.js';

export const ID = 'autonomous-loop';
export const MAIN = 'agent:reviewer:main';

const sdk = vi.hoisted(() => ({ call: undefined }));
vi.mock('openclaw/plugin-sdk/gateway-runtime', () => ({
  callGatewayFromCli: (method, _options, params) => sdk.call(method, params),
}));
vi.mock('openclaw/plugin-sdk/command-auth-native', () => ({
  resolveCommandAuthorization: ({ ctx }) => ({ isAuthorizedSender: ctx.SenderId === 'owner' }),
}));

/** As in the gateway, the hooks and the service come from different copies of the plugin's modules. */
const copies = [];
for (let count = 0; count < 2; count++) {
  vi.resetModules();
  copies.push((await import('../../src/adapters/openclaw/index.js')).default);
}

// Notes of open runs belong to the process, and a test may end in the middle of a run.
const { shared } = await import('../../src/adapters/openclaw/shared.js');
beforeEach(() => shared.runs.clear());

export async function startHost(
  settings = {},
  { config: own = {}, stateDir = tempDir(), endings = {}, sessions = {} } = {},
) {
  const plugins = {
    ...own.plugins,
    entries: { [ID]: { hooks: { allowConversationAccess: true } }, ...own.plugins?.entries },
  };
  const config = { agents: { entries: { reviewer: {}, builder: {} } }, ...own, plugins };
  const listeners = new Set();
  const errors = [];
  const pluginConfig = { delayMs: 0, agents: { reviewer: 'Next' }, ...settings };
  const gateway = { config, pluginConfig, stateDir, listeners, errors, sessions };
  const [{ service, method }, { hooks, chat, cli }] = copies.map((plugin) => register(plugin, gateway));

  const host = {
    stateDir,
    errors,
    hooks,
    /** The parameters of each `agent` request. */
    sent: [],
    onSend: () => {},
    onWait: () => {},
    stop: () => service.stop(),
    log(agentId = 'reviewer') {
      const path = join(stateDir, 'logs', `${ID}-${agentId}.log`);
      return existsSync(path) ? readFileSync(path, 'utf8') : '';
    },
    say: (content, more = {}) => hooks.message_received({ content }, { sessionKey: MAIN, senderId: 'owner', ...more }),
    chat: async (args, more = {}) =>
      (await chat.handler({ args, sessionKey: MAIN, isAuthorizedSender: true, ...more })).text,
    async cli(name, ...args) {
      const printed = [];
      const spies = ['log', 'error'].map((level) =>
        vi.spyOn(console, level).mockImplementation((line) => printed.push(line)),
      );
      await cli[name](...args);
      for (const spy of spies) spy.mockRestore();
      const { exitCode = 0 } = process;
      process.exitCode = 0;
      return { text: printed.join('\n'), exitCode };
    },
    /** One run, from its start to the event that settles it. */
    run({ text = randomUUID(), attempts = 1, parts = [], usage, data, ...rest } = {}) {
      const context = { runId: randomUUID(), sessionKey: MAIN, trigger: 'user', ...rest };
      const { runId, sessionKey } = context;
      const emit = (data) =>
        listeners.forEach((listener) => void listener({ runId, sessionKey, stream: 'lifecycle', data }));
      if (attempts > 0) hooks.before_agent_run({}, context);
      const earlier = { role: 'assistant', timestamp: 1, content: 'DONE', usage: { input: 9999 } };
      const reply = { role: 'assistant', timestamp: Date.now(), content: [...parts, { type: 'text', text }], usage };
      for (let attempt = 0; attempt < attempts; attempt++) {
        hooks.agent_end({ success: true, messages: [earlier, { role: 'user' }, reply] }, context);
        emit({ phase: 'end' });
      }
      const shown = text.length > 4096 ? `${text.slice(0, 4095)}…` : text;
      emit({ phase: 'end', executionSettled: true, terminalReply: { text: shown }, ...data });
    },
    /** Answers every round with a run. */
    answer(run) {
      host.onSend = (round) => host.run({ runId: round.idempotencyKey, sessionKey: round.sessionKey, ...run(round) });
    },
  };
  sdk.call = async (name, params) => {
    if (name === 'agent.wait') return host.onWait() ?? endings[params.runId] ?? { status: 'timeout' };
    if (name === 'agent') return host.sent.push(params) && host.onSend(params);
    return new Promise((resolve, reject) =>
      method({ params, respond: (ok, answer, error) => (ok ? resolve(answer) : reject(error)) }),
    );
  };
  await service.start({ config });
  onTestFinished(host.stop);
  return host;
}
