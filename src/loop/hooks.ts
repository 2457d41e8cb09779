import * as z from 'zod/mini';
import type { FactOf } from '../journal/entry.js';
import { isObject } from '../support/json.js';
import { callback, checkOptions, identifier, text } from '../support/options.js';
import type { ActiveRun } from './active-run.js';
import type { HookStop, Hooks } from './hook-types.js';

export type HookName = keyof Hooks;

/** A loop's hooks, by kind and in order. */
export type HookLists = { readonly [Name in HookName]-?: readonly NonNullable<Hooks[Name]>[] };

const some = z.optional(callback);

export const hooksOption = z.array(
  z.strictObject({ beforeRun: some, beforeModel: some, beforeCall: some, afterCall: some }),
  'expected a list, such as [{ beforeCall }]',
);

export function hookLists(sets: readonly Hooks[] = []): HookLists {
  const listOf = <Name extends HookName>(name: Name): NonNullable<Hooks[Name]>[] =>
    sets.flatMap((set) => (set[name]?.bind(set) as NonNullable<Hooks[Name]> | undefined) ?? []);
  return {
    beforeRun: listOf('beforeRun'),
    beforeModel: listOf('beforeModel'),
    beforeCall: listOf('beforeCall'),
    afterCall: listOf('afterCall'),
  };
}

const stopSchema = z.strictObject({ stop: identifier, detail: z.optional(text) });

/**
 * Waits for a hook, and checks what it returns. A decision that is mistyped throws, since a guardrail that is not
 * understood must not pass for one that has no objection.
 */
export async function askHook<Decision>(
  run: ActiveRun,
  name: HookName,
  schema: z.ZodMiniType<Decision>,
  answer: unknown,
): Promise<Decision | HookStop | undefined> {
  const decision = await run.scope.race(answer);
  // A number is what `list.push(…)` or `count++` leaves behind in a hook that only watches.
  if (!decision || typeof decision === 'number') return undefined;
  return checkOptions<Decision | HookStop>(name, isStop(decision) ? stopSchema : schema, decision);
}

export function isStop(decision: unknown): decision is HookStop {
  return isObject(decision) && decision.stop !== undefined;
}

/** Records that a hook has stopped the run, which ends before it does anything more. */
export function recordStop(run: ActiveRun, hook: FactOf<'hook'>['hook'], { stop, detail }: HookStop): void {
  const reason = String(stop).toWellFormed();
  run.record({
    type: 'hook',
    hook,
    stop: { reason, detail: String(detail ?? `${hook} stopped the run`).toWellFormed() },
  });
}
