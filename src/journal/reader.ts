import type { Iteration } from '../stop/views.js';
import { sessionKey } from './keys.js';
import { SessionState } from './session-state.js';
import type { CheckpointStore, Entry } from './store.js';

const CACHED_SESSIONS = 128;

/** A session's state, and the finished iterations of its latest run if that run can go on. */
export interface LoadedSession {
  readonly state: SessionState;
  readonly iterations: readonly Iteration[];
  /** The state is an earlier run's, which nothing can continue. */
  readonly overtaken?: boolean;
}

/** Why a session is loaded: for a message, or to be resumed. */
interface Purpose {
  readonly type: 'run' | 'resume';
  readonly messageId?: string | undefined;
}

/** Loads sessions. It remembers the most recent ones, so that a long session's next message reads only what is new. */
export class SessionReader {
  readonly #store: CheckpointStore;
  readonly #cache = new Map<string, SessionState>();

  constructor(store: CheckpointStore) {
    this.#store = store;
  }

  /**
   * The session now or, if `messageId` belongs to an earlier run, as that run left it. The caller owns the state that
   * it gets, and may give it back with `remember`.
   */
  async load(sessionId: string, { type, messageId }: Purpose): Promise<LoadedSession> {
    const key = sessionKey(sessionId);
    const cached = this.#cache.get(sessionId);
    this.forget(sessionId);
    // A cached state lacks its run's iterations, so one whose run could go on serves only a new message.
    const status = cached?.run.ending?.status;
    const serves = (state: SessionState): boolean =>
      status === 'completed' || status === 'stopped'
        ? earlierRunStart(state, messageId) === undefined
        : type === 'run' && !state.knows(messageId);
    if (cached && serves(cached)) {
      // Reading the last known entry again shows whether this is still the same journal.
      const [known, ...added] = await this.#store.load(key, cached.length - 1);
      const iterations = known?.epoch === cached.epoch && cached.replay(added);
      if (iterations && serves(cached)) return { state: cached, iterations };
    }
    const entries = await this.#store.load(key);
    const session = fold(sessionId, entries);
    const start = earlierRunStart(session.state, messageId);
    if (start === undefined) return session;
    const next = entries.findIndex((entry, position) => entry.type === 'run' && position > start);
    return { ...fold(sessionId, entries.slice(0, next)), overtaken: true };
  }

  /** Keeps a state that equals its stored journal. */
  remember(state: SessionState): void {
    this.#cache.set(state.sessionId, state);
    if (this.#cache.size > CACHED_SESSIONS) this.forget(this.#cache.keys().next().value as string);
  }

  forget(sessionId: string): void {
    this.#cache.delete(sessionId);
  }
}

export function fold(sessionId: string, entries: readonly Entry[]): LoadedSession {
  const state = new SessionState(sessionId);
  return { state, iterations: state.replay(entries) };
}

/** Where in the journal a message's run begins, if a later run has followed it. */
function earlierRunStart({ runStarts, runStart }: SessionState, messageId: string | undefined): number | undefined {
  const start = messageId === undefined ? undefined : runStarts?.get(messageId);
  return start === runStart ? undefined : start;
}
