import { createHash } from 'node:crypto';
import { join } from 'node:path';
import {
  failedRounds,
  maxCost,
  maxRounds,
  maxTokens,
  noProgress,
  type RoundCondition,
  roundCondition,
  type TriggerMessage,
  type TriggerOptions,
  timeoutMs,
} from '../../index.js';
import { checkOptions } from '../../support/options.js';
import { verifyCommand, Workspace } from '../../workspace/index.js';
import type { PluginApi } from './host.js';
import { PLUGIN, type Settings, settingsSchema } from './manifest.js';

/** OpenClaw's agents answer `HEARTBEAT_OK` when they have nothing to do. */
const STOP_TOKENS = ['DONE', 'HEARTBEAT_OK'];

/** Checks the plugin's config, and spells its agent ids as OpenClaw does. */
export function readSettings({ pluginConfig = {} }: PluginApi): Settings {
  const settings = checkOptions(`plugins.entries.${PLUGIN.id}.config`, settingsSchema, pluginConfig);
  const byAgent = <Value>(record: Record<string, Value> = {}): Record<string, Value> =>
    Object.fromEntries(Object.entries(record).map(([id, value]) => [agentIdOf(id), value]));
  return { ...settings, agents: byAgent(settings.agents), workspaces: byAgent(settings.workspaces) };
}

export function agentIdOf(typed: string): string {
  return typed.trim().toLowerCase();
}

/** The plugin's own folder in OpenClaw's state folder. */
export function dataDir(api: PluginApi): string {
  return join(api.runtime.state.resolveStateDir(), PLUGIN.id);
}

/** An agent's project. What it remembers is kept outside the folder that the agent edits. */
export function workspaceOf(api: PluginApi, { workspaces }: Settings, agentId: string): Workspace {
  const { dir, verifyCommand: command, setAsideAfter, ...options } = workspaces?.[agentId] ?? {};
  const folder = dir ? api.resolvePath(dir) : api.runtime.agent.resolveAgentWorkspaceDir(api.config, agentId);
  // The folder is part of the name, so that another project does not inherit this one's features. Stored files have this name.
  const project = createHash('sha256').update(folder).digest('hex').slice(0, 16);
  return new Workspace(folder, {
    ...options,
    setAsideAfter: setAsideAfter === 'unlimited' ? Infinity : setAsideAfter,
    verify: command === undefined ? undefined : verifyCommand(command),
    stateFile: join(dataDir(api), 'workspaces', `${project}.json`),
  });
}

/** What the settings ask of the trigger. One trigger serves every agent, so each hook looks up the agent's project. */
export function triggerOptionsOf(api: PluginApi, settings: Settings): Omit<TriggerOptions, 'send'> {
  const { delayMs, defaultMessage, stopTokens = STOP_TOKENS, agents = {}, workspaces = {} } = settings;
  const projects = new Map(Object.keys(workspaces).map((id) => [id, workspaceOf(api, settings, id).triggerOptions()]));
  const messages: Record<string, TriggerMessage> = { ...agents };
  const stopWhen: RoundCondition[] = [];
  for (const [id, project] of projects) {
    messages[id] = async (call) => `${await project.defaultMessage(call)}\n\n${agents[id] ?? ''}`.trim();
    stopWhen.push(...project.stopWhen.map((condition) => onlyFor(id, condition)));
  }
  return {
    delayMs,
    defaultMessage,
    stopTokens,
    agents: messages,
    stopWhen: [...stopWhen, ...limitsOf(settings)],
    verify: (view) => projects.get(view.agentId)?.verify(view),
    fingerprint: ({ agentId }) => projects.get(agentId)?.fingerprint(),
    hookTimeoutMs: [...projects.values()][0]?.hookTimeoutMs,
  };
}

function onlyFor(agentId: string, { name, watch }: RoundCondition): RoundCondition {
  return roundCondition(name, (view) => view.agentId === agentId && watch().check(view));
}

const LIMITS = {
  maxRounds,
  maxFailedRounds: failedRounds,
  maxRoundsWithoutProgress: noProgress,
  maxTokens,
  maxCostUsd: maxCost,
  maxElapsedMs: timeoutMs,
};

function limitsOf(settings: Settings): RoundCondition[] {
  return Object.entries(LIMITS).flatMap(([key, condition]) => {
    const limit = settings[key as keyof typeof LIMITS];
    return limit === undefined ? [] : [condition(limit === 'unlimited' ? Infinity : limit)];
  });
}
