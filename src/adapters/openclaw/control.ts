import * as z from 'zod/mini';
import type { AgentSession, TriggerStatus } from '../../index.js';
import { identifier } from '../../support/options.js';
import { printable } from '../../support/text.js';
import { type StopFiles, stopFiles } from '../node/index.js';
import type { PluginApi } from './host.js';
import { PLUGIN } from './manifest.js';
import type { LoopService } from './service.js';
import { shared } from './shared.js';

/** The gateway method by which the CLI reaches the service. */
export const CONTROL_METHOD = `${PLUGIN.id}.control`;

/** A person who resumes a loop grants it a new budget. Nothing else in the plugin does, a restart least of all. */
const BY_A_PERSON = { resetBudget: true };

export const requestSchema = z.discriminatedUnion('action', [
  z.strictObject({ action: z.literal('status'), agentId: z.optional(identifier), sessionId: z.optional(identifier) }),
  z.strictObject({ action: z.literal('resume'), agentId: identifier, sessionId: z.optional(identifier) }),
]);

/** What the chat command or the CLI asks of the gateway. An id that is left out means all. */
export type Request = z.infer<typeof requestSchema>;

export function stopFlagOf(api: PluginApi): StopFiles {
  return stopFiles(api.runtime.state.resolveStateDir());
}

/** A pause is the stop file, so it needs no gateway, and `touch` and `rm` agree with the commands. */
export async function pause(flag: StopFiles, agentId: string): Promise<string> {
  await flag.set(agentId);
  return `Paused ${printable(agentId)}. A turn under way will finish, and no further message is sent.`;
}

/** Answers a request inside the gateway. */
export async function control(flag: StopFiles, { action, agentId, sessionId }: Request): Promise<string> {
  if (action === 'resume') await flag.clear(agentId);
  const { service } = shared;
  if (typeof service === 'string') return `The autonomous loop is off. ${service}`;
  const named = agentId && sessionId ? { agentId, sessionId } : undefined;
  const refusal = agentId && service.refusal({ agentId, sessionId });
  if (refusal) return refusal;

  if (action === 'resume') return named ? resumeSession(service, named) : resumeAgent(service, agentId);
  if (!named) return overview(service, flag, agentId);
  return (
    (await service.describeDamagedRecords(named)) ??
    describeAgent(flag, named.agentId, [await service.trigger.status(named)])
  );
}

async function overview(service: LoopService, flag: StopFiles, agentId: string | undefined): Promise<string> {
  const sessions = await sessionsOf(service, agentId);
  const configured = Object.keys({ ...service.settings.agents, ...service.settings.workspaces });
  const ids = agentId ? [agentId] : [...new Set([...configured, ...sessions.map((each) => each.agentId)])].sort();
  return ids.map((each) => describeAgent(flag, each, sessions)).join('\n') || 'No session has looped yet.';
}

/** An idle session is finished work, so it wakes only when it is asked for by name. */
async function resumeAgent(service: LoopService, agentId: string): Promise<string> {
  const sessions = await sessionsOf(service, agentId);
  const unreadable: string[] = [];
  for (const session of sessions) {
    if (session.reason === 'unreadable') unreadable.push(describeSession(session));
    else if (session.phase === 'parked') await service.trigger.resume(session, BY_A_PERSON);
  }
  const next = sessions.every(isIdle) ? ' It starts with your next message.' : '';
  return [`Resumed ${printable(agentId)}.${next}`, ...unreadable].join('\n');
}

/** Damaged records are deleted. They hold only a countdown and counts, which resuming resets in any case. */
async function resumeSession(service: LoopService, session: AgentSession): Promise<string> {
  const { trigger } = service;
  const damage = await service.describeDamagedRecords(session);
  if (damage) {
    await trigger.forget(session);
    // A run may be under way, whose start could not be recorded.
    await trigger.agentStarted(session);
  }
  const status = await trigger.status(session);
  if (status.phase === 'parked' || isIdle(status)) await trigger.resume(session, BY_A_PERSON);
  const note = damage ? " The loop's damaged records were deleted. The conversation is kept." : '';
  return `Resumed ${printable(session.agentId)}.${note}`;
}

/** A user's message need not begin a run, and then no reply comes to end `working`. */
function isIdle({ phase, sessionId }: TriggerStatus): boolean {
  if (phase !== 'working') return phase === 'idle';
  return ![...shared.runs.values()].some((run) => run.origin !== 'background' && run.session.sessionId === sessionId);
}

async function sessionsOf(service: LoopService, agentId: string | undefined): Promise<TriggerStatus[]> {
  const sessions: TriggerStatus[] = [];
  for await (const session of service.trigger.sessions()) {
    if ((agentId && session.agentId !== agentId) || service.refusal(session)) continue;
    const damage = session.reason === 'unreadable' && (await service.describeDamagedRecords(session));
    sessions.push(damage ? { ...session, detail: damage } : session);
  }
  return sessions.sort((a, b) => a.sessionId.localeCompare(b.sessionId));
}

function describeAgent(flag: StopFiles, agentId: string, sessions: readonly TriggerStatus[]): string {
  const head = `${printable(agentId)}: ${flag.isSet(agentId) ? 'paused by its stop file' : 'on'}`;
  return [head, ...sessions.filter((each) => each.agentId === agentId).map(describeSession)].join('\n');
}

function describeSession({ sessionId, phase, reason, detail, dueAt, rounds, usage }: TriggerStatus): string {
  if (reason === 'unreadable') return `  ${printable(sessionId)}: unreadable: ${printable(detail ?? '', 1100)}`;
  const seconds = dueAt === undefined ? undefined : Math.max(0, Math.ceil((dueAt - Date.now()) / 1000));
  const state = seconds === undefined ? phase : `next message in ${seconds} s`;
  const why = reason ? ` (${reason}: ${printable(detail ?? '', 500)})` : '';
  return `  ${printable(sessionId)}: ${state}${why}; rounds: ${rounds}, tokens: ${usage.totalTokens}`;
}
