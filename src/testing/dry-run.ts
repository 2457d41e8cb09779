import * as z from 'zod/mini';
import type { Ending } from '../journal/ending.js';
import { SessionState } from '../journal/session-state.js';
import { budgetOf, overBudget } from '../stop/budget.js';
import { checkOver, membersOf, type StopCondition } from '../stop/condition.js';
import type { GuardConditions } from '../stop/guard.js';
import { type Stop, StopMonitor } from '../stop/monitor.js';
import { callback, checkOptions } from '../support/options.js';
import type { RoundCondition } from '../trigger/conditions.js';
import { type SketchedRound, walkRounds } from './dry-run-rounds.js';
import { walkSketch } from './dry-run-sketch.js';
import { freeSpending } from './free-spending.js';
import { momentsOf } from './moments.js';
import { type ContextArgument, contextSchema } from './options.js';
import { checkTimeMs, isCarriedUsage, type Journal, ofType, openJournal, type Recorded, splitAt } from './recording.js';
import { readSketch, type SketchedIteration } from './sketch.js';

/** What a run spent after the point at which it would have been stopped. */
export interface Savings {
  readonly iterations: number;
  readonly totalTokens: number;
  readonly costUsd: number;
  /** Working time. */
  readonly elapsedMs: number;
}

/** What some conditions would have done to one run. */
export interface DryRun<Reason extends string = string> {
  /** `undefined` if none would have fired. */
  readonly stop:
    | (Stop<Reason> & {
        /** What the stopped run's `result.iterations` would be. */
        readonly iterations: number;
        /** The check that fired, or `deadline` for a stop in the middle of a call. */
        readonly at: 'before-model' | 'before-tools' | 'deadline';
      })
    | undefined;
  /** What the model would have been told, and after how many iterations. */
  readonly nudges: readonly { readonly iterations: number; readonly text: string }[];
  readonly saved: Savings;
}

/** A dry run over one recorded run. */
export interface RecordedDryRun<Reason extends string = string> extends DryRun<Reason> {
  /** The journal's place in the list given, from 0. */
  readonly journal: number;
  readonly sessionId: string;
  /** Counted from 1 in the session. */
  readonly run: number;
  /** How the run really ended. A stop in one that `completed` is work cut short. */
  readonly ending: Ending | undefined;
}

const conditionsSchema = z.array(z.looseObject({ watch: callback }, 'expected a StopCondition'));

/** Checks conditions over hand-written iterations, at the moments when a live loop would. No default is added. */
export function dryRun<Reason extends string, Context = unknown>(
  stopWhen: GuardConditions<Reason, Context>,
  iterations: readonly SketchedIteration[],
  ...options: ContextArgument<NoInfer<Context>>
): Promise<DryRun<Reason>>;
/** Checks a trigger's conditions after each of some hand-written rounds, which the result counts as `iterations`. */
export function dryRun<Reason extends string>(
  stopWhen: RoundCondition<Reason> | readonly RoundCondition<Reason>[],
  rounds: readonly SketchedRound[],
): Promise<DryRun<Reason>>;
export async function dryRun(stopWhen: unknown, steps: readonly unknown[], options?: unknown): Promise<DryRun> {
  const conditions = listOf('dryRun', stopWhen);
  if (!membersOf(conditions).some(({ over }) => over === 'rounds')) {
    const { context } = checkOptions('dryRun', contextSchema, options ?? {});
    return walkSketch(conditions, context, readSketch(steps as SketchedIteration[]));
  }
  checkOver('dryRun: stopWhen', 'rounds', membersOf(conditions));
  return walkRounds(conditions as unknown as RoundCondition[], steps as SketchedRound[]);
}

/** Like `dryRun`, over every run of some recorded sessions. `saved` is the sum over the runs. */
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
      const found = await walk(conditions, context, state, ofRun);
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

/** Folds a whole run into `state`, and checks the conditions on the way until one fires. */
async function walk<Reason extends string>(
  conditions: readonly StopCondition<Reason>[],
  context: unknown,
  state: SessionState,
  entries: readonly Recorded[],
): Promise<DryRun<Reason>> {
  const monitor = new StopMonitor(conditions);
  const { deadline } = monitor;
  const budget = budgetOf(membersOf(conditions));
  const { signal } = new AbortController();
  const nudges: { iterations: number; text: string }[] = [];
  const moments = momentsOf(state, entries);
  const spendingAt = freeSpending();
  let told: string[] = [];

  const stopped = ({ reason, detail }: Stop, elapsedMs: number, isDeadline?: true): DryRun<Reason> => {
    const { calls, usage } = state.run;
    const at = isDeadline ? 'deadline' : calls ? 'before-tools' : 'before-model';
    const iterations = state.run.iterations + (calls ? 1 : 0);
    Array.from(moments); // folds the rest of the run
    const saved = {
      iterations: ofType(entries, 'reply').length - iterations,
      totalTokens: state.run.usage.totalTokens - usage.totalTokens,
      costUsd: state.run.usage.costUsd - usage.costUsd,
      elapsedMs: Math.max(0, state.run.elapsedMs - Math.floor(elapsedMs)),
    };
    return { stop: { reason: reason as Reason, detail, iterations, at }, nudges, saved };
  };

  for (const { index, finished, checks } of moments) {
    const { iterations, last, usage, calls } = state.run;
    if (entries[index]?.type === 'claim') monitor.dropHeldNudges();
    if (finished) {
      monitor.step(finished);
      told = [];
    }
    if (checks) {
      const elapsedMs = checkTimeMs(entries, index);
      const found = await monitor.check({
        ...spendingAt(iterations),
        sessionId: state.sessionId,
        context,
        signal,
        iterations,
        last,
        usage,
        elapsedMs,
        get messages() {
          return state.sendableHistory();
        },
      });
      if (found.stops[0]) return stopped(found.stops[0], elapsedMs);
      const due = monitor.nudgesDue(found, told, calls !== undefined);
      told.push(...due);
      nudges.push(...due.map((text) => ({ iterations, text })));
    }

    const next = entries[index + 1];
    const spent = budget && next && needsBudget(state, next) && overBudget(budget, usage);
    if (spent) return stopped(spent, state.run.elapsedMs);
    if (deadline && next && next.ms >= deadline.ms) return stopped(deadline, deadline.ms, true);
  }
  return { stop: undefined, nudges, saved: { iterations: 0, totalTokens: 0, costUsd: 0, elapsedMs: 0 } };
}

/** Whether an entry comes of work that a spent budget forbids even between checks: a retry, a call or a subagent's step. */
function needsBudget({ run }: SessionState, entry: Recorded): boolean {
  if (run.wrapUp) return false;
  if (entry.type === 'intent') return run.calls?.find(({ part }) => part.id === entry.callId)?.attempts === 0;
  if (entry.type === 'usage') return entry.child === undefined ? !run.calls : !isCarriedUsage(entry);
  return entry.type === 'attempt' || entry.type === 'reply';
}
