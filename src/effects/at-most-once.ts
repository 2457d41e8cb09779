import * as z from 'zod/mini';
import { type CheckpointStore, storeOption } from '../journal/store.js';
import { gatherEvidence } from '../retry/evidence.js';
import { isOutcomeUnknown } from '../retry/outcome.js';
import { Liveness } from '../sessions/liveness.js';
import { describeError } from '../support/errors.js';
import { type Json, toJson } from '../support/json.js';
import { abortSignal, callback, checkOptions, identifier } from '../support/options.js';
import { Scope } from '../support/scope.js';
import { EffectRecord, type EffectState, type KnownOutcome } from './record.js';

/** What a value is after a trip through JSON. */
// biome-ignore format: one case a line
type Stored<Value> =
  Value extends Json | undefined ? Value
  : Value extends { toJSON(): infer Plain } ? Plain
  : Value extends bigint ? string
  : Value extends Map<unknown, unknown> | Set<unknown> | Error ? Json
  : Value extends object ? { [Key in keyof Value]: Stored<Value[Key]> }
  : Json;

/** What became of a side effect. Every caller with the same key gets the same one. */
export type EffectOutcome<Output = Json> =
  | {
      readonly status: 'ok';
      /** What `work` returned, as JSON. `null` if it returned nothing, or something that JSON cannot hold. */
      readonly output: Stored<Exclude<Output, undefined>> | null;
      /** Why the store lacks the output. The effect happened all the same. */
      readonly notStored?: string | undefined;
    }
  | { readonly status: 'error'; readonly error: string }
  | {
      /** The work started, and may or may not have taken effect. `resolveEffect` records which. */
      readonly status: 'unknown';
      readonly detail: string;
      /** Counted from 1. */
      readonly attempt: number;
    };

/** Options of `atMostOnce`. */
export interface AtMostOnceOptions {
  /** Aborting it rejects a call that has not started its work, such as one that waits for another caller. */
  readonly signal?: AbortSignal | undefined;
}

const FIRST_POLL_MS = 5;
const MAX_POLL_MS = 250;

export const effectArguments = z.strictObject({ store: storeOption, key: identifier });
const argumentsSchema = z.extend(effectArguments, { work: callback, signal: z.optional(abortSignal) });

/**
 * Runs `work` unless any process has started it under this `key`, and gives its outcome. It rejects only if the work
 * was not started by this call: for misuse, an abort, or a store that fails.
 *
 * A call that finds the work under way waits for its outcome. With a store that has no `hold`, another process's work
 * looks `unknown` while it runs.
 *
 * The key must be the same after a restart. A tool call's id will do if your framework saves the reply first. In
 * LangGraph that takes `durability: 'sync'`, and `interrupt` must be called outside `work`. In OpenAI Agents it takes
 * `needsApproval`, and a `RunState` saved at the interruption.
 */
export async function atMostOnce<Output>(
  store: CheckpointStore,
  key: string,
  work: () => Output,
  options: AtMostOnceOptions = {},
): Promise<EffectOutcome<Awaited<Output>>> {
  checkOptions('atMostOnce', argumentsSchema, { ...options, store, key, work });
  const record = new EffectRecord(store, key);
  const liveness = Liveness.of(store);
  const scope = new Scope(options.signal);
  try {
    let outcome: EffectOutcome | undefined;
    while (!outcome)
      outcome = (await awaitOutcome(record, liveness, scope)) ?? (await attempt(record, liveness, scope, work));
    return outcome as EffectOutcome<Awaited<Output>>;
  } finally {
    scope.close();
  }
}

/** The outcome of another call's attempt, once that has ended. `undefined` if the work may start. */
async function awaitOutcome(
  record: EffectRecord,
  liveness: Liveness,
  scope: Scope,
): Promise<EffectOutcome | undefined> {
  let ended: string | undefined;
  for (let pollMs = FIRST_POLL_MS; ; pollMs = Math.min(pollMs * 2, MAX_POLL_MS)) {
    const { outcome, isOpen, token, attempts } = await scope.race(record.read());
    if (!isOpen) return outcome;
    if (token === ended)
      return { status: 'unknown', detail: 'The work started, and no outcome was stored', attempt: attempts };
    // An attempt stores its outcome before it lets go of its hold, so one that has ended is read once more.
    if (await scope.race(liveness.isAlive(token))) await scope.sleep(pollMs);
    else ended = token;
  }
}

/** `undefined` if another call came first. */
async function attempt(
  record: EffectRecord,
  liveness: Liveness,
  scope: Scope,
  work: () => unknown,
): Promise<EffectOutcome | undefined> {
  const token = await liveness.hold();
  const isOurs = (state: EffectState): boolean => state.token === token && !state.outcome;
  try {
    try {
      await record.writeIf(({ isOpen, outcome }) => !isOpen && !outcome, { type: 'effect-intent', token });
      if (!isOurs(record.state)) return undefined;
      scope.throwIfAborted();
    } catch (error) {
      // An append that failed may have landed all the same, and would make work that never started unknown.
      await record
        .read()
        .then(() => record.writeIf(isOurs, { type: 'effect-cleared' }))
        .catch(() => {});
      throw error;
    }
    const outcome = await perform(work, record.state.attempts);
    return outcome.status === 'unknown' ? outcome : await storeOutcome(record, isOurs, outcome);
  } finally {
    await liveness.release(token);
  }
}

async function perform(
  work: () => unknown,
  attempt: number,
): Promise<KnownOutcome | Extract<EffectOutcome, { status: 'unknown' }>> {
  let output: unknown;
  try {
    output = await work();
  } catch (thrown) {
    const error = describeError(thrown);
    return isOutcomeUnknown(gatherEvidence(thrown))
      ? { status: 'unknown', detail: error, attempt }
      : { status: 'error', error };
  }
  try {
    return { status: 'ok', output: toJson(output) };
  } catch (error) {
    return { status: 'ok', output: null, notStored: describeError(error) };
  }
}

/** Never rejects, since the caller must learn what happened. An outcome that somebody else stored first stands. */
async function storeOutcome(
  record: EffectRecord,
  isOurs: (state: EffectState) => boolean,
  outcome: KnownOutcome,
): Promise<KnownOutcome> {
  const store = async (one: KnownOutcome): Promise<KnownOutcome | undefined> =>
    (await record.writeIf(isOurs, { type: 'effect-outcome', outcome: one })) ? undefined : record.state.outcome;
  try {
    return (await store(outcome).catch(() => store(outcome))) ?? outcome;
  } catch (error) {
    // It failed twice, so the output may be what the store refuses.
    const noted = outcome.status === 'ok' ? { ...outcome, notStored: describeError(error) } : outcome;
    return (await store(noted.status === 'ok' ? { ...noted, output: null } : noted).catch(() => undefined)) ?? noted;
  }
}
