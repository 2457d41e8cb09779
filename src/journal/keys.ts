import type { CheckpointStore } from './store.js';

/**
 * Sessions share a store with the library's own records. A session's journal has the session's id, unless that id
 * begins with the reserved prefix: then it is escaped, so that no id can collide with a record.
 */
const RESERVED = '$loopwright/';
const ESCAPED = `${RESERVED}session/`;
const CHILD = `${RESERVED}child/`;
const TRIGGER = `${RESERVED}trigger/`;
const EFFECT = `${RESERVED}effect/`;

/** The id under which a store keeps a session's journal. */
export function sessionKey(sessionId: string): string {
  return sessionId.startsWith(RESERVED) && !isChild(sessionId) ? ESCAPED + sessionId : sessionId;
}

/** The session that a journal belongs to, or `undefined` for a child's journal or the library's own records. */
export function sessionIdOf(key: string): string | undefined {
  if (key.startsWith(ESCAPED)) return key.slice(ESCAPED.length);
  return key.startsWith(RESERVED) ? undefined : key;
}

/** The id of the child session that a call runs. It names the outermost session, and the call's idempotency key. */
export function childId(parentId: string, idempotencyKey: string): string {
  return CHILD + JSON.stringify([rootOf(parentId), idempotencyKey]);
}

export function isChild(sessionId: string): boolean {
  return pairIn(sessionId, CHILD) !== undefined;
}

/** The outermost session that this one works for, which is itself unless it is a child. */
export function rootOf(sessionId: string): string {
  return pairIn(sessionId, CHILD)?.[0] ?? sessionId;
}

/** The journals of a session's children, at every depth. */
export async function* childKeys(store: CheckpointStore, rootId: string): AsyncIterable<string> {
  const prefix = `${CHILD}[${JSON.stringify(rootId)},`;
  for await (const key of store.list(prefix)) if (key.startsWith(prefix)) yield key;
}

/** The id under which a store keeps a cost that was reported while the session had no run to count it. */
export function owedKey(sessionId: string): string {
  return `${RESERVED}owed/${sessionId}`;
}

/** One agent's conversation. Both ids are any non-empty text. */
export interface AgentSession {
  readonly agentId: string;
  readonly sessionId: string;
}

/** The id under which a store keeps a trigger's records of a session. */
export function recordsKey({ agentId, sessionId }: AgentSession): string {
  return TRIGGER + JSON.stringify([agentId, sessionId]);
}

/** Every session that has a trigger's records in `store`. */
export async function* triggerSessions(store: CheckpointStore | undefined): AsyncIterable<AgentSession> {
  for await (const key of store?.list(TRIGGER) ?? []) {
    const session = triggerSessionOf(key);
    if (session) yield session;
  }
}

/** The id under which a store keeps the record of an `atMostOnce`. */
export function effectKey(key: string): string {
  return EFFECT + key;
}

/** The session whose trigger's records a store keeps under this id, if that is what it keeps there. */
export function triggerSessionOf(key: string): AgentSession | undefined {
  const pair = pairIn(key, TRIGGER);
  return pair && { agentId: pair[0], sessionId: pair[1] };
}

function pairIn(key: string, prefix: string): [string, string] | undefined {
  if (!key.startsWith(prefix)) return undefined;
  try {
    const [first, second] = JSON.parse(key.slice(prefix.length));
    return typeof first === 'string' && typeof second === 'string' ? [first, second] : undefined;
  } catch {
    return undefined;
  }
}
