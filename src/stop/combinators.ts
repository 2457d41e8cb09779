import * as z from 'zod/mini';
import { checkOptions } from '../support/options.js';
import {
  checkOver,
  conditionsOption,
  membersOf,
  nudgeOf,
  type StopCondition,
  stops,
  type Verdict,
  type Watcher,
} from './condition.js';

const someConditions = conditionsOption.check(z.minLength(1, 'expected at least one condition'));

/** Stops when any member does, under that member's name. */
export function anyOf<Name extends string, View, Step>(
  ...conditions: readonly StopCondition<Name, View, Step>[]
): StopCondition<Name, View, Step> {
  checkOptions('anyOf', someConditions, conditions);
  return {
    name: (conditions[0] as StopCondition<Name, View, Step>).name,
    members: membersOf(conditions),
    deadlineMs: Math.min(...conditions.map(deadlineOf)),
    ...combine(conditions, (verdicts) => verdicts.find(stops) ?? verdicts.find(nudgeOf)),
  };
}

/**
 * Stops, as `all_of`, when every member does. It nudges when every member either stops or nudges. It interrupts calls
 * in flight only if every member has a deadline.
 */
export function allOf<View, Step>(
  ...conditions: readonly StopCondition<string, View, Step>[]
): StopCondition<'all_of', View, Step> {
  checkOptions('allOf', someConditions, conditions);
  const decide = (verdicts: readonly Verdict[]): Verdict => {
    if (!verdicts.every(Boolean)) return false;
    const details = verdicts.map((verdict, index) => (typeof verdict === 'string' ? verdict : conditions[index]?.name));
    return verdicts.find(nudgeOf) ?? details.join('; and ');
  };
  return {
    name: 'all_of',
    deadlineMs: Math.max(...conditions.map(deadlineOf)),
    ...combine(conditions, decide),
  };
}

/** Stops, as `not_<name>`, whenever `condition` would not. Mostly of use inside `allOf`. */
export function not<Name extends string, View, Step>(
  condition: StopCondition<Name, View, Step>,
): StopCondition<`not_${Name}`, View, Step> {
  checkOptions('not', someConditions, [condition]);
  return { name: `not_${condition.name}`, ...combine([condition], ([verdict]) => !stops(verdict)) };
}

function deadlineOf({ deadlineMs = Infinity }: Pick<StopCondition, 'deadlineMs'>): number {
  return deadlineMs;
}

function combine<View, Step>(
  conditions: readonly StopCondition<string, View, Step>[],
  decide: (verdicts: readonly Verdict[]) => Verdict,
): Pick<StopCondition<string, View, Step>, 'tools' | 'over' | 'watch'> {
  const over = conditions.find((condition) => condition.over)?.over;
  checkOver('anyOf or allOf', over, conditions);
  const watch = (): Watcher<View, Step> => {
    const watchers = conditions.map((condition) => condition.watch());
    return {
      step(step: Step): void {
        for (const watcher of watchers) watcher.step?.(step);
      },
      async check(view: View): Promise<Verdict> {
        return decide(await Promise.all(watchers.map(async (watcher) => watcher.check(view))));
      },
    };
  };
  return { tools: conditions.flatMap(({ tools = [] }) => tools), over, watch };
}
