import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import type { JsonObject } from '../../src/index.js';

export interface RecordedCall {
  readonly name: string;
  readonly input: JsonObject;
  readonly output: string;
  readonly isError: boolean;
}

/** One model turn. `user` is a message that came just before it. */
export interface RecordedStep {
  readonly user?: string;
  readonly text?: string;
  readonly calls: readonly RecordedCall[];
}

export interface RecordedRun {
  readonly id: string;
  readonly source: string;
  readonly task: string;
  readonly success: boolean;
  readonly steps: readonly RecordedStep[];
}

/** Reads a gzipped file with one run a line. */
export function loadRuns(path: string): RecordedRun[] {
  const lines = gunzipSync(readFileSync(path)).toString().trim().split('\n');
  return lines.map((line) => JSON.parse(line));
}

/** Gives `stops` each step in turn, and returns how many steps come after the one at which it says yes. */
export function skippedBy<Step>(steps: readonly Step[], stops: (step: Step) => boolean): number {
  const index = steps.findIndex(stops);
  return index < 0 ? 0 : steps.length - 1 - index;
}

export interface Score {
  /** Successful runs that were cut short. */
  readonly falseStops: number;
  /** The percentage of failed runs' steps that were never executed. */
  readonly pooled: number;
  /** The same for each source, averaged. */
  readonly bySource: number;
}

export const NO_SCORE: Score = { falseStops: 0, pooled: 0, bySource: 0 };

export function addScores(a: Score, b: Score): Score {
  return { falseStops: a.falseStops + b.falseStops, pooled: a.pooled + b.pooled, bySource: a.bySource + b.bySource };
}

/** Gives a function for what one of `runs` adds to their score, if its last `skipped` steps are not executed. */
export function scorer(runs: readonly RecordedRun[]): (run: RecordedRun, skipped: number) => Score {
  const failedSteps = new Map<string, number>();
  for (const { source, success, steps } of runs) {
    if (!success) failedSteps.set(source, (failedSteps.get(source) ?? 0) + steps.length);
  }
  const total = [...failedSteps.values()].reduce((sum, steps) => sum + steps, 0);
  return ({ source, success }, skipped) => {
    if (success) return { ...NO_SCORE, falseStops: Math.sign(skipped) };
    const bySource = (100 * skipped) / (failedSteps.get(source) as number) / failedSteps.size;
    return { falseStops: 0, pooled: (100 * skipped) / total, bySource };
  };
}
