import type { Ending, PendingCall } from '../journal/ending.js';
import { textOf } from '../model/message.js';
import type { Usage } from '../model/usage.js';
import { queuedEnding } from './due.js';
import type { Journals } from './journals.js';
import { isUnfinished, type SessionTree, takesNoDecisions, unknownIn, usageIn, waitingIn } from './tree.js';

/** Where a session stands. */
export interface SessionStatus {
  readonly sessionId: string;
  /** `running`: its process is alive. `crashed`: its run is unfinished, and no process is at work on it. */
  readonly state: 'running' | 'crashed' | 'paused' | 'ended';
  /** The name of the agent that has the conversation, if it has a name. */
  readonly agent: string | undefined;
  /** How the latest run ended or paused. `undefined` while it is running, or crashed. */
  readonly ending: Ending | undefined;
  /** The calls that wait for `decide` or `resolve`, here and in subagents. Those that need a decision come first. */
  readonly pending: readonly PendingCall[];
  /** The ids in `pending` that wait for `resolve`. */
  readonly waiting: readonly string[];
  /** The ids in `waiting` that have an `onExpiry`, and so need nobody. */
  readonly sleeping: readonly string[];
  /** The calls that may or may not have taken effect. `resolve` records what became of one. */
  readonly unknown: readonly PendingCall[];
  /** The messages that no run has taken up yet, and the time before which each is not to run. */
  readonly queued: readonly { readonly messageId: string; readonly text: string; readonly at: number | undefined }[];
  /** The usage of every run, and of every subagent. */
  readonly usage: Usage;
  /** When its journal last grew, in milliseconds since 1970. */
  readonly updatedAt: number;
  /** How many entries its journal has, and the position of the latest run's first: places for `entries` and `watch`. */
  readonly length: number;
  readonly runStart: number;
}

export const STOPPED_BY_POST = {
  status: 'stopped',
  reason: 'user_interrupted',
  detail: 'sessions.stop() was called',
} as const;

/** A session, and whether its latest run is being worked on: `undefined` if its store cannot tell. */
export async function readLiveness(
  journals: Journals,
  sessionId: string,
): Promise<{ tree: SessionTree; alive: boolean | undefined }> {
  let tree = await journals.readTree(sessionId);
  for (;;) {
    const { run, transitions, epoch } = tree.state;
    if (run.number === 0 || run.ending) return { tree, alive: false };
    const alive = await journals.liveness.isAlive(run.owner);
    // A run lets go only after its ending is stored, which may have happened since the read.
    if (!alive) tree = await journals.readTree(sessionId);
    if (tree.state.transitions === transitions && tree.state.epoch === epoch) return { tree, alive };
  }
}

export function statusOf(tree: SessionTree, alive: boolean): SessionStatus {
  const { sessionId, run, posts, updatedAt } = tree.state;
  // Nothing more will come of a run that has been stopped, though it takes a loop to record that.
  const isStopped = !alive && run.stopped && isUnfinished(tree.state);
  const ending = isStopped ? STOPPED_BY_POST : run.number === 0 ? queuedEnding(tree) : run.ending;
  const isDenied = takesNoDecisions(tree.state);
  const open = waitingIn(tree).filter(
    ({ needs, expiresAt }) => expiresAt > Date.now() && !(isDenied && needs === 'decision'),
  );
  return {
    sessionId,
    state: ending ? (ending.status === 'paused' ? 'paused' : 'ended') : alive ? 'running' : 'crashed',
    agent: (tree.state.active ?? tree.state.agent)?.name,
    ending,
    pending: open.map(({ call }) => call),
    waiting: open.filter(({ needs }) => needs === 'result').map(({ call }) => call.callId),
    sleeping: open.filter(({ job }) => job.wait?.onExpiry).map(({ call }) => call.callId),
    unknown: unknownIn(tree, !alive),
    queued: [...(posts?.inOrder() ?? [])].map(({ messageId, content, notBefore }) => ({
      messageId,
      text: textOf(content),
      at: notBefore,
    })),
    usage: usageIn(tree),
    updatedAt: Math.max(updatedAt, ...[...(tree.children?.values() ?? [])].map(({ state }) => state.updatedAt)),
    length: tree.state.length,
    runStart: run.start ?? 0,
  };
}
