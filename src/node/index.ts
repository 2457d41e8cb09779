export { FileCheckpointStore, type FileStoreOptions } from './file-store.js';
export { type LoadLoopConfigOptions, type LoopFileConfig, loadLoopConfig } from './loop-config.js';
export { SqliteCheckpointStore, type SqliteStoreOptions } from './sqlite-store.js';
export type { SqliteDatabase } from './sqlite-tables.js';
export { type StopFiles, stopFiles } from './stop-files.js';
export { type TriggerLogOptions, triggerLog } from './trigger-log.js';
