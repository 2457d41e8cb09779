import type { AgentSession } from '../../index.js';
import type { PluginApi } from './host.js';

/** The keys to which OpenClaw routes a channel's messages, under each `session.scope` and `session.dmScope`. */
const CHAT_KEY = /^(?:global$|agent:[^:]+:(?:(?:main|global)(?:$|:thread:)|(?:[^:]+:){0,2}(?:direct|group|channel):))/;

/** Sessions that do a job, whoever set it going, and whatever the rest of the key is. */
const JOB_KEY = /^agent:[^:]+:(?:(?:.*:)?(?:subagent|cron|hook)|acp|openai(?:-user)?|openresponses(?:-user)?):/;

/** Opened in a client such as the web chat, by a channel's message, or by voice. */
const OPENED_BY_PEOPLE: readonly unknown[] = ['operator', 'channel', 'talk'];

/**
 * Whether a session is known to be a person's. A run cannot tell: most that no person is in report the trigger `user`.
 * Nor can every key: a person's new web chat and an agent's visible subagent both get `dashboard:`.
 */
export function belongsToPerson(api: PluginApi, { agentId, sessionId: sessionKey }: AgentSession): boolean {
  if (JOB_KEY.test(sessionKey)) return false;
  if (CHAT_KEY.test(sessionKey)) return true;
  const { createdVia, createdActor } = api.runtime.agent.session.getSessionEntry({ agentId, sessionKey }) ?? {};
  return OPENED_BY_PEOPLE.includes(createdVia) && (createdActor?.type ?? 'human') === 'human';
}

export function isGroup({ sessionId }: AgentSession): boolean {
  return /^agent:[^:]+:.*:(?:group|channel):/.test(sessionId);
}
