export type { PostgresPool } from './pool.js';
export { PostgresCheckpointStore } from './store.js';
