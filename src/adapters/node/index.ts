export { FileCheckpointStore, type FileStoreOptions } from '../../stores/file/store.js';
export type { SqliteDatabase } from '../../stores/sqlite/database.js';
export { SqliteCheckpointStore, type SqliteStoreOptions } from '../../stores/sqlite/store.js';
export { type LoadLoopConfigOptions, type LoopFileConfig, loadLoopConfig } from './loop-config.js';
export { type ShellToolOptions, shellTool } from './shell-tool.js';
export { type StopFiles, stopFiles } from './stop-files.js';
export { type TriggerLogOptions, triggerLog } from './trigger-log.js';
