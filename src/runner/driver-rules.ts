// Which of a session's work is a driver's.

import type { SessionState } from '../journal/session-state.js';
import type { Work } from '../sessions/due.js';
import { ROUND_KEY_PREFIX } from '../trigger/records.js';
import type { TriggerState } from '../trigger/state.js';

/**
 * Work is a driver's if it has driven the session, or if no driver has and somebody posts to it. A driver whose
 * service is shared, as a worker's is, refuses only old rounds.
 */
export function isDriversWork(
  { route }: SessionState,
  work: Work,
  trigger: TriggerState | undefined,
  { agentId, isServiceShared }: { readonly agentId: string; readonly isServiceShared: boolean },
): boolean {
  if (work.type === 'message' && work.message.follows !== undefined && !work.stops)
    return trigger?.open?.idempotencyKey === work.message.messageId;
  const routed = route?.agentId;
  return isServiceShared || Boolean(trigger?.length) || routed === agentId || (routed === undefined && work.posted);
}

/** Whether work is a round's own, and not something that a person has asked for. */
export function isRoundsWork({ run }: SessionState, work: Work): boolean {
  const messageId = work.type === 'message' ? work.message.messageId : run.messageId;
  return Boolean(messageId?.startsWith(ROUND_KEY_PREFIX)) && (work.type === 'message' || !work.posted) && !work.stops;
}
