import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import type { CheckpointStore } from 'loopwright';
import { FileCheckpointStore, SqliteCheckpointStore } from 'loopwright/node';
import type { Adapter } from './index.ts';
import { answerOf, newLoop } from './loopwright.ts';

function onStore(store: CheckpointStore): Adapter {
  const loop = newLoop({ store });
  return { run: async (id) => answerOf(await loop.run(id, { sessionId: id })) };
}

/** Synced, as it is by default. */
export function file(dir: string): Adapter {
  return onStore(new FileCheckpointStore(dir));
}

export function openDatabase(dir: string, synchronous: string): DatabaseSync {
  const db = new DatabaseSync(join(dir, 'db.sqlite'));
  db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = ${synchronous}`);
  return db;
}

/** A store in `dir` for a subject that ends in `:file` or `:sqlite`, which does not sync at each step. */
export function unsyncedStore(subject: string, dir: string): CheckpointStore {
  if (subject.endsWith(':file')) return new FileCheckpointStore(dir, { sync: false });
  return new SqliteCheckpointStore(openDatabase(dir, 'NORMAL'));
}

export function sqlite(dir: string, synchronous: string): Adapter {
  const db = openDatabase(dir, synchronous);
  return { ...onStore(new SqliteCheckpointStore(db)), close: () => db.close() };
}
