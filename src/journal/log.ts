import { hasCode } from '../support/errors.js';
import type { Awaitable } from '../support/scope.js';
import { Turns } from '../support/turns.js';
import { nextPageBytes, type Page, readPage, weigh } from './pages.js';
import { type Codec, Snapshots } from './snapshots.js';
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

/** One journal and its fold, for a session or a trigger. Reads and writes take turns, in the order of the calls. */
export class Log<State extends Folded<Own>, Own extends Entry> {
  state: State;
  readonly snapshots: Snapshots<State> | undefined;
  readonly #store: CheckpointStore | undefined;
  readonly #key: string;
  readonly #codec: Codec<State>;
  readonly #turns = new Turns();

  /** With no store, the fold is all that is kept. */
  constructor(store: CheckpointStore | undefined, key: string, codec: Codec<State>) {
    this.state = codec.create();
    this.snapshots = store && new Snapshots(store, key, codec);
    this.#store = store;
    this.#key = key;
    this.#codec = codec;
  }

  /** Whether a read or a write is under way. */
  get isBusy(): boolean {
    return this.#turns.isBusy(this.#key);
  }

  /** Resolves once every read and write asked for so far is over. */
  idle(): Promise<void> {
    return this.#inTurn(async () => {});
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
      this.#reset();
    });
  }

  #inTurn<Value>(work: () => Promise<Value>): Promise<Value> {
    return this.#turns.inTurn(this.#key, work);
  }

  async #append(entries: readonly Own[]): Promise<boolean> {
    try {
      await this.#store?.append(this.#key, this.state.length, entries);
    } catch (error) {
      if (hasCode(error, 'conflict')) return false;
      throw error;
    }
    for (const entry of entries) this.state.add(entry);
    const saving = this.snapshots && this.#grewBy(entries, weigh(entries));
    if (saving) await saving;
    return true;
  }

  async #load(): Promise<State> {
    const store = this.#store;
    if (!store) return this.state;
    // Most reads find little, and so need no snapshot.
    let page: Page | undefined = await readPage(store, this.#key, this.state);
    if (page && !page.isLast && (this.state.length === 0 || !this.#codec.keepsState)) {
      const restored = await this.snapshots?.loadHead(this.state.length + page.entries.length);
      if (restored) ({ state: this.state, page } = restored);
    }
    while (page) {
      try {
        this.state.replay(page.entries);
      } catch (error) {
        // The entry at fault may be half folded.
        this.#reset();
        throw error;
      }
      const saving = this.#grewBy(page.entries, page.bytes);
      if (saving) await saving;
      if (page.isLast) return this.state;
      page = await readPage(store, this.#key, this.state, await nextPageBytes(page));
    }
    this.#reset();
    return this.#load();
  }

  #grewBy(entries: readonly Entry[], bytes: number): Promise<void> | undefined {
    const last = entries.at(-1);
    return last && this.snapshots?.count(bytes) ? this.snapshots.take(this.state, last)?.() : undefined;
  }

  #reset(): void {
    this.state = this.#codec.create();
    this.snapshots?.reset();
  }
}
