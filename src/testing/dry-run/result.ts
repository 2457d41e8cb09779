import type { Ending } from '../../journal/ending.js';
import type { Stop } from '../../stop/monitor.js';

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
