import * as z from 'zod';
import { effectKey } from '../journal/keys.js';
import { type Folded, Log } from '../journal/log.js';
import type { CheckpointStore, Entry } from '../journal/store.js';
import { LoopwrightError, newerFormat } from '../support/errors.js';
import type { Json } from '../support/json.js';
import { describeIssues } from '../support/options.js';
import { shortRandomId } from '../support/random-id.js';
import { printable } from '../support/text.js';

const VERSION = 1;

const outcomeSchema = z.discriminatedUnion('status', [
  z.object({ status: z.literal('ok'), output: z.custom<Json>(), notStored: z.string().optional() }),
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
export type EffectFact = z.output<typeof factSchema>;
export type EffectLog = Log<EffectState, Entry & EffectFact>;

/** The fold of one effect's journal. */
export class EffectState implements Folded<Entry & EffectFact> {
  epoch: string = shortRandomId();
  length = 0;
  attempts = 0;
  /** The hold of the last attempt. */
  token: string | undefined;
  /** The last attempt may have taken effect, and has no outcome. */
  isOpen = false;
  outcome: KnownOutcome | undefined;
  readonly #key: string;

  constructor(key: string) {
    this.#key = key;
  }

  replay(entries: readonly Entry[]): void {
    for (const entry of entries) {
      const subject = `The record of the effect "${printable(this.#key)}"`;
      if (entry.v > VERSION) throw newerFormat(subject, entry.v, VERSION);
      const { data, error } = factSchema.safeParse(entry);
      if (error) throw new LoopwrightError('damaged_journal', `${subject} is damaged: ${describeIssues(error.issues)}`);
      this.add({ ...entry, ...data });
    }
  }

  add(entry: Entry & EffectFact): void {
    this.epoch = entry.epoch;
    this.length++;
    this.isOpen = entry.type === 'effect-intent';
    if (entry.type === 'effect-outcome') this.outcome = entry.outcome;
    if (entry.type !== 'effect-intent') return;
    this.token = entry.token;
    this.attempts++;
  }
}

export function effectLog(store: CheckpointStore, key: string): EffectLog {
  return new Log(store, effectKey(key), () => new EffectState(key));
}

/** Appends `fact` if the state `allows` it at that moment, and resolves to whether it did. */
export function writeIf(
  log: EffectLog,
  allows: (state: EffectState) => boolean | Promise<boolean>,
  fact: EffectFact,
): Promise<boolean> {
  return log.write(
    async (state) => ((await allows(state)) ? [{ v: VERSION, epoch: state.epoch, at: Date.now(), ...fact }] : []),
    false,
  );
}
