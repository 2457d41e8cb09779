import { addUsage, NO_USAGE } from '../model/usage.js';
import { membersOf, type StopCondition } from '../stop/condition.js';
import type { GuardVerdict } from '../stop/guard.js';
import { earliestDeadline } from '../stop/limits.js';
import { RunGuard } from '../stop/run-guard.js';
import type { DryRun } from './dry-run.js';
import type { SketchedStep } from './sketch.js';

type Moment = NonNullable<DryRun['stop']>['at'];

/** Gives hand-written iterations to a guard, on a clock that moves by their durations, until it says stop. */
export async function walkSketch(
  conditions: readonly StopCondition[],
  context: unknown,
  sketch: readonly SketchedStep[],
): Promise<DryRun> {
  let now = 0;
  const guard = new RunGuard(conditions, { task: 'The task', sessionId: 'sketch', context, dryClock: () => now });
  const deadlineMs = earliestDeadline(membersOf(conditions))?.ms ?? Infinity;
  const nudges: { iterations: number; text: string }[] = [];
  let stop: DryRun['stop'];

  const goesOn = (at: Moment, verdict: GuardVerdict): boolean => {
    const { iterations } = guard;
    nudges.push(...verdict.nudges.map((text) => ({ iterations, text })));
    stop = verdict.stop && { ...verdict.stop, iterations, at };
    return !stop;
  };
  const take = async ({ step, durationMs }: SketchedStep): Promise<boolean> => {
    const { final, ...reply } = step;
    if (reply.calls?.length && !goesOn('before-tools', await guard.beforeTools(reply))) return false;
    now = Math.min(now + durationMs, deadlineMs);
    return now < deadlineMs ? goesOn('before-model', await guard.step(step)) : goesOn('deadline', await guard.check());
  };

  if (goesOn('before-model', await guard.check())) for (const step of sketch) if (!(await take(step))) break;
  guard.close();

  const whole = sketch.reduce((sum, { step }) => addUsage(sum, step.usage), NO_USAGE);
  const saved = {
    iterations: sketch.length - guard.iterations,
    totalTokens: whole.totalTokens - guard.usage.totalTokens,
    costUsd: whole.costUsd - guard.usage.costUsd,
    elapsedMs: sketch.reduce((sum, { durationMs }) => sum + durationMs, 0) - now,
  };
  return { stop, nudges, saved };
}
