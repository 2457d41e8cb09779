import { BudgetSpent } from '../../loop/call-model.js';
import { subagentOf } from '../../loop/child.js';
import type { LoopConfig } from '../../loop/options.js';
import type { Part } from '../../model/message.js';
import type { ModelReply } from '../../model/model.js';
import type { Classification } from '../../retry/classify.js';
import { RetryLaterError, RetryPolicy } from '../../retry/retry-policy.js';
import { withFiles } from '../../tool/output.js';
import type { Tool, ToolCall } from '../../tool/tool.js';
import { withChosenModel } from '../chosen-model.js';
import { hasCause } from '../recording.js';
import type { ExpectedEntry } from './expected-entries.js';
import type { ReplayedRun } from './replayed-run.js';

/** A recorded failure, with the classification that the loop gave it. */
class RecordedFailure extends Error {
  readonly classification: Classification;

  constructor(message: string, classification: Classification = { kind: 'permanent' }) {
    super(message);
    this.classification = classification;
  }
}

/** Only the last attempt of a call is replayed. */
const AS_RECORDED = new RetryPolicy({
  maxRetries: 0,
  classify: (error) => (error instanceof RecordedFailure ? error.classification : { kind: 'permanent' }),
});

/** An agent whose models and tools answer from the journal of the `current` run. */
export function withRecordedAnswers(config: LoopConfig, current: () => ReplayedRun): LoopConfig {
  const { compaction } = config;
  const model = async (): Promise<ModelReply> => replyOf(current());
  const transfers = new Set(config.transfers.map(({ toolName }) => toolName));
  const recordedTool = (tool: Tool<unknown>): Tool<unknown> => ({
    ...tool,
    retry: AS_RECORDED,
    timeoutMs: undefined,
    execute: tool.execute && (async (_, call) => outputOf(current(), call)),
    // A subagent's call goes on after a pause or a crash, which an ordinary tool's does only if it is idempotent.
    get idempotent() {
      const { state, session } = current();
      const hasChild = state.run.calls?.some(({ part, attempts }) => attempts > 0 && session.childCalls.has(part.id));
      return tool.idempotent || (hasChild && subagentOf(tool) !== undefined);
    },
  });
  return {
    ...config,
    store: undefined,
    model,
    hooks: {
      ...withChosenModel(config.hooks, () => model),
      // The journal holds each result as these left it.
      afterCall: [],
    },
    adaptTarget: (target) => withRecordedAnswers(target.config, current),
    modelRetry: AS_RECORDED,
    tools: new Map([...config.tools].map(([name, tool]) => [name, transfers.has(name) ? tool : recordedTool(tool)])),
    compaction: compaction?.summary
      ? { ...compaction, summary: { model: async () => summaryOf(current()) } }
      : compaction,
  };
}

function outputOf({ expected }: ReplayedRun, call: ToolCall): unknown {
  const item = expected.nextOf(call.callId);
  const entry = item?.role === 'outcome' ? item.entry : undefined;
  if (entry?.type !== 'result' || hasCause(entry, 'run-ended', 'under-way')) return call.wait();
  if (entry.status === 'ok') return entry.files ? withFiles(entry.output, entry.files) : entry.output;
  throw new RecordedFailure('A recorded failure', { kind: 'permanent', outcomeUnknown: entry.status === 'unknown' });
}

function replyOf(run: ReplayedRun): ModelReply {
  const entry = run.expected.next?.entry;
  if (isAfterOverflow(run)) throw new RecordedFailure('Too long', { kind: 'context-overflow' });
  if (entry?.type === 'note' && entry.source === 'files') throw new RecordedFailure(entry.detail ?? '');
  throwRecordedFailure(run);
  if (entry?.type !== 'reply') {
    run.diverge({ action: 'asks the model again' });
    throw new RecordedFailure('The journal holds no reply');
  }
  // Arguments that could not be read are stored as `{}`, so they are made unreadable again.
  const asSent = (part: Part): Part =>
    part.type === 'tool-call' && hasCause(run.expected.nextOf(part.id ?? '')?.entry, 'bad-arguments')
      ? { ...part, input: [] }
      : part;
  return { ...entry, content: entry.content.map(asSent) };
}

function isAfterOverflow({ expected }: ReplayedRun): boolean {
  const isLater = ({ role, entry }: ExpectedEntry): boolean => role !== 'input' && entry.type !== 'no-summary';
  const entry = (expected.next?.entry.type === 'no-summary' ? [...expected.remaining()].find(isLater) : expected.next)
    ?.entry;
  return entry?.type === 'compaction' && entry.overflow;
}

function summaryOf(run: ReplayedRun): ModelReply {
  const entry = run.expected.next?.entry;
  throwRecordedFailure(run);
  if (entry?.type === 'no-summary') return { content: [], finish: 'stop' };
  const isRecorded = entry?.type === 'compaction' && entry.summaryFrom !== undefined;
  return { content: [{ type: 'text', text: isRecorded ? entry.text.slice(entry.summaryFrom) : '…' }], finish: 'stop' };
}

/** Throws what a model call threw, if it gave no answer. */
function throwRecordedFailure(run: ReplayedRun): void {
  const entry = run.expected.next?.entry;
  const ending = entry?.type === 'end' ? entry.ending : undefined;
  if (ending?.reason === 'rate_limited') throw new RetryLaterError(0, 'A recorded rate limit');
  if (ending?.status === 'paused' && ending.reason === 'outage')
    throw new RecordedFailure(ending.message, { kind: 'rate-limit' });
  if (ending?.status === 'failed') {
    if (ending.reason === 'quota') throw new RecordedFailure(ending.message, { kind: 'quota' });
    if (ending.reason === 'context_overflow') throw new RecordedFailure(ending.message, { kind: 'context-overflow' });
    // The loop left no files out for this error, as it might if it were read as permanent.
    if (ending.reason === 'model_error') throw new RecordedFailure(ending.message, { kind: 'transient' });
  }
  // A wrap-up call that fails leaves the run with the ending that it was to have.
  const { wrapUp } = run.state.run;
  if (wrapUp && ending?.reason === wrapUp.stop.reason) throw new RecordedFailure('No wrap-up', { kind: 'transient' });
  run.foldAttempts();
  if (run.overBudget()) throw new BudgetSpent();
}
