import type { LanguageModelV3FinishReason } from '@ai-sdk/provider';
import { type Finish, LoopwrightError } from '../../../index.js';
import type { Dialect } from './dialect.js';

/**
 * Reasons that some package reports as `other`, because it does not know them or is talking to another's server.
 * They are those of Anthropic, Bedrock, Gemini, Mistral and OpenAI, in lower case.
 */
const REASONS: readonly (readonly [Finish, RegExp])[] = [
  ['stop', /^(stop|stop_sequence|end_turn|eos|eos_token|complete|tool_call|tool_use)$/],
  ['length', /^(length|max_tokens|max_output_tokens|model_length|model_context_window_exceeded)$/],
  ['refusal', /^(refusal|content_filter(ed)?|guardrail_intervened|sensitive)$/],
  ['refusal', /^((image_)?(safety|recitation|prohibited_content)|blocklist|spii|language)$/],
  ['refusal', /^(model_armor|escalation|pup_limited_disabled)$/],
];

function knownFinish({ unified, raw = '' }: LanguageModelV3FinishReason): Finish | undefined {
  if (raw === 'pause_turn' || raw === 'compaction') return 'continue';
  if (unified === 'content-filter') return 'refusal';
  if (unified === 'stop' || unified === 'tool-calls' || unified === 'length') return unified;
  return unified === 'other' ? REASONS.find(([, pattern]) => pattern.test(raw?.toLowerCase()))?.[0] : undefined;
}

/** By the token limit or by a filter. */
export function isCutShort(reason: LanguageModelV3FinishReason): boolean {
  const finish = knownFinish(reason);
  return finish === 'length' || finish === 'refusal';
}

/** Throws unless the reason says that the reply is whole, or why it is not. */
export function toFinish(reason: LanguageModelV3FinishReason, dialect: Dialect): Finish {
  const { unified, raw } = reason;
  const isIncomplete = dialect.reasonMeansIncomplete && raw && (unified === 'stop' || unified === 'tool-calls');
  const finish = isIncomplete ? undefined : knownFinish(reason);
  if (finish) return finish;
  const how = raw ? `early, with the reason ${raw}` : 'without a finish reason';
  throw new LoopwrightError('invalid_reply', `The model's reply ended ${how}`);
}
