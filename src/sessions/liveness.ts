import type { CheckpointStore } from '../journal/store.js';
import { shortRandomId } from '../support/random-id.js';

/** Begins the token of a run that its store does not hold, so that only its own process can tell whether it lives. */
const UNHELD = 'unheld-';

const byStore = new WeakMap<CheckpointStore, Liveness>();

/** What this process knows of the runs on one store: which are alive, and when one of its own changes a session. */
export class Liveness {
  readonly #store: CheckpointStore;
  /** Made on first use, since workerd forbids random values at module scope. */
  #prefix: string | undefined;
  readonly #live = new Set<string>();
  readonly #listeners = new Set<(sessionId: string) => void>();
  #count = 0;

  static of(store: CheckpointStore): Liveness {
    const liveness = byStore.get(store) ?? new Liveness(store);
    byStore.set(store, liveness);
    return liveness;
  }

  private constructor(store: CheckpointStore) {
    this.#store = store;
  }

  /** Gives a run its token. Liveness is only advice, so a store that cannot hold one keeps no run from starting. */
  async hold(): Promise<string> {
    this.#prefix ??= `${shortRandomId()}-`;
    let token = this.#prefix + ++this.#count;
    try {
      if (this.#store.hold) await this.#store.hold(token);
      else token = UNHELD + token;
    } catch {
      token = UNHELD + token;
    }
    this.#live.add(token);
    return token;
  }

  async release(token: string): Promise<void> {
    this.#live.delete(token);
    try {
      if (!token.startsWith(UNHELD)) await this.#store.release?.(token);
    } catch {
      // A store ends such a hold by itself.
    }
  }

  /** Whether the run with this token is being worked on, or `undefined` if nobody here can tell. */
  async isAlive(token: string | undefined): Promise<boolean | undefined> {
    if (this.#prefix && token?.includes(this.#prefix)) return this.#live.has(token);
    return token === undefined || token.startsWith(UNHELD) ? undefined : this.#store.isHeld?.(token);
  }

  /** Hears at once of this process's posts, deletions and endings. Returns a function that stops it. */
  listen(listener: (sessionId: string) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  announce(sessionId: string): void {
    for (const listener of this.#listeners) listener(sessionId);
  }
}
