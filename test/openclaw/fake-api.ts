// A stand-in for the API that OpenClaw gives a plugin. The benchmark uses it too, so it is typed, and needs no vitest.
import { join } from 'node:path';
import type { AgentEvent, CliCommand, HostConfig, PluginApi, SessionEntry } from '../../src/adapters/openclaw/host.js';

/** What every copy of the plugin in one gateway sees. */
export interface FakeGateway {
  readonly config: HostConfig;
  readonly pluginConfig: unknown;
  readonly stateDir: string;
  readonly listeners: Set<(event: AgentEvent) => void>;
  readonly errors: string[];
  /** By key. Any other session was opened in the web chat. */
  readonly sessions?: Readonly<Record<string, SessionEntry>>;
}

/** What a copy of the plugin registered. */
export interface Registered {
  readonly hooks: Record<string, (event: object, context: object) => void>;
  readonly cli: Record<string, unknown>;
  service?: Parameters<PluginApi['registerService']>[0];
  chat?: Parameters<PluginApi['registerCommand']>[0];
  method?: Parameters<PluginApi['registerGatewayMethod']>[1];
}

export function register(plugin: { register(api: PluginApi): void }, gateway: FakeGateway): Registered {
  const { config, pluginConfig, stateDir, listeners, errors } = gateway;
  const got: Registered = { hooks: {}, cli: {} };
  const command = (usage: string): CliCommand => ({
    command,
    description: () => command(usage),
    option: () => command(usage),
    action(run) {
      got.cli[usage.replace(/ .*/, '')] = run;
      return command(usage);
    },
  });
  plugin.register({
    config,
    pluginConfig,
    logger: { error: (line) => errors.push(line) },
    runtime: {
      agent: {
        resolveAgentWorkspaceDir: (_config, id) => join(stateDir, `workspace-${id}`),
        session: { getSessionEntry: ({ sessionKey }) => gateway.sessions?.[sessionKey] ?? { createdVia: 'operator' } },
      },
      events: { onAgentEvent: (listener) => listeners.add(listener) && (() => listeners.delete(listener)) },
      state: { resolveStateDir: () => stateDir },
    },
    resolvePath: (path) => path,
    on: (name, hook) => Object.assign(got.hooks, { [name]: hook }),
    registerService: (service) => Object.assign(got, { service }),
    registerCommand: (chat) => Object.assign(got, { chat }),
    registerGatewayMethod: (_name, method) => Object.assign(got, { method }),
    registerCli: (add) => add({ program: command('openclaw') }),
  });
  return got;
}
