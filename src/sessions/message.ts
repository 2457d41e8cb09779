import * as z from 'zod/mini';
import type { RunMessage } from '../journal/entry.js';
import type { SessionState } from '../journal/session-state.js';
import { historyProblem, messageSchema, partSchema } from '../model/history.js';
import {
  type ChatMessage,
  type FilePart,
  type Message,
  type MessagePart,
  type TextPart,
  userMessage,
} from '../model/message.js';
import { describeError } from '../support/errors.js';
import { isObject, type Json, toJson } from '../support/json.js';
import { checkOptions, misuse, text } from '../support/options.js';
import { printable } from '../support/text.js';

/** A run's message: text, or parts for one with files. */
export type RunInput = string | readonly (TextPart | FilePart)[];

/** A history holds a call's input in a part, its content, a message and the list. */
const WRAPPING_LEVELS = 4;

const inputSchema = z.union(
  [text, z.array(partSchema).check(z.minLength(1))],
  'expected text that is not blank, or a list of text and file parts. A history goes in the `messages` option',
);

/** Checks and copies the input of the method `owner`. */
export function readInput(owner: string, input: RunInput): MessagePart[] {
  checkOptions(`${owner}: input`, inputSchema, input);
  if (typeof input === 'string') return userMessage(input.toWellFormed()).content;
  return (readHistory(owner, 'input', [{ role: 'user', content: input }])[0] as ChatMessage).content;
}

/** Checks and copies a history, which was given as `key`. */
export function readHistory(owner: string, key: string, messages: readonly unknown[]): Message[] {
  let problem: string | undefined;
  try {
    const copy = (toJson(messages, WRAPPING_LEVELS) as Json[]).map(withParts) as unknown as Message[];
    problem = historyProblem(copy);
    if (!problem) return copy.map((message) => messageSchema.parse(message)); // drops unknown keys, as a load will
  } catch (error) {
    problem = describeError(error);
  }
  throw misuse(owner, `${key}: ${problem}`);
}

function withParts(message: Json): unknown {
  if (!isObject(message) || typeof message.content !== 'string') return message;
  return { ...message, content: [{ type: 'text', text: message.content }] };
}

/** Whether the session has had this message. Throws if its id was another's, since it would then be dropped unread. */
export function isRedelivery(owner: string, state: SessionState, { messageId, content }: RunMessage): boolean {
  if (messageId === undefined || !state.knows(messageId)) return false;
  if (!state.knowsOtherwise(messageId, content)) return true;
  throw misuse(owner, `messageId: the session has another message with the id "${printable(messageId)}"`);
}
