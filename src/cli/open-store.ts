import { statSync } from 'node:fs';
import type { CheckpointStore, Sessions } from '../index.js';
import { printable } from '../support/text.js';
import { CommandError, usageError } from './command.js';

export interface OpenOptions {
  /** A store that does not exist yet is made. Otherwise that is an error, which leaves nothing behind. */
  readonly create?: boolean | undefined;
}

/** A store of one kind, opened. */
export interface Connection {
  readonly store: CheckpointStore;
  /** Its path, or its URL without the password. */
  readonly name: string;
  close(): void | Promise<void>;
}

export interface OpenedStore extends Connection {
  readonly sessions: Sessions;
  /** The words that make another command line use this store. There are none unless `--store` was given. */
  readonly flag: readonly string[];
}

const SQLITE_NAME = /\.(db|sqlite)3?$/i;

/** Opens the folder, SQLite file or Postgres database that `--store`, or else the environment, names. */
export async function openStore(given: string | undefined, { create = false }: OpenOptions = {}): Promise<OpenedStore> {
  if (given === '') throw usageError('--store is empty');
  const connection = await connect(given ?? (process.env.LOOPWRIGHT_STORE || '.loops'), create);
  const { openSessions } = await import('../index.js');
  const flag = given === undefined ? [] : [`--store=${connection.name}`];
  return { ...connection, sessions: openSessions(connection.store), flag };
}

async function connect(place: string, create: boolean): Promise<Connection> {
  if (/^postgres(ql)?:\/\//i.test(place)) return (await import('./stores/postgres.js')).openPostgres(place, create);
  const found = statSync(place, { throwIfNoEntry: false });
  // What was meant as a connection string may hold a password, so it is neither printed nor made a folder.
  if (!found && /:\/|:.*@|password\s*=/i.test(place.replace(/^[a-z]:[/\\]/i, ''))) {
    throw usageError('--store takes a path, or a URL that begins with postgres://');
  }
  if (!found && !create) {
    throw new CommandError(`There is no store at ${printable(place, 1000)}. Name yours with --store PATH_OR_URL`);
  }
  const isFile = found ? !found.isDirectory() : SQLITE_NAME.test(place);
  if (isFile) return (await import('./stores/sqlite.js')).openSqlite(place, create);
  return (await import('./stores/folder.js')).openFolder(place, create);
}
