import { PostgresCheckpointStore } from 'loopwright/postgres';
import pg from 'pg';

export const open = (place, pool = new pg.Pool({ connectionString: place })) => new PostgresCheckpointStore(pool);
