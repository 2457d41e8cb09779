import type { Prompt } from '../journal/prompt.js';
import type { ActiveRun } from '../loop/active-run.js';
import { callModel } from '../loop/call-model.js';
import { filesOf, type Message, type MessagePart, textOf, userMessage } from '../model/message.js';
import { LoopwrightError } from '../support/errors.js';
import { asText } from '../support/json.js';
import { clip, isBlank } from '../support/text.js';
import type { Compaction } from './compaction-options.js';

const CHARS_PER_TOKEN = 4;
const TOKENS_PER_FILE = 1500;
/** How much of each call and result the summary's model is shown. */
const MAX_QUOTED_CHARS = 4000;

const CUT_NOTE = '[Earlier messages were removed to save space. The work in them was done: do not repeat it.]';
const SUMMARY_NOTE = '[Earlier messages were replaced by this summary of them.]\n';

const INSTRUCTIONS =
  'Summarise this part of an agent’s conversation, so that the agent can go on without it. Keep what the user asked ' +
  'for, every action that was taken and its outcome, the facts and identifiers found, and what is left to do.';

/** Where the prompt should be cut now, or `undefined` if it should not or cannot be. */
export function findCut(run: ActiveRun, overflow: boolean): number | undefined {
  const { compaction } = run.config;
  if (!compaction) return undefined;
  const { prompt } = run.state;
  const { keepIterations, afterIterations, afterTokens } = compaction;

  const tooLarge = overflow || (afterTokens < Infinity && estimateTokens(prompt) > afterTokens);
  if (!tooLarge && prompt.replies <= afterIterations) return undefined;
  // A run's own last iteration always stays, or the model would repeat it without knowing.
  const half = Math.max(Math.floor(prompt.replies / 2), Math.min(1, run.state.run.iterations));
  const keep = Math.min(keepIterations, tooLarge ? half : Infinity);
  return keep < prompt.replies ? startOfLast(keep, prompt.messages) : undefined;
}

/** The index at which the last `iterations` begin, with the user's messages that lead up to them. */
function startOfLast(iterations: number, messages: readonly Message[]): number {
  let index = messages.length;
  for (let left = iterations; left > 0; ) if (messages[--index]?.role === 'assistant') left--;
  while (messages[index - 1]?.role === 'user') index--;
  return index;
}

/** Cuts the prompt at `keepFrom`, and records the cut so that a resumed run sees the same prompt. */
export async function compact(run: ActiveRun, keepFrom: number, overflow: boolean): Promise<void> {
  const { prompt } = run.state;
  const before = prompt.messages.length;
  const summary = run.config.compaction?.summary;
  const text = summary ? await summarise(run, summary, prompt.messages.slice(0, keepFrom)) : CUT_NOTE;
  run.record({ type: 'compaction', keepFrom, text, overflow, summaryFrom: summary && SUMMARY_NOTE.length });
  const { sessionId, iteration } = run;
  run.publish({ type: 'compact', sessionId, iteration, before, after: prompt.messages.length });
}

async function summarise(
  run: ActiveRun,
  { model = run.config.model, instructions = INSTRUCTIONS }: NonNullable<Compaction['summary']>,
  cut: readonly Message[],
): Promise<string> {
  const transcript = cut.map((message) => quote(message, MAX_QUOTED_CHARS)).join('\n\n');
  const request = { system: instructions, messages: [userMessage(transcript)], tools: [], toolChoice: 'none' } as const;
  const reply = await callModel(run, model, request, false);
  run.addUsage(reply.usage, reply.modelId);
  const summary = textOf(reply.content);
  if (reply.finish === 'refusal' || isBlank(summary)) {
    throw new LoopwrightError('invalid_reply', 'The model gave no summary, so the history was not compacted');
  }
  return SUMMARY_NOTE + summary;
}

function quote(message: Message, maxChars: number): string {
  if (message.role === 'tool') {
    return `Result of ${message.name} (${message.status}): ${clip(asText(message.output), maxChars)}`;
  }
  const quotePart = (part: MessagePart): string[] => {
    if (part.type === 'tool-call') return [`Call to ${part.name}: ${clip(asText(part.input), maxChars)}`];
    if (part.type === 'file') return [`(a file of type ${part.mediaType})`];
    return part.type === 'text' ? [part.text] : [];
  };
  return `${message.role === 'user' ? 'User' : 'Agent'}: ${message.content.flatMap(quotePart).join('\n')}`;
}

/** The model's own count where there is one, and a guess for the messages after it. */
function estimateTokens({ messages, measuredCount, measuredTokens }: Prompt): number {
  let tokens = measuredTokens;
  for (const message of messages.slice(measuredCount)) tokens += guessTokens(message);
  return tokens;
}

const guesses = new WeakMap<Message, number>();

function guessTokens(message: Message): number {
  let tokens = guesses.get(message);
  if (tokens === undefined) {
    tokens = quote(message, Infinity).length / CHARS_PER_TOKEN + filesOf(message).length * TOKENS_PER_FILE;
    guesses.set(message, tokens);
  }
  return tokens;
}
