// What a guard costs: alone, and inside each framework.
import assert from 'node:assert/strict';
import { createGuard } from 'loopwright';
import { CONDITIONS, HOSTS, OPTIONS } from '../adapters/guarded.ts';
import { cpuUsEach, type Figures, median, repeat, type Scenario, timed, warmUp } from '../harness/measure.ts';
import { play, RESULT_BYTES } from '../harness/workload.ts';

const SAMPLING_MS = 3000;

/** CPU a step, for a `createGuard` that is given `size` steps and checks twice in each. */
export const alone: Scenario = async (size) => {
  const usage = { inputTokens: 1, outputTokens: 1 };
  const steps = Array.from({ length: size }, (_, i) => ({
    calls: [{ name: 'lookup', input: { i, q: 'q' }, output: `${i}`.padEnd(RESULT_BYTES) }],
    usage,
  }));
  const run = async (): Promise<void> => {
    const guard = createGuard(CONDITIONS, OPTIONS);
    for (const step of steps) {
      await guard.beforeTools(step);
      await guard.step(step);
    }
    assert.deepEqual([guard.stop, guard.iterations], [undefined, size]);
  };
  return { cpuUs: await cpuUsEach(size, run) };
};

/** CPU a step in runs of `size` steps, for a framework with a guard, with idle hooks, and with neither. They take turns. */
export const inHost: Scenario = async (size, subject) => {
  const open = HOSTS[subject.replace('loopwright:', '')] ?? assert.fail(`There is no host "${subject}"`);
  const { plain, hooked, guarded } = await open();
  const sides = Object.entries({ cpuUs: guarded, hookedUs: hooked, hostUs: plain });
  for (const [, run] of sides) await warmUp(() => play(run, { steps: 10 }));
  const round = async (): Promise<Figures> => {
    const figures: Figures = {};
    for (const [name, run] of sides) figures[name] = (await timed(() => play(run, { steps: size }))).cpuUs / size;
    sides.push(...sides.splice(0, 1));
    return figures;
  };
  const rounds = await repeat(round, SAMPLING_MS);
  return Object.fromEntries(
    sides.map(([name]) => [name, median(rounds.map((figures) => figures[name] ?? Number.NaN))]),
  );
};
