import * as z from 'zod/mini';
import type { Json } from '../support/json.js';
import { amount, callback, checkOptions, identifier, misuse, objectWith } from '../support/options.js';
import type { Awaitable } from '../support/scope.js';
import type { Budget } from './budget.js';
import type { Iteration, RunView } from './views.js';

/** `true` stops; a string stops with that `detail`; `{ nudge }` tells the model and goes on; the rest goes on. */
export type Verdict = boolean | string | { readonly nudge: string } | undefined;

/** One condition at work on one run. */
export interface Watcher<View, Step> {
  /** Takes each finished step once, in order. After a restart, a new watcher is given the earlier steps again. */
  readonly step?: (step: Step) => void;
  /** May be called any number of times between steps, so it should change nothing. */
  readonly check: (view: View) => Awaitable<Verdict>;
  /** @internal */
  readonly saving?: Saving | undefined;
}

/** @internal Lets a snapshot hold a built-in condition's state, so that it need not be given every step again. */
export interface Saving {
  /** Names the rule and those of its settings that the state depends on. */
  readonly id: string;
  save(): Json;
  restore(saved: Json): void;
}

/** A named reason to stop. `View` and `Step` are a run and its iterations, or a trigger's session and its rounds. */
export interface StopCondition<Name extends string = string, View = RunView, Step = Iteration> {
  readonly name: Name;
  /** The working time at which it stops the run and interrupts the calls in flight. */
  readonly deadlineMs?: number | undefined;
  /** The usage at which it stops. Given to a driver, this also holds within a round. */
  readonly budget?: Budget | undefined;
  /** The members of an `anyOf`, each of which stops under its own name. */
  readonly members?: readonly StopCondition<Name, View, Step>[];
  /** The tools that it waits for. A loop that lacks one refuses the condition, which could never see that call. */
  readonly tools?: readonly string[] | undefined;
  /** The steps that it counts, if it suits only a loop or only a trigger. The other refuses it. */
  readonly over?: 'iterations' | 'rounds' | undefined;
  readonly watch: () => Watcher<View, Step>;
}

/**
 * A condition that folds steps into a state, so that it costs the same at every step and needs no storage. After a
 * restart, `step` is given the run's steps again, so it should depend on nothing else. `check` should change nothing.
 */
export interface Fold<State, View, Step> {
  /** The state before the first step. */
  readonly initial: () => State;
  /** Returns the next state, which may be the same object, changed. */
  readonly step: (state: State, step: Step) => State;
  readonly check: (state: State, view: View) => Awaitable<Verdict>;
  /** @internal The `id` of its `Saving` and, unless the state is plain JSON, how it becomes that and comes back. */
  readonly saved?: { readonly id: string; save?(state: State): unknown; restore?(saved: never): State } | undefined;
}

/** Options of `stopCondition`. */
export interface ConditionOptions {
  /** The working time at which the condition stops the run, even in the middle of a call. */
  readonly deadlineMs?: number | undefined;
}

export const conditionsOption = z.array(objectWith('a StopCondition, such as maxIterations(10)', 'watch'));

/** The conditions, with each `anyOf` replaced by its members. */
export function membersOf<Name extends string, View, Step>(
  conditions: readonly StopCondition<Name, View, Step>[],
): StopCondition<Name, View, Step>[] {
  return conditions.flatMap((condition) => condition.members ?? [condition]);
}

/** Given the other kind of step, a limit would never fire. */
export function checkOver<View, Step>(
  owner: string,
  steps: StopCondition['over'],
  conditions: readonly StopCondition<string, View, Step>[],
): void {
  const other = membersOf(conditions).find(({ over = steps }) => over !== steps);
  if (!other) return;
  const fitting = steps === 'rounds' ? 'maxRounds(10)' : 'maxIterations(10)';
  throw misuse(owner, `"${other.name}" counts ${other.over}: expected a condition over ${steps}, such as ${fitting}`);
}

const argumentsSchema = z.strictObject({ name: identifier, deadlineMs: z.optional(amount) });
const foldSchema = z.strictObject({
  initial: callback,
  step: callback,
  check: callback,
  saved: z.optional(z.object()),
});

/**
 * Makes a condition from a check, or from a fold over the finished steps. `name` becomes the result's `reason`.
 *
 * It is checked before each model call and each batch of tools, but not after the final answer. A condition that
 * throws stops the run. A nudge is sent at most once an iteration.
 */
export function stopCondition<const Name extends string, View = RunView>(
  name: Name,
  check: (view: View) => Awaitable<Verdict>,
  options?: ConditionOptions,
): StopCondition<Name, View, unknown>;
export function stopCondition<const Name extends string, State, View = RunView, Step = Iteration>(
  name: Name,
  fold: Fold<State, View, Step>,
  options?: ConditionOptions,
): StopCondition<Name, View, Step>;
export function stopCondition<Name extends string, State, View, Step>(
  name: Name,
  rule: ((view: View) => Awaitable<Verdict>) | Fold<State, View, Step>,
  options: ConditionOptions = {},
): StopCondition<Name, View, Step> {
  const { deadlineMs } = checkOptions('stopCondition', argumentsSchema, { ...options, name });
  if (typeof rule === 'function') {
    const watcher = { check: rule };
    return { name, deadlineMs, watch: () => watcher };
  }
  checkOptions(`stopCondition "${name}" takes a check function or a fold`, foldSchema, rule);
  return { name, deadlineMs, watch: () => new FoldWatcher(rule) };
}

class FoldWatcher<State, View, Step> implements Watcher<View, Step> {
  readonly #fold: Fold<State, View, Step>;
  #state: State;

  constructor(fold: Fold<State, View, Step>) {
    this.#fold = fold;
    this.#state = fold.initial();
  }

  step(step: Step): void {
    this.#state = this.#fold.step(this.#state, step);
  }

  check(view: View): Awaitable<Verdict> {
    return this.#fold.check(this.#state, view);
  }

  get saving(): Saving | undefined {
    if (!this.#fold.saved) return undefined;
    const { id, save = (state) => state, restore = (saved) => saved } = this.#fold.saved;
    return {
      id,
      save: () => save(this.#state) as Json,
      restore: (saved) => {
        this.#state = restore(saved as never);
      },
    };
  }
}

export function nudgeOf(verdict: Verdict): string | undefined {
  return typeof verdict === 'object' && typeof verdict?.nudge === 'string' ? verdict.nudge : undefined;
}

/** Any other truthy value stops too, so that a loose check such as `calls.find(…)` is never ignored. */
export function stops(verdict: Verdict): boolean {
  return Boolean(verdict) && nudgeOf(verdict) === undefined;
}
