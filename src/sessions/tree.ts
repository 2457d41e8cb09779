import { isOver, type PendingCall } from '../journal/ending.js';
import type { QueuedMessage } from '../journal/posts.js';
import { inputOf, type Job, type OpenCall, openCalls } from '../journal/run-state.js';
import type { SessionState } from '../journal/session-state.js';
import { addUsage, NO_USAGE, type Usage } from '../model/usage.js';

/** A session, and the child sessions that its calls wait for, by id. */
export interface SessionTree {
  readonly state: SessionState;
  children: Map<string, SessionTree> | undefined;
}

/** A call that something outside its run has yet to answer. */
export interface Waiting {
  /** The session whose journal takes the answer. */
  readonly sessionId: string;
  readonly job: Job;
  readonly call: PendingCall;
  readonly needs: 'decision' | 'result';
  readonly expiresAt: number;
}

/** Every call of a session that has no outcome yet: those of the reply in hand, and those that outlived their run. */
export function jobsOf(state: SessionState): Job[] {
  return [...openCalls(state.run), ...(state.jobs?.values() ?? [])];
}

export function childOf({ children }: SessionTree, { child }: Job): SessionTree | undefined {
  return child && children?.get(child.sessionId);
}

/** The tree's sessions, outermost first. */
export function* sessionsIn(tree: SessionTree): Generator<SessionState> {
  yield tree.state;
  for (const child of tree.children?.values() ?? []) yield* sessionsIn(child);
}

export function pendingCall(job: Job): PendingCall {
  return { callId: job.part.id, name: job.part.name, input: inputOf(job) };
}

/** What one call waits for, unless that has been posted, or it waits only for its turn or its child. */
export function waitingOf({ sessionId, posts }: SessionState, job: Job): Waiting | undefined {
  const { part, wait, approval } = job as OpenCall;
  if (approval?.state === 'asked') {
    if (posts?.decisions.has(part.id)) return undefined;
    // Asked again, it has a new id, so that an answer to the earlier question does not fit.
    const callId = approval.asks > 1 ? `${part.id}_${approval.asks}` : part.id;
    const call = { callId, name: part.name, input: inputOf(job) };
    return { sessionId, job, call, needs: 'decision', expiresAt: approval.expiresAt ?? Infinity };
  }
  if (!wait || posts?.outcomes.has(part.id)) return undefined;
  return { sessionId, job, call: pendingCall(job), needs: 'result', expiresAt: wait.expiresAt ?? Infinity };
}

/** What some of a session's calls wait for, there and in their children. Those that need a decision come first. */
export function waitingIn(tree: SessionTree, jobs: readonly Job[] = liveJobsOf(tree.state)): Waiting[] {
  const all = jobs.flatMap((job) => {
    const child = childOf(tree, job);
    return child ? waitingIn(child) : (waitingOf(tree.state, job) ?? []);
  });
  return [...all.filter(({ needs }) => needs === 'decision'), ...all.filter(({ needs }) => needs === 'result')];
}

/** Whether a stop or a person's message is stored, which denies every call that still waits for a decision. */
export function takesNoDecisions({ run, posts }: SessionState): boolean {
  const isFromPerson = ({ messageId, unattended, notBefore = 0 }: QueuedMessage): boolean =>
    !unattended && notBefore <= Date.now() && !posts?.stoppedMessages.has(messageId);
  return run.stopped || [...(posts?.messages.values() ?? [])].some(isFromPerson);
}

function liveJobsOf(state: SessionState): Job[] {
  return state.run.stopped ? [...(state.jobs?.values() ?? [])] : jobsOf(state);
}

/**
 * The calls whose outcome is unknown. If `abandoned`, nobody is working on the calls in flight, so they are among them.
 * If `isLeft`, the session is a child that its parent no longer waits for, so its jobs are too, and the calls whose
 * posted result it never took up.
 */
export function unknownIn(tree: SessionTree, abandoned: boolean, isLeft: boolean = false): PendingCall[] {
  const { run, posts, jobs, unknown } = tree.state;
  const inHand = (run.calls ?? []).flatMap((call) => {
    const { result, attempts, wait, child } = call;
    if (result) return [...(result.status === 'unknown' ? [pendingCall(call)] : []), ...(result.unknown ?? [])];
    return abandoned && attempts > 0 && !child && (!wait || run.stopped || isLeft) ? [pendingCall(call)] : [];
  });
  const inChildren = jobsOf(tree.state).flatMap((job) => {
    const child = childOf(tree, job);
    return child ? unknownIn(child, abandoned, isLeft || (run.stopped && !jobs?.has(job.part.id))) : [];
  });
  const byId = new Map([...unknown.list(), ...inHand, ...inChildren].map((call) => [call.callId, call]));
  return [...byId.values()].filter(({ callId }) => isLeft || !(posts?.outcomes.has(callId) || jobs?.has(callId)));
}

/** The usage of every run and every child. */
export function usageIn(tree: SessionTree): Usage {
  let { usage } = tree.state;
  for (const child of tree.children?.values() ?? [])
    usage = addUsage(usage, uncountedUsage(tree.state, child) ?? NO_USAGE);
  return usage;
}

/** What a child has stored and its parent has not, because a crash came between their two writes. */
export function uncountedUsage(parent: SessionState, child: SessionTree): Usage | undefined {
  const spent = usageIn(child);
  const counted = parent.childUsage?.get(child.state.sessionId) ?? NO_USAGE;
  const missing = usageSince(counted, spent);
  return Object.values(missing).some((figure) => figure > 1e-12) ? missing : undefined;
}

/** What has been spent between two sums. */
export function usageSince(earlier: Usage, later: Usage): Usage {
  const keys = Object.keys(NO_USAGE) as (keyof Usage)[];
  return Object.fromEntries(keys.map((key) => [key, Math.max(0, later[key] - earlier[key])])) as unknown as Usage;
}

/** Whether the session has begun a run that is not over. */
export function isUnfinished({ run }: SessionState): boolean {
  return run.number > 0 && !isOver(run.ending);
}

/** Whether the session has a run that is unfinished, and is not merely the start of a fork. */
export function isUnderWay(state: SessionState): boolean {
  return isUnfinished(state) && state.run.ending?.reason !== 'forked';
}
