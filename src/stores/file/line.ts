import { constants } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { crc32 } from 'node:zlib';
import type { Entry } from '../../index.js';

export const FILE_VERSION = 1;
/** Node cannot decode more than this at once. */
export const MAX_LINE_BYTES = constants.MAX_STRING_LENGTH;

/** One append, as a line of a journal file. `docs/reference/formats.md` describes the format. */
export interface Line extends Head {
  /** Random, so that a writer can tell its line from an equal one. */
  readonly by: string;
  /** The journal's id, at position 0. */
  readonly id?: string;
  readonly entries: readonly Entry[];
  /** The length of the entries as JSON. It is not stored. */
  readonly size: number;
}

/** What a line's first bytes say, before its checksum is checked. */
interface Head {
  /** The position of its first entry. */
  readonly at: number;
  /** The file's size when the writer checked the position. */
  readonly byte: number;
}

/** `JSON.stringify` puts no space after a comma, so no entry can contain this. */
const SUM_MARKER = ', "sum":"';
const SUM_FIELD_BYTES = `${SUM_MARKER}00000000"}`.length;
export const HEAD_BYTES = 80;
/** What a sector that was never written reads as, after a power cut. A line's last sector may give fewer zeros. */
const EMPTY_SECTOR = Buffer.alloc(512);

/** The bytes of one append. The leading newline parts them from whatever a killed writer left. */
export function encodeLine(id: string, { at, byte }: Head, entriesJson: string): { bytes: Buffer; by: string } {
  const by = randomUUID().slice(-12);
  const name = at === 0 ? `"id":${JSON.stringify(id)},` : '';
  const body = `{"v":${FILE_VERSION},"at":${at},"byte":${byte},"by":"${by}",${name}"entries":${entriesJson}`;
  const bytes = Buffer.from(`\n${body}${sumFieldOf(body)}`);
  if (bytes.length > MAX_LINE_BYTES) throw new RangeError(`An append of ${bytes.length} bytes could not be read again`);
  return { bytes, by };
}

/** A whole line's content. `undefined` for a line that is torn or damaged. */
export function decodeLine(bytes: Buffer): Line | undefined {
  const text = wholePart(bytes)?.toString();
  if (text === undefined) return undefined;
  const line = JSON.parse(text);
  line.size = text.length - text.indexOf('[') - SUM_FIELD_BYTES;
  return line;
}

/** The line from its brace to its end, if the checksum is right. An editor's byte order mark or CR falls outside. */
function wholePart(bytes: Buffer): Buffer | undefined {
  const start = bytes.indexOf('{');
  const sumAt = bytes.indexOf(SUM_MARKER);
  if (start < 0 || sumAt < start) return undefined;
  const end = sumAt + SUM_FIELD_BYTES;
  if (bytes.toString('latin1', sumAt, end) !== sumFieldOf(bytes.subarray(start, sumAt))) return undefined;
  const includesNextLine = bytes[end] !== 0 && hasSumField(bytes.subarray(end));
  return includesNextLine ? undefined : bytes.subarray(start, end);
}

/** Whether a line that is not whole can be the remains of an interrupted write, rather than a finished one, changed. */
export function couldBeTorn(bytes: Buffer): boolean {
  if (bytes.includes(EMPTY_SECTOR) || bytes.at(-1) === 0) return true;
  if (hasSumField(bytes)) return false;
  // What a write leaves is the start of one line of JSON, or zeros.
  const text = bytes.toString().trim();
  if (text !== '' && (!'{\0'.includes(text.charAt(0)) || text.includes('\r'))) return false;
  try {
    JSON.parse(text);
    return false;
  } catch {
    return true;
  }
}

export function hasSumField(bytes: Buffer): boolean {
  const sumAt = bytes.indexOf(SUM_MARKER);
  return sumAt >= 0 && sumAt + SUM_FIELD_BYTES <= bytes.length;
}

export function headOf(bytes: Buffer): Head | undefined {
  const match = /^\{"v":\d+,"at":(\d+),"byte":(\d+),/.exec(bytes.toString('latin1', 0, HEAD_BYTES));
  return match ? { at: Number(match[1]), byte: Number(match[2]) } : undefined;
}

/** The format version that a line claims. Every version begins its lines with it. */
export function versionOf(bytes: Buffer): number {
  return Number(/^[^{]*\{"v":(\d+)/.exec(bytes.toString('latin1', 0, HEAD_BYTES))?.[1] ?? FILE_VERSION);
}

/** Every id that these bytes of a file appear to name. The file's name tells the true one. */
export function* idsIn(bytes: Buffer): Iterable<string> {
  for (const [, json] of bytes.toString().matchAll(/"id": ?("[^"\\]*(?:\\.[^"\\]*)*")/g)) {
    try {
      yield JSON.parse(json as string);
    } catch {
      // A torn or damaged line names nothing.
    }
  }
}

function sumFieldOf(body: string | Buffer): string {
  return `${SUM_MARKER}${crc32(body).toString(16).padStart(8, '0')}"}`;
}
