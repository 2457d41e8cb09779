import type { CallResult } from '../journal/entry.js';
import { deniedResult, expiredResult, outcomeResult } from '../journal/results.js';
import { type OpenCall, openCalls } from '../journal/run-state.js';
import type { SessionState } from '../journal/session-state.js';
import { textOf } from '../model/message.js';
import { pendingCall, waitingOf } from '../sessions/tree.js';
import type { ActiveRun } from './active-run.js';
import { afterCall } from './after-call.js';
import { observe } from './observe.js';

const NOT_APPROVED_IN_TIME: CallResult = {
  status: 'denied',
  output: 'Not run: nobody approved it in time.',
  cause: 'expired',
};

/** Whether a decision or a result has been posted for an open call, or one is overdue. */
export function hasAnswers({ state }: ActiveRun): boolean {
  const isAnswered = (call: OpenCall): boolean =>
    !call.result &&
    Boolean(state.posts?.decisions.has(call.part.id) || postedResult(state, call) || overdueResult(state, call));
  const mayHave = state.posts !== undefined || state.run.calls?.some(isWaiting);
  return Boolean(mayHave && state.run.calls?.some(isAnswered));
}

function isWaiting({ wait, approval }: OpenCall): boolean {
  return wait !== undefined || approval !== undefined;
}

/** Gives the open calls what has been posted for them, and expires those that are overdue. */
export async function takeAnswers(run: ActiveRun): Promise<void> {
  const { state } = run;
  for (const call of openCalls(state.run)) {
    const decision = state.posts?.decisions.get(call.part.id);
    const result = postedResult(state, call) ?? overdueResult(state, call);
    const seen = result && (await afterCall(run, pendingCall(call), result));
    run.scope.throwIfAborted();
    if (seen) observe(run, call.part, seen);
    else if (decision) run.record({ type: 'approval', callId: call.part.id, state: 'granted', input: decision.input });
  }
}

/** The result that a post has given a call. */
export function postedResult({ posts }: SessionState, { part }: OpenCall): CallResult | undefined {
  const posted = posts?.outcomes.get(part.id);
  if (posted) return outcomeResult(part.name, posted.outcome, 'resolved');
  const decision = posts?.decisions.get(part.id);
  return decision && !decision.approved ? deniedResult(decision.reason) : undefined;
}

function overdueResult(state: SessionState, call: OpenCall): CallResult | undefined {
  const waiting = waitingOf(state, call);
  if (!waiting || waiting.expiresAt > Date.now()) return undefined;
  return waiting.needs === 'decision' ? NOT_APPROVED_IN_TIME : expiredResult(call);
}

/** Records a message that joins the run once its current tools are over. */
export function recordSteering(
  run: ActiveRun,
  text: string,
  messageId: string | undefined,
  unattended?: boolean,
): void {
  // By the time that it is delivered, a handoff may have brought other hooks.
  const unchecked = run.config.hooks.beforeRun.length > 0 || run.config.transfers.length > 0 || undefined;
  run.record({ type: 'steer', text, messageId, unattended, unchecked });
}

/** Takes the messages that were sent to this run. None overtakes a person's message that needs a run of its own. */
export function takeSteering(run: ActiveRun): void {
  const { posts, run: current } = run.state;
  for (const { messageId, content, unattended, steers, notBefore = 0 } of posts?.inOrder() ?? []) {
    // A stop is for what the person has said, and leaves a reminder to its own run.
    if (notBefore > Date.now() || (unattended && current.stopped) || posts?.stoppedMessages.has(messageId)) continue;
    const joins = steers === current.number && content.every(({ type }) => type === 'text');
    if (joins) recordSteering(run, textOf(content), messageId, unattended);
    else if (!unattended) return;
  }
}

/** Whether steering keeps a run from ending with its answer. A post is left queued if no model call could follow. */
export async function goesOnForSteering(run: ActiveRun): Promise<boolean> {
  const { posts, inbox } = run.state;
  const isAtLimit = !inbox && posts?.messages.size && (await run.conditions.checkAll()).stops.length > 0;
  return !isAtLimit && run.deliverSteering();
}
