import type { CheckpointStore, Message } from '../../../index.js';
import { isChild } from '../../../journal/keys.js';
import { importHistory } from '../../../journal/new-session.js';
import { checkOptions, identifier, misuse, objectWith } from '../../../support/options.js';
import { checkHistory } from './check-history.js';

/**
 * Starts a session from a history, such as one from `fromUIMessages`, and runs nothing. It rejects with the code
 * `session_exists` if the id is taken.
 */
export async function importChat(
  store: CheckpointStore,
  sessionId: string,
  history: readonly Message[],
): Promise<void> {
  checkOptions('importChat: store', objectWith('a CheckpointStore', 'append'), store);
  if (isChild(checkOptions('importChat: sessionId', identifier, sessionId)))
    throw misuse('importChat', "sessionId: it is a subagent's session");
  await importHistory(store, sessionId, checkHistory('importChat: history', history));
}
