import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { SqliteCheckpointStore, type SqliteDatabase } from '../../adapters/node/index.js';
import { describeError } from '../../support/errors.js';
import { printable } from '../../support/text.js';
import { CommandError } from '../command.js';
import type { Connection } from '../open-store.js';

interface NodeSqlite {
  readonly DatabaseSync: new (path: string, options: { timeout: number }) => SqliteDatabase & { close(): void };
}

const BUSY_TIMEOUT_MS = 5000;

export function openSqlite(path: string, create: boolean): Connection {
  const shown = printable(path, 1000);
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  if (major < 24 && !(major === 22 && minor >= 16)) {
    throw new CommandError(
      `${shown} is not a folder. To open an SQLite file, use Node 22.16 or later, or Node 24. This is Node ${process.versions.node}`,
    );
  }
  if (create) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    closeSync(openSync(path, 'a', 0o600));
  }
  let db: InstanceType<NodeSqlite['DatabaseSync']> | undefined;
  try {
    // Not read-only, since only a connection that may write removes the `-wal` and `-shm` files when it closes.
    db = new (loadSqlite().DatabaseSync)(resolve(path), { timeout: BUSY_TIMEOUT_MS });
    const tables = db.prepare('SELECT name FROM sqlite_master').all() as { name: string }[];
    if (create && tables.length === 0) db.exec('PRAGMA journal_mode = WAL');
    if (!create && !tables.some(({ name }) => name === 'loopwright_journal')) {
      throw new Error('it holds no loopwright journals');
    }
    return { store: new SqliteCheckpointStore(db), name: path, close: db.close.bind(db) };
  } catch (error) {
    db?.close();
    throw new CommandError(`Cannot open ${shown} as an SQLite store: ${describeError(error)}`);
  }
}

/** Node 22 warns that the module is experimental, which the user can do nothing about. */
function loadSqlite(): NodeSqlite {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return process.getBuiltinModule('node:sqlite') as NodeSqlite;
  } finally {
    process.emitWarning = emitWarning;
  }
}
