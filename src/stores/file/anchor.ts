import type { FileBytes } from './file-bytes.js';
import { HEAD_BYTES, headOf } from './line.js';

/** A place from which a file can be read without a look at what precedes it: `at` entries lie before `offset`. */
export interface Anchor {
  readonly offset: number;
  readonly at: number;
}

export const FILE_START: Anchor = { offset: 0, at: 0 };
/** Most reads are for the last few appends, so that many are tried in turn before the search begins to halve. */
const LAST_LINES = 12;

/**
 * The last anchor for a position up to `from`, by binary search. A line is an anchor if it lies at the very byte where
 * its writer saw the file end, since no rival came between the check and the write. That is so even if it is torn.
 * Its head is taken on trust here, and checked by the read that starts from it.
 */
export function findAnchor(file: FileBytes, from: number): Anchor {
  let found = FILE_START;
  for (let low = 0, high = from > 0 ? file.size : 0, tries = 0; low < high; tries++) {
    const middle = tries < LAST_LINES ? high : Math.ceil((low + high) / 2);
    const anchor = lastAnchor(file, low, middle);
    if (anchor && anchor.at > from) {
      high = anchor.offset;
    } else {
      found = anchor ?? found;
      low = middle;
    }
  }
  return found;
}

function lastAnchor(file: FileBytes, start: number, end: number): Anchor | undefined {
  for (let offset = file.lastNewline(start, end); offset >= 0; offset = file.lastNewline(start, offset)) {
    const head = headOf(file.slice(offset + 1, offset + 1 + HEAD_BYTES));
    if (head?.byte === offset) return { offset, at: head.at };
  }
  return undefined;
}
