export { historyProblem } from '../model/history.js';
export { type CrashProblem, CrashTestError, crashTest } from './crash/crash-test.js';
export type { CrashScenario } from './crash/scenario.js';
export { dryRun, dryRunJournals } from './dry-run/dry-run.js';
export type { SketchedCall, SketchedIteration } from './dry-run/read-iterations.js';
export type { DryRun, RecordedDryRun, Savings } from './dry-run/result.js';
export type { SketchedRound } from './dry-run/rounds.js';
export type { Journal } from './recording.js';
export { type Divergence, ReplayError, replay } from './replay/replay.js';
export {
  type ScriptedCall,
  type ScriptedModel,
  type ScriptedReply,
  type ScriptStep,
  scriptedModel,
} from './scripted-model.js';
export { type StoreCheck, type StoreContractOptions, storeContract } from './store-contract/store-contract.js';
