import type { FactOf } from '../journal/entry.js';
import { resultShortener } from '../journal/fold-cuts.js';
import { weigh } from '../journal/pages.js';
import type { Prompt } from '../journal/prompt.js';
import { shortUserMessage } from '../journal/shorten.js';
import type { ActiveRun } from '../loop/active-run.js';
import type { ModelSetup } from '../loop/before-model.js';
import type { Message } from '../model/message.js';
import { CHARS_PER_TOKEN, guessTokens } from '../model/quote.js';
import type { Compaction } from './compaction-options.js';
import { SUMMARY_NOTE, summarise } from './summary.js';

const CUT_NOTE = '[Earlier messages were removed to save space. The work in them was done: do not repeat it.]';

/** What is left of an old result. */
const OLD_RESULT_CHARS = 200;
/** Shortening old results has to free this share of the prompt. Less would leave it large, and dear, all night. */
const LEAST_SAVED = 0.4;
/** A new result is not cut shorter than this. */
const NEW_RESULT_CHARS = 1000;
/** How much of a person's words outlasts a cut: a share of a prompt that is too large, or else a fixed amount. */
const WORDS = { share: 1 / 4, leastChars: 2000, chars: 8000 };
/** A cut that left the prompt large is not repeated until that has grown by this factor. */
const REGROWTH = 1.5;

/** A cut to make. Without `resultChars` it drops whole iterations. */
export type Cut = Omit<FactOf<'compaction'>, 'type' | 'text' | 'summaryFrom'>;

/** The cut that the loop's `compaction` calls for before the next model call, if any. */
export function dueCut({ config: { compaction }, state }: ActiveRun): Cut | undefined {
  const { prompt } = state;
  if (!compaction || prompt.replies < (prompt.nextSummaryAt ?? 0)) return undefined;
  const tooLarge = compaction.afterTokens < Infinity && isTooLarge(prompt, compaction.afterTokens);
  if (!tooLarge && prompt.replies <= compaction.afterIterations) return undefined;
  const keepFrom = startOfKept(compaction, prompt, state.run.iterations, tooLarge);
  if (!keepFrom) return undefined;
  return { keepFrom, overflow: false, provisional: isProvisional(prompt), wordChars: wordChars(prompt, tooLarge) };
}

/** The cheapest cut that should make a refused prompt fit. Whole iterations are dropped only once between two replies. */
export function overflowCut({ config: { compaction }, state }: ActiveRun): Cut | undefined {
  if (!compaction || state.run.overflowed) return undefined;
  const { prompt } = state;
  const { messages, answeredCount } = prompt;
  const total = guessTokens(messages);
  const unanswered = messages.slice(answeredCount);
  const savedBy = (some: readonly Message[], resultChars: number): number =>
    guessTokens(some) - guessTokens(some.map(resultShortener(state, resultChars)));
  const terms = { overflow: true, provisional: isProvisional(prompt) };

  const results = unanswered.filter(({ role }) => role === 'tool');
  if (shareOf(results, messages) > 1 / 2) {
    const resultChars = Math.max(NEW_RESULT_CHARS, Math.floor((total * CHARS_PER_TOKEN) / 4 / results.length));
    const keepFrom = answeredCount + results.length;
    if (savedBy(results, resultChars) > 0) return { ...terms, from: answeredCount, keepFrom, resultChars };
  }

  const old = compaction.summary ? [] : olderPart(messages, total).slice(0, answeredCount);
  if (savedBy(old, OLD_RESULT_CHARS) > total * LEAST_SAVED)
    return { ...terms, keepFrom: old.length, resultChars: OLD_RESULT_CHARS };

  const keepFrom = startOfKept(compaction, prompt, state.run.iterations, true);
  return keepFrom ? { ...terms, keepFrom, wordChars: wordChars(prompt, true) } : undefined;
}

/** If a new message is much of a prompt that still does not fit after a cut, that message is at fault. */
function isProvisional({ messages, answeredCount }: Prompt): true | undefined {
  const long = messages.slice(answeredCount).filter((message) => shortUserMessage(message) !== message);
  return (long.length > 0 && shareOf(long, messages) > 1 / 3) || undefined;
}

/** A file's tokens can only be guessed, so its bytes count too. */
function shareOf(some: readonly Message[], all: readonly Message[]): number {
  return Math.max(guessTokens(some) / guessTokens(all), weigh(some) / weigh(all));
}

/** The first messages that hold three quarters of the tokens. */
function olderPart(messages: readonly Message[], total: number): readonly Message[] {
  let end = 0;
  for (let left = (total * 3) / 4; left > 0 && end < messages.length; end++)
    left -= guessTokens([messages[end] as Message]);
  return messages.slice(0, end);
}

/** Makes a cut, and records it so that a resumed run sees the same prompt. */
export async function compact(run: ActiveRun, cut: Cut, setup: ModelSetup | undefined): Promise<void> {
  const { prompt } = run.state;
  const before = prompt.messages.length;
  const drops = cut.resultChars === undefined;
  const summary = drops && run.config.compaction?.summary ? await summarise(run, cut, setup) : undefined;
  if (summary === null && !cut.overflow) return;

  const text = summary ? SUMMARY_NOTE + summary : drops ? CUT_NOTE : '';
  run.record({ type: 'compaction', ...cut, text, summaryFrom: summary ? SUMMARY_NOTE.length : undefined });
  const { sessionId, iteration } = run;
  run.publish({ type: 'compact', sessionId, iteration, before, after: prompt.messages.length });
}

/** Tokens are the model's own count where there is one, and a guess for the messages after it. */
function isTooLarge(prompt: Prompt, afterTokens: number): boolean {
  const { messages, measuredCount, measuredTokens, compactedCount, tokensAfterCut } = prompt;
  const tokens = measuredTokens + guessTokens(messages.slice(measuredCount));
  return tokens > afterTokens && tokens > REGROWTH * (tokensAfterCut ?? guessTokens(messages.slice(0, compactedCount)));
}

/** The index at which the iterations to keep begin, with the user's messages that lead up to them, or 0 for all. */
function startOfKept({ keepIterations }: Compaction, prompt: Prompt, ofThisRun: number, tooLarge: boolean): number {
  const { messages, replies, answeredCount } = prompt;
  // A run's own last iteration always stays, or the model would repeat it without knowing.
  const half = Math.max(Math.floor(replies / 2), Math.min(1, ofThisRun));
  let left = Math.min(keepIterations, tooLarge ? half : Infinity);
  if (left >= replies) return 0;
  // Old iterations whose results have been shortened are small, so half of the iterations may not be half of the tokens.
  let tokensLeft = tooLarge ? guessTokens(messages.slice(0, answeredCount)) / 2 : Infinity;
  let index = messages.length;
  while (left > 0) {
    const message = messages[--index] as Message;
    if (index < answeredCount) tokensLeft -= guessTokens([message]);
    if (message.role === 'assistant') left = tokensLeft > 0 ? left - 1 : 0;
  }
  while (messages[index - 1]?.role === 'user') index--;
  return index;
}

function wordChars({ messages }: Prompt, tooLarge: boolean): number {
  if (!tooLarge) return WORDS.chars;
  return Math.max(WORDS.leastChars, Math.floor(guessTokens(messages) * CHARS_PER_TOKEN * WORDS.share));
}
