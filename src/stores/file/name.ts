import { createHash } from 'node:crypto';

const JOURNAL_NAME = /^([a-z0-9_-]*)-[0-9a-f]{24}\.jsonl$/;

/**
 * A name that is safe on every file system: the id's plain characters for people, then a hash that tells ids apart.
 * The hash is of UTF-16, in which lone surrogates stay distinct.
 */
export function fileNameOf(id: string): string {
  const hash = createHash('sha256').update(id, 'utf16le').digest('hex').slice(0, 24);
  return `${labelFor(id)}-${hash}.jsonl`;
}

/** The readable part of the name. The label for an id begins with the label for any prefix of that id. */
export function labelFor(id: string): string {
  return id
    .slice(0, 64)
    .replace(/[^\w-]+|^-/g, '_')
    .toLowerCase();
}

/** The readable part of a journal's file name. `undefined` for a foreign file. */
export function labelOf(fileName: string): string | undefined {
  return JOURNAL_NAME.exec(fileName)?.[1];
}
