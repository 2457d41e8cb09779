import { startTimer } from './timer.js';

/** What a scope takes with it when it aborts: a scope below it, or a wait. */
interface Dependent {
  abort(reason: unknown): void;
}

/**
 * A node in a tree of cancellations: a run, and the calls under it. It does the job of an `AbortController`, but
 * creates one, at several microseconds apiece, only when host code asks for the `signal`.
 */
export class Scope {
  aborted = false;
  reason: unknown;
  /** There is nearly always just one dependent, and a Set for it would be the largest part of a scope. */
  #dependent: Dependent | undefined;
  #moreDependents: Set<Dependent> | undefined;
  #controller: AbortController | undefined;
  readonly #parent: Scope | AbortSignal | undefined;

  /** The scope aborts when `parent` does, until it is closed. */
  constructor(parent?: Scope | AbortSignal) {
    this.#parent = parent;
    if (parent?.aborted) this.abort(parent.reason);
    else if (parent instanceof Scope) parent.add(this);
    else if (parent) follow(parent, this);
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.aborted) this.#controller.abort(this.reason);
    return this.#controller.signal;
  }

  abort(reason: unknown): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    this.#dependent?.abort(reason);
    for (const dependent of this.#moreDependents ?? []) dependent.abort(reason);
    this.#dependent = this.#moreDependents = undefined;
    this.#controller?.abort(reason);
  }

  /** Aborts `dependent` with this scope, at once if that has happened. */
  add(dependent: Dependent): void {
    if (this.aborted) dependent.abort(this.reason);
    else if (this.#dependent) this.#moreDependents = (this.#moreDependents ?? new Set()).add(dependent);
    else this.#dependent = dependent;
  }

  remove(dependent: Dependent): void {
    if (this.#dependent === dependent) this.#dependent = undefined;
    else this.#moreDependents?.delete(dependent);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  /** Settles as `work` does, or rejects on abort. What `work` does after that is ignored. */
  race<Value>(work: Awaitable<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      const wait: Dependent = { abort: reject };
      this.add(wait);
      Promise.resolve(work).then(
        (value) => {
          this.remove(wait);
          resolve(value);
        },
        (error: unknown) => {
          this.remove(wait);
          reject(error);
        },
      );
    });
  }

  async sleep(ms: number): Promise<void> {
    let cancel: (() => void) | undefined;
    try {
      await this.race(new Promise<void>((resolve) => (cancel = startTimer(ms, resolve))));
    } finally {
      cancel?.();
    }
  }

  close(): void {
    if (this.#parent instanceof Scope) this.#parent.remove(this);
    else if (this.#parent) unfollow(this.#parent, this);
  }
}

const SCOPE: unique symbol = Symbol('scope');

/** One getter for all objects: a getter written in an object literal costs several times as much. */
const LAZY_SIGNAL: PropertyDescriptor = {
  enumerable: true,
  get(this: { [SCOPE]: Scope }): AbortSignal {
    return this[SCOPE].signal;
  },
};

/** Gives `fields` the scope's `signal`, as a property that survives a spread but is created only when read. */
export function withSignal<Fields extends object>(
  scope: Scope,
  fields: Fields,
): Fields & { readonly signal: AbortSignal } {
  (fields as { [SCOPE]?: Scope })[SCOPE] = scope;
  return Object.defineProperty(fields, 'signal', LAZY_SIGNAL) as Fields & { readonly signal: AbortSignal };
}

const followers = new WeakMap<AbortSignal, Set<Scope>>();

/** Any number of scopes share one listener on a host's signal, so that Node sees no leak to warn of. */
function follow(signal: AbortSignal, scope: Scope): void {
  const scopes = followers.get(signal) ?? new Set();
  followers.set(signal, scopes.add(scope));
  if (scopes.size === 1) signal.addEventListener('abort', abortFollowers);
}

function unfollow(signal: AbortSignal, scope: Scope): void {
  const scopes = followers.get(signal);
  if (scopes?.delete(scope) && scopes.size === 0) signal.removeEventListener('abort', abortFollowers);
}

function abortFollowers(this: AbortSignal): void {
  for (const scope of followers.get(this) ?? []) scope.abort(this.reason);
}

export type Awaitable<Value> = Value | PromiseLike<Value>;

export function isThenable<Value>(value: Awaitable<Value>): value is PromiseLike<Value> {
  return typeof (value as PromiseLike<Value> | undefined)?.then === 'function';
}

/** Goes on with a value: at once, unless it is a promise. An `await` would cost a turn of the microtask queue in any case. */
export function andThen<Value, Next>(
  value: Awaitable<Value>,
  next: (value: Value) => Awaitable<Next>,
): Awaitable<Next> {
  return isThenable(value) ? Promise.resolve(value).then(next) : next(value);
}
