/** A place in one session's line. The line is linked, so that leaving it costs the same however long it is. */
interface Turn {
  /** Resolves when every earlier turn is over; `undefined` if there is none. */
  ready: Promise<void> | undefined;
  begin: (() => void) | undefined;
  previous: Turn | undefined;
  next: Turn | undefined;
}

/** Makes the runs of one session take turns, in the order in which they were asked for. */
export class Turns {
  readonly #last = new Map<string, Turn>();

  isBusy(sessionId: string): boolean {
    return this.#last.has(sessionId);
  }

  take(sessionId: string): Turn {
    const previous = this.#last.get(sessionId);
    const turn: Turn = { ready: undefined, begin: undefined, previous, next: undefined };
    if (previous) {
      previous.next = turn;
      turn.ready = new Promise((resolve) => (turn.begin = resolve));
    }
    this.#last.set(sessionId, turn);
    return turn;
  }

  async inTurn<Value>(sessionId: string, work: () => Promise<Value>): Promise<Value> {
    const turn = this.take(sessionId);
    try {
      await turn.ready;
      return await work();
    } finally {
      this.release(sessionId, turn);
    }
  }

  /** Ends a turn, or gives up one that has not come. */
  release(sessionId: string, { previous, next }: Turn): void {
    if (previous) previous.next = next;
    else next?.begin?.();

    if (next) next.previous = previous;
    else if (previous) this.#last.set(sessionId, previous);
    else this.#last.delete(sessionId);
  }
}
