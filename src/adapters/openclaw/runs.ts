import type { AgentReply, AgentSession, ModelUsage } from '../../index.js';
import { RUN_PREFIX } from './gateway.js';
import type { AgentEvent, HistoryMessage, HistoryPart, RunContext } from './host.js';

/**
 * Who began a run. A `follow-up` is OpenClaw's own continuation of a conversation, after a subagent or a restart.
 * `background` is a heartbeat, a cron job or the like.
 */
type Origin = 'loop' | 'user' | 'follow-up' | 'background';

/** What the hooks told of a run that has not settled. The event that settles it has none of this. */
export interface RunNote {
  readonly origin: Origin;
  readonly session: AgentSession;
  readonly startedAt: number;
  work?: Pick<AgentReply, 'text' | 'calls' | 'usage'>;
}

/** OpenClaw cuts the text in a lifecycle event at 4,096 characters, and with it the line that may say `DONE`. */
const CUT_TEXT = /^.{4000,}…$/s;

export function sessionOf({ sessionKey, agentId }: RunContext): AgentSession | undefined {
  const id = /^agent:([^:]+):/.exec(sessionKey ?? '')?.[1] ?? agentId;
  return sessionKey && id ? { agentId: id, sessionId: sessionKey } : undefined;
}

export function originOf({ runId = '', trigger, inputProvenance }: RunContext): Origin {
  if (runId.startsWith(RUN_PREFIX)) return 'loop';
  if (trigger !== 'user') return 'background';
  const isHuman = !runId.startsWith('announce:') && (inputProvenance?.kind ?? 'external_user') === 'external_user';
  return isHuman ? 'user' : 'follow-up';
}

/** The text, tool calls and usage of one run, out of the session's whole history. */
export function workOf(history: readonly HistoryMessage[], startedAt: number): NonNullable<RunNote['work']> {
  const before = history.findLastIndex(({ role, timestamp = 0 }) => role === 'assistant' && timestamp < startedAt);
  const replies = history.slice(before + 1).filter(({ role }) => role === 'assistant');

  const text = partsOf(replies.at(-1)).flatMap((part) => (part.type === 'text' ? [part.text] : []));
  const calls = replies
    .flatMap(partsOf)
    .flatMap((part) => (part.type === 'toolCall' ? [[part.name, part.arguments]] : []));
  return { text: text.join('\n'), calls, usage: usageOf(replies) };
}

function usageOf(replies: readonly HistoryMessage[]): ModelUsage | undefined {
  const sum = (figure: (usage: NonNullable<HistoryMessage['usage']>) => number | undefined): number =>
    replies.reduce((total, { usage = {} }) => total + (figure(usage) ?? 0), 0);
  const cachedInputTokens = sum(({ cacheRead }) => cacheRead);
  const cacheWriteTokens = sum(({ cacheWrite }) => cacheWrite);
  const inputTokens = sum(({ input }) => input) + cachedInputTokens + cacheWriteTokens;
  const outputTokens = sum(({ output }) => output);
  // OpenClaw writes 0 for what it does not know, which a budget must not take for free.
  if (inputTokens + outputTokens === 0) return undefined;
  const costUsd = sum(({ cost }) => cost?.total) || undefined;
  return { inputTokens, outputTokens, cachedInputTokens, cacheWriteTokens, costUsd };
}

/** A settled run as the trigger's reply, or `undefined` if another run takes its place. */
export function replyOf(
  { runId, data }: AgentEvent,
  work: RunNote['work'],
): Omit<AgentReply, keyof AgentSession> | undefined {
  const { phase, aborted, stopReason, terminalReply } = data;
  if (stopReason === 'restart' || stopReason === 'superseded') return undefined;
  const timedOut = stopReason === 'timeout';
  const outcome = aborted && !timedOut ? 'aborted' : phase === 'end' && !timedOut ? 'ok' : 'failed';
  const shown = terminalReply?.text;
  const text = !terminalReply || CUT_TEXT.test(shown ?? '') ? work?.text || shown : shown;
  return { ...work, replyId: runId.replace(RUN_PREFIX, ''), outcome, text };
}

function partsOf({ content = [] }: HistoryMessage = {}): readonly HistoryPart[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : content;
}
