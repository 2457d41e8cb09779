import { describeError } from '../../support/errors.js';
import { printable } from '../../support/text.js';
import { describeDifference, firstDifference, show } from '../difference.js';
import type { Call, Outcome } from './outcome.js';

export interface Finding {
  /**
   * What went wrong, and its usual cause:
   *
   * - `world_changed`: a tool is wrongly marked `idempotent`, or a hook or a listener has an effect that a crash
   *   repeats or loses.
   * - `result_changed`: a call, its result or the run's ending differs, or the run failed. Look for state outside the
   *   journal.
   * - `ran_twice`: the agent repeated an `unknown` call that had run. A repeat with other input counts if `world` shows
   *   it.
   * - `blind_repeat`: it tried to, straight after `unknown`. The loop denies that only until the agent makes another
   *   call.
   * - `check_failed`: your `check` threw.
   */
  readonly kind: 'ran_twice' | 'blind_repeat' | 'world_changed' | 'result_changed' | 'check_failed';
  /** What differed, and where to look. */
  readonly message: string;
}

export async function findProblems(clean: Outcome, outcome: Outcome): Promise<Finding[]> {
  const findings = repeats(clean, outcome);
  const failure = failureOf(outcome);
  if (failure) findings.push({ kind: 'result_changed', message: failure });
  // An agent that is told `unknown` may rightly take another path, and an effect that never began may stay undone.
  else if (outcome.unknown.length === 0) findings.push(...changes(clean, outcome));
  else if (canJudgeRerun(clean, outcome)) findings.push(...worldChanges(clean, outcome));
  const message = await failedCheck(outcome);
  return message ? [...findings, { kind: 'check_failed', message }] : findings;
}

/** An `idempotent` call ran again beside an `unknown` one that finished, and the agent made just its usual calls. */
function canJudgeRerun(clean: Outcome, { calls, unknown, starts }: Outcome): boolean {
  const keys = (list: readonly Call[]): string[] => list.map(({ key }) => key);
  return (
    calls.some((call) => call.starts > 1) &&
    unknown.every((call) => call.starts > 0) &&
    starts.every(({ process, returned }) => process > 0 || returned) &&
    firstDifference(keys(clean.calls), keys(calls)) === undefined
  );
}

function repeats(clean: Outcome, { calls, unknown, world }: Outcome): Finding[] {
  // A check may use the tool in doubt, or repeat an earlier read, so such a call counts only if the world shows it.
  const worldShows = unknown.every(({ starts }) => starts > 0) && firstDifference(clean.world, world) !== undefined;
  const starts = (list: readonly Call[]): number => list.reduce((sum, call) => sum + call.starts, 0);
  const exceeds = (alike: (call: Call) => boolean): boolean =>
    starts(calls.filter(alike)) > Math.max(1, starts(clean.calls.filter(alike)));

  const findings = new Map<string, Finding>();
  for (const call of calls) {
    const equal = ({ key }: Call): boolean => key === call.key;
    const isUnknown = unknown.includes(call);
    const label = `${printable(call.name)} ${show(call.input)}`;
    const ranAgain = isUnknown
      ? exceeds(equal) || (worldShows && exceeds(({ name }) => name === call.name))
      : worldShows && exceeds(equal);
    if (call.starts > 0 && !call.idempotent && ranAgain) {
      const message =
        `${label} took effect, and the agent ran the tool again. ` +
        'Have it check before it repeats an `unknown` call, or mark the tool `idempotent` if it is';
      findings.set(call.key, { kind: 'ran_twice', message });
    } else if (isUnknown && calls.filter(equal).length > clean.calls.filter(equal).length) {
      if (!calls.some((one) => equal(one) && one.cause === 'blind-repeat')) continue;
      const message = `the agent repeated ${label} straight after \`unknown\`, without checking. The loop denied it`;
      findings.set(call.key, { kind: 'blind_repeat', message });
    }
  }
  return [...findings.values()];
}

function worldChanges(clean: Outcome, { calls, world }: Outcome): Finding[] {
  const difference = firstDifference(clean.world, world);
  if (!difference) return [];
  const rerun = new Set(calls.filter(({ starts }) => starts > 1).map(({ name }) => printable(name)));
  const hint =
    rerun.size > 0
      ? `Marked \`idempotent\`, and so run again: ${[...rerun].join(', ')}`
      : 'Look for an effect in a hook or a listener, or for state kept outside the journal';
  return [{ kind: 'world_changed', message: `the world changed: ${describeDifference(difference)}. ${hint}` }];
}

export function changes(clean: Outcome, outcome: Outcome): Finding[] {
  const findings = worldChanges(clean, outcome);
  for (const [index, was] of clean.calls.entries()) {
    const is = outcome.calls[index];
    if (!is) break;
    // The second run of an idempotent call may rightly answer "already done".
    const mayDiffer = is.starts > 1 || outcome.scenario.volatile?.includes(was.name);
    const compared = ({ name, input, status, output }: Call): object => ({
      name,
      input,
      status,
      output: mayDiffer || output,
    });
    const inCall = firstDifference(compared(was), compared(is));
    if (!inCall) continue;
    const message = `call ${index + 1}, to ${printable(was.name)}, changed: ${describeDifference(inCall)}`;
    return [...findings, { kind: 'result_changed', message }];
  }
  const summary = ({ endings, calls }: Outcome): object => ({ results: endings, calls: calls.length });
  const inResult = firstDifference(summary(clean), summary(outcome));
  if (inResult)
    findings.push({ kind: 'result_changed', message: `the result changed: ${describeDifference(inResult)}` });
  return findings;
}

export function failureOf({ results }: Outcome): string | undefined {
  const failed = results.find((result) => result.status === 'failed');
  return failed && `the run failed as ${failed.reason}: ${printable(describeError(failed.error), 500)}`;
}

export async function failedCheck({ scenario, results, unknown }: Outcome): Promise<string | undefined> {
  try {
    await scenario.check?.({ results, unknown: unknown.map(({ callId, name, input }) => ({ callId, name, input })) });
    return undefined;
  } catch (error) {
    return `the check failed: ${printable(describeError(error), 500)}`;
  }
}
