import { describeError } from '../support/errors.js';
import type { Json } from '../support/json.js';
import { type Awaitable, isThenable } from '../support/scope.js';
import { isBlank } from '../support/text.js';
import { membersOf, nudgeOf, type StopCondition, stops, type Verdict, type Watcher } from './condition.js';
import { type Deadline, earliestDeadline } from './limits.js';

/** A condition that fired. */
export interface Stop<Name extends string = string> {
  readonly reason: Name;
  readonly detail: string;
}

/** What a list of conditions says at one moment. */
export interface Findings<Name extends string = string> {
  /** Every condition that fired, in the order given. The first is the reason to report. */
  readonly stops: readonly Stop<Name>[];
  readonly nudges: readonly string[];
}

/** The state of each condition that has one, by the id of its `Saving`. */
export type SavedConditions = { readonly [id: string]: Json };

const NOTHING: Findings<never> = Object.freeze({ stops: [], nudges: [] });

/** Flattens each `anyOf`, and adds the defaults that no condition of the same name replaces. */
export function withDefaults<View, Step>(
  conditions: readonly StopCondition<string, View, Step>[],
  defaults: readonly StopCondition<string, View, Step>[],
): StopCondition<string, View, Step>[] {
  const own = membersOf(conditions);
  return [...own, ...defaults.filter(({ name }) => !own.some((condition) => condition.name === name))];
}

/**
 * Applies a list of conditions to one run, or to one session's rounds. A condition that throws counts as fired,
 * since a limit that cannot be checked must not mean no limit.
 */
export class StopMonitor<Name extends string, View, Step> {
  readonly #conditions: readonly StopCondition<Name, View, Step>[];
  readonly #watchers: Watcher<View, Step>[];
  #held: readonly string[] = NOTHING.nudges;

  constructor(conditions: readonly StopCondition<Name, View, Step>[]) {
    const flat = !conditions.some((condition) => condition.members);
    this.#conditions = flat ? conditions : membersOf(conditions);
    this.#watchers = this.#conditions.map((condition) => {
      try {
        return condition.watch();
      } catch (error) {
        return broken(error);
      }
    });
  }

  /** The earliest deadline among the conditions, and what to report when it passes. */
  get deadline(): Deadline<Name> | undefined {
    return earliestDeadline(this.#conditions);
  }

  /** Gives every condition a finished step. */
  step(step: Step): void {
    this.#watchers.forEach((watcher, index) => {
      try {
        watcher.step?.(step);
      } catch (error) {
        this.#watchers[index] = broken(error);
      }
    });
  }

  /** Asks every condition. It returns a promise only if one of them does, and never rejects. */
  check(view: View): Awaitable<Findings<Name>> {
    const verdicts = this.#watchers.map((watcher) => {
      try {
        return watcher.check(view);
      } catch (error) {
        return threw(error);
      }
    });
    if (!verdicts.some(Boolean)) return NOTHING;
    if (!verdicts.some(isThenable)) return this.#findings(verdicts as Verdict[]);
    const settled = verdicts.map((verdict) => Promise.resolve(verdict).catch(threw));
    return Promise.all(settled).then((all) => this.#findings(all));
  }

  /**
   * @internal The nudges to tell the model now. Each is told once an iteration, and nothing may come between a call and
   * its result, so those found while `callsAreOpen` wait for the next check.
   */
  nudgesDue({ nudges }: Findings, told: readonly string[] | undefined, callsAreOpen: boolean): readonly string[] {
    if (nudges.length + this.#held.length === 0) return nudges;
    const untold = [...new Set([...nudges, ...this.#held])].filter((nudge) => !told?.includes(nudge));
    this.#held = callsAreOpen ? untold : NOTHING.nudges;
    return callsAreOpen ? NOTHING.nudges : untold;
  }

  /** @internal Waiting nudges are not stored, so a run that is taken up again has none. */
  dropHeldNudges(): void {
    this.#held = NOTHING.nudges;
  }

  /** @internal The state of those conditions that can be saved. */
  save(): SavedConditions {
    return Object.fromEntries(this.#watchers.flatMap(({ saving }) => (saving ? [[saving.id, saving.save()]] : [])));
  }

  /** @internal Takes up saved states, if they cover every condition that follows the steps. Returns whether they do. */
  restore(saved: SavedConditions): boolean {
    const savings = this.#watchers.filter(({ step }) => step).map(({ saving }) => saving);
    if (!savings.every((saving) => saving !== undefined && Object.hasOwn(saved, saving.id))) return false;
    for (const saving of savings) saving?.restore(saved[saving.id] as Json);
    return true;
  }

  #findings(verdicts: readonly Verdict[]): Findings<Name> {
    const fired = this.#conditions.flatMap(({ name }, index) => {
      const verdict = verdicts[index];
      const detail = typeof verdict === 'string' ? verdict : `The condition ${name} was met`;
      return stops(verdict) ? [{ reason: name, detail: detail.toWellFormed() }] : [];
    });
    const nudges = verdicts.map((verdict) => nudgeOf(verdict)?.toWellFormed() ?? '');
    return { stops: fired, nudges: nudges.filter((nudge) => !isBlank(nudge)) };
  }
}

function threw(error: unknown): string {
  return `The condition threw: ${describeError(error)}`;
}

function broken(error: unknown): Watcher<unknown, unknown> {
  return { check: () => threw(error) };
}
