import { opendir } from 'node:fs/promises';
import { FileCheckpointStore } from '../../adapters/node/index.js';
import { labelOf } from '../../stores/file/name.js';
import { printable } from '../../support/text.js';
import { CommandError } from '../command.js';
import type { Connection } from '../open-store.js';

export async function openFolder(path: string, create: boolean): Promise<Connection> {
  if (!create && !(await mayBeStore(path))) {
    throw new CommandError(
      `The folder ${printable(path, 1000)} holds no loopwright journals. Name your store with --store PATH_OR_URL`,
    );
  }
  return { store: new FileCheckpointStore(path), name: path, close() {} };
}

/** A store whose sessions have all been removed has nothing left, or only hidden files such as holds. */
async function mayBeStore(path: string): Promise<boolean> {
  let isEmpty = true;
  for await (const { name } of await opendir(path)) {
    if (labelOf(name) !== undefined) return true;
    isEmpty &&= name.startsWith('.');
  }
  return isEmpty;
}
