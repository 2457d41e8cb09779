import type { PendingCall } from '../../journal/ending.js';
import type { CallResult } from '../../journal/entry.js';
import { fold } from '../../journal/session-state.js';
import { isCall } from '../../model/message.js';
import { unknownIn } from '../../sessions/tree.js';
import { ofType } from '../recording.js';
import { type ScenarioRun, SESSION } from './scenario.js';

/** A call of the agent's or of a subagent's. Its `input`, `output` and `key` are the same in every run of the scenario. */
export interface Call extends PendingCall, Partial<Pick<CallResult, 'status' | 'output' | 'cause'>> {
  readonly sessionId: string;
  /** The session of the subagent that it ran. */
  readonly childId: string | undefined;
  /** The same for calls of one tool with equal input. */
  readonly key: string;
  /** In how many processes it was started. Retries within one are the host's own request. */
  readonly starts: number;
  readonly idempotent: boolean;
}

/** A run of a scenario, in a form that can be compared with another's. */
export interface Outcome extends ScenarioRun {
  /** A subagent's calls follow the call that ran it. */
  readonly calls: readonly Call[];
  /** The calls that the crash left in doubt. */
  readonly unknown: readonly Call[];
  readonly world: unknown;
  readonly endings: unknown;
}

/** `clean` is the outcome without a crash. */
export async function outcomeOf(run: ScenarioRun, clean?: Outcome): Promise<Outcome> {
  const { journals, crash } = run;
  const sessionIds = new Set<string>();
  const found = callsIn(run, SESSION, sessionIds);
  const epochs = [...new Set([...sessionIds, ...journals.keys()])].flatMap((id) => journals.get(id)?.[0]?.epoch ?? []);
  const normalised = <Value>(value: Value): Value => JSON.parse(toText(value, epochs));
  const calls = found.map((call): Call => {
    const { name, input, output } = call;
    return { ...call, ...normalised({ input, output }), key: toText([name, input], epochs) };
  });

  const wasInFlight = ({ sessionId, callId }: Call): boolean => {
    const state = fold(sessionId, journals.get(sessionId)?.slice(0, crash?.lengths.get(sessionId) ?? 0) ?? []);
    const isOpen = state.run.calls?.some(({ part, result }) => part.id === callId && !result) === true;
    return isOpen && unknownIn({ state, children: undefined }, true).some((call) => call.callId === callId);
  };
  // A call that works only the first time is its tool's fault, and not the crash's.
  const failsWhenRerun = ({ cause, key }: Call): boolean =>
    cause === 'threw' && !clean?.calls.some((call) => call.key === key && call.cause === 'threw');
  return {
    ...run,
    calls,
    unknown: calls.filter((call) => call.status === 'unknown' && wasInFlight(call) && !failsWhenRerun(call)),
    world: normalised(await run.scenario.world()),
    endings: normalised(run.results.map(({ status, reason, output }) => ({ reason, status, output }))),
  };
}

function callsIn(run: ScenarioRun, sessionId: string, seen: Set<string>): Omit<Call, 'key'>[] {
  if (seen.has(sessionId)) return [];
  seen.add(sessionId);
  const entries = run.journals.get(sessionId) ?? [];
  const parts = ofType(entries, 'reply').flatMap(({ content }) => content.filter(isCall));
  const entriesOf = byCall(entries);
  const startsOf = byCall(run.starts.filter((start) => start.sessionId === sessionId));
  return parts.flatMap(({ id: callId, name, input }) => {
    const own = entriesOf.get(callId) ?? [];
    const edit = ofType(own, 'approval').findLast((approval) => approval.state === 'granted' && approval.input);
    const childId = ofType(own, 'intent')[0]?.child?.sessionId;
    const { status, output, cause } = ofType(own, 'result')[0] ?? {};
    const starts = startsOf.get(callId) ?? [];
    const call = {
      sessionId,
      childId,
      callId,
      name,
      input: edit?.input ?? input,
      status,
      output,
      cause,
      starts: new Set(starts.map(({ process }) => process)).size,
      idempotent: starts.some(({ idempotent }) => idempotent),
    };
    return [call, ...(childId === undefined ? [] : callsIn(run, childId, seen))];
  });
}

function byCall<Item extends object>(items: readonly Item[]): Map<unknown, Item[]> {
  const groups = new Map<unknown, Item[]>();
  for (const item of items) if ('callId' in item) groups.set(item.callId, [...(groups.get(item.callId) ?? []), item]);
  return groups;
}

/**
 * JSON text that keeps the content of maps and sets, and does not depend on the order of keys or members. Nor does it
 * on the journals' random `epochs`, which idempotency keys hold whole and call ids in part.
 */
function toText(value: unknown, epochs: readonly string[]): string {
  const textOf = (item: unknown): string => toText(item, epochs);
  const text = JSON.stringify(value ?? null, (_, item: unknown) => {
    if (typeof item === 'bigint') return `${item}`;
    if (item instanceof Set) return sortedBy([...item], textOf);
    if (typeof item !== 'object' || item === null || Array.isArray(item)) return item;
    const pairs = item instanceof Map ? [...item] : Object.entries(item);
    const named = pairs.map(([key, field]) => [typeof key === 'string' ? key : textOf(key), field]);
    return Object.fromEntries(sortedBy(named, ([key]) => withoutEpochs(key, epochs)));
  });
  return withoutEpochs(text, epochs);
}

function withoutEpochs(text: string, epochs: readonly string[]): string {
  return epochs.reduce((normalised, epoch, index) => {
    const label = `<epoch ${index + 1}>`;
    return normalised.replaceAll(epoch, label).replaceAll(`call_${epoch.slice(0, 8)}`, `call_${label}`);
  }, text);
}

function sortedBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[] {
  const keyed = items.map((item) => ({ item, key: keyOf(item) }));
  return keyed.sort((one, other) => (one.key < other.key ? -1 : 1)).map(({ item }) => item);
}
