import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, unlinkSync, writeFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { ifPresent, unlessMissing } from './missing.js';

/** A smaller folder is read in about a millisecond. */
const LARGE_FOLDER = 2000;
/** How long a file that came without the marker's removal, as from a backup, may go unseen by a search. */
const KEEP_MS = 5000;

/**
 * The names in a folder. A file system cannot search them by prefix, and deleting many sessions searches again for
 * each. So the names of a large folder are kept for a moment, together with the random text of a marker file. Whoever
 * creates a journal removes the marker, which tells every process that its names are out of date.
 */
export class FolderNames {
  readonly #dir: string;
  readonly #markerPath: string;
  #isLarge = false;
  #kept: { readonly names: readonly string[]; readonly marker: string; readonly at: number } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(dir: string) {
    this.#dir = dir;
    this.#markerPath = join(dir, '.loopwright-listed');
  }

  /** To be called once a journal's file exists, and before its first line is written. */
  noteNewJournal(): void {
    if (existsSync(this.#markerPath)) ifPresent(() => unlinkSync(this.#markerPath));
  }

  /** It may include files that have been removed since. */
  async startingWith(start: string): Promise<readonly string[]> {
    if (start === '') return this.#read();
    const marker = this.#isLarge ? this.#marker() : undefined;
    const kept = this.#kept;
    const at = performance.now();
    const isCurrent = kept && kept.marker === marker && at - kept.at < KEEP_MS;
    const names = isCurrent ? kept.names : (await this.#read()).sort();
    if (marker && !isCurrent) {
      this.#kept = { names, marker, at };
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => (this.#kept = undefined), KEEP_MS).unref();
    }
    return names.slice(countBefore(names, start), countBefore(names, `${start}\uffff`));
  }

  async #read(): Promise<string[]> {
    const names = (await readdir(this.#dir).catch(unlessMissing)) ?? [];
    this.#isLarge = names.length >= LARGE_FOLDER;
    return names;
  }

  /** The marker's text. With none, as in a read-only folder, no names are kept. */
  #marker(): string | undefined {
    try {
      if (!existsSync(this.#markerPath)) writeFileSync(this.#markerPath, randomUUID(), { flag: 'wx', mode: 0o600 });
      return readFileSync(this.#markerPath, 'utf8');
    } catch {
      return undefined;
    }
  }
}

function countBefore(sorted: readonly string[], name: string): number {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] as string) < name) low = middle + 1;
    else high = middle;
  }
  return low;
}
