import { constants, fdatasync, mkdirSync } from 'node:fs';
import { open, unlink } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { crc32 } from 'node:zlib';
import * as z from 'zod/mini';
import { type CheckpointStore, ConflictError, type Entry } from '../../index.js';
import { checkOptions, identifier } from '../../support/options.js';
import { printable } from '../../support/text.js';
import { checkArguments, checkSnapshot } from '../arguments.js';
import { endsTurn } from '../ends-turn.js';
import { Holds } from '../holds.js';
import { loadPages } from '../pages.js';
import { Watchers } from '../watchers.js';
import { FolderChanges } from './folder-changes.js';
import { FolderNames } from './folder-names.js';
import { HoldFiles } from './hold-files.js';
import { JournalFile, reading } from './journal-file.js';
import { idOfFile } from './journal-id.js';
import { ifPresent, unlessMissing } from './missing.js';
import { fileNameOf, labelFor } from './name.js';
import { SnapshotFiles } from './snapshot-files.js';

/** Options of `FileCheckpointStore`. */
export interface FileStoreOptions {
  /** Wait for the disk before acknowledging. Default: true. Without it, entries survive `kill -9` but not a power cut. */
  readonly sync?: boolean | undefined;
}

const OWNER = 'FileCheckpointStore';
const optionsSchema = z.strictObject({ sync: z._default(z.boolean(), true) });

const { O_APPEND, O_CREAT, O_RDWR } = constants;
const syncData = promisify(fdatasync);

/** Journals as JSON Lines files in a folder on a local disk, one file each. Any number of processes may share it. */
export class FileCheckpointStore implements CheckpointStore {
  readonly #dir: string;
  readonly #sync: boolean;
  readonly #holds: Holds;
  readonly #names: FolderNames;
  readonly #watchers = new Watchers(() => new FolderChanges(this.#dir));

  /** The folder is created on the first write. */
  constructor(dir: string, options: FileStoreOptions = {}) {
    this.#dir = resolve(checkOptions(`${OWNER}: dir`, identifier, dir));
    this.#sync = checkOptions(OWNER, optionsSchema, options).sync;
    this.#names = new FolderNames(this.#dir);
    this.#holds = new Holds(OWNER, new HoldFiles(this.#dir, () => this.#makeFolder()));
  }

  async load(id: string, from: number = 0, maxBytes: number = Infinity): Promise<Entry[]> {
    checkArguments(OWNER, { id, from, maxBytes });
    const path = this.#pathOf(id);
    return loadPages(from, maxBytes, (page) => reading(path, (file) => file.fill(page)));
  }

  async append(id: string, expectedLength: number, entries: readonly Entry[]): Promise<void> {
    checkArguments(OWNER, { id, expectedLength });
    const path = this.#pathOf(id);
    const epoch = entries[0]?.epoch;
    const json = entries.length > 0 ? JSON.stringify(entries) : undefined;
    const creates = expectedLength === 0 && json !== undefined;

    return inLane(path, async () => {
      if (creates) await this.#makeFolder();
      const flags = O_RDWR | O_APPEND;
      const file = creates ? new JournalFile(path, flags | O_CREAT) : ifPresent(() => new JournalFile(path, flags));
      try {
        if (creates) this.#names.noteNewJournal();
        const won = file ? file.append(id, expectedLength, epoch, json) : expectedLength === 0;
        if (!won) throw new ConflictError(id);
        if (file && this.#sync) await syncData(file.fd);
      } finally {
        file?.close();
      }
      if (creates) await this.#syncFolder(this.#dir);
    });
  }

  async *list(prefix: string = ''): AsyncIterable<string> {
    for (const [index, name] of (await this.#names.startingWith(labelFor(prefix))).entries()) {
      const id = idOfFile(this.#dir, name, warnOfUnknownId);
      if (id?.startsWith(prefix)) yield id;
      if (endsTurn(index)) await setImmediate();
    }
  }

  async delete(id: string): Promise<void> {
    checkArguments(OWNER, { id });
    const path = this.#pathOf(id);
    const snapshots = new SnapshotFiles(path);
    return inLane(path, async () => {
      // Before, so that a crash leaves none without a journal. After, for any that were saved meanwhile.
      await snapshots.remove();
      const existed = await unlink(path).then(() => true, unlessMissing);
      await snapshots.remove();
      if (existed) await this.#syncFolder(this.#dir);
    });
  }

  async saveSnapshot(id: string, name: string, text: string): Promise<void> {
    checkSnapshot(OWNER, id, name, text);
    new SnapshotFiles(this.#pathOf(id)).save(name, text);
  }

  async loadSnapshot(id: string, name: string): Promise<string | undefined> {
    checkSnapshot(OWNER, id, name, '');
    return new SnapshotFiles(this.#pathOf(id)).load(name);
  }

  hold(token: string): Promise<void> {
    return this.#holds.hold(token);
  }

  release(token: string): Promise<void> {
    return this.#holds.release(token);
  }

  isHeld(token: string): Promise<boolean> {
    return this.#holds.isHeld(token);
  }

  watch(listener: (id: string) => void): () => void {
    return this.#watchers.add(listener);
  }

  #pathOf(id: string): string {
    return join(this.#dir, fileNameOf(id));
  }

  async #makeFolder(): Promise<void> {
    const topmost = mkdirSync(this.#dir, { recursive: true, mode: 0o700 });
    if (topmost === undefined) return;
    for (let made = this.#dir; made.length >= topmost.length; made = dirname(made)) {
      await this.#syncFolder(dirname(made));
    }
  }

  /** Makes a new or removed name durable. Windows cannot sync a folder, nor can the mounts that answer EINVAL. */
  async #syncFolder(path: string): Promise<void> {
    if (!this.#sync || process.platform === 'win32') return;
    const folder = await open(path, 'r');
    try {
      await folder.sync();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EINVAL') throw error;
    } finally {
      await folder.close();
    }
  }
}

/** The last write of each lane. Lanes belong to the process, as its limit on open files does. */
const lanes: Promise<unknown>[] = Array.from({ length: 32 }, () => Promise.resolve());

/** A write holds a file open while the disk works, so only one a lane runs at a time. One file keeps to one lane. */
function inLane(path: string, write: () => Promise<void>): Promise<void> {
  const lane = crc32(path) % lanes.length;
  const done = (lanes[lane] as Promise<unknown>).then(write);
  lanes[lane] = done.catch(() => {});
  return done;
}

/** A warning, since an error would keep every other session from resuming. */
function warnOfUnknownId(path: string, cause: string): void {
  console.warn(`loopwright: ${printable(`${path} is not listed, since its id cannot be read: ${cause}`, 1000)}`);
}
