import { amount, checkOptions, count, identifier } from '../support/options.js';
import { type Budget, overBudget } from './budget.js';
import { type StopCondition, stopCondition } from './condition.js';
import type { Iteration, Progress, RunView } from './views.js';

const fromZero = count(0);
const fromOne = count(1);

/** Stops after `limit` iterations. The last reply's calls still run. */
export function maxIterations(limit: number): StopCondition<'max_iterations', RunView, unknown> {
  checkOptions('maxIterations', fromZero, limit);
  return iterationLimit(limit, `Reached ${limit} iterations`);
}

/** The cap of a loop that sets none. Whoever meets it may not know that it is there. */
export function defaultMaxIterations(): ReturnType<typeof maxIterations> {
  return iterationLimit(
    10,
    'Reached 10 iterations, the default limit. To raise it, add maxIterations(100) to stopWhen',
  );
}

function iterationLimit(limit: number, detail: string): ReturnType<typeof maxIterations> {
  const check = ({ iterations }: RunView): string | false => iterations >= limit && detail;
  return { ...stopCondition('max_iterations', check), over: 'iterations' };
}

/**
 * Stops after `limitMs` of working time, and interrupts the calls in flight. Time spent paused or dead does not count.
 * Given to a trigger, it counts rounds and countdowns, and does not interrupt a round.
 */
export function timeoutMs(limitMs: number): StopCondition<'timeout', Progress, unknown> {
  checkOptions('timeoutMs', amount, limitMs);
  const check = ({ elapsedMs }: Progress): string | false => elapsedMs >= limitMs && deadlineDetail(limitMs);
  return stopCondition('timeout', check, { deadlineMs: limitMs });
}

/** When a run is stopped even in the middle of a call, and what is reported then. */
export interface Deadline<Name extends string = string> {
  readonly ms: number;
  readonly reason: Name;
  readonly detail: string;
}

export function earliestDeadline<Name extends string>(
  conditions: readonly Pick<StopCondition<Name>, 'name' | 'deadlineMs'>[],
): Deadline<Name> | undefined {
  const ms = Math.min(...conditions.map(({ deadlineMs = Infinity }) => deadlineMs));
  const first = ms < Infinity && conditions.find(({ deadlineMs }) => deadlineMs === ms);
  return first ? { ms, reason: first.name, detail: deadlineDetail(ms) } : undefined;
}

function deadlineDetail(deadlineMs: number): string {
  return `Reached ${deadlineMs} ms of working time`;
}

/**
 * Stops once input and output tokens reach `limit`, or when a reply reports no count. It counts what `maxCost` counts.
 */
export function maxTokens(limit: number): StopCondition<'max_tokens', Progress, unknown> {
  checkOptions('maxTokens', fromZero, limit);
  return budgetCondition('max_tokens', { totalTokens: limit });
}

/**
 * Stops once the cost reaches `limitUsd`, or when a reply has neither a reported cost nor a price.
 *
 * It sums replies, summaries, subagents, what tools, hooks and conditions report, and failed attempts whose usage is
 * known. It is checked before every model call and tool that it covers, so only calls in flight can pass it. Given to
 * a driver, it also holds within a round, unless it is inside `allOf` or `not`.
 */
export function maxCost(limitUsd: number): StopCondition<'max_cost', Progress, unknown> {
  checkOptions('maxCost', amount, limitUsd);
  return budgetCondition('max_cost', { costUsd: limitUsd });
}

function budgetCondition<Name extends string>(name: Name, budget: Budget): StopCondition<Name, Progress, unknown> {
  return { ...stopCondition(name, ({ usage }: Progress) => overBudget(budget, usage)?.detail ?? false), budget };
}

/** Stops after `limit` iterations in a row in which every call failed. */
export function errorThreshold(limit: number): StopCondition<'error_threshold'> {
  checkOptions('errorThreshold', fromOne, limit);
  const condition: StopCondition<'error_threshold'> = stopCondition('error_threshold', {
    initial: () => 0,
    step(streak, { calls, goesOn }) {
      if (goesOn) return streak;
      return calls.length > 0 && calls.every(({ status }) => status !== 'ok') ? streak + 1 : 0;
    },
    check: (streak) => streak >= limit && `Every call failed in ${streak} iterations in a row`,
    saved: { id: 'error_threshold' },
  });
  return { ...condition, over: 'iterations' };
}

/** Stops once a call to the tool `name` has succeeded in this run. The loop must have that tool. */
export function toolCalled(name: string): StopCondition<'tool_called'> {
  checkOptions('toolCalled', identifier, name);
  const condition = stopCondition('tool_called', {
    initial: () => false,
    step: (seen: boolean, { calls }: Iteration) =>
      seen || calls.some((call) => call.name === name && call.status === 'ok'),
    check: (seen) => seen && `Called ${name}`,
    saved: { id: `tool_called ${name}` },
  });
  return { ...condition, over: 'iterations', tools: [name] };
}
