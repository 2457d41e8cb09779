import { createHash } from 'node:crypto';
import type { FinishedCall } from '../../src/index.js';
import { type Comparison, RecentCalls } from '../../src/stop/recent-calls.js';
import { StuckScore, TUNING, type Tuning } from '../../src/stop/stuck-score.js';
import { addScores, NO_SCORE, type RecordedCall, type RecordedRun, type Score, scorer, skippedBy } from './runs.js';

const FOLDS = 5;
const SHUFFLES = 10;
/** The share of successful runs that a tuning may stop in the folds on which it is chosen. */
const FALSE_STOP_BUDGET = 0.008;

const GRID: Readonly<Record<keyof Tuning, readonly number[]>> = {
  limit: [5, 6, 7, 8, 9],
  growth: [0.05, 0.1, 0.2],
  decay: [0.5, 0.75, 0.9],
  newErrorPoints: [0, 1, 2],
  knownErrorPoints: [2, 3, 4],
  reach: [2, 3, 4, 8],
};

interface Sighted {
  readonly afterUser: boolean;
  readonly comparison: Comparison | undefined;
}

/**
 * Estimates the score on tasks that the numbers were not fitted to. Each fold of the tasks is scored with the tuning
 * that does best on the others, and the totals are averaged over the shuffles. It leaves out the loop, for speed.
 */
export function crossValidate(runs: readonly RecordedRun[]): Score {
  const scoreOf = scorer(runs);
  const sighted = runs.map((run) => ({ run, steps: compare(run), folds: foldsOf(run) }));
  const candidates = tunings().map((tuning) => {
    const byFold = Array.from({ length: SHUFFLES }, () => Array<Score>(FOLDS).fill(NO_SCORE));
    for (const { run, steps, folds } of sighted) {
      const skipped = skippedWith(tuning, steps);
      if (skipped === 0) continue;
      const score = scoreOf(run, skipped);
      byFold.forEach((scores, shuffle) => {
        const fold = folds[shuffle] as number;
        scores[fold] = addScores(scores[fold] as Score, score);
      });
    }
    return byFold;
  });

  let sum = NO_SCORE;
  for (let shuffle = 0; shuffle < SHUFFLES; shuffle++) {
    for (let fold = 0; fold < FOLDS; fold++) {
      const successes = sighted.filter(({ run, folds }) => run.success && folds[shuffle] !== fold).length;
      const excess = ({ falseStops }: Score): number => Math.max(0, falseStops - FALSE_STOP_BUDGET * successes);
      const saved = ({ pooled, bySource }: Score): number => pooled + bySource;
      const [best] = candidates
        .map((byFold) => byFold[shuffle] as Score[])
        .map((scores) => ({ test: scores[fold] as Score, training: scores.toSpliced(fold, 1).reduce(addScores) }))
        .sort((a, b) => excess(a.training) - excess(b.training) || saved(b.training) - saved(a.training));
      sum = addScores(sum, best?.test as Score);
    }
  }
  return { falseStops: sum.falseStops / SHUFFLES, pooled: sum.pooled / SHUFFLES, bySource: sum.bySource / SHUFFLES };
}

function tunings(): Tuning[] {
  return Object.entries(GRID).reduce(
    (partial, [key, values]) => partial.flatMap((tuning) => values.map((value) => ({ ...tuning, [key]: value }))),
    [TUNING],
  );
}

/** The fold of a run's task in each shuffle. */
function foldsOf({ task }: RecordedRun): number[] {
  const hash = createHash('sha512').update(task).digest();
  return Array.from({ length: SHUFFLES }, (_, shuffle) => hash.readUInt32BE(4 * shuffle) % FOLDS);
}

function compare({ steps }: RecordedRun): Sighted[] {
  let recent = new RecentCalls();
  return steps.map(({ user, calls }) => {
    if (user) recent = new RecentCalls();
    return { afterUser: Boolean(user), comparison: recent.add(calls.map(finished)) };
  });
}

function finished({ name, input, output, isError }: RecordedCall): FinishedCall {
  return { callId: '', name, input, output, status: isError ? 'error' : 'ok', polling: false };
}

function skippedWith(tuning: Tuning, steps: readonly Sighted[]): number {
  let score = new StuckScore(tuning);
  return skippedBy(steps, ({ afterUser, comparison }) => {
    if (afterUser) score = new StuckScore(tuning);
    return comparison !== undefined && score.add(comparison) === 'stop';
  });
}
