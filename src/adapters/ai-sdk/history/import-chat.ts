import { type CheckpointStore, type JournalEntry, LoopwrightError, type Message, readJournal } from '../../../index.js';
import { isChild, sessionKey } from '../../../journal/keys.js';
import { historyProblem } from '../../../model/history.js';
import { hasCode } from '../../../support/errors.js';
import { toJson } from '../../../support/json.js';
import { checkOptions, identifier, misuse, objectWith } from '../../../support/options.js';
import { shortRandomId } from '../../../support/random-id.js';
import { printable } from '../../../support/text.js';

/** Begins a session with a history from elsewhere, and runs nothing. Rejects as `session_exists` if the id is taken. */
export async function importChat(
  store: CheckpointStore,
  sessionId: string,
  history: readonly Message[],
): Promise<void> {
  checkOptions('importChat: store', objectWith('a CheckpointStore', 'append'), store);
  if (isChild(checkOptions('importChat: sessionId', identifier, sessionId)))
    throw misuse('importChat', "sessionId: it is a subagent's session");
  const problem = Array.isArray(history) ? historyProblem(history) : 'expected a list of messages';
  if (problem) throw misuse('importChat', `history: ${problem}`);

  const common = { v: 2, epoch: shortRandomId(), ms: 0, at: Date.now() };
  const entries = toJson([
    // The history of a cancelled run counts, and its message does not.
    { ...common, type: 'run', history, content: [{ type: 'text', text: 'Import' }], cancelled: true },
    { ...common, type: 'end', ending: { status: 'completed', reason: 'agent_declares_done' } },
  ]) as unknown as JournalEntry[];
  try {
    await store.append(sessionKey(sessionId), 0, readJournal(entries, sessionId).entries);
  } catch (error) {
    if (!hasCode(error, 'conflict')) throw error;
    throw new LoopwrightError('session_exists', `sessionId: there is already a session "${printable(sessionId)}"`);
  }
}
