import type { FileBytes } from './file-bytes.js';
import { HEAD_BYTES, headOf, type Line } from './line.js';

/** A place from which a file can be read without a look at what precedes it: `at` entries lie before `offset`. */
export interface ReadStart {
  readonly offset: number;
  readonly at: number;
}

export const FILE_START: ReadStart = { offset: 0, at: 0 };
/** Most reads are for the last few appends, so that many are tried in turn before the search begins to halve. */
const LAST_LINES = 12;

/** Where the last page ended in each file that has no read start there, as after an editor has moved its lines. */
const pageEnds = new Map<string, ReadStart & { readonly next: number; readonly head: string }>();
const MAX_PAGE_ENDS = 100;

/** Notes a line that is known to have won, so that the next page need not be sought from the file's start. */
export function notePageEnd(path: string, file: FileBytes, offset: number, { at, byte, entries }: Line): void {
  if (byte === offset - 1) return;
  if (pageEnds.size >= MAX_PAGE_ENDS) pageEnds.clear();
  pageEnds.set(path, { offset, at, next: at + entries.length, head: headAt(file, offset) });
}

/** The noted line, if `from` is in it or just after it. A head has a random part, so no other line is taken for it. */
export function pageEndAt(path: string, file: FileBytes, from: number): ReadStart | undefined {
  const end = pageEnds.get(path);
  return end && end.at <= from && from <= end.next && end.head === headAt(file, end.offset) ? end : undefined;
}

function headAt(file: FileBytes, offset: number): string {
  return offset < file.size ? file.slice(offset, offset + HEAD_BYTES).toString('latin1') : '';
}

/**
 * The last read start for a position up to `from`, by binary search. A line is one if it lies at the very byte where
 * its writer saw the file end, since no rival came between the check and the write. That is so even if it is torn.
 * Its head is taken on trust here, and checked by the read that starts from it.
 */
export function findReadStart(file: FileBytes, from: number): ReadStart {
  let found = FILE_START;
  for (let low = 0, high = from > 0 ? file.size : 0, tries = 0; low < high; tries++) {
    const middle = tries < LAST_LINES ? high : Math.ceil((low + high) / 2);
    const readStart = lastReadStart(file, low, middle);
    if (readStart && readStart.at > from) {
      high = readStart.offset;
    } else {
      found = readStart ?? found;
      low = middle;
    }
  }
  return found;
}

function lastReadStart(file: FileBytes, start: number, end: number): ReadStart | undefined {
  for (let offset = file.lastNewline(start, end); offset >= 0; offset = file.lastNewline(start, offset)) {
    const head = headOf(file.slice(offset + 1, offset + 1 + HEAD_BYTES));
    if (head?.byte === offset) return { offset, at: head.at };
  }
  return undefined;
}
