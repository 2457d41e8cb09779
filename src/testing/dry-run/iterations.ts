import { addUsage, NO_USAGE } from '../../model/usage.js';
import { membersOf, type StopCondition } from '../../stop/condition.js';
import type { GuardVerdict } from '../../stop/guard.js';
import { earliestDeadline } from '../../stop/limits.js';
import { RunGuard } from '../../stop/run-guard.js';
import type { TimedStep } from './read-iterations.js';
import type { DryRun } from './result.js';

type StopPoint = NonNullable<DryRun['stop']>['at'];

/** Gives iterations that a test wrote to a guard, on a clock that moves by their durations, until it says stop. */
export async function dryRunIterations(
  conditions: readonly StopCondition[],
  context: unknown,
  steps: readonly TimedStep[],
): Promise<DryRun> {
  let now = 0;
  const guard = new RunGuard(conditions, { task: 'The task', sessionId: 'sketch', context, dryClock: () => now });
  const deadlineMs = earliestDeadline(membersOf(conditions))?.ms ?? Infinity;
  const nudges: { iterations: number; text: string }[] = [];
  let stop: DryRun['stop'];

  const goesOn = (at: StopPoint, found: GuardVerdict): boolean => {
    const { iterations } = guard;
    nudges.push(...found.nudges.map((text) => ({ iterations, text })));
    stop = found.stop && { ...found.stop, iterations, at };
    return !stop;
  };
  const take = async ({ step, durationMs }: TimedStep): Promise<boolean> => {
    const { final, ...reply } = step;
    if (reply.calls?.length && !goesOn('before-tools', await guard.beforeTools(reply))) return false;
    now = Math.min(now + durationMs, deadlineMs);
    return now < deadlineMs ? goesOn('before-model', await guard.step(step)) : goesOn('deadline', await guard.check());
  };

  if (goesOn('before-model', await guard.check())) for (const step of steps) if (!(await take(step))) break;
  guard.close();

  const whole = steps.reduce((sum, { step }) => addUsage(sum, step.usage), NO_USAGE);
  const saved = {
    iterations: steps.length - guard.iterations,
    totalTokens: whole.totalTokens - guard.usage.totalTokens,
    costUsd: whole.costUsd - guard.usage.costUsd,
    elapsedMs: steps.reduce((sum, { durationMs }) => sum + durationMs, 0) - now,
  };
  return { stop, nudges, saved };
}
