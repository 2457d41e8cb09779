// What a driver decides from a session and its trigger's records. `driver.ts` reads and writes them.

import type { RunMessage, SharedBudget } from '../journal/entry.js';
import type { SessionState } from '../journal/session-state.js';
import { userMessage } from '../model/message.js';
import { addUsage, NO_USAGE } from '../model/usage.js';
import type { Work } from '../sessions/due.js';
import type { Journals } from '../sessions/journals.js';
import { usageSince } from '../sessions/tree.js';
import { budgetOf } from '../stop/budget.js';
import type { RoundCondition } from '../trigger/conditions.js';
import { ROUND_KEY_PREFIX } from '../trigger/records.js';
import type { TriggerState } from '../trigger/state.js';

/** A driver's budget, less what the session has spent of it. Without a `trigger`, as for a user's message, all of it. */
export async function budgetLeft(
  journals: Journals,
  stopWhen: readonly RoundCondition[],
  trigger: TriggerState | undefined,
): Promise<SharedBudget | undefined> {
  const budget = budgetOf(stopWhen);
  if (!budget || !trigger?.seen) return budget && { ...budget, spent: NO_USAGE };
  const { usage } = await journals.read(trigger.session.sessionId);
  return { ...budget, spent: addUsage(trigger.usage, usageSince(trigger.seen.usage, usage)) };
}

/** A round's message, and the history that it follows. */
export function roundInput(
  state: SessionState,
  text: string,
  freshContext: boolean | undefined,
): Pick<RunMessage, 'content' | 'history' | 'unattended'> {
  // A fresh context would drop a person's message that a failure has kept from the model.
  const isOwed = state.awaitsReply && state.run.ending?.status === 'failed';
  return { content: userMessage(text).content, history: freshContext && !isOwed ? [] : undefined, unattended: true };
}

/**
 * Work is a driver's if it has driven the session, or if no driver has and somebody posts to it. A driver that `isGuest`
 * of a worker refuses only old rounds.
 */
export function isDriversWork(
  { route }: SessionState,
  work: Work,
  trigger: TriggerState | undefined,
  { agentId, isGuest }: { readonly agentId: string; readonly isGuest: boolean },
): boolean {
  if (work.type === 'message' && work.message.follows !== undefined && !work.stops)
    return trigger?.open?.idempotencyKey === work.message.messageId;
  const routed = route?.agentId;
  return isGuest || Boolean(trigger?.length) || routed === agentId || (routed === undefined && work.posted);
}

/** Whether work is a round's own, and not something that a person has asked for. */
export function isRoundsWork({ run }: SessionState, work: Work): boolean {
  const messageId = work.type === 'message' ? work.message.messageId : run.messageId;
  return Boolean(messageId?.startsWith(ROUND_KEY_PREFIX)) && (work.type === 'message' || !work.posted) && !work.stops;
}
