import { closeSync, constants, fstatSync, openSync, writeSync } from 'node:fs';
import { LoopwrightError } from '../../index.js';
import { newerFormat } from '../../support/errors.js';
import type { Page } from '../pages.js';
import { type Anchor, FILE_START, findAnchor, notePageEnd, pageEndAt } from './anchor.js';
import { FileBytes } from './file-bytes.js';
import {
  couldBeTorn,
  decodeLine,
  encodeLine,
  FILE_VERSION,
  hasSeal,
  type Line,
  MAX_LINE_BYTES,
  versionOf,
} from './line.js';
import { ifPresent } from './missing.js';

/** How much of a file's start is read first. It grows fourfold until it holds a finished line. */
const OPENING_BYTES = 4000;
const MAX_OPENING_BYTES = 4_000_000;

/**
 * An open journal file. Its calls are synchronous: each takes microseconds in the page cache, far less than a trip to
 * the thread pool. Each call reads what it relies on, so nothing can be stale.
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

  fill(page: Page): void {
    const file = new FileBytes(this.fd);
    const anchor = pageEndAt(this.#path, file, page.from) ?? findAnchor(file, page.from);
    this.#scan(file, anchor, (line, offset) => {
      page.add(line.at, line.entries, line.size);
      if (page.isFull) notePageEnd(this.#path, file, offset, line);
      return page.isFull;
    });
  }

  /** Compares and appends. Returns false if the journal is not as expected, or another writer's line came first. */
  append(id: string, at: number, epoch: string | undefined, entriesJson: string | undefined): boolean {
    const file = new FileBytes(this.fd);
    const anchor = findAnchor(file, at - 1);
    const last = this.#scan(file, anchor, (line) => line.at >= at);
    if ((last ? last.at + last.entries.length : anchor.at) !== at) return false;
    if (entriesJson === undefined) return true;
    if (last && last.entries[0]?.epoch !== epoch) return false;

    const { bytes, by } = encodeLine(id, { at, byte: file.size }, entriesJson);
    const written = writeSync(this.fd, bytes);
    // The rest must not follow in a second write, since another writer's line could come between.
    if (written < bytes.length) {
      throw new Error(`Only ${written} of ${bytes.length} bytes could be written to ${this.#path}. Is the disk full?`);
    }
    if (fstatSync(this.fd).size === file.size + written) return true;
    return this.#scan(new FileBytes(this.fd), anchor, (line) => line.at >= at)?.by === by;
  }

  /** The file's first bytes, which name its id. `undefined` if it holds only torn lines. */
  opening(): Buffer | undefined {
    const file = new FileBytes(this.fd);
    for (let window = OPENING_BYTES; ; window *= 4) {
      const bytes = file.slice(0, window);
      if (hasSeal(bytes)) return bytes;
      if (bytes.length < window || window >= MAX_OPENING_BYTES) return this.#firstLine(file, bytes);
    }
  }

  /** `ifDamaged` stands in for a line that cannot be read. */
  #firstLine(file: FileBytes, ifDamaged: Buffer): Buffer | undefined {
    try {
      const line = this.#scan(file, FILE_START, () => true);
      return line && Buffer.from(JSON.stringify({ id: line.id }));
    } catch {
      return ifDamaged;
    }
  }

  /**
   * Applies the rule that the first whole line for a position wins. Shows `isLast` each winner from the anchor on,
   * until it says to stop or the file ends, and returns the last of them.
   */
  #scan(file: FileBytes, anchor: Anchor, isLast: (winner: Line, offset: number) => boolean): Line | undefined {
    let winner: Line | undefined;
    let length = anchor.at;
    let firstTorn: number | undefined;
    for (let start = anchor.offset, end = 0; start < file.size; start = end + 1) {
      end = file.nextNewline(start);
      if (end - start <= 1) continue;
      if (end - start > MAX_LINE_BYTES) throw this.#damaged(file, start, 'it is longer than any append');
      const text = file.slice(start, end);
      const version = versionOf(text);
      if (version > FILE_VERSION) {
        throw newerFormat(`Line ${file.lineNumber(start)} of ${this.#path}`, version, FILE_VERSION);
      }
      const line = decodeLine(text);
      if (!line) {
        if (!couldBeTorn(text)) throw this.#damaged(file, start, 'its checksum is wrong or missing');
        firstTorn ??= start;
      } else if (line.at > length) {
        throw this.#damaged(file, firstTorn ?? start, `entries ${length} to ${line.at - 1} are missing`);
      } else if (line.at === length) {
        winner = line;
        if (isLast(line, start)) break;
        length += line.entries.length;
        firstTorn = undefined;
      }
    }
    return winner;
  }

  #damaged(file: FileBytes, offset: number, problem: string): LoopwrightError {
    const message = `${this.#path} is damaged at line ${file.lineNumber(offset)}: ${problem}`;
    return new LoopwrightError('damaged_journal', message);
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
