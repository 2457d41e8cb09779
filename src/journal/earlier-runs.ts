import type { Message } from '../model/message.js';
import type { Iteration } from '../stop/views.js';
import type { JournalEntry } from './entry.js';
import { sessionKey } from './keys.js';
import { readPages } from './pages.js';
import { sessionCodec } from './saved-session.js';
import { SessionState } from './session-state.js';
import { Snapshots } from './snapshots.js';
import type { CheckpointStore } from './store.js';

/** Names one life of a session. */
type JournalIdentity = Pick<SessionState, 'sessionId' | 'epoch'>;

/** An entry that has just been folded into `state`, the iteration that it finished, if any, and the messages that it added. */
export interface Folding {
  readonly state: SessionState;
  readonly entry: JournalEntry;
  readonly finished: Iteration | undefined;
  readonly added: readonly Message[];
}

/**
 * Folds a journal to the end of run number `last`, and shows `visit` each entry from the beginning of run `first` on.
 * It starts at the nearest snapshot, and holds one page at a time.
 */
export async function foldRuns(
  store: CheckpointStore,
  { sessionId, epoch }: JournalIdentity,
  { first, last }: { readonly first: number; readonly last: number },
  visit?: (folding: Folding) => void,
): Promise<SessionState> {
  const key = sessionKey(sessionId);
  const restored = await new Snapshots(store, key, sessionCodec(sessionId)).loadBefore(first, epoch);
  const state = restored?.state ?? new SessionState(sessionId);
  async function* pages(): ReturnType<typeof readPages> {
    if (restored) yield restored.page.entries;
    if (!restored?.page.isLast) yield* readPages(store, key, state.length, epoch);
  }
  for await (const entries of pages()) {
    for (const entry of entries as JournalEntry[]) {
      if (entry.type === 'run' && state.run.number >= last) return state;
      const before = state.run.last;
      const added: Message[] = entry.type === 'run' ? [...(entry.history ?? [])] : [];
      state.prompt.added = added;
      state.replay([entry]);
      state.prompt.added = undefined;
      const { number, last: latest } = state.run;
      state.run.finished = undefined;
      if (number >= first) visit?.({ state, entry, finished: latest === before ? undefined : latest, added });
    }
  }
  return state;
}

/** The session as the run with this number left it. */
export function stateAfterRun(store: CheckpointStore, session: JournalIdentity, run: number): Promise<SessionState> {
  return foldRuns(store, session, { first: run + 1, last: run });
}
