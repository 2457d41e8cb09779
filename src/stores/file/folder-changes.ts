import { type FSWatcher, statSync, watch } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { shouldYield } from '../should-yield.js';
import type { ChangeSource } from '../watchers.js';
import { idOfFile } from './journal-id.js';

const MAX_CACHED_IDS = 1000;

/** The journals of a folder that the operating system says have changed. The folder may come and go. */
export class FolderChanges implements ChangeSource {
  readonly #dir: string;
  readonly #changedNames = new Set<string>();
  /** By file name. A name is a hash of its id, so these never go stale. */
  readonly #ids = new Map<string, string>();
  #watched: { readonly watcher: FSWatcher; readonly identity: string } | undefined;
  /** Whether changes may have gone unheard, so that every journal must be reported. */
  #missedSome = false;

  constructor(dir: string) {
    this.#dir = dir;
    try {
      this.#followFolder();
    } catch {
      this.#missedSome = true;
    }
  }

  async changes(): Promise<string[]> {
    if (this.#followFolder()) this.#missedSome = true;
    if (this.#watched && this.#missedSome) {
      for (const name of await readdir(this.#dir)) this.#changedNames.add(name);
      this.#missedSome = false;
    }
    const ids: string[] = [];
    const names = [...this.#changedNames];
    this.#changedNames.clear();
    for (const [index, name] of names.entries()) {
      const id = this.#idOf(name);
      if (id !== undefined) ids.push(id);
      if (shouldYield(index)) await setImmediate();
    }
    return ids;
  }

  close(): void {
    this.#watched?.watcher.close();
    this.#watched = undefined;
  }

  /** Watches the folder that is now at the path. Returns whether it has only just begun to. */
  #followFolder(): boolean {
    const stats = statSync(this.#dir, { bigint: true, throwIfNoEntry: false });
    const identity = stats && `${stats.dev}:${stats.ino}`;
    if (identity === this.#watched?.identity) return false;
    this.close();
    if (identity === undefined) return false;
    const watcher = watch(this.#dir, { persistent: false }, (event, name) => {
      // This is how the folder's own removal shows. A new folder may get the same inode.
      if (event === 'rename' && name === basename(this.#dir)) this.close();
      else if (name === null) this.#missedSome = true;
      else this.#changedNames.add(name);
    });
    this.#watched = { watcher: watcher.on('error', () => this.close()), identity };
    return true;
  }

  #idOf(name: string): string | undefined {
    try {
      const id = this.#ids.get(name) ?? idOfFile(this.#dir, name);
      if (this.#ids.size >= MAX_CACHED_IDS) this.#ids.clear();
      if (id !== undefined) this.#ids.set(name, id);
      return id;
    } catch {
      // The process is out of file handles or memory, for now.
      this.#changedNames.add(name);
      return undefined;
    }
  }
}
