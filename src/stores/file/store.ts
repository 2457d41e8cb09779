import { constants, fdatasync, mkdirSync } from 'node:fs';
import { open, readdir, unlink } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { crc32 } from 'node:zlib';
import * as z from 'zod';
import {
  type CheckpointStore,
  ConflictError,
  checkOptions,
  describeError,
  type Entry,
  optionKinds,
  printable,
} from '../../index.js';
import { checkArguments } from '../arguments.js';
import { JournalFile } from './journal-file.js';
import { idsIn } from './line.js';
import { fileNameOf, labelOf } from './name.js';

/** Options of `FileCheckpointStore`. */
export interface FileStoreOptions {
  /** Wait for the disk before acknowledging. Default: true. Without it, entries survive `kill -9` but not a power cut. */
  readonly sync?: boolean | undefined;
}

const OWNER = 'FileCheckpointStore';
const optionsSchema = z.strictObject({ sync: z.boolean().default(true) });

const { O_APPEND, O_CREAT, O_RDONLY, O_RDWR } = constants;
const syncData = promisify(fdatasync);
/** How many files `list` reads before it lets other work run. */
const LIST_BATCH = 100;
/** Errors that say nothing about the file, so that `list` must not pass over it. */
const OUT_OF_RESOURCES: readonly unknown[] = ['EMFILE', 'ENFILE', 'ENOMEM'];

/** Journals as JSON Lines files in a folder on a local disk, one file each. Any number of processes may share it. */
export class FileCheckpointStore implements CheckpointStore {
  readonly #dir: string;
  readonly #sync: boolean;

  /** The folder is created on the first write. */
  constructor(dir: string, options: FileStoreOptions = {}) {
    this.#dir = resolve(checkOptions(`${OWNER}: dir`, optionKinds.identifier, dir));
    this.#sync = checkOptions(OWNER, optionsSchema, options).sync;
  }

  async load(id: string, from: number = 0): Promise<Entry[]> {
    checkArguments(OWNER, { id, from });
    return reading(this.#pathOf(id), (file) => file.entries(from)) ?? [];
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
      const file = creates ? new JournalFile(path, flags | O_CREAT) : openExisting(path, flags);
      try {
        const won = file ? file.append(id, expectedLength, epoch, json) : expectedLength === 0;
        if (!won) throw new ConflictError(id);
        if (file && this.#sync) await syncData(file.fd);
      } finally {
        file?.close();
      }
      if (creates) await this.#syncFolder(this.#dir);
    });
  }

  async *list(): AsyncIterable<string> {
    const found = (await readdir(this.#dir, { withFileTypes: true }).catch(unlessMissing)) ?? [];
    for (const [index, item] of found.entries()) {
      const id = item.isDirectory() ? undefined : this.#idOf(item.name);
      if (id !== undefined) yield id;
      if (index % LIST_BATCH === LIST_BATCH - 1) await setImmediate();
    }
  }

  async delete(id: string): Promise<void> {
    checkArguments(OWNER, { id });
    const path = this.#pathOf(id);
    return inLane(path, () => unlink(path).then(() => this.#syncFolder(this.#dir), unlessMissing));
  }

  #pathOf(id: string): string {
    return join(this.#dir, fileNameOf(id));
  }

  /**
   * An unreadable journal is listed too, so that whoever resumes it hears why. One whose id cannot be told gets a
   * warning, since an error would keep every other session from resuming.
   */
  #idOf(fileName: string): string | undefined {
    const label = labelOf(fileName);
    if (label === undefined) return undefined;
    const path = join(this.#dir, fileName);
    let cause = 'it is damaged or renamed';
    let opening: Buffer | undefined;
    try {
      opening = reading(path, (file) => file.opening());
      if (!opening) return undefined;
    } catch (error) {
      if (OUT_OF_RESOURCES.includes((error as NodeJS.ErrnoException).code)) throw error;
      cause = describeError(error);
    }
    if (fileNameOf(label) === fileName) return label;
    for (const id of opening ? idsIn(opening) : []) if (fileNameOf(id) === fileName) return id;
    console.warn(`loopwright: ${printable(`${path} is not listed, since its id cannot be read: ${cause}`, 1000)}`);
    return undefined;
  }

  async #makeFolder(): Promise<void> {
    const topmost = mkdirSync(this.#dir, { recursive: true, mode: 0o700 });
    if (topmost === undefined) return;
    for (let made = this.#dir; made.length >= topmost.length; made = dirname(made)) {
      await this.#syncFolder(dirname(made));
    }
  }

  /** Makes a new or removed name durable. Windows cannot sync a folder. */
  async #syncFolder(path: string): Promise<void> {
    if (!this.#sync || process.platform === 'win32') return;
    const folder = await open(path, 'r');
    await folder.sync().finally(() => folder.close());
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

function reading<Value>(path: string, read: (file: JournalFile) => Value): Value | undefined {
  const file = openExisting(path, O_RDONLY);
  try {
    return file && read(file);
  } finally {
    file?.close();
  }
}

function openExisting(path: string, flags: number): JournalFile | undefined {
  try {
    return new JournalFile(path, flags);
  } catch (error) {
    return unlessMissing(error);
  }
}

function unlessMissing(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
  return undefined;
}
