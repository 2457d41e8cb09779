import type { JournalEntry } from '../journal/entry.js';
import { sessionKey } from '../journal/keys.js';
import { FIRST_PAGE_BYTES, nextPageBytes, readPage, readPages } from '../journal/pages.js';
import { parseEntry } from '../journal/parse.js';
import type { CheckpointStore } from '../journal/store.js';
import { Scope } from '../support/scope.js';

const POLL_MS = 100;
const NOTHING_YET = { entries: [], isLast: true } as const;

/** A session's entries from position `from` to the end, a page at a time. */
export async function* readEntries(
  store: CheckpointStore,
  sessionId: string,
  from: number,
): AsyncGenerator<JournalEntry, void> {
  let position = from;
  for await (const entries of readPages(store, sessionKey(sessionId), from))
    for (const entry of entries) yield parseEntry(entry, sessionId, position++);
}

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
  let maxBytes = FIRST_PAGE_BYTES;
  try {
    while (!scope.aborted) {
      if (from > 0) epoch ??= (await scope.race(store.load(key, from - 1, 1)))[0]?.epoch;
      const isAhead = epoch === undefined && from > 0;
      const page = isAhead
        ? NOTHING_YET
        : await scope.race(readPage(store, key, { epoch: epoch ?? '', length }, maxBytes));
      if (!page) return;
      for (const entry of page.entries) {
        scope.throwIfAborted();
        epoch = entry.epoch;
        yield parseEntry(entry, sessionId, length++);
      }
      maxBytes = page.isLast ? FIRST_PAGE_BYTES : await nextPageBytes(page);
      if (page.isLast) await scope.sleep(POLL_MS);
    }
  } catch (error) {
    if (!scope.aborted) throw error;
  } finally {
    scope.close();
  }
}
