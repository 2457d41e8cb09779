import { opendir } from 'node:fs/promises';
import { FileCheckpointStore } from '../../adapters/node/index.js';
import { labelOf } from '../../stores/file/name.js';
import { printable } from '../../support/text.js';
import { CommandError } from '../command.js';
import type { Connection } from '../open-store.js';

export async function openFolder(path: string, create: boolean): Promise<Connection> {
  if (!create && !(await hasJournal(path))) {
    throw new CommandError(
      `The folder ${printable(path, 1000)} holds no loopwright journals. Name your store with --store PATH_OR_URL`,
    );
  }
  return { store: new FileCheckpointStore(path), name: path, close() {} };
}

async function hasJournal(path: string): Promise<boolean> {
  for await (const { name } of await opendir(path)) if (labelOf(name) !== undefined) return true;
  return false;
}
