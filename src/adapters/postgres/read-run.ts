import { foldRuns, stateAfterRun } from '../../journal/earlier-runs.js';
import { isOver } from '../../journal/ending.js';
import type { JournalEntry } from '../../journal/entry.js';
import type { SessionState } from '../../journal/session-state.js';
import type { CheckpointStore } from '../../journal/store.js';
import { needsAnswer } from '../../runner/follow.js';
import { dueWork, nextWork } from '../../sessions/due.js';
import type { Journals } from '../../sessions/journals.js';
import { type SessionTree, waitingIn } from '../../sessions/tree.js';
import { LoopwrightError } from '../../support/errors.js';
import { printable } from '../../support/text.js';

/** Names one run: the one that a message began, or will begin. */
export interface RunRef {
  readonly sessionId: string;
  readonly messageId: string;
}

/** A run. Without a `messageId`, the session's run that is under way or next in turn, or else its last. */
export type RunTarget = Pick<RunRef, 'sessionId'> & Partial<RunRef>;

export async function findRun(journals: Journals, { sessionId, messageId }: RunTarget): Promise<RunRef> {
  const tree = await journals.readTree(sessionId);
  const work = nextWork(tree);
  return refIn(tree, messageId ?? (work?.type === 'message' ? work.message : tree.state.run).messageId);
}

/** The session as the run left it, if that is over or waits for an answer. */
export async function finalOrWaitingState(
  store: CheckpointStore,
  journals: Journals,
  ref: RunRef,
): Promise<SessionState | undefined> {
  const tree = await journals.readTree(ref.sessionId);
  const { state } = tree;
  const run = state.runOf(refIn(tree, ref.messageId).messageId);
  if (run === undefined) return undefined;
  if (run < state.run.number) return stateAfterRun(store, state, run);
  const { ending } = state.run;
  return isOver(ending) || (ending && needsAnswer(tree) && !dueWork(tree)) ? state : undefined;
}

/** The first of these calls that a run never asked about. */
export async function firstUnasked(
  store: CheckpointStore,
  tree: SessionTree,
  { messageId }: RunRef,
  callIds: string[],
): Promise<string | undefined> {
  const { state } = tree;
  const run = state.runOf(messageId);
  const unasked = new Set(callIds);
  for (const { call, needs } of run === state.run.number ? waitingIn(tree) : [])
    if (needs === 'decision') unasked.delete(call.callId);
  if (run !== undefined && unasked.size > 0) {
    await foldRuns(store, state, { first: run, last: run }, ({ entry }) => {
      for (const callId of askedIn(entry)) unasked.delete(callId);
    });
  }
  return [...unasked][0];
}

/** Throws `unknown_session` unless the session knows the message. */
export function refIn({ state }: SessionTree, messageId: string | undefined): RunRef {
  const { sessionId } = state;
  if (messageId !== undefined && state.knows(messageId)) return { sessionId, messageId };
  const which = messageId === undefined ? 'any submitted message' : `the message "${printable(messageId)}"`;
  throw new LoopwrightError('unknown_session', `The session "${printable(sessionId)}" has no run for ${which}`);
}

/** The calls whose approval an entry asks for. A pause names those of subagents too. */
function askedIn(entry: JournalEntry): string[] {
  if (entry.type === 'approval') return [entry.callId];
  if (entry.type !== 'end' || entry.ending.reason !== 'approval' || entry.ending.status !== 'paused') return [];
  const { pending, waiting } = entry.ending;
  return pending.map(({ callId }) => callId).filter((callId) => !waiting?.includes(callId));
}
