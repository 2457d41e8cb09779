import * as z from 'zod/mini';
import type { Model } from '../model/model.js';
import { callback, checkOptions, count, misuse, text } from '../support/options.js';

/**
 * When a history is cut, and how much of it stays.
 *
 * The latest task and its steering always stay. A person's earlier messages are quoted after the cut, in up to a
 * quarter of the prompt, or 8,000 characters when iterations are the cause. Each cut is recorded, so a resumed run
 * sees the same prompt.
 */
export interface WindowOptions {
  /** How many recent iterations stay. Default 10. When tokens are the cause, at most half stay. */
  readonly keepIterations?: number | undefined;
  /** Cut when the history has more iterations than this. Default: twice `keepIterations`, or never for a summary. */
  readonly afterIterations?: number | undefined;
  /**
   * Cut when the prompt has more tokens than this. Default 100,000. Tokens are the model's last count, plus one for
   * every four characters since. If a cut leaves the prompt large, the next waits until it has grown by half.
   */
  readonly afterTokens?: number | undefined;
}

/** Options of `summaryCompaction`. */
export interface SummaryOptions extends WindowOptions {
  /** Writes the summary. Default: the loop's model. */
  readonly model?: Model | undefined;
  /** What the model is asked to write. */
  readonly instructions?: string | undefined;
}

/** What `windowCompaction` and `summaryCompaction` return. */
export interface Compaction extends Readonly<Record<keyof WindowOptions, number>> {
  readonly summary?: Pick<SummaryOptions, 'model' | 'instructions'>;
}

export const ON_OVERFLOW_ONLY: Compaction = {
  keepIterations: Infinity,
  afterIterations: Infinity,
  afterTokens: Infinity,
};

const windowSchema = z.strictObject({
  keepIterations: z._default(count(1), 10),
  afterIterations: z.optional(count(1)),
  afterTokens: z._default(count(1), 100_000),
});
const summarySchema = z.extend(windowSchema, { model: z.optional(callback), instructions: z.optional(text) });

export const compactionOption: z.ZodMiniType<unknown> = z.union(
  [
    z.literal(false),
    z.strictObject({
      keepIterations: count(1),
      afterIterations: count(1),
      afterTokens: count(1),
      summary: z.optional(z.object({})),
    }),
  ],
  'expected windowCompaction(), summaryCompaction() or false',
);

/** Drops old iterations, and keeps the task and the recent ones. It cuts in batches, so that a prompt cache holds between. */
export function windowCompaction(options: WindowOptions = {}): Compaction {
  const checked = checkOptions('windowCompaction', windowSchema, options);
  return limits('windowCompaction', checked, checked.afterIterations ?? 2 * checked.keepIterations);
}

/**
 * Replaces old iterations with a model's summary of them, and keeps the task and the recent ones.
 *
 * The request is the last one again, plus `instructions`, so the provider reads it from its cache. If that is refused,
 * or you give a `model`, a shortened transcript is sent instead. A blank or cut-off summary is not used: the loop asks
 * again later, or leaves a note if the prompt no longer fits.
 */
export function summaryCompaction(options: SummaryOptions = {}): Compaction {
  const checked = checkOptions('summaryCompaction', summarySchema, options);
  const summary = { model: options.model, instructions: options.instructions };
  return { ...limits('summaryCompaction', checked, checked.afterIterations ?? Infinity), summary };
}

function limits(owner: string, checked: z.output<typeof windowSchema>, afterIterations: number): Compaction {
  const { keepIterations, afterTokens } = checked;
  if (afterIterations < keepIterations) {
    throw misuse(owner, `afterIterations: expected at least keepIterations, ${keepIterations}`);
  }
  return { keepIterations, afterIterations, afterTokens };
}
