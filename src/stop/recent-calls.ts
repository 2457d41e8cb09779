import { hash } from '../support/hash.js';
import { type Json, sameJson, toJson } from '../support/json.js';
import { isThenable } from '../support/scope.js';
import type { FinishedCall } from './views.js';

const REMEMBERED_CALLS = 32;
/** Kept whole, so that a wide batch does not push out the batch that it repeats. */
const REMEMBERED_BATCHES = 4;

/** What stands for a call's input and result, or `undefined` to compare those as they are. */
type Fingerprint = (call: FinishedCall) => unknown;

/**
 * What an iteration brought. `fresh`: a success with a new input or a new result. `new-error`: an error not seen
 * lately. `known-error`: a new input, and an error seen before. `repeat`: the same call with the same result.
 */
type Novelty = (typeof NOVELTIES)[number];

/** From most to least new. An iteration counts as its newest call. */
const NOVELTIES = ['fresh', 'new-error', 'known-error', 'repeat'] as const;

/** An iteration, held against the calls before it. */
export interface Comparison {
  readonly novelty: Novelty;
  readonly failed: boolean;
  /** How many fresh iterations lie between it and what it repeats. */
  readonly freshSince: number;
  /** How many batches ago that was. */
  readonly period: number;
}

const FRESH: Comparison = { novelty: 'fresh', failed: false, freshSince: 0, period: 0 };

/** A call as it is remembered. It holds the history's own values, and no copy of them. */
interface Seen extends Pick<FinishedCall, 'name' | 'input' | 'status'> {
  /** The output, with a hash of each file, which a compaction would otherwise not free. */
  readonly result: Json;
  /** Most calls have neither of these, and do not pay for them. */
  readonly fingerprint?: Json | undefined;
  readonly polling?: boolean;
  readonly batch: number;
  /** The count of fresh iterations, its own included. */
  fresh: number;
}

export type SavedCalls = readonly [seen: Seen[], batch: number, fresh: number];

/** A run's latest calls. */
export class RecentCalls {
  readonly #fingerprint: Fingerprint | undefined;
  #seen: Seen[] = [];
  #batch = 0;
  #fresh = 0;

  constructor(fingerprint?: Fingerprint) {
    this.#fingerprint = fingerprint;
  }

  /** Remembers an iteration's calls, and says what they brought: nothing, if they only waited or there are none. */
  add(calls: readonly FinishedCall[]): Comparison | undefined {
    if (calls.length === 0) return undefined;
    const seen = this.#seen;
    const batch = ++this.#batch;
    while (seen.length > REMEMBERED_CALLS && (seen[0] as Seen).batch < batch - REMEMBERED_BATCHES) seen.shift();

    const known = seen.length;
    let comparison: Comparison | undefined;
    for (const call of calls) {
      const entry = this.#entry(call);
      seen.push(entry);
      if (comparison === FRESH) continue;
      const own = this.#compare(entry, known);
      if (own === FRESH) comparison = FRESH;
      else if (!call.polling) comparison = comparison ? merge(comparison, own) : own;
    }
    if (comparison === FRESH) this.#fresh++;
    for (let index = known; index < seen.length; index++) (seen[index] as Seen).fresh = this.#fresh;
    return comparison;
  }

  /** The tools that the last `period` batches called, in order, without those that poll. */
  names(period: number): string[] {
    const cycle = this.#seen.filter(({ batch, polling }) => batch > this.#batch - period && !polling);
    return cycle.map(({ name }) => name);
  }

  save(): SavedCalls {
    return [this.#seen, this.#batch, this.#fresh];
  }

  restore(saved: SavedCalls): this {
    [, this.#batch, this.#fresh] = saved;
    this.#seen = saved[0].map((seen) => ({ ...seen }));
    return this;
  }

  #entry(call: FinishedCall): Seen {
    const given = this.#fingerprint?.(call);
    if (isThenable(given)) throw new TypeError('fingerprint returned a promise, and must return its value at once');
    // `false` is what `call.name === 'send' && …` gives for every other tool, whose calls are not all alike.
    const fingerprint = given === undefined || given === null || given === false ? undefined : toJson(given);
    const { name, input, status, polling, output, files } = call;
    const result = files ? [output, ...files.map(({ data }) => hash(data))] : output;
    const seen = { name, input, status, result, batch: this.#batch, fresh: 0 };
    return polling || fingerprint !== undefined ? { ...seen, polling, fingerprint } : seen;
  }

  #compare(entry: Seen, known: number): Comparison {
    const { name, status } = entry;
    const failed = status !== 'ok';
    let sameError: Seen | undefined;
    for (let index = known - 1; index >= 0; index--) {
      const earlier = this.#seen[index] as Seen;
      if (earlier.name !== name || earlier.status !== status) continue;
      if (repeats(entry, earlier)) return this.#since(earlier, 'repeat', failed);
      // The loop words every interrupted or denied call alike, which says nothing about the model.
      if (status === 'error' && !sameError && sameJson(entry.result, earlier.result)) sameError = earlier;
    }
    if (!failed) return FRESH;
    return sameError ? this.#since(sameError, 'known-error', true) : { ...FRESH, novelty: 'new-error', failed };
  }

  #since(earlier: Seen, novelty: Novelty, failed: boolean): Comparison {
    return { novelty, failed, freshSince: this.#fresh - earlier.fresh, period: this.#batch - earlier.batch };
  }
}

function repeats(a: Seen, b: Seen): boolean {
  if (a.fingerprint !== undefined || b.fingerprint !== undefined) {
    return sameJson(a.fingerprint ?? null, b.fingerprint ?? null);
  }
  // Most results are text, and texts that differ are told apart at once.
  if (typeof a.result === 'string' && a.result !== b.result) return false;
  return sameJson(a.input, b.input) && sameJson(a.result, b.result);
}

function merge(a: Comparison, b: Comparison): Comparison {
  return {
    novelty: NOVELTIES.indexOf(a.novelty) < NOVELTIES.indexOf(b.novelty) ? a.novelty : b.novelty,
    failed: a.failed || b.failed,
    freshSince: Math.max(a.freshSince, b.freshSince),
    period: Math.max(a.period, b.period),
  };
}
