import type { CallResult } from '../journal/entry.js';
import { expiredResult, lateResultText, outcomeResult } from '../journal/results.js';
import type { Job } from '../journal/run-state.js';
import { unknownCallsNote } from '../policies/repeat-guard.js';
import { jobDueAt } from '../sessions/due.js';
import { clip } from '../support/text.js';
import type { ActiveRun } from './active-run.js';
import { continueChild } from './child.js';

/** The message of a run that begins because a job from an earlier one has ended. */
export const JOB_ENDED = 'A call that you made earlier is no longer waiting.';

export function hasNews({ state }: ActiveRun): boolean {
  return Boolean(state.posts?.outcomes.size || state.jobs?.size || state.unknown.mayHaveUntold) && !state.run.wrapUp;
}

export function hasUntoldOutcome({ state }: ActiveRun): boolean {
  return Boolean(state.posts?.outcomes.size) && !state.run.wrapUp;
}

/** Tells the model what has become of calls that already have a result, and of unknown ones that its prompt has lost. */
export async function tellNews(run: ActiveRun): Promise<void> {
  const { state, config } = run;
  const tell = (name: string, callId: string, result: CallResult): void => {
    const text = clip(lateResultText(name, callId, result), config.maxResultChars);
    run.tell(result.status === 'unknown' ? 'expired' : 'outcome', text, { callId, unknown: result.unknown });
  };
  for (const { name, callId, outcome } of state.posts?.outcomes.values() ?? []) {
    tell(name, callId, outcomeResult(name, outcome, 'resolved'));
  }
  for (const job of state.jobs?.values() ?? []) {
    const result = await resultIfDue(run, job);
    if (result) tell(job.part.name, job.part.id, result);
  }
  const untold = state.unknown.untold();
  if (untold.length > 0) run.tell('unknown', unknownCallsNote(untold));
}

async function resultIfDue(run: ActiveRun, job: Job): Promise<CallResult | undefined> {
  if (job.child) {
    const { sessionId } = job.child;
    run.children = (run.children ?? new Map()).set(sessionId, await run.reading(run.loop.journals.readTree(sessionId)));
  }
  if (jobDueAt(run, job) > Date.now() || run.state.posts?.outcomes.has(job.part.id)) return undefined;
  if (!job.child) return expiredResult(job);
  const result = await continueChild(run, job);
  run.scope.throwIfAborted();
  return result;
}
