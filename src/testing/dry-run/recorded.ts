import type { SessionState } from '../../journal/session-state.js';
import { budgetOf, overBudget } from '../../stop/budget.js';
import { membersOf, type StopCondition } from '../../stop/condition.js';
import { type Stop, StopMonitor } from '../../stop/monitor.js';
import { checkTimeMs, isCarriedUsage, ofType, type Recorded } from '../recording.js';
import { foldWithChecks } from './fold-with-checks.js';
import type { DryRun } from './result.js';
import { uncountedSpending } from './uncounted-spending.js';

/** Folds a whole run into `state`, and checks the conditions on the way until one fires. */
export async function dryRunRecorded<Reason extends string>(
  conditions: readonly StopCondition<Reason>[],
  context: unknown,
  state: SessionState,
  entries: readonly Recorded[],
): Promise<DryRun<Reason>> {
  const monitor = new StopMonitor(conditions);
  const { deadline } = monitor;
  const budget = budgetOf(membersOf(conditions));
  const { signal } = new AbortController();
  const nudges: { iterations: number; text: string }[] = [];
  const folding = foldWithChecks(state, entries);
  const spendingAt = uncountedSpending();
  let told: string[] = [];

  const stopped = ({ reason, detail }: Stop, elapsedMs: number, isDeadline?: true): DryRun<Reason> => {
    const { calls, usage } = state.run;
    const at = isDeadline ? 'deadline' : calls ? 'before-tools' : 'before-model';
    const iterations = state.run.iterations + (calls ? 1 : 0);
    Array.from(folding); // folds the rest of the run
    const saved = {
      iterations: ofType(entries, 'reply').length - iterations,
      totalTokens: state.run.usage.totalTokens - usage.totalTokens,
      costUsd: state.run.usage.costUsd - usage.costUsd,
      elapsedMs: Math.max(0, state.run.elapsedMs - Math.floor(elapsedMs)),
    };
    return { stop: { reason: reason as Reason, detail, iterations, at }, nudges, saved };
  };

  for (const { index, finished, checks } of folding) {
    const { iterations, last, usage, calls } = state.run;
    if (entries[index]?.type === 'claim') monitor.dropHeldNudges();
    if (finished) {
      monitor.step(finished);
      told = [];
    }
    if (checks) {
      const elapsedMs = checkTimeMs(entries, index);
      const found = await monitor.check({
        ...spendingAt(iterations),
        sessionId: state.sessionId,
        context,
        signal,
        iterations,
        last,
        usage,
        elapsedMs,
        get messages() {
          return state.sendableHistory();
        },
      });
      if (found.stops[0]) return stopped(found.stops[0], elapsedMs);
      const due = monitor.nudgesDue(found, told, calls !== undefined);
      told.push(...due);
      nudges.push(...due.map((text) => ({ iterations, text })));
    }

    const next = entries[index + 1];
    const spent = budget && next && needsBudget(state, next) && overBudget(budget, usage);
    if (spent) return stopped(spent, state.run.elapsedMs);
    if (deadline && next && next.ms >= deadline.ms) return stopped(deadline, deadline.ms, true);
  }
  return { stop: undefined, nudges, saved: { iterations: 0, totalTokens: 0, costUsd: 0, elapsedMs: 0 } };
}

/** Whether an entry comes of work that a spent budget forbids even between checks: a retry, a call or a subagent's step. */
function needsBudget({ run }: SessionState, entry: Recorded): boolean {
  if (run.wrapUp) return false;
  if (entry.type === 'intent') return run.calls?.find(({ part }) => part.id === entry.callId)?.attempts === 0;
  if (entry.type === 'usage') return entry.child === undefined ? !run.calls : !isCarriedUsage(entry);
  return entry.type === 'attempt' || entry.type === 'reply';
}
