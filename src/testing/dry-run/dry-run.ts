import * as z from 'zod/mini';
import { SessionState } from '../../journal/session-state.js';
import { checkOver, membersOf, type StopCondition } from '../../stop/condition.js';
import type { GuardConditions } from '../../stop/guard.js';
import { callback, checkOptions } from '../../support/options.js';
import type { RoundCondition } from '../../trigger/conditions.js';
import { type ContextArgument, contextSchema } from '../options.js';
import { type Journal, openJournal, splitAt } from '../recording.js';
import { dryRunIterations } from './iterations.js';
import { readIterations, type SketchedIteration } from './read-iterations.js';
import { dryRunRecorded } from './recorded.js';
import type { DryRun, RecordedDryRun, Savings } from './result.js';
import { dryRunRounds, type SketchedRound } from './rounds.js';

const conditionsSchema = z.array(z.looseObject({ watch: callback }, 'expected a StopCondition'));

/**
 * Shows where stop conditions would fire over iterations that you write. It makes the same checks as a live loop, but
 * adds no default condition. A `judge()` really calls its model: you pay for those requests, and the result does not
 * count them.
 */
export function dryRun<Reason extends string, Context = unknown>(
  stopWhen: GuardConditions<Reason, Context>,
  iterations: readonly SketchedIteration[],
  ...options: ContextArgument<NoInfer<Context>>
): Promise<DryRun<Reason>>;
/**
 * Shows where a trigger's conditions would fire over rounds that you write. The result counts the rounds as
 * `iterations`.
 */
export function dryRun<Reason extends string>(
  stopWhen: RoundCondition<Reason> | readonly RoundCondition<Reason>[],
  rounds: readonly SketchedRound[],
): Promise<DryRun<Reason>>;
export async function dryRun(stopWhen: unknown, steps: readonly unknown[], options?: unknown): Promise<DryRun> {
  const conditions = listOf('dryRun', stopWhen);
  if (!membersOf(conditions).some(({ over }) => over === 'rounds')) {
    const { context } = checkOptions('dryRun', contextSchema, options ?? {});
    return dryRunIterations(conditions, context, readIterations(steps as SketchedIteration[]));
  }
  checkOver('dryRun: stopWhen', 'rounds', membersOf(conditions));
  return dryRunRounds(conditions as unknown as RoundCondition[], steps as SketchedRound[]);
}

/**
 * Like `dryRun`, over every run of some recorded sessions. `saved` is the sum over the runs. Weigh it against the
 * completed runs that the conditions would have cut short.
 *
 * - As in a live loop, `maxTokens` and `maxCost` also apply between checks. Such a stop is reported as `before-tools`
 *   if calls are open, and otherwise as `before-model`. A driver's budget is not applied.
 * - Subagents' usage counts, but their journals are not read. So a stop can be off by the calls that they had in
 *   flight.
 * - A recording cannot answer a nudge, so what follows one is what the model did without it.
 * - Savings count only the usage that was reported, and leave out the call that `wrapUp` would add. A journal keeps
 *   time in whole milliseconds.
 */
export async function dryRunJournals<Reason extends string, Context = unknown>(
  stopWhen: GuardConditions<Reason, Context>,
  journals: Iterable<Journal | undefined> | AsyncIterable<Journal | undefined>,
  ...[options]: ContextArgument<NoInfer<Context>>
): Promise<{ runs: RecordedDryRun<Reason>[]; saved: Savings }> {
  const conditions = listOf('dryRunJournals', stopWhen) as StopCondition<Reason>[];
  checkOver('dryRunJournals: stopWhen', 'iterations', conditions);
  const { context } = checkOptions('dryRunJournals', contextSchema, options ?? {});
  const isList = (value: unknown): boolean => Symbol.iterator in Object(value) || Symbol.asyncIterator in Object(value);
  checkOptions('dryRunJournals: journals', z.custom(isList, 'expected a list of journals'), journals);
  const runs: RecordedDryRun<Reason>[] = [];
  let journal = 0;
  for await (const given of journals) {
    const { sessionId, entries } = openJournal(`dryRunJournals: journals.${journal}`, given);
    const state = new SessionState(sessionId);
    for (const ofRun of splitAt(entries, 'run')) {
      const found = await dryRunRecorded(conditions, context, state, ofRun);
      runs.push({ journal, sessionId, run: state.run.number, ending: state.run.ending, ...found });
    }
    journal++;
  }
  const sum = (key: keyof Savings): number => runs.reduce((total, { saved }) => total + saved[key], 0);
  return {
    runs,
    saved: {
      iterations: sum('iterations'),
      totalTokens: sum('totalTokens'),
      costUsd: sum('costUsd'),
      elapsedMs: sum('elapsedMs'),
    },
  };
}

function listOf(owner: string, stopWhen: unknown): StopCondition[] {
  const conditions = [stopWhen].flat();
  checkOptions(`${owner}: stopWhen`, conditionsSchema, conditions);
  return conditions as StopCondition[];
}
