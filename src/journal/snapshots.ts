import { callHook } from '../support/call-hook.js';
import { hash } from '../support/hash.js';
import { Scope } from '../support/scope.js';
import { type Page, type Position, readPage, weigh } from './pages.js';
import { entryHash, type Header, readSnapshot, snapshotText } from './snapshot-text.js';
import type { CheckpointStore, Entry } from './store.js';

/** Large texts that seldom change, by name. They are stored once, beside the snapshots that share them. */
export type Parts = Map<string, string>;

/** How one kind of state becomes plain JSON, and comes back. */
export interface Codec<State> {
  create(): State;
  /** `undefined` if this state cannot be saved. */
  save(state: State, parts: Parts): object | undefined;
  /** `undefined` if what was saved is of no use to this reader. */
  restore(saved: never, parts: Parts): State | undefined;
  /** The number of the state's latest run. With it, older snapshots are kept, to find earlier runs by. */
  runOf?(state: State): number;
  /** Work under way holds on to the state, so a snapshot replaces only an empty one. */
  readonly keepsState?: boolean;
  /** Drops what the state holds only to spare a read, once it could be saved. */
  trim?(state: State): void;
}

/** A state that came from a snapshot, and the first entries after it. */
export interface Restored<State> {
  readonly state: State;
  readonly page: Page;
}

/** A snapshot is due once the journal has grown by this much, and by the size of the state. */
const MIN_GROWTH_BYTES = 32 * 1024;
/** One of them is kept for good after the journal has grown by this many times the state, so those add an eighth to a journal at most. */
const KEPT_EVERY = 8;
/** A state that is much of its journal, as it is until the first compaction, saves too little in a small one. */
const MIN_SAVING = 3;
const LARGE_JOURNAL_BYTES = 2 ** 20;
const MAX_STATE_BYTES = 2 ** 26;
/** A store that is slower than this is not waited for. */
const STORE_LIMIT_MS = 2000;

const HEAD = 'head';

/**
 * The snapshots of one journal. They are a cache: whatever is wrong with one, or with the store's handling of it, the
 * answer is to read more entries. Any process may write them, and each stands by itself.
 */
export class Snapshots<State extends Position> {
  readonly #store: CheckpointStore;
  readonly #key: string;
  readonly #codec: Codec<State>;
  /** The weight of the entries folded, and the weight at which to think of a snapshot. */
  #bytes = 0;
  #dueAt = MIN_GROWTH_BYTES;
  #storedParts: ReadonlySet<string> | undefined;
  /** The stored head was of no use, so it is to be replaced however new it is. */
  #isHeadBad = false;

  constructor(store: CheckpointStore, key: string, codec: Codec<State>) {
    this.#store = store;
    this.#key = key;
    this.#codec = codec;
  }

  /** The fold begins again, from nothing. */
  reset(): void {
    this.#bytes = 0;
    this.#dueAt = MIN_GROWTH_BYTES;
    this.#storedParts = undefined;
  }

  /** Counts newly folded entries by their weight, and returns whether it is time to call `take`. */
  count(bytes: number): boolean {
    this.#bytes += bytes;
    return this.#bytes >= this.#dueAt;
  }

  /**
   * Copies the state at once if that is worth it, and gives the function that stores the copy. Call that only if the
   * state is the fold of the stored entries up to `last`. It never rejects.
   */
  take(state: State, last: Entry): (() => Promise<void>) | undefined {
    const parts: Parts = new Map();
    const saved = this.#codec.save(state, parts);
    const [bytes, stateBytes] = [this.#bytes, weigh(saved)];
    const isMostOfIt = stateBytes * MIN_SAVING > bytes;
    const savesLittle = isMostOfIt && bytes < LARGE_JOURNAL_BYTES;
    this.#dueAt = savesLittle ? Math.min(3 * bytes, LARGE_JOURNAL_BYTES) : bytes + growthFor(stateBytes, bytes);
    if (!isMostOfIt) this.#codec.trim?.(state);
    if (!saved || savesLittle || !this.#store.saveSnapshot || stateBytes > MAX_STATE_BYTES) return undefined;

    const { epoch, length } = state;
    const run = this.#codec.runOf?.(state) ?? 0;
    const header = { epoch, length, lastEntry: entryHash(last), run, bytes, stateBytes, parts: [...parts.keys()] };
    const body = JSON.stringify(saved);
    return () => withinLimit(() => this.#write(header, body, parts));
  }

  /** The newest snapshot, if it is sound and lies past `length`. The fold goes on from it. */
  async loadHead(length: number): Promise<Restored<State> | undefined> {
    const found = await this.#read(HEAD);
    if (!found || found.header.length <= length) return undefined;
    const { parts: names, bytes, stateBytes } = found.header;
    const texts = await Promise.all(names.map((name) => this.#load(name)));
    const parts: Parts = new Map(names.map((name, index) => [name, texts[index] ?? '']));
    const isWhole = [...parts].every(([name, text]) => name.endsWith(hash(text)));
    const restored = isWhole ? await this.#restore(found, parts) : undefined;
    this.#isHeadBad = !restored;
    if (!restored) return undefined;
    this.#bytes = bytes;
    this.#dueAt = bytes + growthFor(stateBytes, bytes);
    this.#storedParts = new Set(names);
    return restored;
  }

  /** The last kept snapshot from before the run with this number began. It knows no ids, so it is only for reading. */
  async loadBefore(run: number, epoch: string): Promise<Restored<State> | undefined> {
    const head = await this.#read(HEAD);
    const fits = (found: typeof head): boolean => found?.header.epoch === epoch && found.header.run < run;
    let best = fits(head) ? head : undefined;
    for (let low = 0, high = best ? 0 : (head?.header.kept ?? 0); low < high; ) {
      const middle = (low + high) >>> 1;
      const found = await this.#read(`kept-${middle}`);
      if (fits(found)) [best, low] = [found, middle + 1];
      else high = middle;
    }
    return best && this.#restore(best, new Map());
  }

  async #write(own: Omit<Header, 'kept' | 'keptBytes'>, body: string, parts: Parts): Promise<void> {
    const growth = growthFor(own.stateBytes, own.bytes);
    const stored = (await this.#read(HEAD))?.header;
    const isOfThisLife = stored?.epoch === own.epoch;
    // Another reader of this journal has just written one, or is ahead.
    if (isOfThisLife && !this.#isHeadBad && own.bytes - stored.bytes < growth / 2) return;
    const head = isOfThisLife && stored.length <= own.length ? stored : undefined;

    const save = (name: string, text: string): Promise<void> | undefined =>
      this.#store.saveSnapshot?.(this.#key, name, text);
    // Without the head that named them, the parts may be gone too.
    for (const [name, text] of parts) if (!head || !this.#storedParts?.has(name)) await save(name, text);
    this.#storedParts = new Set(parts.keys());
    const { kept = 0, keptBytes = 0 } = head ?? {};
    const isKept =
      this.#codec.runOf && own.bytes - keptBytes >= KEPT_EVERY * Math.max(MIN_GROWTH_BYTES / 2, own.stateBytes);
    const header = isKept ? { ...own, kept: kept + 1, keptBytes: own.bytes } : { ...own, kept, keptBytes };
    const text = snapshotText(header, body);
    if (isKept) await save(`kept-${kept}`, text);
    await save(HEAD, text);
    this.#isHeadBad = false;
  }

  async #restore(
    { header, body }: { header: Header; body: string },
    parts: Parts,
  ): Promise<Restored<State> | undefined> {
    const page = await readPage(this.#store, this.#key, header);
    if (!page?.before || entryHash(page.before) !== header.lastEntry) return undefined;
    const state = this.#codec.restore(JSON.parse(body) as never, parts);
    return state && { state, page };
  }

  async #read(name: string): Promise<ReturnType<typeof readSnapshot>> {
    return readSnapshot(await this.#load(name));
  }

  async #load(name: string): Promise<string | undefined> {
    return this.#store.loadSnapshot && withinLimit(async () => this.#store.loadSnapshot?.(this.#key, name));
  }
}

/** An entry takes far longer to fold than its share of a snapshot takes to read, so a large state is saved sooner. */
function growthFor(stateBytes: number, journalBytes: number): number {
  return Math.max(MIN_GROWTH_BYTES, Math.min(stateBytes, journalBytes / 4));
}

function withinLimit<Value>(work: () => Promise<Value>): Promise<Value | undefined> {
  return callHook('The store', new Scope(), STORE_LIMIT_MS, work).catch(() => undefined);
}
