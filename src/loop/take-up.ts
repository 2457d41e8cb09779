import type { Ending } from '../journal/entry.js';
import type { SessionState } from '../journal/session-state.js';
import type { Iteration } from '../stop/views.js';
import { LoopwrightError } from '../support/errors.js';
import { misuse } from '../support/options.js';
import { printable } from '../support/text.js';
import type { ActiveRun } from './active-run.js';
import { closeOpenCalls, observe } from './observe.js';
import { failed, type Outcome } from './result.js';
import type { Decision, Task } from './task.js';

const NO_DECISIONS: ReadonlyMap<string, Decision> = new Map();

export function unknownSession(sessionId: string): LoopwrightError {
  return new LoopwrightError(
    'unknown_session',
    `sessionId: there is no session "${printable(sessionId)}". One is kept if the run is given a sessionId, or the loop a store`,
  );
}

/** Throws unless the session exists, and has the message. */
export function checkResumable({ sessionId, length, runStarts }: SessionState, messageId: string | undefined): void {
  if (length === 0) throw unknownSession(sessionId);
  if (messageId === undefined || runStarts?.has(messageId)) return;
  throw misuse('resume', `messageId: the session has no message "${printable(messageId)}"`);
}

/** Whether a task is about the session's latest run, and not the start of a new one. */
export function continuesRun({ state }: ActiveRun, task: Task): boolean {
  return task.type === 'resume' || state.knows(task.messageId);
}

/** Whether a run waits only to be taken up: it crashed, was suspended, or is past its rate limit. */
export function isDue(ending: Ending | undefined): boolean {
  if (ending?.status !== 'paused') return ending === undefined;
  return ending.reason === 'suspended' || (ending.reason === 'rate_limited' && ending.resumeAt <= Date.now());
}

/** The latest run's ending, if the task can add nothing to it. */
export function settledEnding(run: ActiveRun, task: Task): Ending | undefined {
  const { ending } = run.state.run;
  if (isDue(ending)) return undefined;
  if (task.type === 'run') return ending;
  if (ending?.status === 'failed') return task.retryFailed ? undefined : ending;
  if (ending?.status !== 'paused') return ending;
  if (ending.reason !== 'approval' || run.scope.aborted || run.requestedEnding?.status === 'stopped') return undefined;
  return ending.pending.some(({ callId }) => task.approvals.has(callId)) ? undefined : ending;
}

/** Begins a run, after ending the one before it if that was left unfinished. */
export function beginRun(run: ActiveRun, task: Task & { type: 'run' }): void {
  const { state } = run;
  if (state.length > 0 && (state.run.ending?.status ?? 'paused') === 'paused') {
    run.startClock(state.run.elapsedMs);
    closeOpenCalls(run, 'a new message came first');
    const { ending } = failed('superseded', 'A new message took the session over');
    run.record({ type: 'end', at: Date.now(), ending });
    run.startClock(0);
  }
  run.watch([]);
  run.record({ ...task, at: Date.now() });
}

/** Claims the latest run, which shuts out its former writer. Returns an outcome if the run is not to go on. */
export function claimRun(run: ActiveRun, task: Task, iterations: readonly Iteration[]): Outcome | undefined {
  const current = run.state.run;
  const { ending, crashes } = current;
  run.startClock(current.elapsedMs);
  run.watch(iterations);
  run.record({ type: 'claim', at: Date.now() });
  if (!ending && crashes >= run.config.maxCrashes) {
    return failed('crash_loop', new Error(`The run was left unfinished ${crashes + 1} times without progress`));
  }
  if (ending?.status === 'failed' && run.state.prompt.messages.at(-1)?.role === 'assistant') {
    run.tell('retry', 'That attempt failed. Please try again.');
  }

  const approvals = task.type === 'resume' ? task.approvals : NO_DECISIONS;
  for (const { part, approval, result } of current.calls ?? []) {
    const decision = approvals.get(part.id);
    if (decision === undefined || approval !== 'asked' || result) continue;
    if (decision === true) run.record({ type: 'approval', callId: part.id, state: 'granted' });
    else
      observe(run, part, { status: 'denied', output: `Denied by the user. ${decision ? decision.deny : ''}`.trim() });
  }
  return undefined;
}
