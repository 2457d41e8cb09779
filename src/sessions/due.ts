import { type Pause, waitsForProvider } from '../journal/ending.js';
import type { QueuedMessage } from '../journal/posts.js';
import { type Job, openCalls } from '../journal/run-state.js';
import { setBackSince } from '../support/alarm.js';
import { childOf, isUnderWay, isUnfinished, type SessionTree, sessionsIn, waitingIn, waitingOf } from './tree.js';

/** Something that a session has to do, from the time `at` on. */
export type Work = {
  readonly at: number;
  /** Somebody asked for it with a post. */
  readonly posted: boolean;
  /** It only ends a run, and so needs no model, tool or context. */
  readonly stops: boolean;
} & ({ readonly type: 'continue' | 'jobs' } | { readonly type: 'message'; readonly message: QueuedMessage });

/** What a session is to do now, if no live run has it. */
export function dueWork(tree: SessionTree): Work | undefined {
  const now = Date.now();
  for (const work of workIn(tree)) if (work.at <= now) return work;
  return undefined;
}

/** What is due now or, failing that, next. `undefined` if nothing will be without a post. */
export function nextWork(tree: SessionTree): Work | undefined {
  return (
    dueWork(tree) ?? [...workIn(tree)].filter(({ at }) => at < Infinity).sort((one, other) => one.at - other.at)[0]
  );
}

/** The most urgent comes first. */
function* workIn(tree: SessionTree): Generator<Work> {
  const { state } = tree;
  const { run, posts, jobs } = state;
  const reason = run.ending?.reason;
  const isBusy = isUnderWay(state);
  if (isUnfinished(state))
    yield { type: 'continue', at: continueAt(tree), posted: isAnswered(tree), stops: run.stopped };

  for (const message of posts?.inOrder() ?? []) {
    const stops = posts?.stoppedMessages.has(message.messageId) === true;
    // Only a person's message ends a wait for others. Nothing overtakes a run that will go on by itself.
    if (isBusy && (stops || message.unattended || (reason !== 'approval' && reason !== 'waiting'))) continue;
    yield { type: 'message', message, at: stops ? 0 : (message.notBefore ?? 0), posted: true, stops };
  }
  for (const job of (!isBusy && jobs?.values()) || []) {
    if (!job.quiet) yield { type: 'jobs', at: jobDueAt(tree, job), posted: isJobAnswered(tree, job), stops: false };
  }
}

/** When the latest run, which is unfinished, can go on. */
function continueAt(tree: SessionTree): number {
  const { run } = tree.state;
  const pause = run.ending as Pause | undefined;
  if (!pause || run.stopped || pause.reason === 'suspended') return 0;
  // Once the clock has been set back, nobody can tell how much of the wait is left, and to ask early does no harm.
  if (waitsForProvider(pause)) return isAnswered(tree) || setBackSince(tree.state.workedAt) ? 0 : pause.resumeAt;
  return Math.min(...openCalls(run).map((call) => jobDueAt(tree, call)));
}

/** When a call's wait is over: it has been answered, it expires, or its child can go on. */
export function jobDueAt(tree: SessionTree, job: Job): number {
  const child = childOf(tree, job);
  if (child) return isUnfinished(child.state) ? continueAt(child) : 0;
  return isJobAnswered(tree, job) ? 0 : (waitingOf(tree.state, job)?.expiresAt ?? Infinity);
}

/** Whether a post waits for the latest run, or for one of its children. */
export function isAnswered(tree: SessionTree): boolean {
  const { run } = tree.state;
  return run.stopped || openCalls(run).some((call) => isJobAnswered(tree, call));
}

function isJobAnswered(tree: SessionTree, job: Job): boolean {
  const child = childOf(tree, job);
  const { posts } = tree.state;
  if (child) return isUnfinished(child.state) && isAnswered(child);
  return Boolean(posts?.decisions.has(job.part.id) || posts?.outcomes.has(job.part.id));
}

/** Why a run whose open calls all wait has to pause. A child's reason is its parent's too. */
export function pauseOf(tree: SessionTree): Pause {
  const calls = openCalls(tree.state.run);
  const all = waitingIn(tree, calls);
  const dueAt = Math.min(...calls.map((call) => jobDueAt(tree, call)));
  const resumeAt = Math.max(dueAt, Date.now());
  if (all.length === 0) {
    const inChild = [...sessionsIn(tree)].map(({ run }) => run.ending).findLast(waitsForProvider);
    if (dueAt === 0) return { status: 'paused', reason: 'suspended' };
    return { status: 'paused', reason: 'rate_limited', ...inChild, resumeAt };
  }
  const waits = { pending: all.map(({ call }) => call), ...(dueAt < Infinity && { resumeAt }) };
  const waiting = all.filter(({ needs }) => needs === 'result').map(({ call }) => call.callId);
  if (waiting.length === all.length) return { status: 'paused', reason: 'waiting', ...waits };
  return { status: 'paused', reason: 'approval', ...waits, ...(waiting.length > 0 && { waiting }) };
}

/** The ending to report for a session whose next message has to wait. */
export function queuedEnding(tree: SessionTree): Pause {
  const { ending } = tree.state.run;
  if (ending?.status === 'paused') return ending;
  return { status: 'paused', reason: 'waiting', pending: [], resumeAt: Math.max(nextWork(tree)?.at ?? 0, Date.now()) };
}
