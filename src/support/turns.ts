import { unref } from './timer.js';

/** A place in one key's queue. The queue is linked, so that leaving it costs the same however long it is. */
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
 * A lock for each key, such as a session's id. Those who want it take turns, in the order in which they asked.
 *
 * workerd cancels a request that waits with no timer or I/O of its own, and runs no `finally` of a cancelled request.
 * So a waiter keeps a timer, and on each tick checks that the turn before it still has an owner.
 */
export class Turns {
  readonly #last = new Map<string, Turn>();

  isBusy(key: string): boolean {
    return this.#last.has(key);
  }

  /** `onAbandoned` is called if the runtime cancels the caller before it releases the turn. Without it, the turn is not probed. */
  take(key: string, onAbandoned?: () => void): Turn {
    const previous = this.#last.get(key);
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
      turn.ready = this.#wait(key, turn);
    }
    this.#last.set(key, turn);
    return turn;
  }

  /** Does `work` once every earlier turn is over, and begins it at once if there is none. */
  async inTurn<Value>(key: string, work: () => Promise<Value>): Promise<Value> {
    const turn = this.take(key);
    try {
      if (turn.ready) await turn.ready;
      return await work();
    } finally {
      this.release(key, turn);
    }
  }

  /** Ends a turn, or gives up one that has not come. */
  release(key: string, turn: Turn): void {
    if (turn.isOver) return;
    turn.isOver = true;
    turn.wake?.();
    const { previous, next } = turn;
    if (previous) previous.next = next;
    else next?.wake?.();

    if (next) next.previous = previous;
    else if (previous) this.#last.set(key, previous);
    else this.#last.delete(key);
  }

  async #wait(key: string, turn: Turn): Promise<void> {
    for (let missed = 0; turn.previous && !turn.isOver; ) {
      const { previous } = turn;
      const { answers } = previous;
      previous.probe?.();
      let timer: ReturnType<typeof setTimeout> | undefined;
      await new Promise<void>((resolve) => {
        turn.wake = resolve;
        timer = unref(setTimeout(resolve, PROBE_INTERVAL_MS));
      });
      clearTimeout(timer);
      missed = previous.probe && previous === turn.previous && previous.answers === answers ? missed + 1 : 0;
      if (missed < MAX_MISSED_PROBES) continue;
      missed = 0;
      previous.onAbandoned?.();
      this.release(key, previous);
    }
  }
}

/** A promise's callback runs only while the request that made the promise lives. Other runtimes always run it. */
function answerProbes(turn: Turn): void {
  turn.answers++;
  void new Promise<void>((resolve) => (turn.probe = resolve)).then(() => answerProbes(turn));
}
