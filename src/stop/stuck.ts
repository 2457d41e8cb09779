import * as z from 'zod/mini';
import { amount, callback, checkOptions } from '../support/options.js';
import { printable } from '../support/text.js';
import { type StopCondition, stopCondition, type Verdict } from './condition.js';
import { RecentCalls, type SavedCalls } from './recent-calls.js';
import { type SavedScore, StuckScore, TUNING, type Tuning } from './stuck-score.js';
import type { FinishedCall, Iteration } from './views.js';

/** Options of `stuck`. */
export interface StuckOptions {
  /** The score at which the run is stopped. Default 7; a repeat scores 2. `Infinity` neither nudges nor stops. */
  readonly limit?: number | undefined;
  /**
   * What to compare in place of a call's input and result, such as the same without an id or a time. Two calls to one
   * tool with equal fingerprints are a repeat. `undefined`, `null` or `false` compares the call as usual. It must
   * depend on the call alone, since a resumed run asks again. It must not be async.
   */
  readonly fingerprint?: ((call: FinishedCall) => unknown) | undefined;
}

interface State {
  readonly recent: RecentCalls;
  readonly score: StuckScore;
  verdict: Verdict;
}

const MAX_NAMES = 8;
const MAX_NAME_CHARS = 64;

const optionsSchema = z.strictObject({ limit: z._default(amount, TUNING.limit), fingerprint: z.optional(callback) });

/**
 * Nudges, and then stops, a model that goes round in circles. Every loop has it by default; put your own in `stopWhen`
 * to replace that one.
 *
 * It compares each iteration with the last 32 calls, and keeps a score. A call that succeeds with a new input or a new
 * result is fresh work. Fresh work cuts the score by a quarter, and raises the limit by 0.1, from 7 to at most 14. A
 * new error scores 1, the same call with the same result 2, and a known error from a changed input 4. After two
 * iterations without fresh work, a repeat or known error that brings the score within 2 of the limit gets a nudge.
 * Until the next fresh work, an exact repeat at or over the limit then stops the run.
 *
 * | From the start of a run, the model makes | Nudged after iteration | Stopped after iteration |
 * | --- | --- | --- |
 * | The same call, with the same result | 4 | 5 |
 * | Two calls in turn, with the same results | 6 | 7 |
 * | The same call, with the same error | 3 | 4 |
 * | Changing calls, with the same error | 2 | 5, by `errorThreshold(5)` |
 * | A new edit and the same failing test, in turn | never | never |
 * | Changing calls that succeed, or one call with changing results | never | never |
 *
 * - A call last seen more than three fresh iterations ago scores 1 if it fails, and otherwise nothing.
 * - A call that succeeds again after fresh work scores nothing, unless an error has come back since that work. So if
 *   an unchanged lint and build follow that failing test in each lap, the third lap is stopped.
 * - An iteration with several calls counts as the call that is newest. The last four iterations are remembered whole,
 *   even past 32 calls.
 * - Inputs and results are compared by content, files included, in any order of keys. Any status but `ok` is an error,
 *   but only the status `error` can be a known error from a changed input.
 * - A reply without calls is not scored. A message from the user, in a new run or by `steer`, resets the score. A
 *   resumed run gets the same verdicts as one that was never interrupted.
 */
export function stuck(options: StuckOptions = {}): StopCondition<'stuck'> {
  const tuning = { ...TUNING, limit: checkOptions('stuck', optionsSchema, options).limit };
  const { fingerprint } = options;

  const condition = stopCondition('stuck', {
    initial: (): State | undefined => undefined,
    step(previous: State | undefined, { calls, afterUser }: Iteration): State | undefined {
      let state = afterUser ? undefined : previous;
      if (!state && calls.length === 0) return undefined;
      state ??= { recent: new RecentCalls(fingerprint), score: new StuckScore(tuning), verdict: undefined };
      const comparison = state.recent.add(calls);
      const action = comparison && state.score.add(comparison);
      state.verdict = action && verdictOf(action, state.recent.names(comparison.period), comparison.failed);
      return state;
    },
    check: (state) => state?.verdict,
    // What a host's fingerprint gave may not be what it would give now.
    saved: fingerprint ? undefined : { id: `stuck ${tuning.limit}`, save, restore: (saved) => restore(saved, tuning) },
  });
  return { ...condition, over: 'iterations' };
}

interface SavedState {
  readonly recent: SavedCalls;
  readonly score: SavedScore;
  readonly verdict: Verdict;
}

function save(state: State | undefined): SavedState | null {
  return state ? { recent: state.recent.save(), score: state.score.save(), verdict: state.verdict } : null;
}

function restore(saved: SavedState | null, tuning: Tuning): State | undefined {
  if (!saved) return undefined;
  const { recent, score, verdict } = saved;
  return { recent: new RecentCalls().restore(recent), score: new StuckScore(tuning).restore(score), verdict };
}

function verdictOf(action: 'nudge' | 'stop', names: readonly string[], failed: boolean): Verdict {
  // A name is the model's text, if it called a tool that does not exist.
  const shown = names.slice(0, MAX_NAMES).map((name) => printable(name, MAX_NAME_CHARS));
  if (names.length > MAX_NAMES) shown.push(`${names.length - MAX_NAMES} more`);
  const cycle = `${shown.join(' → ')} with the same ${failed ? 'error' : 'result'}`;
  if (action === 'stop') return `Kept repeating ${cycle}, even after a nudge`;
  return {
    nudge:
      `You are repeating ${cycle}. Take a different approach, or give your answer and say what is in the way. ` +
      'If you go on repeating yourself, the run will be stopped.',
  };
}
