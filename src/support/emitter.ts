import { EventEmitter } from 'eventemitter3';
import { describeError } from './errors.js';
import { maskError } from './mask-error.js';
import { misuse } from './options.js';
import { isThenable } from './scope.js';
import { printable } from './text.js';

/** Emitted when a listener throws or rejects. With nobody listening for it, the error goes to `console.error`. */
export interface ListenerErrorEvent {
  readonly type: 'listener-error';
  /** The type of the event that the listener was handling. */
  readonly during: string;
  readonly error: unknown;
}

/** The event that `on(type)` delivers; `'*'` delivers all but `listener-error`. */
type EventOf<Event, Type> = Type extends '*' ? Event : Extract<Event | ListenerErrorEvent, { type: Type }>;

type EventName<Event extends { type: string }> = Event['type'] | 'listener-error' | '*';

/** The types of a union of events, as keys, so that the compiler finds a missing one. */
export type EventTypes<Event extends { type: string }> = Readonly<Record<Event['type'], true>>;

/** Node's `events.once` and `events.on` listen for `error` on any emitter. It is never emitted, and the types refuse it. */
const ALWAYS_KNOWN: readonly string[] = ['*', 'listener-error', 'error'];

/** Typed events. Listeners run in order and are not awaited; one that fails harms neither the emitter nor the rest. */
export class Emitter<Event extends { readonly type: string }> {
  readonly #types: EventTypes<Event>;
  #events: EventEmitter | undefined;

  constructor(types: EventTypes<Event>) {
    this.#types = types;
  }

  /**
   * Listens for one type of event, or for all with `'*'`. Returns a function that stops listening. Node's
   * `events.once` and `events.on` work too, though TypeScript needs a cast to `EventEmitter`.
   */
  on<Type extends EventName<Event>>(type: Type, listener: (event: EventOf<Event, Type>) => unknown): () => void {
    return this.#listen('on', type, listener);
  }

  /** Like `on`, for the next such event alone. */
  once<Type extends EventName<Event>>(type: Type, listener: (event: EventOf<Event, Type>) => unknown): () => void {
    return this.#listen('once', type, listener);
  }

  /** Removes a listener that was given to `on` or `once`. If it was given several times, the latest is removed. */
  off<Type extends EventName<Event>>(type: Type, listener: (event: EventOf<Event, Type>) => unknown): void {
    this.#check('off', type, listener);
    const guarded = this.#events?.listeners(type).findLast((each) => Object(each).listener === listener);
    if (guarded) this.#events?.off(type, guarded);
  }

  /** The same as `off`, under the name that Node's `events.once` and `events.on` call. */
  removeListener<Type extends EventName<Event>>(type: Type, listener: (event: EventOf<Event, Type>) => unknown): void {
    this.off(type, listener);
  }

  #listen(method: 'on' | 'once', type: string, listener: (event: never) => unknown): () => void {
    this.#check(method, type, listener);
    const stop = (): void => void this.#events?.off(type, guarded);
    let isSpent = false;
    const guarded = (event: { type: string }): void => {
      // An earlier listener may have caused a second event while the first was being delivered.
      if (isSpent) return;
      isSpent = method === 'once';
      if (isSpent) stop();
      try {
        const returned = listener(event as never);
        if (isThenable(returned)) returned.then(undefined, (error) => this.#report(event.type, error));
      } catch (error) {
        this.#report(event.type, error);
      }
    };
    this.#events ??= new EventEmitter();
    this.#events.on(type, Object.assign(guarded, { listener }));
    return stop;
  }

  #check(method: string, type: string, listener: unknown): void {
    if (!ALWAYS_KNOWN.includes(type) && !Object.hasOwn(this.#types, type)) {
      const known = Object.keys(this.#types).join(', ');
      throw misuse(method, `there is no event "${printable(String(type))}" (the events here are ${known})`);
    }
    if (typeof listener !== 'function') throw misuse(method, 'listener: expected a function');
  }

  protected emit(event: Event): void {
    this.#events?.emit(event.type, event);
    this.#events?.emit('*', event);
  }

  /** @internal Returns whether anyone heard it. */
  emitListenerError(event: ListenerErrorEvent): boolean {
    return this.#events?.emit(event.type, event) ?? false;
  }

  #report(during: string, error: unknown): void {
    if (
      during !== 'listener-error' &&
      this.emitListenerError({ type: 'listener-error', during, error: maskError(error) })
    )
      return;
    console.error(`loopwright: a listener for "${during}" failed: ${printable(describeError(error), 500)}`);
  }
}
