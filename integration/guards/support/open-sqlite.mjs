import { DatabaseSync } from 'node:sqlite';
import { SqliteCheckpointStore } from 'loopwright/node';

export const open = (place) => new SqliteCheckpointStore(new DatabaseSync(place), { busyTimeoutMs: 60_000 });
