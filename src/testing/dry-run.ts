import * as z from 'zod';
import {
  addUsage,
  checkOptions,
  type Ending,
  type Iteration,
  type JournalEntry,
  optionKinds,
  type RunView,
  readJournal,
  type Session,
  type Stop,
  type StopCondition,
  StopMonitor,
} from '../index.js';
import { type Check, momentsOf } from './moments.js';
import { type ContextArgument, contextSchema } from './options.js';
import { checkTimeMs, type Journal, ofType, openJournal, splitAt } from './recording.js';
import { type SketchedIteration, sketchJournal } from './sketch.js';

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

type Conditions<Reason extends string, Context> =
  StopCondition<Reason, RunView<Context>> | readonly StopCondition<Reason, RunView<Context>>[];

const over = z.literal('iterations', "expected a condition over iterations, not a trigger's rounds").optional();
const conditionsSchema = z.array(z.looseObject({ watch: optionKinds.callback, over }, 'expected a StopCondition'));

/** Checks conditions over hand-written iterations, at the moments when a live loop would. No default is added. */
export async function dryRun<Reason extends string, Context = unknown>(
  stopWhen: Conditions<Reason, Context>,
  iterations: readonly SketchedIteration[],
  ...[options]: ContextArgument<NoInfer<Context>>
): Promise<DryRun<Reason>> {
  const entries = sketchJournal(iterations);
  return prepare('dryRun', stopWhen, options)({ sessionId: 'sketch', entries }, 0, entries);
}

/** Like `dryRun`, over every run of some recorded sessions. `saved` is the sum over the runs. */
export async function dryRunJournals<Reason extends string, Context = unknown>(
  stopWhen: Conditions<Reason, Context>,
  journals: Iterable<Journal | undefined> | AsyncIterable<Journal | undefined>,
  ...[options]: ContextArgument<NoInfer<Context>>
): Promise<{ runs: RecordedDryRun<Reason>[]; saved: Savings }> {
  const walkRun = prepare('dryRunJournals', stopWhen, options);
  const isList = (value: unknown): boolean => Symbol.iterator in Object(value) || Symbol.asyncIterator in Object(value);
  checkOptions('dryRunJournals: journals', z.custom(isList, 'expected a list of journals'), journals);
  const runs: RecordedDryRun<Reason>[] = [];
  let journal = 0;
  for await (const given of journals) {
    const session = openJournal(`dryRunJournals: journals.${journal}`, given);
    for (const [index, { start, entries }] of splitAt(session.entries, 'run').entries()) {
      const last = ofType(entries, 'end', 'claim').at(-1);
      const ending = last?.type === 'end' ? last.ending : undefined;
      const found = await walkRun(session, start, entries);
      runs.push({ journal, sessionId: session.sessionId, run: index + 1, ending, ...found });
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

type Source = Pick<Session, 'sessionId' | 'entries'>;

function prepare<Reason extends string, Context>(
  owner: string,
  stopWhen: Conditions<Reason, Context>,
  options: unknown = {},
): (session: Source, start: number, entries: readonly JournalEntry[]) => Promise<DryRun<Reason>> {
  const conditions = [stopWhen].flat() as StopCondition<Reason>[];
  checkOptions(`${owner}: stopWhen`, conditionsSchema, conditions);
  const { context } = checkOptions(owner, contextSchema, options);
  const { signal } = new AbortController();
  return ({ sessionId, entries: all }, start, entries) =>
    walk(new StopMonitor(conditions), entries, (index, progress) => ({
      ...progress,
      sessionId,
      context,
      signal,
      get messages() {
        return readJournal(all.slice(0, start + index + 1)).messages;
      },
    }));
}

type Standing = Pick<RunView, 'iterations' | 'last' | 'usage' | 'elapsedMs'>;

async function walk<Reason extends string>(
  monitor: StopMonitor<Reason, RunView, Iteration>,
  entries: readonly JournalEntry[],
  viewAt: (index: number, progress: Standing) => RunView,
): Promise<DryRun<Reason>> {
  const whole = readJournal(entries);
  const { deadline } = monitor;
  const nudges: { iterations: number; text: string }[] = [];
  let { usage } = readJournal([]);
  let iterations = 0;
  let told: string[] = [];
  let wasOpen = false;

  const stopped = ({ reason, detail }: Stop<Reason>, at: Check | 'deadline', elapsedMs: number): DryRun<Reason> => {
    const begun = iterations + Number(wasOpen);
    const saved = {
      iterations: ofType(entries, 'reply').length - begun,
      totalTokens: whole.usage.totalTokens - usage.totalTokens,
      costUsd: whole.usage.costUsd - usage.costUsd,
      elapsedMs: Math.max(0, (entries.at(-1)?.ms ?? 0) - Math.floor(elapsedMs)),
    };
    return { stop: { reason, detail, iterations: begun, at }, nudges, saved };
  };

  for (const { index, entry, finishes, isOpen, check } of momentsOf(entries)) {
    if (deadline && entry.ms >= deadline.ms) return stopped(deadline, 'deadline', deadline.ms);
    if (entry.type === 'reply' || entry.type === 'usage') usage = addUsage(usage, entry.usage);
    if (entry.type === 'claim') monitor.dropHeldNudges();
    if (finishes) {
      monitor.step(whole.iterations[iterations++] as Iteration);
      told = [];
    }
    wasOpen = isOpen;
    if (!check) continue;

    const elapsedMs = checkTimeMs(entries, index);
    const last = whole.iterations[iterations - 1];
    const found = await monitor.check(viewAt(index, { iterations, last, usage, elapsedMs }));
    if (found.stops[0]) return stopped(found.stops[0], check, elapsedMs);
    const due = monitor.nudgesDue(found, told, check === 'before-tools');
    told.push(...due);
    nudges.push(...due.map((text) => ({ iterations, text })));
  }
  return { stop: undefined, nudges, saved: { iterations: 0, totalTokens: 0, costUsd: 0, elapsedMs: 0 } };
}
