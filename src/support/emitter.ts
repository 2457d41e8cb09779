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

/** Typed events. Listeners run in order and are not awaited; one that fails harms neither the emitter nor the rest. */
export class Emitter<Event extends { readonly type: string }> {
  readonly #types: EventTypes<Event>;
  #events: EventEmitter | undefined;

  constructor(types: EventTypes<Event>) {
    this.#types = types;
  }

  /** Listens for one type of event, or for all with `'*'`. Returns a function that stops listening. */
  on<Type extends EventName<Event>>(type: Type, listener: (event: EventOf<Event, Type>) => unknown): () => void {
    if (type !== '*' && type !== 'listener-error' && !Object.hasOwn(this.#types, type)) {
      const known = Object.keys(this.#types).join(', ');
      throw misuse('on', `there is no event "${printable(String(type))}" (the events here are ${known})`);
    }
    if (typeof listener !== 'function') throw misuse('on', 'listener: expected a function');
    const guarded = (event: EventOf<Event, Type> & { type: string }): void => {
      try {
        const returned = listener(event);
        if (isThenable(returned)) returned.then(undefined, (error) => this.#report(event.type, error));
      } catch (error) {
        this.#report(event.type, error);
      }
    };
    this.#events ??= new EventEmitter();
    this.#events.on(type, guarded);
    return () => void this.#events?.off(type, guarded);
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
