import type { LanguageModelV3Content, LanguageModelV3FinishReason, LanguageModelV3Usage } from '@ai-sdk/provider';
import { type Finish, type Json, LoopwrightError, type ModelReply, type ModelUsage, type Part } from '../../index.js';
import type { Dialect } from './dialect.js';
import { base64Of } from './files.js';
import type { AssistantPart, Carried } from './prompt.js';
import type { Generated } from './stream.js';

/** Spec v4 adds two kinds of part, which go back much as they came. */
type Content = (
  | LanguageModelV3Content
  | { type: 'custom'; kind: string }
  | { type: 'reasoning-file'; data: unknown }
) & {
  providerMetadata?: object;
};

/** Other servers' words for a normal end, which the OpenAI packages do not know. */
const PLAIN_STOP = /^(stop|stop_sequence|end_turn|eos|eos_token|complete|tool_call|tool_use)$/i;

export function toReply({ content, finishReason, usage }: Generated, dialect: Dialect): ModelReply {
  const finish = toFinish(finishReason, dialect);
  // A provider's own call that the token limit left without a result would be refused in every later request.
  const answered = new Set(content.flatMap((part) => (part.type === 'tool-result' ? part.toolCallId : [])));
  const parts = content.flatMap((part) => {
    const abandoned = part.type === 'tool-call' && part.providerExecuted && !answered.has(part.toolCallId);
    return (abandoned && finish === 'length' ? undefined : toPart(part, dialect)) ?? [];
  });
  return { content: parts, finish, usage: toUsage(usage) };
}

function toFinish({ unified, raw }: LanguageModelV3FinishReason, dialect: Dialect): Finish {
  if (raw === 'pause_turn' || raw === 'compaction') return 'continue';
  if (unified === 'length') return 'length';
  if (unified === 'content-filter') return 'refusal';
  // The Responses API gives a reason only for a reply that is incomplete.
  if ((unified === 'stop' || unified === 'tool-calls') && !(dialect.openAiResponses && raw)) return unified;
  if (unified === 'other' && PLAIN_STOP.test(raw ?? '')) return 'stop';
  const how = raw ? `early, with the reason ${raw}` : 'without a finish reason';
  throw new LoopwrightError('invalid_reply', `The model's reply ended ${how}`);
}

function toPart(part: Content, { provider }: Dialect): Part | undefined {
  const providerData = part.providerMetadata as Json | undefined;
  const opaque = (fields: object): Part => {
    const carried: Carried = { provider, part: { ...fields, providerOptions: providerData } as AssistantPart };
    return { type: 'opaque', providerData: carried as unknown as Json };
  };
  switch (part.type) {
    case 'text':
    case 'reasoning':
      return { type: part.type, text: part.text, providerData };
    case 'tool-call': {
      const { type, toolCallId, toolName, input, providerExecuted } = part;
      if (!providerExecuted) return { type, id: toolCallId, name: toolName, input, providerData };
      return opaque({ type, toolCallId, toolName, input: parseInput(input), providerExecuted });
    }
    case 'tool-result': {
      const { type, toolCallId, toolName, result: value, isError, preliminary } = part;
      if (preliminary) return undefined;
      const output = { type: isError ? 'error-json' : typeof value === 'string' ? 'text' : 'json', value };
      return opaque({ type, toolCallId, toolName, output });
    }
    case 'file': {
      const data = base64Of(part.data);
      return data === undefined ? undefined : { type: 'file', mediaType: part.mediaType, data, providerData };
    }
    case 'reasoning-file': {
      const data = base64Of(part.data);
      return data === undefined
        ? undefined
        : opaque({ ...part, providerMetadata: undefined, data: { type: 'data', data } });
    }
    case 'custom':
      // This one only repeats the usage. Kept, it would make an empty reply look as if it said something.
      return part.kind === 'anthropic.message_start' ? undefined : opaque({ type: 'custom', kind: part.kind });
    default:
      return undefined;
  }
}

function parseInput(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    return {};
  }
}

function toUsage({ inputTokens: input, outputTokens: output, raw }: LanguageModelV3Usage): ModelUsage {
  // Gemini's OpenAI endpoint bills for thinking, but counts it only in the total.
  const total = raw?.total_tokens;
  const implied = typeof total === 'number' && input.total !== undefined ? total - input.total : 0;
  return {
    inputTokens: input.total,
    outputTokens: output.total === undefined ? undefined : Math.max(output.total, implied),
    cachedInputTokens: input.cacheRead,
    cacheWriteTokens: input.cacheWrite,
  };
}
