import { type CheckpointStore, ConflictError, type Entry } from '../journal/store.js';
import { ignoringErrors } from '../support/ignoring-errors.js';

interface Journal {
  readonly epoch: string;
  readonly lines: string[];
  snapshots?: Map<string, string>;
}

/**
 * Keeps journals in this process's memory, so they end with the process. Use it in tests. Entries are kept as JSON
 * text, so they behave as they would on disk. It keeps every session until you delete it.
 */
export class MemoryCheckpointStore implements CheckpointStore {
  readonly #journals = new Map<string, Journal>();
  readonly #held = new Set<string>();
  readonly #listeners = new Set<(id: string) => void>();

  async load(id: string, from: number = 0, maxBytes: number = Infinity): Promise<Entry[]> {
    const lines = this.#journals.get(id)?.lines ?? [];
    let end = from + 1;
    for (let bytes = 0; end < lines.length && bytes < maxBytes; end++) bytes += (lines[end] as string).length;
    return lines.slice(from, end).map((line) => JSON.parse(line));
  }

  async append(id: string, expectedLength: number, entries: readonly Entry[]): Promise<void> {
    const epoch = entries[0]?.epoch as string;
    const journal = this.#journals.get(id) ?? { epoch, lines: [] };
    if (journal.lines.length !== expectedLength) throw new ConflictError(id);
    if (entries.length === 0) return;
    if (journal.epoch !== epoch) throw new ConflictError(id);
    for (const line of entries.map((entry) => JSON.stringify(entry))) journal.lines.push(line);
    this.#journals.set(id, journal);
    for (const listener of this.#listeners) listener(id);
  }

  async *list(prefix: string = ''): AsyncIterable<string> {
    yield* [...this.#journals.keys()].filter((id) => id.startsWith(prefix));
  }

  async delete(id: string): Promise<void> {
    this.#journals.delete(id);
  }

  async saveSnapshot(id: string, name: string, text: string): Promise<void> {
    const journal = this.#journals.get(id);
    if (journal) journal.snapshots = (journal.snapshots ?? new Map()).set(name, text);
  }

  async loadSnapshot(id: string, name: string): Promise<string | undefined> {
    return this.#journals.get(id)?.snapshots?.get(name);
  }

  async hold(token: string): Promise<void> {
    this.#held.add(token);
  }

  async release(token: string): Promise<void> {
    this.#held.delete(token);
  }

  async isHeld(token: string): Promise<boolean> {
    return this.#held.has(token);
  }

  watch(listener: (id: string) => void): () => void {
    const guarded = ignoringErrors(listener);
    this.#listeners.add(guarded);
    return () => void this.#listeners.delete(guarded);
  }
}
