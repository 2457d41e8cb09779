import { join } from 'node:path';
import { describeError } from '../../index.js';
import { reading } from './journal-file.js';
import { idsIn } from './line.js';
import { fileNameOf, labelOf } from './name.js';

/** Errors that say nothing about the file, so that it must not be passed over. */
const OUT_OF_RESOURCES: readonly unknown[] = ['EMFILE', 'ENFILE', 'ENOMEM'];

/**
 * The id of the journal in a file, or `undefined` if it holds none. An unreadable journal has an id too, so that
 * whoever resumes it hears why. If the id cannot be told, `onUnknownId` hears the cause.
 */
export function idOfFile(
  dir: string,
  fileName: string,
  onUnknownId?: (path: string, cause: string) => void,
): string | undefined {
  const label = labelOf(fileName);
  if (label === undefined) return undefined;
  const path = join(dir, fileName);
  let cause = 'it is damaged or renamed';
  let opening: Buffer | undefined;
  try {
    opening = reading(path, (file) => file.opening());
    if (!opening) return undefined;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'EISDIR') return undefined;
    if (OUT_OF_RESOURCES.includes(code)) throw error;
    cause = describeError(error);
  }
  if (fileNameOf(label) === fileName) return label;
  for (const id of opening ? idsIn(opening) : []) if (fileNameOf(id) === fileName) return id;
  onUnknownId?.(path, cause);
  return undefined;
}
