import type { Message } from '../model/message.js';
import { hasCode, LoopwrightError } from '../support/errors.js';
import { toJson } from '../support/json.js';
import { shortRandomId } from '../support/random-id.js';
import { printable } from '../support/text.js';
import { type Fact, toEntry } from './entry.js';
import { sessionKey } from './keys.js';
import { fold } from './session-state.js';
import type { CheckpointStore, Entry } from './store.js';

/** Begins a session with a history, as one finished run. Rejects as `session_exists` if the id is taken. */
export async function importHistory(
  store: CheckpointStore,
  sessionId: string,
  history: readonly Message[],
): Promise<void> {
  const facts: Fact[] = [
    // The history of a cancelled run counts, and its message does not.
    {
      type: 'run',
      history: toJson(history) as unknown as Message[],
      content: [{ type: 'text', text: 'Import' }],
      cancelled: true,
    },
    { type: 'end', ending: { status: 'completed', reason: 'agent_declares_done' } },
  ];
  const epoch = shortRandomId();
  const entries = facts.map((fact) => toEntry(fact, epoch, 0, Date.now()));
  // Entries that could not be read back must not be stored.
  fold(sessionId, entries);
  await storeNewSession(store, sessionId, entries);
}

/** Stores a whole journal under a new id. Rejects as `session_exists` if the id is taken. */
export async function storeNewSession(
  store: CheckpointStore,
  sessionId: string,
  entries: readonly Entry[],
): Promise<void> {
  try {
    await store.append(sessionKey(sessionId), 0, entries);
  } catch (error) {
    if (!hasCode(error, 'conflict')) throw error;
    throw new LoopwrightError('session_exists', `sessionId: there is already a session "${printable(sessionId)}"`);
  }
}
