/** A place in one session's line. The line is linked, so that leaving it costs the same however long it is. */
interface Turn {
  /** Resolves when every earlier turn is over; `undefined` if there is none. */
  ready: Promise<void> | undefined;
  wake: (() => void) | undefined;
  /** Asks the turn's owner for a sign of life, which adds to `answers`. */
  probe: (() => void) | undefined;
  answers: number;
  readonly onAbandoned: (() => void) | undefined;
  isOver: boolean;
  previous: Turn | undefined;
  next: Turn | undefined;
}

const PROBE_INTERVAL_MS = 1000;
const MAX_MISSED_PROBES = 2;

/** Taken at import, so that a host's fake timers do not have to run through the probes. */
const { setTimeout, clearTimeout } = globalThis;

/**
 * Makes the runs of one session take turns, in the order in which they were asked for.
 *
 * workerd cancels a request that waits with no timer or I/O of its own, and runs no `finally` of a cancelled request.
 * So a waiter keeps a timer, and on each tick checks that the turn before it still has an owner.
 */
export class Turns {
  readonly #last = new Map<string, Turn>();

  isBusy(sessionId: string): boolean {
    return this.#last.has(sessionId);
  }

  /** `onAbandoned` is called if the runtime cancels the caller before it releases the turn. Without it, the turn is not probed. */
  take(sessionId: string, onAbandoned?: () => void): Turn {
    const previous = this.#last.get(sessionId);
    const turn: Turn = {
      ready: undefined,
      wake: undefined,
      probe: undefined,
      answers: 0,
      onAbandoned,
      isOver: false,
      previous,
      next: undefined,
    };
    if (onAbandoned) answerProbes(turn);
    if (previous) {
      previous.next = turn;
      turn.ready = this.#wait(sessionId, turn);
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
  release(sessionId: string, turn: Turn): void {
    if (turn.isOver) return;
    turn.isOver = true;
    turn.wake?.();
    const { previous, next } = turn;
    if (previous) previous.next = next;
    else next?.wake?.();

    if (next) next.previous = previous;
    else if (previous) this.#last.set(sessionId, previous);
    else this.#last.delete(sessionId);
  }

  async #wait(sessionId: string, turn: Turn): Promise<void> {
    for (let missed = 0; turn.previous && !turn.isOver; ) {
      const { previous } = turn;
      const { answers } = previous;
      previous.probe?.();
      let timer: ReturnType<typeof setTimeout> | undefined;
      await new Promise<void>((resolve) => {
        turn.wake = resolve;
        timer = setTimeout(resolve, PROBE_INTERVAL_MS);
      });
      clearTimeout(timer);
      missed = previous.probe && previous === turn.previous && previous.answers === answers ? missed + 1 : 0;
      if (missed < MAX_MISSED_PROBES) continue;
      missed = 0;
      previous.onAbandoned?.();
      this.release(sessionId, previous);
    }
  }
}

/** A promise's callback runs only while the request that made the promise lives. Other runtimes always run it. */
function answerProbes(turn: Turn): void {
  turn.answers++;
  void new Promise<void>((resolve) => (turn.probe = resolve)).then(() => answerProbes(turn));
}
