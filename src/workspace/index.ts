export { type Feature, parseFeatures } from './features.js';
export { type InitResult, initWorkspace } from './init.js';
export type { Review } from './review.js';
export { parseTasks, type Task } from './tasks.js';
export { type Verify, type VerifyCommandOptions, verifyCommand } from './verify.js';
export { Workspace, type WorkspaceOptions, type WorkspaceTriggerOptions } from './workspace.js';
