import { type AgentSession, isChild, recordsKey, rootOf, sessionIdOf, triggerSessionOf } from '../journal/keys.js';
import { isUnreadable } from '../journal/parse.js';
import type { SessionState } from '../journal/session-state.js';
import { inBatches } from '../support/in-batches.js';
import { openLog } from '../trigger/log.js';
import type { Journals } from './journals.js';
import { awaitRemoval, removeIf } from './removal.js';
import { isUnfinished, unknownIn } from './tree.js';

/** Removes the sessions that are over and have not changed since the time `before`. Resolves to their ids. */
export async function pruneSessions(journals: Journals, before: number, dryRun: boolean): Promise<string[]> {
  // One listing serves for all. A session that gains a child after it has changed too lately to be removed.
  const sessionIds: string[] = [];
  const children = new Map<string, string[]>();
  const triggers = new Map<string, AgentSession[]>();
  for await (const key of journals.store.list()) {
    const [sessionId, driven] = [sessionIdOf(key), triggerSessionOf(key)];
    if (sessionId !== undefined) sessionIds.push(sessionId);
    else if (driven) addTo(triggers, driven.sessionId, driven);
    else if (isChild(key)) addTo(children, rootOf(key), key);
  }

  const isOld = (state: SessionState): boolean => state.updatedAt <= before && isOverForGood(state);
  const prune = async (sessionId: string): Promise<boolean> => {
    const state = await journals.read(sessionId);
    if (state.removal && !dryRun) await awaitRemoval(journals, state);
    if (!isOld(state)) return false;
    const driven = triggers.get(sessionId) ?? [];
    // Its driver keeps its records in another store.
    if (state.route?.agentId !== undefined && driven.length === 0) return false;
    const { length, transitions } = state;
    for (const session of driven) {
      const { phase, paused, since, seen } = await openLog(journals.store, session, []).refresh();
      if (seen && seen.transitions !== transitions) return false;
      if (paused || since > before || (phase.name !== 'idle' && phase.name !== 'parked')) return false;
    }
    const dependents = { records: driven.map(recordsKey), children: children.get(sessionId) ?? [] };
    return dryRun || removeIf(journals, sessionId, (now) => now.length === length && isOld(now), dependents);
  };

  const removed: string[] = [];
  // Nobody can tell what an unreadable session is doing.
  const tryToPrune = (sessionId: string): Promise<boolean> =>
    prune(sessionId).catch((error: unknown) => !isUnreadable(error) && Promise.reject(error));
  for await (const [sessionId, isGone] of inBatches(sessionIds, tryToPrune)) if (isGone) removed.push(sessionId);
  return removed;
}

/** Whether nothing more will happen in a session, and nobody has anything to answer or check. */
function isOverForGood(state: SessionState): boolean {
  const { length, jobs, posts, removal } = state;
  if (length === 0 || removal || isUnfinished(state) || jobs?.size || posts?.messages.size) return false;
  return unknownIn({ state, children: undefined }, true).length === 0;
}

function addTo<Value>(groups: Map<string, Value[]>, key: string, value: Value): void {
  if (!groups.get(key)?.push(value)) groups.set(key, [value]);
}
