/** A place in one session's line. */
export interface Turn {
  /** Resolves when every earlier turn is over; `undefined` if there is none. */
  ready: Promise<void> | undefined;
  begin: (() => void) | undefined;
}

/** Makes the runs of one session take turns, in the order in which they were asked for. */
export class Turns {
  /** The first of a line is at work. */
  readonly #lines = new Map<string, Turn[]>();

  isBusy(sessionId: string): boolean {
    return this.#lines.has(sessionId);
  }

  take(sessionId: string): Turn {
    const turn: Turn = { ready: undefined, begin: undefined };
    const line = this.#lines.get(sessionId);
    if (line) {
      turn.ready = new Promise((resolve) => (turn.begin = resolve));
      line.push(turn);
    } else {
      this.#lines.set(sessionId, [turn]);
    }
    return turn;
  }

  /** Ends a turn, or gives up one that has not come. */
  release(sessionId: string, turn: Turn): void {
    const line = this.#lines.get(sessionId) ?? [];
    line.splice(line.indexOf(turn), 1);
    if (line[0]) line[0].begin?.();
    else this.#lines.delete(sessionId);
  }
}
