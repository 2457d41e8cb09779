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
import { Turns } from '../../support/turns.js';
import { checkArguments, checkSnapshot } from '../arguments.js';
import { Holds } from '../holds.js';
import { loadPages } from '../pages.js';
import { shouldYield } from '../should-yield.js';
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
  /**
   * Whether a write waits for the disk before it is acknowledged. Default: `true`. With `false`, entries survive `kill
   * -9`, but a power cut can lose entries or damage a journal, so that a tool runs again.
   */
  readonly sync?: boolean | undefined;
}

const OWNER = 'FileCheckpointStore';
const optionsSchema = z.strictObject({ sync: z._default(z.boolean(), true) });

const { O_APPEND, O_CREAT, O_RDWR } = constants;
const syncData = promisify(fdatasync);

/**
 * Keeps each journal as a JSON Lines file in a folder. It survives `kill -9` and a power cut, and any number of
 * processes on one machine may share it.
 *
 * - It needs a local disk, because appends over NFS, SMB or a file-syncing service are not atomic.
 * - It takes no lock, so a killed process leaves nothing in the way.
 * - Reads, writes and parsing block the event loop. The wait for the disk does not.
 * - A process has at most 32 writes under way, so any number of runs fit in its limit on open files.
 * - Windows and some mounts cannot sync a folder. A power cut can then lose a journal that was just begun.
 */
export class FileCheckpointStore implements CheckpointStore {
  readonly #dir: string;
  readonly #sync: boolean;
  readonly #holds: Holds;
  readonly #names: FolderNames;
  readonly #watchers = new Watchers(() => new FolderChanges(this.#dir));

  /**
   * The first write creates `dir` with mode 0700, and files get mode 0600. An existing folder keeps its mode, and other
   * files in it are ignored.
   */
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

    return inWriteTurn(path, async () => {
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

  /**
   * The id of every journal that begins with `prefix`. It includes a damaged journal, so that `resumeAll` reports that
   * one and resumes the rest. If a file's id cannot be read, `console.warn` names the file and the cause.
   *
   * In a folder of 2,000 files or more, a search by prefix can miss a journal that was copied in during the last five
   * seconds.
   */
  async *list(prefix: string = ''): AsyncIterable<string> {
    for (const [index, name] of (await this.#names.startingWith(labelFor(prefix))).entries()) {
      const id = idOfFile(this.#dir, name, warnOfUnknownId);
      if (id?.startsWith(prefix)) yield id;
      if (shouldYield(index)) await setImmediate();
    }
  }

  async delete(id: string): Promise<void> {
    checkArguments(OWNER, { id });
    const path = this.#pathOf(id);
    const snapshots = new SnapshotFiles(path);
    return inWriteTurn(path, async () => {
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

  /**
   * Whether a living process holds `token`. A process on this machine loses its holds as soon as it dies, and keeps
   * them even while its event loop is blocked. On macOS and Windows, a blocked process keeps them for 15 minutes. A
   * hold from another container or a worker thread ends 10 seconds after its last refresh.
   */
  isHeld(token: string): Promise<boolean> {
    return this.#holds.isHeld(token);
  }

  /**
   * Reports every append within about 200 ms, through `fs.watch`. The folder need not exist yet. A mount that sends no
   * events gives no reports.
   */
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

/** A write keeps a file open while the disk works, so only this many run at once. */
const MAX_OPEN_WRITES = 32;
/** Shared by the whole process, as its limit on open files is. */
const writeTurns = new Turns();

/** The writes to one file always wait in the same line, and so keep their order. */
function inWriteTurn(path: string, write: () => Promise<void>): Promise<void> {
  return writeTurns.inTurn(String(crc32(path) % MAX_OPEN_WRITES), write);
}

/** A warning, since an error would keep every other session from resuming. */
function warnOfUnknownId(path: string, cause: string): void {
  console.warn(`loopwright: ${printable(`${path} is not listed, since its id cannot be read: ${cause}`, 1000)}`);
}
