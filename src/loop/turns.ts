/** A place in one session's line. */
export interface Turn {
  /** Resolves when every earlier turn is over; `undefined` if there is none. */
  readonly ready: Promise<unknown> | undefined;
  readonly release: () => void;
}

/** Makes the runs of one session take turns, in the order in which they were asked for. */
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>();

  isBusy(sessionId: string): boolean {
    return this.#last.has(sessionId);
  }

  take(sessionId: string): Turn {
    const ready = this.#last.get(sessionId);
    let release!: () => void;
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    // A turn that is given up early must still not let its successor pass its predecessor.
    const over = ready ? ready.then(() => released) : released;
    this.#last.set(sessionId, over);
    void over.then(() => this.#last.get(sessionId) === over && this.#last.delete(sessionId));
    return { ready, release };
  }
}
