import * as z from 'zod';
import { printable, type TriggerStatus } from '../index.js';
import type { StopFiles } from '../node/index.js';
import type { LoopService } from './service.js';
import { shared } from './shared.js';

export const requestSchema = z.strictObject({
  action: z.enum(['status', 'resume']),
  agentId: z.string().min(1).optional(),
  sessionId: z.string().min(1).optional(),
});

/** What the chat command or the CLI asks of the gateway. An id that is left out means all. */
export type Request = z.infer<typeof requestSchema>;

/** A pause is the stop file, so it needs no gateway, and `touch` and `rm` agree with the commands. */
export async function pause(flag: StopFiles, agentId: string): Promise<string> {
  await flag.set(agentId);
  return `Paused ${printable(agentId)}. A turn under way will finish, and no further message is sent.`;
}

/** Answers a request inside the gateway. */
export async function control(flag: StopFiles, { action, agentId, sessionId }: Request): Promise<string> {
  if (action === 'resume' && agentId) await flag.clear(agentId);
  const { service } = shared;
  if (typeof service === 'string') return `The autonomous loop is off. ${service}`;
  const named = agentId && sessionId ? { agentId, sessionId } : undefined;
  const refusal = agentId && service.refusal(named ?? { agentId, sessionId: '' });
  if (refusal) return refusal;

  const sessions = named ? [await service.trigger.status(named)] : await sessionsOf(service, agentId);
  if (action === 'status') {
    const configured = Object.keys({ ...service.settings.agents, ...service.settings.workspaces });
    const ids = agentId ? [agentId] : [...new Set([...configured, ...sessions.map((each) => each.agentId)])].sort();
    const lines = ids.flatMap((id) => [
      `${printable(id)}: ${flag.isSet(id) ? 'paused by its stop file' : 'on'}`,
      ...sessions.filter((each) => each.agentId === id).map(describeSession),
    ]);
    return lines.join('\n') || 'No session has looped yet.';
  }
  // An idle session is finished work, so it wakes only when it is asked for by name.
  const unreadable = sessions.filter(({ reason }) => reason === 'unreadable');
  const readable = sessions.filter((each) => !unreadable.includes(each));
  const resting = readable.filter((each) => each.phase === 'parked' || (named && isIdle(each)));
  for (const session of resting) await service.trigger.resume(session);
  const going = readable.filter((each) => !isIdle(each) || resting.includes(each));
  const next = going.length + unreadable.length > 0 ? '' : ' It starts with your next message.';
  return [`Resumed ${printable(agentId ?? 'every agent')}.${next}`, ...unreadable.map(describeSession)].join('\n');
}

/** A user's message need not begin a run, and then no reply comes to end `working`. */
function isIdle({ phase, sessionId }: TriggerStatus): boolean {
  if (phase !== 'working') return phase === 'idle';
  return ![...shared.runs.values()].some((run) => run.origin !== 'background' && run.session.sessionId === sessionId);
}

async function sessionsOf(service: LoopService, agentId: string | undefined): Promise<TriggerStatus[]> {
  const sessions: TriggerStatus[] = [];
  for await (const session of service.trigger.sessions()) {
    if (session.agentId === (agentId ?? session.agentId) && !service.refusal(session)) sessions.push(session);
  }
  return sessions.sort((a, b) => a.sessionId.localeCompare(b.sessionId));
}

function describeSession({ sessionId, phase, reason, detail, dueAt, rounds, usage }: TriggerStatus): string {
  const seconds = dueAt === undefined ? undefined : Math.max(0, Math.ceil((dueAt - Date.now()) / 1000));
  const state = seconds === undefined ? phase : `next message in ${seconds} s`;
  const why = reason ? ` (${reason}: ${printable(detail ?? '', 500)})` : '';
  return `  ${printable(sessionId)}: ${state}${why}; rounds: ${rounds}, tokens: ${usage.totalTokens}`;
}
