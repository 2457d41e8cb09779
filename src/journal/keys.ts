/**
 * Sessions share a store with the library's own records. A session's journal has the session's id, unless that id
 * begins with the reserved prefix: then it is escaped, so that no id can collide with a record.
 */
const RESERVED = '$loopwright/';
const ESCAPED = `${RESERVED}session/`;

/** The id under which a store keeps a session's journal. */
export function sessionKey(sessionId: string): string {
  return sessionId.startsWith(RESERVED) ? ESCAPED + sessionId : sessionId;
}

/** The session that a journal belongs to, or `undefined` for one of the library's own records. */
export function sessionIdOf(key: string): string | undefined {
  if (key.startsWith(ESCAPED)) return key.slice(ESCAPED.length);
  return key.startsWith(RESERVED) ? undefined : key;
}

/** What the ids of the trigger's records begin with. */
export const TRIGGER_PREFIX = `${RESERVED}trigger/`;
