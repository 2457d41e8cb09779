export type { PostgresPool } from '../../stores/postgres/pool.js';
export { PostgresCheckpointStore } from '../../stores/postgres/store.js';
export { PostgresClient, type PostgresClientOptions, type SubmitOptions } from './client.js';
export type { RunRef, RunTarget } from './read-run.js';
export { PostgresScheduler, type PostgresSchedulerOptions } from './scheduler.js';
export { PostgresStopFlag } from './stop-flag.js';
export { PostgresWorker, type PostgresWorkerOptions } from './worker.js';
