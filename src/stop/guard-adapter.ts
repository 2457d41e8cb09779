import * as z from 'zod/mini';
// What the adapters for other frameworks' loops share.

import { LoopwrightError } from '../support/errors.js';
import { checkOptions } from '../support/options.js';
import { type Guard, type GuardConditions, type GuardOptions, guardOptionsSchema, readConditions } from './guard.js';
import type { Stop } from './monitor.js';
import { RunGuard, type Settings } from './run-guard.js';

/** Options of a guard for another framework. They hold for every run. */
export type GuardAdapterOptions<Context = unknown> = Pick<GuardOptions<Context>, 'prices' | 'polling' | 'context'>;

/**
 * Ends a run at a point where its framework has no other way to end it. Its `code` is `stopped`.
 *
 * OpenAI Agents rejects with it at every stop. Elsewhere it is thrown only if a condition holds before the first model
 * call. LangChain then gives it as the `cause` of its own error, and pi as its `errorMessage`.
 */
export class StoppedError extends LoopwrightError {
  override name = 'StoppedError';
  readonly stop: Stop;

  constructor(stop: Stop) {
    super('stopped', stopText(stop));
    this.stop = stop;
  }
}

export function stopText({ reason, detail }: Stop): string {
  return `The run was stopped (${reason}): ${detail}`;
}

const optionsSchema = z.pick(guardOptionsSchema, { prices: true, polling: true, context: true });

/** Checks an adapter's arguments at once, and returns what makes the guard of each run. */
export function guardMaker<Reason extends string, Context>(
  owner: string,
  conditions: GuardConditions<Reason, Context>,
  options: GuardAdapterOptions<Context>,
): (run: Pick<Settings, 'task' | 'steps' | 'signal' | 'elapsedMs'>) => Guard<Reason> {
  const list = readConditions(owner, conditions);
  checkOptions(owner, optionsSchema, options);
  return (run) => new RunGuard(list, { ...options, ...run, trustsSteps: true });
}

/** The text of a message's content, which every framework gives as a string or as a list of parts. */
export function textIn(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === 'string' ? content : '';
  let text = '';
  for (const part of content) if (/^(input_|output_)?text$/.test(part?.type)) text += part.text;
  return text;
}

/**
 * For a framework that builds each prompt from a history that we cannot add to. Each nudge keeps its place in later
 * prompts, since a prompt that changes in the middle loses the provider's cache.
 */
export class PlacedNudges<Item> {
  readonly #idOf: (item: Item) => string | undefined;
  /** Newest first, each with the place and the id of the item that it follows. */
  readonly #placed: { index: number; id: string | undefined; nudges: readonly Item[] }[] = [];

  constructor(idOf: (item: Item) => string | undefined) {
    this.#idOf = idOf;
  }

  /**
   * The prompt with `nudges` at its end, and the earlier ones in their places, unless the prompt was cut since or has
   * them already. If that adds nothing, it is the same list.
   */
  addTo(prompt: Item[], nudges: readonly Item[]): Item[] {
    const idAt = (index: number): string | undefined => prompt[index] && this.#idOf(prompt[index]);
    if (nudges.length > 0) this.#placed.unshift({ index: prompt.length - 1, id: idAt(prompt.length - 1), nudges });
    const missing = this.#placed.filter(({ index, id, nudges }) => {
      const next = idAt(index + 1);
      return idAt(index) === id && (next === undefined || next !== this.#idOf(nudges[0] as Item));
    });
    if (missing.length === 0) return prompt;
    const told = [...prompt];
    for (const { index, nudges } of missing.sort((a, b) => b.index - a.index)) told.splice(index + 1, 0, ...nudges);
    return told;
  }
}
