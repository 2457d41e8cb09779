// Start as many of these as you like, on any machines that reach the database.
import { ExecutionLoop } from 'loopwright';
import { PostgresCheckpointStore, PostgresWorker } from 'loopwright/postgres';
import { PgBoss } from 'pg-boss';
import { model, tools } from './agent.ts';
import { pool } from './pool.ts';

const loop = new ExecutionLoop({ model, tools, store: new PostgresCheckpointStore(pool) });
const worker = new PostgresWorker({ pool, PgBoss, loop, context: ({ sessionId }) => ({ customer: sessionId }) });
await worker.start();
console.log('Waiting for messages');
