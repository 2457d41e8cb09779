import { sessionKey } from '../checkpoint/keys.js';
import type { CheckpointStore } from '../checkpoint/store.js';
import type { Iteration } from '../stop/views.js';
import { SessionState } from './session-state.js';

const CACHED_SESSIONS = 128;

/** A session's state, and the finished iterations of its latest run if that run can go on. */
export interface LoadedSession {
  readonly state: SessionState;
  readonly iterations: readonly Iteration[];
  /** The state is an earlier run's, which nothing can continue. */
  readonly overtaken?: boolean;
}

/** Loads sessions. It remembers the most recent ones, so that a long session's next message reads only what is new. */
export class SessionReader {
  readonly #store: CheckpointStore;
  readonly #cache = new Map<string, SessionState>();

  constructor(store: CheckpointStore) {
    this.#store = store;
  }

  /** The caller owns the state that it gets, and may give it back with `remember`. */
  async load(sessionId: string): Promise<LoadedSession> {
    const key = sessionKey(sessionId);
    const cached = this.#cache.get(sessionId);
    this.forget(sessionId);
    if (cached) {
      // Reading the last known entry again shows whether this is still the same journal.
      const [known, ...added] = await this.#store.load(key, cached.length - 1);
      if (known?.epoch === cached.epoch) return { state: cached, iterations: cached.replay(added) };
    }
    const state = new SessionState(sessionId);
    return { state, iterations: state.replay(await this.#store.load(key)) };
  }

  /** Keeps a state that equals its stored journal. A run that can be resumed needs its iterations, so it is not kept. */
  remember(state: SessionState): void {
    const status = state.run.ending?.status;
    if (status !== 'completed' && status !== 'stopped') return;
    this.#cache.set(state.sessionId, state);
    if (this.#cache.size > CACHED_SESSIONS) this.forget(this.#cache.keys().next().value as string);
  }

  forget(sessionId: string): void {
    this.#cache.delete(sessionId);
  }
}
