import * as z from 'zod/mini';
import type { CallOutcome, Post } from '../journal/entry.js';
import { isChild, rootOf } from '../journal/keys.js';
import type { QueuedMessage } from '../journal/posts.js';
import type { SessionState } from '../journal/session-state.js';
import { LoopwrightError } from '../support/errors.js';
import { isObject } from '../support/json.js';
import { misuse } from '../support/options.js';
import { printable } from '../support/text.js';
import { dueWork } from './due.js';
import { editedInput } from './edited-input.js';
import type { Journals } from './journals.js';
import { isRedelivery } from './message.js';
import {
  isUnfinished,
  jobsOf,
  sessionsIn,
  takesNoDecisions,
  unknownIn,
  type Waiting,
  waitingIn,
  waitingOf,
} from './tree.js';

/**
 * A person's decision on one call. The model is shown the reason for a denial. With `input`, the call is approved with
 * that input in place of the model's.
 */
export type Decision = boolean | { readonly deny: string } | { readonly input: object };

export const decisionSchema: z.ZodMiniType<Decision> = z.union(
  [z.boolean(), z.strictObject({ deny: z.string() }), z.strictObject({ input: z.custom<object>(isObject) })],
  'expected true, false, { deny } or { input }',
);

export function unknownSession(sessionId: string): LoopwrightError {
  return new LoopwrightError(
    'unknown_session',
    `sessionId: there is no session "${printable(sessionId)}". One is kept if the run is given a sessionId, or the loop a store`,
  );
}

/** Queues a message, unless the session has had it. If it may `steer`, it joins the run that is under way. */
export function postMessage(
  journals: Journals,
  owner: string,
  sessionId: string,
  message: Omit<QueuedMessage, 'type' | 'steers'>,
  steer: boolean,
): Promise<boolean> {
  refuseChild(owner, sessionId);
  return journals.post(sessionId, (state) => {
    if (isRedelivery(owner, state, message)) return undefined;
    const joins = steer && isUnfinished(state) && !state.run.stopped && !(state.run.ending && message.unattended);
    return { type: 'message', ...message, steers: joins ? state.run.number : undefined };
  });
}

export async function postDecision(
  journals: Journals,
  sessionId: string,
  callId: string,
  decision: Decision,
): Promise<void> {
  const edit = isObject(decision) && 'input' in decision ? await editedInput(decision.input as object) : undefined;
  return postAnswer(journals, sessionId, callId, 'a decision', (state) => {
    const open = takesNoDecisions(state) ? [] : jobsOf(state).map((job) => waitingOf(state, job));
    const asked = open.find((waiting) => waiting?.needs === 'decision' && waiting.call.callId === callId);
    if (!asked || asked.expiresAt <= Date.now()) return undefined;

    const post = { type: 'decision', callId: asked.job.part.id } as const;
    if (typeof decision === 'boolean') return { ...post, approved: decision };
    if ('deny' in decision) return { ...post, approved: false, reason: decision.deny.toWellFormed() };
    return { ...post, approved: true, input: edit?.(state, asked.call.name) };
  });
}

export function postOutcome(
  journals: Journals,
  sessionId: string,
  callId: string,
  outcome: CallOutcome,
): Promise<void> {
  return postAnswer(journals, sessionId, callId, 'a result', (state) => {
    if (state.posts?.outcomes.has(callId)) return undefined;
    const job = jobsOf(state).find(({ part }) => part.id === callId);
    if (!job) {
      const call = unknownIn({ state, children: undefined }, false).find((one) => one.callId === callId);
      return call && { type: 'outcome', callId, name: call.name, outcome };
    }
    // A call that has started takes its result early, before it waits, and late, when it would be unknown.
    const isWaiting = job.wait !== undefined && (job.wait.expiresAt ?? Infinity) > Date.now();
    const hasStarted = job.attempts > 0 && !job.child && !job.wait?.onExpiry;
    return isWaiting || hasStarted ? { type: 'outcome', callId, name: job.part.name, outcome } : undefined;
  });
}

/** Stops a message's run or, without one, the run that is unfinished or next. Resolves to whether there was any. */
export function postStop(journals: Journals, sessionId: string, messageId: string | undefined): Promise<boolean> {
  return journals.post(sessionId, (state) => {
    if (state.length === 0) throw unknownSession(sessionId);
    const { run, posts, jobs } = state;
    const stopRun = isUnfinished(state) ? ({ type: 'stop', run: run.number } as const) : undefined;
    if (messageId !== undefined) {
      if (posts?.messages.has(messageId)) return { type: 'stop', messageId };
      return state.runOf(messageId) === run.number ? stopRun : undefined;
    }
    const next = dueWork({ state, children: undefined });
    if (next?.type === 'message' && !stopRun) return { type: 'stop', messageId: next.message.messageId };
    return stopRun ?? ([...(jobs?.values() ?? [])].some(({ quiet }) => !quiet) ? { type: 'stop' } : undefined);
  });
}

/** For a new message, denies every call of the session's children that waits for a decision. */
export async function denyInChildren(journals: Journals, sessionId: string): Promise<void> {
  await denyUndecided(journals, waitingIn(await journals.readTree(sessionId)));
}

/** For a new message, denies those of these calls that need a decision. Resolves to `false` if one has had it since. */
export async function denyUndecided(journals: Journals, calls: readonly Waiting[]): Promise<boolean> {
  let deniedAll = true;
  for (const { needs, sessionId, job } of calls) {
    if (needs !== 'decision') continue;
    const denial = {
      type: 'decision',
      callId: job.part.id,
      approved: false,
      reason: 'A new message came first.',
    } as const;
    const isUndecided = (state: SessionState): boolean =>
      jobsOf(state).some((one) => one.part.id === denial.callId && waitingOf(state, one)?.needs === 'decision');
    if (!(await journals.post(sessionId, (state) => (isUndecided(state) ? denial : undefined)))) deniedAll = false;
  }
  return deniedAll;
}

/** For a `catch` that lets a late answer pass. */
export function ifNotPending(error: unknown): void {
  if ((error as LoopwrightError | undefined)?.code !== 'not_pending') throw error;
}

export function refuseChild(owner: string, sessionId: string): void {
  if (!isChild(sessionId)) return;
  throw misuse(owner, `sessionId: it is a subagent's session. Use its parent's, "${printable(rootOf(sessionId))}"`);
}

/** Posts to whichever session of a family has the call. Each call belongs to one journal, so the first answer wins. */
async function postAnswer(
  journals: Journals,
  sessionId: string,
  callId: string,
  answer: string,
  postFor: (state: SessionState) => Post | undefined,
): Promise<void> {
  const tree = await journals.readTree(rootOf(sessionId));
  if (tree.state.length === 0) throw unknownSession(sessionId);
  const owner = [...sessionsIn(tree)].find((state) => postFor(state));
  const isCancelled = takesNoDecisions(tree.state) && answer === 'a decision';
  if (owner && !isCancelled && (await journals.post(owner.sessionId, postFor))) return;
  const problem = `The session "${printable(sessionId)}" has no call "${printable(callId)}" that waits for ${answer}`;
  throw new LoopwrightError('not_pending', problem);
}
