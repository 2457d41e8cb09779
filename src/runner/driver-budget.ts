// How a driver's budget and its loop's go together.

import type { SharedBudget } from '../journal/entry.js';
import type { SessionState } from '../journal/session-state.js';
import { configOf } from '../loop/handoff.js';
import type { LoopConfig } from '../loop/options.js';
import { type Budget, overBudget } from '../stop/budget.js';
import { membersOf } from '../stop/condition.js';
import { maxCost, maxTokens } from '../stop/limits.js';
import type { RoundCondition } from '../trigger/conditions.js';

const KINDS = [
  { name: 'max_cost', key: 'costUsd', conditionOf: maxCost },
  { name: 'max_tokens', key: 'totalTokens', conditionOf: maxTokens },
] as const;

/**
 * A budget for each run would be spent again in every round. So each of the loop's limits covers all the rounds, unless
 * the driver has its own of that kind.
 */
export function withLoopsBudget(
  given: readonly RoundCondition[],
  budget: Budget = {},
): { readonly stopWhen: RoundCondition[]; readonly ofLoop: SharedBudget['ofLoop'] } {
  const own = membersOf(given);
  const taken = KINDS.filter(({ name, key }) => key in budget && !own.some((condition) => condition.name === name));
  return {
    stopWhen: [...own, ...taken.map(({ key, conditionOf }) => conditionOf(budget[key] as number))],
    ofLoop: taken.length > 0 ? taken.map(({ key }) => key) : undefined,
  };
}

/**
 * Whether a budget ended the rounds, and the loop as it is now would have let the last run go on. A hook's stop, or a
 * condition of the host's own under a budget's name, cannot be asked again.
 */
export function isBudgetLeftToTrigger(
  reason: string | undefined,
  { run, active }: SessionState,
  entry: LoopConfig,
): boolean {
  const { budget = {}, conditions, targetConditions = [] } = configOf(entry, active) ?? entry;
  const isHostsOwn = [...conditions, ...targetConditions].some((each) => each.name === reason && !each.budget);
  return KINDS.some(({ name }) => name === reason) && !run.halt && !isHostsOwn && !overBudget(budget, run.usage);
}
