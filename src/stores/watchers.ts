import { ignoringErrors } from '../support/ignoring-errors.js';

/** Tells which journals have grown, from the moment when it is made. */
export interface ChangeSource {
  /** The ids of the journals that have grown since the last call. A call that fails is made up for by the next. */
  changes(): Promise<Iterable<string>>;
  close?(): void;
}

const POLL_MS = 200;

/** `watch` of a durable store: one source and one timer for all listeners, and neither while there are none. */
export class Watchers {
  readonly #open: () => ChangeSource;
  readonly #listeners = new Set<(id: string) => void>();
  #stop: (() => void) | undefined;

  /** `open` must not throw. */
  constructor(open: () => ChangeSource) {
    this.#open = open;
  }

  add(listener: (id: string) => void): () => void {
    const guarded = ignoringErrors(listener);
    this.#listeners.add(guarded);
    this.#stop ??= this.#start();
    return () => {
      if (!this.#listeners.delete(guarded) || this.#listeners.size > 0) return;
      this.#stop?.();
      this.#stop = undefined;
    };
  }

  #start(): () => void {
    const source = this.#open();
    let polling = false;
    const timer = setInterval(async () => {
      if (polling) return;
      polling = true;
      const ids = await source.changes().catch(() => []);
      polling = false;
      for (const id of ids) for (const listener of this.#listeners) listener(id);
    }, POLL_MS).unref();
    return () => {
      clearInterval(timer);
      source.close?.();
    };
  }
}
