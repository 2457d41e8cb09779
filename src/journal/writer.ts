import type { SavedConditions } from '../stop/monitor.js';
import { hasCode } from '../support/errors.js';
import { isPost, type RunFact, toEntry } from './entry.js';
import { sessionKey } from './keys.js';
import { readPage, weigh } from './pages.js';
import { isPlain, PlainIterations } from './plain-iterations.js';
import type { SessionState } from './session-state.js';
import type { Snapshots } from './snapshots.js';
import { type CheckpointStore, ConflictError, type Entry } from './store.js';

const DONE: Promise<void> = Promise.resolve();

/** What a writer tells its run. */
export interface WriterListener {
  /** The store acknowledged a write, and the journal has `length` entries. */
  onWritten(length: number): void;
  /** Others added these posts. */
  onPosts(posts: readonly Entry[]): void;
  /** The state of its conditions, for a snapshot. */
  savedConditions(): SavedConditions | undefined;
}

/**
 * Appends a live run's facts, one write at a time. Facts added while a write is under way share the next. It goes on
 * past posts, and gives up on anything else that it did not write. After a failure it writes nothing more, because an
 * append that was not acknowledged may still have landed.
 */
export class JournalWriter {
  /** Facts, each followed by its working time. They become entries only when written, which those of most runs without a store never are. */
  #unwritten: (RunFact | PlainIterations | number)[] = [];
  /** Stands for the run's iterations so far, while all are plain. */
  #plain: PlainIterations | undefined;
  #length: number;
  #lastWrite: Promise<void> = DONE;
  #nextWrite: Promise<void> | undefined;
  #polling = false;
  readonly #store: CheckpointStore;
  readonly #state: SessionState;
  readonly #listener: WriterListener;
  declare private readonly snapshots?: Snapshots<SessionState>;

  constructor(
    store: CheckpointStore,
    state: SessionState,
    listener: WriterListener,
    snapshots: Snapshots<SessionState> | undefined,
  ) {
    if (snapshots) this.snapshots = snapshots;
    this.#store = store;
    this.#state = state;
    this.#length = state.length;
    this.#listener = listener;
  }

  add(fact: RunFact, ms: number): void {
    this.#unwritten.push(fact, ms);
    if (this.#plain && !isPlain(fact)) this.#plain = undefined;
  }

  /** For a run that is stored only if it pauses, just after its first fact. */
  beginPlainIterations(): void {
    this.#plain = new PlainIterations(this.#state);
  }

  /** An iteration has finished at the working time `ms`. */
  extendPlainIterations(ms: number): void {
    if (!this.#plain) return;
    this.#plain.extend(this.#state);
    this.#unwritten = [this.#unwritten[0] as RunFact, 0, this.#plain, ms];
  }

  /** Resolves once everything added so far is stored. */
  flush(): Promise<void> {
    if (this.#unwritten.length > 0 && !this.#nextWrite) {
      this.#nextWrite = this.#lastWrite = this.#lastWrite.then(() => this.#write());
    }
    return this.#lastWrite;
  }

  /** Looks for posts. Rejects only if the journal is lost to another writer. It holds up no write, even if it hangs. */
  async poll(): Promise<void> {
    if (this.#polling) return;
    this.#polling = true;
    try {
      const lastWrite = this.#lastWrite;
      await lastWrite;
      const entries = await this.#readAfter().catch(() => []);
      // A write that began meanwhile finds the same posts for itself.
      if (this.#lastWrite === lastWrite) this.#takePosts(entries);
    } finally {
      this.#polling = false;
    }
  }

  async #write(): Promise<void> {
    const { epoch, sessionId } = this.#state;
    const unwritten = this.#unwritten;
    const origin = Date.now() - (unwritten.at(-1) as number);
    const entries: Entry[] = [];
    for (let index = 0; index < unwritten.length; index += 2) {
      const ms = unwritten[index + 1] as number;
      const held = unwritten[index] as RunFact | PlainIterations;
      for (const fact of held instanceof PlainIterations ? held.facts() : [held])
        entries.push(toEntry(fact, epoch, ms, origin + ms));
    }
    this.#unwritten = [];
    this.#nextWrite = this.#plain = undefined;
    let saveSnapshot = this.#takeSnapshot(entries, origin + (unwritten.at(-1) as number));

    for (;;) {
      try {
        await this.#store.append(sessionKey(sessionId), this.#length, entries);
        break;
      } catch (error) {
        if (!hasCode(error, 'conflict')) throw error;
        const between = await this.#readAfter();
        if (between?.length === 0) throw error;
        this.#takePosts(between);
        saveSnapshot = undefined;
      }
    }
    this.#length += entries.length;
    this.#listener.onWritten(this.#length);
    if (saveSnapshot) await saveSnapshot();
  }

  /** The state is ahead of the store by just these entries, until the run records more. */
  #takeSnapshot(entries: readonly Entry[], at: number): (() => Promise<void>) | undefined {
    const state = this.#state;
    state.updatedAt = state.workedAt = at;
    if (!this.snapshots?.count(weigh(entries))) return undefined;
    const { run } = state;
    // Calls that are under way hold things that no entry says yet.
    if ((run.calls && !run.ending) || state.length !== this.#length + entries.length) return undefined;
    run.conditions = this.#listener.savedConditions();
    const save = this.snapshots.take(state, entries.at(-1) as Entry);
    run.conditions = undefined;
    return save;
  }

  async #readAfter(): Promise<Entry[] | undefined> {
    const { epoch, sessionId } = this.#state;
    return (await readPage(this.#store, sessionKey(sessionId), { epoch, length: this.#length }))?.entries;
  }

  #takePosts(entries: readonly Entry[] | undefined): void {
    if (!entries?.every(isPost)) throw new ConflictError(sessionKey(this.#state.sessionId));
    this.#length += entries.length;
    if (entries.length === 0) return;
    this.snapshots?.count(weigh(entries));
    this.#listener.onPosts(entries);
  }
}
