export type { BossOptions, PgBossClass } from './boss.js';
export { type ClientOptions, PostgresClient, type RunTarget, type SubmitOptions } from './client.js';
export type { RunRef } from './orders.js';
export type { PostgresPool } from './pool.js';
export { PostgresScheduler, type SchedulerOptions } from './scheduler.js';
export { PostgresStopFlag } from './stop-flag.js';
export { PostgresCheckpointStore } from './store.js';
export { PostgresWorker, type WorkerOptions } from './worker.js';
