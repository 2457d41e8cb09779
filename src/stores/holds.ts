import { checkToken } from './arguments.js';
import { type Liveness, livenessOf, ownIdentity } from './process-identity.js';

/** A hold as a store keeps it. */
export interface HoldRecord {
  readonly token: string;
  /** The identity of the process that holds it. */
  readonly holder: string;
  /** The time since it was written or last refreshed. */
  readonly ageMs: number;
}

/** Where a store keeps its holds. None of this need survive a power cut. */
export interface HoldBackend {
  /** Whether a process that is seen to live keeps its holds while it does not refresh them. */
  readonly trustsLivingProcess: boolean;
  add(token: string, holder: string): Promise<void>;
  /** Makes the records new again, and restores those that are missing. */
  refresh(tokens: readonly string[], holder: string): Promise<void>;
  remove(tokens: readonly string[]): Promise<void>;
  read(token: string): Promise<HoldRecord | undefined>;
  readAll(): Promise<HoldRecord[]>;
}

const REFRESH_MS = 2500;
const FRESH_MS = 10_000;
/** How long a record outlasts its last refresh before it is removed, and the least time between two such removals. */
const STALE_MS = 600_000;
/** How long a holder is trusted without a refresh. A pid alone is not trusted for ever, since pids are reused. */
const TRUSTED_MS: Record<Liveness, number> = { alive: Infinity, 'pid-in-use': 900_000, unknown: 0, dead: 0 };

/** Holds that have ended, but whose records may still be stored. Every store of this process must know of them. */
const ended = new Set<string>();

const ignore = (): void => {};

/** `hold`, `release` and `isHeld` of a durable store. */
export class Holds {
  readonly #owner: string;
  readonly #backend: HoldBackend;
  /** For each hold, a promise that resolves once no write of its record is under way. */
  readonly #held = new Map<string, Promise<void>>();
  /** Holds whose removal failed, and is tried again by the timer. */
  readonly #unremoved = new Set<string>();
  #retrying = false;
  #timer: NodeJS.Timeout | undefined;
  #cleanedAt = -Infinity;

  /** `owner` names the store in errors. */
  constructor(owner: string, backend: HoldBackend) {
    this.#owner = owner;
    this.#backend = backend;
  }

  async hold(token: string): Promise<void> {
    checkToken(this.#owner, token);
    const added = this.#backend.add(token, ownIdentity());
    this.#held.set(token, added.catch(ignore));
    try {
      await added;
    } catch (error) {
      // A record that landed all the same is named by no journal, and is removed in time.
      this.#held.delete(token);
      throw error;
    } finally {
      this.#updateTimer();
    }
    this.#removeStale().catch(ignore);
  }

  async release(token: string): Promise<void> {
    const written = this.#held.get(token);
    if (!written) return;
    this.#held.delete(token);
    ended.add(token);
    // A refresh that landed after the removal would bring the record back.
    await written;
    await this.#remove([token]);
  }

  async isHeld(token: string): Promise<boolean> {
    checkToken(this.#owner, token);
    if (this.#held.has(token)) return true;
    if (ended.has(token)) return false;
    const record = await this.#backend.read(token);
    return record !== undefined && this.#isAlive(record, FRESH_MS);
  }

  #isAlive({ token, holder, ageMs }: HoldRecord, freshMs: number): boolean {
    const state = livenessOf(holder);
    if (state === 'dead' || ended.has(token)) return false;
    // The age is negative after the clock was set back, which must not prolong a hold.
    return Math.abs(ageMs) < Math.max(freshMs, this.#backend.trustsLivingProcess ? TRUSTED_MS[state] : 0);
  }

  async #remove(tokens: readonly string[]): Promise<void> {
    try {
      await this.#backend.remove(tokens);
      for (const token of tokens) for (const set of [ended, this.#unremoved]) set.delete(token);
    } catch (error) {
      for (const token of tokens) this.#unremoved.add(token);
      throw error;
    } finally {
      this.#updateTimer();
    }
  }

  #updateTimer(): void {
    if (this.#held.size + this.#unremoved.size > 0) {
      this.#timer ??= setInterval(() => {
        this.#refresh();
        void this.#retryRemovals();
      }, REFRESH_MS).unref();
    } else {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
  }

  /** Does not wait for the previous refresh, which may hang on a lost connection. */
  #refresh(): void {
    if (this.#held.size === 0) return;
    const refreshed = this.#backend.refresh([...this.#held.keys()], ownIdentity()).catch(ignore);
    for (const [token, earlier] of this.#held) {
      const written = earlier.then(() => refreshed);
      this.#held.set(token, written);
    }
  }

  /** One try at a time, since tries that overlap would keep the process alive. */
  async #retryRemovals(): Promise<void> {
    if (this.#retrying || this.#unremoved.size === 0) return;
    this.#retrying = true;
    await this.#remove([...this.#unremoved]).catch(ignore);
    this.#retrying = false;
  }

  /** Removes what killed processes left. */
  async #removeStale(): Promise<void> {
    if (performance.now() - this.#cleanedAt < STALE_MS) return;
    this.#cleanedAt = performance.now();
    const records = await this.#backend.readAll();
    const left = records.filter((record) => !this.#held.has(record.token) && !this.#isAlive(record, STALE_MS));
    if (left.length > 0) await this.#backend.remove(left.map(({ token }) => token));
  }
}
