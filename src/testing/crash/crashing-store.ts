import { type CheckpointStore, type JournalEntry, MemoryCheckpointStore } from '../../index.js';
import type { SharedModels } from './shared-models.js';
import type { SimulatedProcess } from './simulated-process.js';

/** A moment at which the process dies. */
export interface CrashPoint {
  /** Whether it died just before the write landed, or just after. */
  readonly when: 'before' | 'after';
  /** Counted from 1, over the journals of the session and its subagents. */
  readonly write: number;
}

/** The write at which a process died. */
export interface Crash {
  readonly sessionId: string;
  readonly entries: readonly JournalEntry[];
  /** How long each journal was then. */
  readonly lengths: ReadonlyMap<string, number>;
}

/** The journals of one run of a scenario. They outlive its processes, one of which dies at a write. */
export class CrashingStore {
  crash: Crash | undefined;
  readonly #store = new MemoryCheckpointStore();
  readonly #lengths = new Map<string, number>();
  readonly #point: CrashPoint | undefined;
  readonly #models: SharedModels;
  #writes = 0;

  constructor(point: CrashPoint | undefined, models: SharedModels) {
    this.#point = point;
    this.#models = models;
  }

  viewFor(process: SimulatedProcess): CheckpointStore {
    const store = this.#store;
    const append: CheckpointStore['append'] = async (sessionId, length, entries) => {
      process.throwIfDead();
      const when = ++this.#writes === this.#point?.write ? this.#point.when : undefined;
      if (when) process.alive = false;
      if (when !== 'before') {
        this.#models.stored(sessionId, process);
        this.#lengths.set(sessionId, length + entries.length);
      }
      if (when) this.crash = { sessionId, entries: entries as JournalEntry[], lengths: new Map(this.#lengths) };
      if (when !== 'before') await store.append(sessionId, length, entries);
      process.throwIfDead();
    };
    return { load: store.load.bind(store), list: store.list.bind(store), delete: store.delete.bind(store), append };
  }

  /** Every journal, in the order in which they began. */
  async journals(): Promise<Map<string, JournalEntry[]>> {
    const journals = new Map<string, JournalEntry[]>();
    for (const id of this.#lengths.keys()) journals.set(id, (await this.#store.load(id)) as JournalEntry[]);
    return journals;
  }

  /** Moves every expiry up to `time` into the past, so that no clock need be touched. Resolves to the journals' ids. */
  async expire(time: number): Promise<string[]> {
    const expired = (entry: JournalEntry): JournalEntry =>
      'expiresAt' in entry && (entry.expiresAt ?? Infinity) <= time ? { ...entry, expiresAt: 0 } : entry;
    const journals = await this.journals();
    for (const [id, entries] of journals) {
      await this.#store.delete(id);
      await this.#store.append(id, 0, entries.map(expired));
    }
    return [...journals.keys()];
  }
}
