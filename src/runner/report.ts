import { waitsForProvider } from '../journal/ending.js';
import { explain, type RunResult } from '../loop/result.js';
import { isCall, type MessagePart, textOf } from '../model/message.js';
import type { ReplyOutcome } from '../trigger/records.js';
import type { AgentReply } from '../trigger/reply.js';

/** A stop that is not listed is a spent budget, or a guard of the host's own, which a new round would get around. */
const STOPS: ReadonlyMap<string, ReplyOutcome> = new Map([
  ['max_iterations', 'unfinished'],
  ['timeout', 'unfinished'],
  ['tool_called', 'unfinished'],
  ['stuck', 'failed'],
  ['error_threshold', 'failed'],
  ['user_interrupted', 'aborted'],
]);

function outcomeOf({ status, reason }: RunResult<unknown>): ReplyOutcome {
  if (status === 'completed') return 'ok';
  if (status === 'stopped') return STOPS.get(reason) ?? 'halted';
  // A run that another writer took over has not ended: that writer will report it.
  return reason === 'superseded' ? 'paused' : status;
}

/**
 * A run's result as a trigger reads it.
 *
 * | Result | Outcome |
 * | --- | --- |
 * | `completed` | `ok` |
 * | `max_iterations`, `timeout`, `tool_called` | `unfinished` |
 * | `stuck`, `error_threshold`, any failure | `failed` |
 * | `user_interrupted` | `aborted` |
 * | Any other stop | `halted` |
 * | A pause | `paused` |
 */
export function reportOf(
  result: RunResult<unknown>,
  outcome: ReplyOutcome = outcomeOf(result),
): Omit<AgentReply, 'agentId'> {
  const { sessionId, messages, iterations, usage, reason, output } = result;
  const replies: (readonly MessagePart[])[] = [];
  for (let index = messages.length - 1; index >= 0 && replies.length < iterations; index--) {
    const message = messages[index];
    if (message?.role === 'assistant') replies.push(message.content);
  }
  return {
    sessionId,
    outcome,
    reason,
    detail: explain(result) || reason,
    usage,
    text: typeof output === 'string' ? output : textOf(replies[0] ?? []),
    calls: replies.flatMap((content) => content.filter(isCall).map(({ name, input }) => [name, input])),
    resumeAt: waitsForProvider(result) ? result.resumeAt : undefined,
  };
}
