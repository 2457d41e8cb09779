import { type CallStatus, describeError, type Json, type PendingCall, printable } from '../index.js';
import type { Trial } from './crash-trial.js';
import { describeDifference, firstDifference, show } from './difference.js';
import { says } from './loop-texts.js';
import { callsOf, ofType } from './recording.js';

export interface Finding {
  readonly kind: 'ran_twice' | 'blind_repeat' | 'world_changed' | 'result_changed' | 'check_failed';
  readonly message: string;
}

interface Call extends PendingCall {
  /** The same for calls of one tool with equal input. */
  readonly key: string;
  readonly status: CallStatus | undefined;
  readonly output: Json | undefined;
  /** In how many processes it was started. Retries within one are the host's own request. */
  readonly starts: number;
  readonly idempotent: boolean;
}

export interface Outcome extends Trial {
  readonly calls: readonly Call[];
  /** The calls that the crash left in doubt. One that ran again and failed is its tool's fault, and not among them. */
  readonly unknown: readonly Call[];
  readonly world: unknown;
  readonly endings: unknown;
}

export async function outcomeOf(trial: Trial): Promise<Outcome> {
  // Idempotency keys hold the journal's epoch, which is random in each trial.
  const epoch = trial.entries[0]?.epoch as string;
  const steady = <Value>(value: Value): Value => JSON.parse(toText(value).replaceAll(epoch, '<epoch>'));
  const results = new Map(ofType(trial.entries, 'result').map((result) => [result.callId, result]));
  const calls = ofType(trial.entries, 'reply')
    .flatMap(callsOf)
    .map(({ id: callId, name, input }): Call => {
      const starts = trial.starts.filter((start) => start.callId === callId);
      const { status, output } = results.get(callId) ?? {};
      const processes = new Set(starts.map(({ process }) => process)).size;
      const call = { callId, name, input, status, output, key: toText([name, input]) };
      return { ...steady(call), starts: processes, idempotent: starts.some(({ idempotent }) => idempotent) };
    });

  const stored = trial.entries.slice(0, trial.crash?.length ?? 0);
  const open = new Set(ofType(stored, 'intent').map(({ callId }) => callId));
  for (const { callId } of ofType(stored, 'result')) open.delete(callId);
  return {
    ...trial,
    calls,
    unknown: calls.filter(({ callId, status, starts }) => status === 'unknown' && open.has(callId) && starts < 2),
    world: steady(await trial.scenario.world()),
    endings: steady(trial.results.map(({ status, reason, output }) => ({ reason, status, output }))),
  };
}

/** JSON text that keeps the content of maps and sets, and does not depend on the order of keys or members. */
function toText(value: unknown): string {
  return JSON.stringify(value ?? null, (_, item: unknown) => {
    if (typeof item === 'bigint') return `${item}`;
    if (item instanceof Set) return [...item].sort((one, other) => (toText(one) < toText(other) ? -1 : 1));
    if (typeof item !== 'object' || item === null || Array.isArray(item)) return item;
    const pairs = item instanceof Map ? [...item] : Object.entries(item);
    const named = pairs.map(([key, field]) => [typeof key === 'string' ? key : toText(key), field]);
    return Object.fromEntries(named.sort(([one], [other]) => (one < other ? -1 : 1)));
  });
}

export async function judge(clean: Outcome, outcome: Outcome): Promise<Finding[]> {
  const findings = repeats(clean, outcome);
  const failure = failureOf(outcome);
  if (failure) findings.push({ kind: 'result_changed', message: failure });
  // An agent that is told `unknown` may rightly take another path, and an effect that never began may stay undone.
  else if (outcome.unknown.length === 0) findings.push(...changes(clean, outcome));
  else if (isRerunExposed(clean, outcome)) findings.push(...worldChanges(clean, outcome));
  const message = await failedCheck(outcome);
  return message ? [...findings, { kind: 'check_failed', message }] : findings;
}

/** An `idempotent` call ran again beside an `unknown` one that finished, and the agent made just its usual calls. */
function isRerunExposed(clean: Outcome, { calls, unknown, starts }: Outcome): boolean {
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
    const doubted = unknown.includes(call);
    const label = `${printable(call.name)} ${show(call.input)}`;
    const ranAgain = doubted
      ? exceeds(equal) || (worldShows && exceeds(({ name }) => name === call.name))
      : worldShows && exceeds(equal);
    if (call.starts > 0 && !call.idempotent && ranAgain) {
      const message =
        `${label} took effect, and the agent ran the tool again. ` +
        'Have it check before it repeats an `unknown` call, or mark the tool `idempotent` if it is';
      findings.set(call.key, { kind: 'ran_twice', message });
    } else if (doubted && calls.filter(equal).length > clean.calls.filter(equal).length) {
      if (!calls.some((one) => equal(one) && says(one, 'blindRepeat'))) continue;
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
    const isFree = is.starts > 1 || outcome.scenario.volatile?.includes(was.name);
    const compared = ({ name, input, status, output }: Call): object => ({
      name,
      input,
      status,
      output: isFree || output,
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
