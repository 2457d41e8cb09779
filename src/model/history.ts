import * as z from 'zod/mini';
import { isObject, type Json } from '../support/json.js';
import { describeIssues, safeParse } from '../support/options.js';
import { isBlank } from '../support/text.js';
import { type FilePart, isCall, type Message, type MessagePart, type ToolCallPart } from './message.js';
import { hasSubstance, isPart } from './reply.js';

export const partSchema: z.ZodMiniType<MessagePart> = z.custom<MessagePart>(
  (part) => isPart(part) && (part.type !== 'tool-call' || (typeof part.id === 'string' && isObject(part.input))),
  'expected a text, reasoning, file or opaque part, or a tool call with an id and an object as its input',
);

export const fileSchema: z.ZodMiniType<FilePart> = z.custom<FilePart>(
  (part) => isPart(part) && part.type === 'file',
  "expected { type: 'file', mediaType, data }, with the data in base64",
);

/** The fields that a tool message shares with the journal's record of it. */
export const resultShape = {
  callId: z.string(),
  status: z.enum(['ok', 'error', 'denied', 'skipped', 'unknown']),
  output: z.custom<Json>((output) => output !== undefined, 'expected a JSON value'),
  files: z.optional(z.array(fileSchema)),
};

export const messageSchema: z.ZodMiniType<Message> = z.discriminatedUnion('role', [
  z.object({ role: z.enum(['user', 'assistant']), content: z.array(partSchema) }),
  z.object({ role: z.literal('tool'), name: z.string(), ...resultShape }),
]);

/**
 * Why a provider would refuse this history, or `undefined` if it can be sent: it begins with the user, no message
 * is blank, call ids are unique, and each call has one result, right after its reply and in call order.
 */
export function historyProblem(messages: readonly Message[]): string | undefined {
  const malformed = messages.findIndex((message) => shapeProblem(message) !== undefined);
  if (malformed >= 0) return `message ${malformed} ${shapeProblem(messages[malformed] as Message)}`;
  if (messages[0] && messages[0].role !== 'user') return 'the first message must be from the user';

  const ids = new Set<string>();
  /** The next to be answered is last. */
  let unanswered: ToolCallPart[] = [];
  for (const [index, message] of messages.entries()) {
    const due = unanswered.pop();
    if (due && (message.role !== 'tool' || message.callId !== due.id)) {
      return `message ${index} should be the result of call "${due.id}"`;
    }
    if (message.role === 'tool') {
      if (!due) return `message ${index} is the result of "${message.callId}", a call that does not come before it`;
      continue;
    }
    unanswered = message.content.filter(isCall).reverse();
    if (message.role === 'user' && unanswered.length > 0) return `message ${index} is from the user but calls a tool`;
    for (const { id } of unanswered) {
      if (isBlank(id) || ids.has(id)) return `message ${index} has a blank or repeated call id, "${id}"`;
      ids.add(id);
    }
  }
  const due = unanswered.pop();
  return due && `call "${due.id}" has no result`;
}

function shapeProblem(message: Message): string | undefined {
  const parsed = safeParse(messageSchema, message);
  if (!parsed.success) return `is malformed: ${describeIssues(parsed.error.issues)}`;
  if (message.role !== 'tool' && !hasSubstance(message.content)) return 'is blank';
  if (message.role !== 'tool' && message.content.some(isBareBlank)) return 'has a blank text part';
  return undefined;
}

function isBareBlank(part: MessagePart): boolean {
  return part.type === 'text' && part.providerData === undefined && isBlank(part.text);
}
