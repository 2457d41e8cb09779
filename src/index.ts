export { type AtMostOnceOptions, atMostOnce, type EffectOutcome } from './effects/at-most-once.js';
export { deleteEffect, type EffectResolution, resolveEffect } from './effects/resolve-effect.js';
export type { Ending, FailureReason, PendingCall } from './journal/ending.js';
export type { JournalEntry, ResultCause } from './journal/entry.js';
export type { AgentSession } from './journal/keys.js';
export { type CheckpointStore, ConflictError, type Entry } from './journal/store.js';
export type { AsToolOptions } from './loop/as-tool.js';
export { consoleReporter, type ReporterOptions } from './loop/console-reporter.js';
export type { LoopEvent } from './loop/events.js';
export type { Handoff } from './loop/handoff.js';
export type { HookStop, Hooks } from './loop/hook-types.js';
export type { LoopOptions, VerifyCall, WrapUpOptions } from './loop/options.js';
export type { RunResult, StopReason } from './loop/result.js';
export type { Run } from './loop/run.js';
export type { ResumeOptions, RunOptions } from './loop/task.js';
export { type FallbackOptions, fallback } from './model/fallback.js';
export {
  type CallStatus,
  type ChatMessage,
  type FilePart,
  type Message,
  type MessagePart,
  type OpaquePart,
  type Part,
  type TextPart,
  type ToolCallPart,
  type ToolMessage,
  textOf,
} from './model/message.js';
export type { Delta, Finish, Model, ModelCall, ModelReply, ModelRequest, ToolChoice, ToolSpec } from './model/model.js';
export type { BilledUsage, ModelUsage, Price, PriceFunction, Prices, Usage } from './model/usage.js';
export {
  type Compaction,
  type SummaryOptions,
  summaryCompaction,
  type WindowOptions,
  windowCompaction,
} from './policies/compaction-options.js';
export { recall } from './policies/recall.js';
export { type Classification, classifyError } from './retry/classify.js';
export {
  type Attempt,
  type RetryEvent,
  RetryLaterError,
  RetryPolicy,
  type RetryPolicyOptions,
} from './retry/retry-policy.js';
export type { DriveOptions } from './runner/drive-options.js';
export { driveLoop, type LoopDriver } from './runner/driver.js';
export { reportOf } from './runner/report.js';
export type { LoopRunner, ResumeAllOptions, ServeOptions } from './runner/serve.js';
export type { RunInput } from './sessions/message.js';
export type { Decision } from './sessions/posting.js';
export {
  type ForkOptions,
  openSessions,
  type PruneOptions,
  readJournal,
  type SendOptions,
  type Session,
  type Sessions,
  type StatusesOptions,
  type WatchOptions,
} from './sessions/sessions.js';
export type { SessionStatus } from './sessions/status.js';
export { allOf, anyOf, not } from './stop/combinators.js';
export {
  type ConditionOptions,
  type Fold,
  type StopCondition,
  stopCondition,
  type Verdict,
  type Watcher,
} from './stop/condition.js';
export { createGuard, type Guard, type GuardConditions, type GuardOptions, type GuardVerdict } from './stop/guard.js';
export { type GuardAdapterOptions, StoppedError } from './stop/guard-adapter.js';
export type { GuardState } from './stop/guard-state.js';
export type { GuardCall, GuardReply, GuardStep } from './stop/guard-steps.js';
export { type JudgeOptions, judge } from './stop/judge.js';
export { errorThreshold, maxCost, maxIterations, maxTokens, timeoutMs, toolCalled } from './stop/limits.js';
export type { Stop } from './stop/monitor.js';
export { type StuckOptions, stuck } from './stop/stuck.js';
export type { FinishedCall, Iteration, Progress, RunView } from './stop/views.js';
export { MemoryCheckpointStore } from './stores/memory.js';
export type { ListenerErrorEvent } from './support/emitter.js';
export { describeError, type ErrorCode, LoopwrightError } from './support/errors.js';
export type { Json, JsonObject } from './support/json.js';
export { withFiles } from './tool/output.js';
export type { JsonSchema, StandardSchema } from './tool/schema.js';
export { type HookCall, type Tool, type ToolCall, type ToolOptions, tool } from './tool/tool.js';
export type { Resolution, WaitOptions } from './tool/wait.js';
export { AutonomousTrigger } from './trigger/autonomous-trigger.js';
export {
  failedRounds,
  maxRounds,
  noProgress,
  type Round,
  type RoundCondition,
  type RoundsView,
  roundCondition,
} from './trigger/conditions.js';
export type { TriggerEvent } from './trigger/events.js';
export { readTriggerSessions } from './trigger/log.js';
export type { MessageCall, RoundMessage, SessionCall, TriggerMessage, TriggerOptions } from './trigger/options.js';
export { type ReplyOutcome, ROUND_KEY_PREFIX } from './trigger/records.js';
export type { AgentReply } from './trigger/reply.js';
export type { TriggerScheduler } from './trigger/scheduler.js';
export { NoGatewayConfigError } from './trigger/send.js';
export type { TriggerStatus } from './trigger/status.js';
export type { StopFlag } from './trigger/stop-flag.js';
export { ExecutionLoop } from './typed-loop.js';
