export { type Feature, parseFeatures } from './features.js';
export { type InitResult, initWorkspace } from './init.js';
export type { Review } from './review.js';
export type { Task } from './task.js';
export { parseTasks } from './tasks.js';
export { type Verify, type VerifyCommandOptions, verifyCommand } from './verify.js';
export { Workspace, type WorkspaceOptions, type WorkspaceStatus, type WorkspaceTriggerOptions } from './workspace.js';
