import {
  type CheckpointStore,
  type Ending,
  type Entry,
  ExecutionLoop,
  type JournalEntry,
  type LoopOptions,
  MemoryCheckpointStore,
  type Model,
  type RunResult,
  readJournal,
  sessionKey,
} from '../../index.js';
import type { RunRef } from './orders.js';

/** One run, as its session's journal has it. */
export interface RecordedRun extends RunRef {
  /** The journal up to the end of this run. */
  readonly entries: readonly Entry[];
  /** `undefined` while it is running, or crashed. */
  readonly ending: Ending | undefined;
  /** Every call for which it has asked approval. */
  readonly asked: readonly string[];
}

/** A message's run or, without a `messageId`, the session's latest. `undefined` if it has not begun. */
export async function readRun(
  store: CheckpointStore,
  sessionId: string,
  wanted: string | undefined,
): Promise<RecordedRun | undefined> {
  const journal = (await store.load(sessionKey(sessionId))) as JournalEntry[];
  readJournal(journal, sessionId); // throws if it is damaged
  const start = journal.findLastIndex((entry) => entry.type === 'run' && (!wanted || entry.messageId === wanted));
  const first = journal[start];
  if (first?.type !== 'run' || first.messageId === undefined) return undefined;

  const next = journal.findIndex((entry, index) => index > start && entry.type === 'run');
  const entries = next === -1 ? journal : journal.slice(0, next);
  const last = entries.at(-1);
  return {
    sessionId,
    messageId: first.messageId,
    entries,
    ending: last?.type === 'end' ? last.ending : undefined,
    asked: entries
      .slice(start)
      .flatMap((entry) => (entry.type === 'approval' && entry.state === 'asked' ? [entry.callId] : [])),
  };
}

/** Whether a run is over for good. */
export function isOver(run: RecordedRun | undefined): boolean {
  return run?.ending !== undefined && run.ending.status !== 'paused';
}

/** For a loop that only checks a message or reads a result. */
export const idleModel: Model = async () => ({ content: [{ type: 'text', text: 'ok' }], finish: 'stop' });

/** The result of a run that is over or waits for approval. A loop works it out, from a copy of the journal. */
export async function resultOf<Output>(
  { sessionId, entries }: RecordedRun,
  output: LoopOptions<unknown, Output>['output'],
): Promise<RunResult<Output>> {
  const store = Object.assign(new MemoryCheckpointStore(), { load: async () => [...entries] });
  return new ExecutionLoop<unknown, Output, string>({ model: idleModel, store, output }).resume(sessionId);
}
