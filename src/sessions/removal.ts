import { childKeys, owedKey, recordsKey, sessionKey, triggerSessions } from '../journal/keys.js';
import type { SessionState } from '../journal/session-state.js';
import type { Journals } from './journals.js';

const POLL_MS = 20;
/** Where a store cannot tell whether a process lives, a removal that has taken this long has been abandoned. */
const ABANDONED_MS = 30_000;

/** The journals that go with a session: its trigger's records, and its subagents' sessions. */
export interface DependentKeys {
  readonly records: readonly string[];
  readonly children: readonly string[];
}

/** Removes a session at once, whatever it is doing. */
export async function deleteSession(journals: Journals, sessionId: string): Promise<void> {
  // In this order, a crash leaves no countdown without its session, and no parent that would begin a child again.
  await deleteKeys(journals, await recordsOf(journals, sessionId));
  await deleteJournal(journals, sessionId);
  await deleteKeys(journals, childKeys(journals.store, sessionId));
}

/**
 * Removes a session if it is `removable`, and resolves to whether it did. A `removal` entry goes first, so whoever
 * writes to the session either comes before it and keeps the session, or waits and begins a new one.
 */
export async function removeIf(
  journals: Journals,
  sessionId: string,
  removable: (state: SessionState) => boolean,
  dependents?: DependentKeys,
): Promise<boolean> {
  const owner = await journals.liveness.hold();
  try {
    const marked = await journals.append(sessionId, (state) =>
      state.length > 0 && removable(state) ? { type: 'removal', owner } : undefined,
    );
    if (!marked) return false;
    await deleteKeys(journals, dependents?.records ?? (await recordsOf(journals, sessionId)));
    await deleteKeys(journals, dependents?.children ?? childKeys(journals.store, sessionId));
    await deleteJournal(journals, sessionId);
    return true;
  } finally {
    await journals.liveness.release(owner);
  }
}

/** Waits a little for a session's removal, or finishes it if its process has died. */
export async function awaitRemoval(journals: Journals, { sessionId, removal, updatedAt }: SessionState): Promise<void> {
  const isAlive = (await journals.liveness.isAlive(removal)) ?? Math.abs(Date.now() - updatedAt) < ABANDONED_MS;
  if (isAlive) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  else await removeIf(journals, sessionId, (state) => state.removal === removal);
}

async function recordsOf({ store }: Journals, sessionId: string): Promise<string[]> {
  const keys: string[] = [];
  for await (const session of triggerSessions(store))
    if (session.sessionId === sessionId) keys.push(recordsKey(session));
  return keys;
}

async function deleteJournal(journals: Journals, sessionId: string): Promise<void> {
  await journals.store.delete(owedKey(sessionId));
  await journals.store.delete(sessionKey(sessionId));
  journals.forget(sessionId);
  journals.liveness.announce(sessionId);
}

export async function deleteKeys(journals: Journals, keys: Iterable<string> | AsyncIterable<string>): Promise<void> {
  for await (const key of keys) {
    await journals.store.delete(key);
    journals.forget(key);
  }
}
