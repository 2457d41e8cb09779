import type { CallResult } from '../journal/entry.js';
import { deniedResult, expiredResult, outcomeResult } from '../journal/results.js';
import { type OpenCall, openCalls } from '../journal/run-state.js';
import type { SessionState } from '../journal/session-state.js';
import { textOf } from '../model/message.js';
import { waitingOf } from '../sessions/tree.js';
import type { ActiveRun } from './active-run.js';
import { observe } from './observe.js';

const NOT_APPROVED_IN_TIME: CallResult = {
  status: 'denied',
  output: 'Not run: nobody approved it in time.',
  cause: 'expired',
};

/** Gives the open calls the decisions and results that were posted for them, and expires those that are overdue. */
export function takeAnswers(run: ActiveRun): boolean {
  const { state } = run;
  if (!state.posts && !state.run.calls?.some(({ wait, approval }) => wait ?? approval)) return false;
  const before = state.length;
  for (const call of openCalls(state.run)) {
    const decision = state.posts?.decisions.get(call.part.id);
    const result = postedResult(state, call) ?? overdueResult(state, call);
    if (result) observe(run, call.part, result);
    else if (decision) run.record({ type: 'approval', callId: call.part.id, state: 'granted', input: decision.input });
  }
  return state.length > before;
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

/** Takes the messages that were sent to this run. None overtakes a person's message that needs a run of its own. */
export function takeSteering(run: ActiveRun): void {
  const { posts, run: current } = run.state;
  for (const { messageId, content, unattended, steers, notBefore = 0 } of posts?.inOrder() ?? []) {
    if (notBefore > Date.now() || posts?.stoppedMessages.has(messageId)) continue;
    const joins = steers === current.number && content.every(({ type }) => type === 'text');
    if (joins) run.record({ type: 'steer', text: textOf(content), messageId, unattended });
    else if (!unattended) return;
  }
}
