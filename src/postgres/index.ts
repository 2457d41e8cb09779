export { PostgresClient, type PostgresClientOptions, type RunTarget, type SubmitOptions } from './client.js';
export type { RunRef } from './orders.js';
export type { PostgresPool } from './pool.js';
export { PostgresScheduler, type PostgresSchedulerOptions } from './scheduler.js';
export { PostgresStopFlag } from './stop-flag.js';
export { PostgresCheckpointStore } from './store.js';
export { PostgresWorker, type PostgresWorkerOptions } from './worker.js';
