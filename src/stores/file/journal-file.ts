import { closeSync, constants, fstatSync, openSync, readSync, writeSync } from 'node:fs';
import { type Entry, LoopwrightError, newerFormat } from '../../index.js';
import {
  couldBeTorn,
  decodeLine,
  encodeLine,
  FILE_VERSION,
  hasSeal,
  headOf,
  type Line,
  versionOf,
  wholePart,
} from './line.js';
import { ifPresent } from './missing.js';

const NEWLINE = 0x0a;
/** How much is read first from either end of a file. It grows fourfold until it holds what is sought. */
const WINDOW_BYTES = 4000;
const MAX_READ_BYTES = 2 ** 30;

/**
 * An open journal file. Its calls are synchronous: each takes microseconds in the page cache, far less than a trip to
 * the thread pool. Nothing is remembered between calls, so nothing can be stale.
 */
export class JournalFile {
  readonly fd: number;
  readonly #path: string;

  /** Creates the file, private to its owner, if `flags` ask for that. */
  constructor(path: string, flags: number) {
    this.fd = openSync(path, flags, 0o600);
    this.#path = path;
  }

  close(): void {
    closeSync(this.fd);
  }

  entries(from: number): Entry[] {
    const lines = this.#winners(from, this.#size());
    return lines.flatMap(({ at, entries }) => (at >= from ? entries : entries.slice(from - at)));
  }

  /** Compares and appends. Returns false if the journal is not as expected, or another writer's line came first. */
  append(id: string, at: number, epoch: string | undefined, entriesJson: string | undefined): boolean {
    const byte = this.#size();
    const last = this.#winners(Infinity, byte).at(-1);
    if ((last ? last.at + last.entries.length : 0) !== at) return false;
    if (entriesJson === undefined) return true;
    if (last && last.entries[0]?.epoch !== epoch) return false;

    const { bytes, by } = encodeLine(id, { at, byte }, entriesJson);
    const written = writeSync(this.fd, bytes);
    // The rest must not follow in a second write, since another writer's line could come between.
    if (written < bytes.length) {
      throw new Error(`Only ${written} of ${bytes.length} bytes could be written to ${this.#path}. Is the disk full?`);
    }
    const size = this.#size();
    return size === byte + written || this.#winners(at, size).some((line) => line.at === at && line.by === by);
  }

  /** The file's first bytes, at least to the end of one finished line. `undefined` if it holds only torn ones. */
  opening(): Buffer | undefined {
    for (let window = WINDOW_BYTES; ; window *= 4) {
      const bytes = this.#read(0, window);
      if (hasSeal(bytes)) return bytes;
      if (bytes.length < window) return this.#isDamaged(bytes) ? bytes : undefined;
    }
  }

  #isDamaged(wholeFile: Buffer): boolean {
    try {
      this.#scan(wholeFile, 0, 0);
      return false;
    } catch {
      return true;
    }
  }

  /** The lines that won their positions, from one at or before `from` to the end. Reads backwards only that far. */
  #winners(from: number, size: number): Line[] {
    for (let window = WINDOW_BYTES; from > 0; window *= 4) {
      const start = Math.max(0, size - window);
      const bytes = this.#read(start, size);
      const anchor = findAnchor(bytes, start, from);
      if (anchor) return this.#scan(bytes.subarray(anchor.index), start + anchor.index, anchor.at);
      if (start === 0) break;
    }
    return this.#scan(this.#read(0, size), 0, 0);
  }

  /** Applies the rule that the first whole line for a position wins, to the file's `bytes` from `offset` on. */
  #scan(bytes: Buffer, offset: number, firstPosition: number): Line[] {
    const winners: Line[] = [];
    let length = firstPosition;
    let firstTorn: number | undefined;
    for (let start = 0, end = 0; start < bytes.length; start = end + 1) {
      end = bytes.indexOf(NEWLINE, start);
      if (end < 0) end = bytes.length;
      if (end - start <= 1) continue;
      const text = bytes.subarray(start, end);
      this.#checkVersion(text, offset + start);
      const line = decodeLine(text);
      if (!line) {
        if (!couldBeTorn(text)) throw this.#damaged(offset + start, 'its checksum is wrong or missing');
        firstTorn ??= start;
      } else if (line.at > length) {
        throw this.#damaged(offset + (firstTorn ?? start), `entries ${length} to ${line.at - 1} are missing`);
      } else if (line.at === length) {
        winners.push(line);
        length += line.entries.length;
        firstTorn = undefined;
      }
    }
    return winners;
  }

  #checkVersion(text: Buffer, offset: number): void {
    const version = versionOf(text);
    if (version <= FILE_VERSION) return;
    throw newerFormat(`Line ${this.#lineNumber(offset)} of ${this.#path}`, version, FILE_VERSION);
  }

  #damaged(offset: number, problem: string): LoopwrightError {
    const message = `${this.#path} is damaged at line ${this.#lineNumber(offset)}: ${problem}`;
    return new LoopwrightError('damaged_journal', message);
  }

  #lineNumber(offset: number): number {
    return this.#read(0, offset).reduce((count, byte) => (byte === NEWLINE ? count + 1 : count), 1);
  }

  #size(): number {
    return fstatSync(this.fd).size;
  }

  #read(start: number, end: number): Buffer {
    const bytes = Buffer.allocUnsafe(end - start);
    let filled = 0;
    while (filled < bytes.length) {
      const count = readSync(this.fd, bytes, filled, Math.min(bytes.length - filled, MAX_READ_BYTES), start + filled);
      if (count === 0) break;
      filled += count;
    }
    return bytes.subarray(0, filled);
  }
}

/** Reads a journal file and closes it. `undefined` if there is no such file. */
export function reading<Value>(path: string, read: (file: JournalFile) => Value): Value | undefined {
  const file = ifPresent(() => new JournalFile(path, constants.O_RDONLY));
  try {
    return file && read(file);
  } finally {
    file?.close();
  }
}

/**
 * The last line for a position up to `from` that is sure to have won, without a look at what precedes it: a whole line
 * that lies at the very byte where its writer saw the file end, so that no rival came between the check and the write.
 */
function findAnchor(bytes: Buffer, offset: number, from: number): { index: number; at: number } | undefined {
  for (let end = bytes.length; end > 0; ) {
    const index = bytes.lastIndexOf(NEWLINE, end - 1);
    if (index < 0) break;
    const text = bytes.subarray(index + 1, end);
    const head = headOf(text);
    if (head && head.at <= from && head.byte === offset + index && wholePart(text)) return { index, at: head.at };
    end = index;
  }
  return undefined;
}
