import type { PendingCall } from '../journal/ending.js';
import type { CallResult, RunMessage } from '../journal/entry.js';
import { expiredResult, lateResultText, outcomeResult } from '../journal/results.js';
import type { Job } from '../journal/run-state.js';
import { userMessage } from '../model/message.js';
import { unknownCallsNote } from '../policies/repeat-guard.js';
import { jobDueAt } from '../sessions/due.js';
import { pendingCall } from '../sessions/tree.js';
import { capped } from '../tool/output.js';
import type { ActiveRun } from './active-run.js';
import { afterCall } from './after-call.js';
import { continueChild } from './child.js';
import { tell } from './tell.js';

/** The message of a run that begins because a job from an earlier one has ended. */
export const JOB_ENDED: RunMessage = {
  content: userMessage('A call that you made earlier is no longer waiting.').content,
  unattended: true,
};

export function hasLateResults({ state, parent }: ActiveRun): boolean {
  const mayHave = state.posts?.outcomes.size || state.jobs?.size || state.unknown.mayHaveUntold;
  return Boolean(mayHave || (parent && state.run.iterations === 0)) && !state.run.wrapUp;
}

export function hasUntoldOutcome({ state }: ActiveRun): boolean {
  return Boolean(state.posts?.outcomes.size) && !state.run.wrapUp;
}

/** Tells the model what has become of calls that already have a result, and of unknown ones that its prompt has lost. */
export async function tellLateResults(run: ActiveRun): Promise<void> {
  const { state, config } = run;
  const tellResult = async (call: PendingCall, given: CallResult): Promise<void> => {
    const { name, callId } = call;
    const result = await afterCall(run, call, given);
    run.scope.throwIfAborted();
    const told = lateResultText(name, callId, { ...result, output: result.whole ?? result.output });
    const { output: text, whole } = capped(told, config.maxResultChars);
    tell(run, result.status === 'unknown' ? 'expired' : 'outcome', text as string, {
      callId,
      whole,
      unknown: result.unknown,
    });
  };
  for (const { name, callId, outcome } of state.posts?.outcomes.values() ?? []) {
    const { input = {} } = state.unknown.list().find((call) => call.callId === callId) ?? {};
    await tellResult({ callId, name, input }, outcomeResult(name, outcome, 'resolved'));
  }
  for (const job of state.jobs?.values() ?? []) {
    const result = await resultIfDue(run, job);
    if (result) await tellResult(pendingCall(job), result);
  }
  const untold = state.unknown.untold();
  if (untold.length > 0) tell(run, 'unknown', unknownCallsNote(untold));
  const unknown = inheritedUnknownCalls(run);
  if (unknown.length > 0) tell(run, 'unknown', unknownCallsNote(unknown), { unknown });
}

/** A subagent begins with those unchecked calls of the runs above it that it could repeat. */
function inheritedUnknownCalls({ parent, state, config }: ActiveRun): PendingCall[] {
  const calls = new Map<string, PendingCall>();
  for (let outer = state.run.iterations === 0 ? parent : undefined; outer; outer = outer.parent) {
    for (const call of outer.state.unknown.unchecked())
      if (config.tools.has(call.name) && !state.unknown.equalTo(call)) calls.set(call.callId, call);
  }
  return [...calls.values()];
}

async function resultIfDue(run: ActiveRun, job: Job): Promise<CallResult | undefined> {
  if (job.child) {
    const { sessionId } = job.child;
    run.children = (run.children ?? new Map()).set(
      sessionId,
      await run.journal.reading(run.loop.journals.readTree(sessionId)),
    );
  }
  if (jobDueAt(run, job) > Date.now() || run.state.posts?.outcomes.has(job.part.id)) return undefined;
  if (!job.child) return expiredResult(job);
  const result = await continueChild(run, job);
  run.scope.throwIfAborted();
  return result;
}
