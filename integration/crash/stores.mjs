import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import Database from 'better-sqlite3';
import { SqliteCheckpointStore } from '../../dist/node/index.js';
import { stores as everywhere } from '../../test/crash/stores.mjs';

export const drivers = {
  'node:sqlite': (path) => new DatabaseSync(path),
  'better-sqlite3': (path) => new Database(path),
};

const sqlite = (driver, pragmas) => (dir) => {
  const db = drivers[driver](join(dir, 'host.db'));
  db.exec(pragmas);
  return { store: new SqliteCheckpointStore(db, { busyTimeoutMs: 60_000 }), close: () => db.close() };
};

/** node:sqlite keeps its defaults, a rollback journal and no wait for a lock, so that both journal modes are killed. */
export const stores = {
  file: everywhere.file,
  'node:sqlite': sqlite('node:sqlite', ''),
  'better-sqlite3': sqlite('better-sqlite3', 'PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL'),
};
