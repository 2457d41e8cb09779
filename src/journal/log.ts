import { hasCode } from '../support/errors.js';
import type { Awaitable } from '../support/scope.js';
import type { CheckpointStore, Entry } from './store.js';

/** The state that a journal folds to. */
export interface Folded<Own extends Entry> {
  readonly epoch: string;
  /** How many entries have been folded. */
  readonly length: number;
  /** Checks and folds entries that came from a store. */
  replay(entries: readonly Entry[]): void;
  /** Folds an entry that this process made. */
  add(entry: Own): void;
}

/** The entries after the first `length`, or `undefined` if the journal is gone or is no longer of that epoch. */
export async function readAfter(
  store: CheckpointStore,
  key: string,
  { epoch, length }: { readonly epoch: string; readonly length: number },
): Promise<Entry[] | undefined> {
  if (length === 0) return store.load(key);
  // Reading the last known entry again shows whether this is still the same journal.
  const entries = await store.load(key, length - 1);
  return entries[0]?.epoch === epoch ? entries.slice(1) : undefined;
}

/** One journal and its fold, for a session or a trigger. Reads and writes take turns, in the order of the calls. */
export class Log<State extends Folded<Own>, Own extends Entry> {
  state: State;
  /** How many reads and writes are under way or waiting. */
  busy = 0;
  readonly #store: CheckpointStore | undefined;
  readonly #key: string;
  readonly #create: () => State;
  #lastTurn: Promise<unknown> | undefined;

  /** With no store, the fold is all that is kept. */
  constructor(store: CheckpointStore | undefined, key: string, create: () => State) {
    this.state = create();
    this.#store = store;
    this.#key = key;
    this.#create = create;
  }

  /** Resolves once every read and write asked for so far is over. */
  async idle(): Promise<void> {
    await this.#lastTurn;
  }

  /** Catches up with what others wrote. */
  refresh(): Promise<State> {
    return this.#inTurn(() => this.#load());
  }

  /** Appends right after the state, and folds the entries. Resolves to `false` if another writer came first. */
  append(entries: readonly Own[]): Promise<boolean> {
    return this.#inTurn(() => this.#append(entries));
  }

  /**
   * Appends what `decide` makes of the state, and resolves to whether there was anything. `decide` is asked again after
   * a lost append. Unless `fresh`, it is first asked without a read, and then its "nothing" is not believed.
   */
  write(decide: (state: State) => Awaitable<readonly Own[]>, fresh: boolean = true): Promise<boolean> {
    return this.#inTurn(async () => {
      for (let reads = fresh || this.state.length === 0; ; reads = true) {
        if (reads) await this.#load();
        const entries = await decide(this.state);
        if (entries.length > 0 ? await this.#append(entries) : reads) return entries.length > 0;
      }
    });
  }

  erase(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#store?.delete(this.#key);
      this.state = this.#create();
    });
  }

  #inTurn<Value>(work: () => Promise<Value>): Promise<Value> {
    const result = this.busy++ > 0 ? Promise.resolve(this.#lastTurn).then(work) : work();
    const done = (): void => void this.busy--;
    this.#lastTurn = result.then(done, done);
    return result;
  }

  async #append(entries: readonly Own[]): Promise<boolean> {
    try {
      await this.#store?.append(this.#key, this.state.length, entries);
    } catch (error) {
      if (hasCode(error, 'conflict')) return false;
      throw error;
    }
    for (const entry of entries) this.state.add(entry);
    return true;
  }

  async #load(): Promise<State> {
    if (!this.#store) return this.state;
    const entries = await readAfter(this.#store, this.#key, this.state);
    if (!entries) {
      this.state = this.#create();
      return this.#load();
    }
    try {
      this.state.replay(entries);
    } catch (error) {
      // The entry at fault may be half folded.
      this.state = this.#create();
      throw error;
    }
    return this.state;
  }
}
