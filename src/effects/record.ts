import * as z from 'zod/mini';
import { effectKey } from '../journal/keys.js';
import type { CheckpointStore, Entry } from '../journal/store.js';
import { hasCode, LoopwrightError, newerFormat } from '../support/errors.js';
import type { Json } from '../support/json.js';
import { describeIssues, safeParse } from '../support/options.js';
import { shortRandomId } from '../support/random-id.js';
import type { Awaitable } from '../support/scope.js';
import { printable } from '../support/text.js';

const VERSION = 1;

const outcomeSchema = z.discriminatedUnion('status', [
  z.object({ status: z.literal('ok'), output: z.custom<Json>(), notStored: z.optional(z.string()) }),
  z.object({ status: z.literal('error'), error: z.string() }),
]);

const factSchema = z.discriminatedUnion('type', [
  // The work is about to start, under this hold.
  z.object({ type: z.literal('effect-intent'), token: z.string() }),
  z.object({ type: z.literal('effect-outcome'), outcome: outcomeSchema }),
  // The last attempt did nothing, so there may be another.
  z.object({ type: z.literal('effect-cleared') }),
]);

export type KnownOutcome = z.output<typeof outcomeSchema>;
type EffectFact = z.output<typeof factSchema>;

/** What an effect's journal says. */
export interface EffectState {
  readonly epoch: string;
  readonly length: number;
  readonly attempts: number;
  /** The hold of the last attempt. */
  readonly token?: string | undefined;
  /** The last attempt may have taken effect, and has no outcome. */
  readonly isOpen: boolean;
  readonly outcome?: KnownOutcome | undefined;
}

/** One effect's journal. It has an entry or two for each attempt, so it is always read whole. */
export class EffectRecord {
  /** As of the last read or write. */
  state: EffectState = empty();
  readonly #store: CheckpointStore;
  readonly #key: string;

  constructor(store: CheckpointStore, key: string) {
    this.#store = store;
    this.#key = key;
  }

  async read(): Promise<EffectState> {
    const entries = await this.#store.load(effectKey(this.#key));
    this.state = entries.reduce((state, entry) => fold(state, entry.epoch, this.#parse(entry)), empty());
    return this.state;
  }

  /** Appends `fact` if the state `allows` it, and resolves to whether it did. After a lost append it reads, and asks again. */
  async writeIf(allows: (state: EffectState) => Awaitable<boolean>, fact: EffectFact): Promise<boolean> {
    for (let { state } = this; await allows(state); state = await this.read()) {
      const entry = { v: VERSION, epoch: state.epoch, at: Date.now(), ...fact };
      try {
        await this.#store.append(effectKey(this.#key), state.length, [entry]);
        this.state = fold(state, state.epoch, fact);
        return true;
      } catch (error) {
        if (!hasCode(error, 'conflict')) throw error;
      }
    }
    return false;
  }

  #parse(entry: Entry): EffectFact {
    const subject = `The record of the effect "${printable(this.#key)}"`;
    if (entry.v > VERSION) throw newerFormat(subject, entry.v, VERSION);
    const { data, error } = safeParse(factSchema, entry);
    if (error) throw new LoopwrightError('damaged_journal', `${subject} is damaged: ${describeIssues(error.issues)}`);
    return data;
  }
}

function empty(): EffectState {
  return { epoch: shortRandomId(), length: 0, attempts: 0, isOpen: false };
}

function fold(state: EffectState, epoch: string, fact: EffectFact): EffectState {
  const next = { ...state, epoch, length: state.length + 1, isOpen: false };
  if (fact.type === 'effect-intent') return { ...next, isOpen: true, token: fact.token, attempts: state.attempts + 1 };
  return fact.type === 'effect-outcome' ? { ...next, outcome: fact.outcome } : next;
}
