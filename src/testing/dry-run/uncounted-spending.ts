import { Answers } from '../../stop/answers.js';
import type { Spending } from '../../stop/views.js';

/** For each step of one dry run, what lets a condition ask its model. What it spends is no part of the recorded run. */
export function uncountedSpending(): (step: number) => Spending {
  const answers = new Answers();
  return (step) => ({
    canSpend: true,
    reportUsage: async () => true,
    once: (name, ask) => answers.once(name, step, ask, (value) => answers.set(name, step, value)),
  });
}
