import * as z from 'zod/mini';
import { pricesOption } from '../model/prices.js';
import type { BilledUsage, Prices, Usage } from '../model/usage.js';
import { abortSignal, checkOptions, identifier } from '../support/options.js';
import { checkOver, conditionsOption, type StopCondition } from './condition.js';
import { type GuardState, readState } from './guard-state.js';
import { type GuardReply, type GuardStep, replySchema } from './guard-steps.js';
import type { Stop } from './monitor.js';
import { RunGuard } from './run-guard.js';
import type { RunView } from './views.js';

/** One condition over a run's iterations, or a list of them. */
export type GuardConditions<Reason extends string = string, Context = unknown> =
  StopCondition<Reason, RunView<Context>> | readonly StopCondition<Reason, RunView<Context>>[];

/** Options of `createGuard`. */
export interface GuardOptions<Context = unknown> {
  /** For replies that report no cost. */
  readonly prices?: Prices | undefined;
  /** The names of the tools that wait for something, which `stuck` lets repeat. */
  readonly polling?: readonly string[] | undefined;
  /** The user's message. It comes first in a condition's `messages`, and `judge` takes it as the goal. */
  readonly task?: string | undefined;
  /** What conditions see as `context`. It is never saved. */
  readonly context?: Context | undefined;
  /** What conditions see as `sessionId`. Default `guard`. */
  readonly sessionId?: string | undefined;
  /** Aborting it stops the run as `user_interrupted`, and ends a check that is waiting. */
  readonly signal?: AbortSignal | undefined;
  /**
   * What `save()` gave, to carry on from. A stop is not saved: `check()` finds it again, unless you have raised the
   * limit.
   */
  readonly state?: GuardState | undefined;
  /** Steps that the run has had already, for a host that keeps them itself. They are counted, and not checked. */
  readonly steps?: readonly GuardReply[] | undefined;
}

/** What the conditions say at one check. */
export interface GuardVerdict<Reason extends string = string> {
  readonly stop: Stop<Reason | 'user_interrupted'> | undefined;
  /** To be added to the history as the user's messages, before the next model call. */
  readonly nudges: readonly string[];
}

/** Applies stop conditions to one run of any loop. Once it has said stop, it says so at every check. */
export interface Guard<Reason extends string = string> {
  /** Checks with nothing new to count: before the first model call, or after a restore. */
  check(): Promise<GuardVerdict<Reason>>;
  /** Counts a reply, and checks before its calls run. The `step` that follows then reads only `calls` and `final`. */
  beforeTools(reply: GuardReply): Promise<GuardVerdict<Reason>>;
  /** Counts a finished step, and checks before the next model call. */
  step(step: GuardStep): Promise<GuardVerdict<Reason>>;
  /** Counts a model call that is no step, such as one that a tool made. */
  addUsage(usage: BilledUsage, modelId?: string): void;
  /** The steps, usage, working time and findings so far. It is a new object, whose size grows with the run. */
  save(): GuardState;
  /** Stops the clock and lets go of `options.signal`. A stop or a `final` step does that too. */
  close(): void;
  readonly stop: GuardVerdict<Reason>['stop'];
  /** Aborts at the conditions' deadline. Give it to the model and the tools, so that `timeoutMs` interrupts them. */
  readonly signal: AbortSignal;
  readonly usage: Usage;
  /** How many replies it has counted. */
  readonly iterations: number;
}

export const guardOptionsSchema = z.strictObject({
  prices: z.optional(pricesOption),
  polling: z.optional(z.array(identifier)),
  task: z.optional(z.string()),
  context: z.optional(z.unknown()),
  sessionId: z.optional(identifier),
  signal: z.optional(abortSignal),
  state: z.optional(z.unknown()),
  steps: z.optional(z.array(replySchema)),
});

/**
 * Makes a guard for one run of a loop that is not ours. It applies these conditions and no others. It does not know
 * the agent's tools, so it cannot refuse a misspelt name in `toolCalled` or `polling`.
 */
export function createGuard<Reason extends string, Context = unknown>(
  conditions: GuardConditions<Reason, Context>,
  options: GuardOptions<Context> = {},
): Guard<Reason> {
  const list = readConditions('createGuard', conditions);
  checkOptions('createGuard', guardOptionsSchema, options);
  const saved = options.state === undefined ? undefined : readState('createGuard', options.state);
  return new RunGuard(list, { ...options, saved });
}

export function readConditions<Reason extends string, Context>(
  owner: string,
  conditions: GuardConditions<Reason, Context>,
): StopCondition<Reason>[] {
  const list = [conditions].flat() as StopCondition<Reason>[];
  checkOptions(`${owner}: conditions`, conditionsOption, list);
  checkOver(owner, 'iterations', list);
  return list;
}
