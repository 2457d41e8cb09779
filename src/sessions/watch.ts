import type { JournalEntry } from '../journal/entry.js';
import { sessionKey } from '../journal/keys.js';
import { readAfter } from '../journal/log.js';
import { parseEntry } from '../journal/parse.js';
import type { CheckpointStore } from '../journal/store.js';
import { Scope } from '../support/scope.js';

const POLL_MS = 100;

/** A session's entries from position `from` on, as they are stored. It ends when `signal` aborts or the session is deleted. */
export async function* watchEntries(
  store: CheckpointStore,
  sessionId: string,
  from: number,
  signal: AbortSignal | undefined,
): AsyncGenerator<JournalEntry, void> {
  const key = sessionKey(sessionId);
  const scope = new Scope(signal);
  let length = from;
  let epoch: string | undefined;
  try {
    while (!scope.aborted) {
      if (from > 0) epoch ??= (await scope.race(store.load(key, from - 1)))[0]?.epoch;
      const reading = epoch === undefined && from > 0 ? [] : readAfter(store, key, { epoch: epoch ?? '', length });
      const entries = await scope.race(reading);
      if (!entries) return;
      for (const entry of entries) {
        scope.throwIfAborted();
        epoch = entry.epoch;
        yield parseEntry(entry, sessionId, length++);
      }
      await scope.sleep(POLL_MS);
    }
  } catch (error) {
    if (!scope.aborted) throw error;
  } finally {
    scope.close();
  }
}
