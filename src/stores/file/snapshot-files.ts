import { randomUUID } from 'node:crypto';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ifPresent } from './missing.js';

/** A racing save may add a file to a folder that is being removed, and so call for another try. */
const WHOLE_FOLDER = { recursive: true, force: true, maxRetries: 10, retryDelay: 5 };

/** The snapshots of one journal: a file each, in a folder beside the journal's file. */
export class SnapshotFiles {
  readonly #journal: string;
  readonly #folder: string;

  constructor(journalPath: string) {
    this.#journal = journalPath;
    this.#folder = journalPath.replace(/jsonl$/, 'snapshots');
  }

  load(name: string): string | undefined {
    const path = this.#pathOf(name);
    // Looking first spares a miss the cost of an error.
    return existsSync(path) ? ifPresent(() => readFileSync(path, 'utf8')) : undefined;
  }

  save(name: string, text: string): void {
    if (!existsSync(this.#journal)) return;
    const draft = join(this.#folder, `${randomUUID()}.tmp`);
    try {
      ifPresent(() => {
        mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
        if (this.#writeDraft(draft, text)) renameSync(draft, this.#pathOf(name));
        else rmSync(this.#folder, WHOLE_FOLDER);
      });
    } catch (error) {
      rmSync(draft, { force: true });
      throw error;
    }
  }

  async remove(): Promise<void> {
    if (existsSync(this.#folder)) await rm(this.#folder, WHOLE_FOLDER);
  }

  /** Writes only if the journal is still there once the draft is, so that any later deletion finds the draft. */
  #writeDraft(draft: string, text: string): boolean {
    const fd = openSync(draft, 'wx', 0o600);
    try {
      if (!existsSync(this.#journal)) return false;
      writeFileSync(fd, text);
      return true;
    } finally {
      closeSync(fd);
    }
  }

  #pathOf(name: string): string {
    return join(this.#folder, `${name}.json`);
  }
}
