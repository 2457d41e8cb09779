import type { Attributes } from '@opentelemetry/api';
import type { Finish, Message, MessagePart, ModelUsage } from '../../index.js';
import { isError } from '../../support/errors.js';
import { printable } from '../../support/text.js';

const USAGE_NAMES: { readonly [Key in keyof ModelUsage]-?: string } = {
  inputTokens: 'gen_ai.usage.input_tokens',
  outputTokens: 'gen_ai.usage.output_tokens',
  cachedInputTokens: 'gen_ai.usage.cache_read.input_tokens',
  cacheWriteTokens: 'gen_ai.usage.cache_write.input_tokens',
  costUsd: 'loopwright.usage.cost_usd',
};

/** Adds what was reported to `totals`. A figure that nobody reported stays absent, and does not become zero. */
export function addUsageAttributes(totals: Record<string, number>, usage: ModelUsage): Attributes {
  for (const [key, attribute] of Object.entries(USAGE_NAMES)) {
    const figure = usage[key as keyof ModelUsage];
    if (figure !== undefined) totals[attribute] = (totals[attribute] ?? 0) + figure;
  }
  return totals;
}

export const FINISH_REASONS: Readonly<Record<Finish, string>> = {
  stop: 'stop',
  'tool-calls': 'tool_call',
  length: 'length',
  refusal: 'content_filter',
  continue: 'continue',
};

/** What kind of error it was, without its message, which may quote the conversation. */
export function errorType(error: unknown): string {
  const { status, statusCode = status } = Object(error) as { status?: unknown; statusCode?: unknown };
  if (typeof statusCode === 'number') return String(statusCode);
  return isError(error) ? printable(String(error.name), 64) : '_OTHER';
}

/** A reply as the value of `gen_ai.output.messages`. */
export function outputMessages(content: readonly MessagePart[], finish: Finish): string {
  return JSON.stringify([{ role: 'assistant', parts: content.flatMap(toPart), finish_reason: FINISH_REASONS[finish] }]);
}

/** What came between the first of `replies` and the reply before it. */
export function leadingTo(history: readonly Message[], replies: WeakSet<object>): Message[] {
  const first = history.findIndex((message) => message.role === 'assistant' && replies.has(message.content));
  const before = first < 0 ? history : history.slice(0, first);
  return before.slice(before.findLastIndex(({ role }) => role === 'assistant') + 1);
}

/** Messages as the value of `gen_ai.input.messages`. */
export function inputMessages(messages: readonly Message[]): string {
  return JSON.stringify(
    messages.map((message) => ({
      role: message.role,
      parts:
        message.role === 'tool'
          ? [{ type: 'tool_call_response', id: message.callId, response: message.output }]
          : message.content.flatMap(toPart),
    })),
  );
}

/** The bytes of files and the provider's own data are left out. */
function toPart(part: MessagePart): object[] {
  switch (part.type) {
    case 'tool-call':
      return [{ type: 'tool_call', id: part.id, name: part.name, arguments: part.input }];
    case 'file':
      return [{ type: 'omitted_file', mime_type: part.mediaType }];
    case 'opaque':
      return [];
    default:
      return [{ type: part.type, content: part.text }];
  }
}
