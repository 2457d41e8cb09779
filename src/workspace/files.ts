import { link, open, readFile, realpath, rename, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { withDraft } from './drafts.js';

const MAX_FILE_BYTES = 4 * 1024 * 1024;

function hasErrno(error: unknown, code: string): boolean {
  return (error as NodeJS.ErrnoException | undefined)?.code === code;
}

/** The result of a file operation, or `undefined` if the file does not exist. */
function ifPresent<Value>(operation: Promise<Value>): Promise<Value | undefined> {
  return operation.catch((error: unknown) => (hasErrno(error, 'ENOENT') ? undefined : Promise.reject(error)));
}

export async function exists(path: string): Promise<boolean> {
  return (await ifPresent(stat(path))) !== undefined;
}

/** A UTF-8 file's text, or `undefined` if there is no such file. */
export async function readText(path: string, maxBytes: number = MAX_FILE_BYTES): Promise<string | undefined> {
  const stats = await ifPresent(stat(path));
  if (!stats) return undefined;
  if (!stats.isFile()) throw new Error('it is not a regular file');
  if (stats.size > maxBytes) throw new Error(`it is larger than ${maxBytes} bytes`);
  return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(await readFile(path));
}

/**
 * Replaces a file in one step, keeping its mode and any symbolic link to it. Given the text that was `read`, it leaves
 * a file that someone has edited since, and resolves to `false`.
 */
export async function replaceFile(path: string, text: string, read?: string): Promise<boolean> {
  const target = (await ifPresent(realpath(path))) ?? path;
  let isUnchanged = true;
  const move = async (draft: string): Promise<void> => {
    isUnchanged = read === undefined || read === (await readText(target));
    if (isUnchanged) await rename(draft, target);
  };
  await publish(target, text, move, (await ifPresent(stat(target)))?.mode);
  return isUnchanged;
}

/** Creates a file in one step. Resolves to `false`, and changes nothing, if the name is taken. */
export function createFile(path: string, text: string): Promise<boolean> {
  return publish(path, text, (draft) => link(draft, path)).then(
    () => true,
    (error: unknown) => (hasErrno(error, 'EEXIST') ? false : Promise.reject(error)),
  );
}

async function publish(
  path: string,
  text: string,
  move: (draft: string) => Promise<void>,
  mode?: number,
): Promise<void> {
  await withDraft(dirname(path), async (draft) => {
    const file = await open(draft, 'wx', mode);
    try {
      // The umask narrows the mode that `open` is given.
      if (mode !== undefined) await file.chmod(mode);
      await file.writeFile(text);
      await file.sync();
    } finally {
      await file.close();
    }
    await move(draft);
  });
}
