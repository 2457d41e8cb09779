export { historyProblem } from '../model/history.js';
export { type CrashProblem, CrashTestError, crashTest } from './crash-test.js';
export type { CrashScenario } from './crash-trial.js';
export { type DryRun, dryRun, dryRunJournals, type RecordedDryRun, type Savings } from './dry-run.js';
export type { SketchedRound } from './dry-run-rounds.js';
export type { Journal } from './recording.js';
export { type Divergence, ReplayError, replay } from './replay.js';
export {
  type ScriptedCall,
  type ScriptedModel,
  type ScriptedReply,
  type ScriptStep,
  scriptedModel,
} from './scripted-model.js';
export type { SketchedCall, SketchedIteration } from './sketch.js';
export { type StoreCheck, type StoreContractOptions, storeContract } from './store-contract.js';
