import { hasFiles, type Message, textOf, userMessage } from '../model/message.js';
import { asText } from '../support/json.js';
import { clip } from '../support/text.js';

// Each of these gives the very message that it was given, if there is nothing to take out.

/** It fits a window of 2,048 tokens even at a token for each character. */
const MAX_UNANSWERED_CHARS = 500;
/** A text that has been clipped is this much longer than its limit at most, and is not clipped again. */
const CLIP_NOTE_CHARS = 64;

export function withoutFiles(message: Message): Message {
  if (!hasFiles(message)) return message;
  if (message.role === 'tool') {
    const { files: _, ...rest } = message;
    return rest;
  }
  const note = { type: 'text', text: '[file left out]' } as const;
  return { ...message, content: message.content.map((part) => (part.type === 'file' ? note : part)) };
}

/** A user's message that no model accepted, cut down. */
export function shortUserMessage(message: Message): Message {
  if (message.role !== 'user') return message;
  const text = textOf(message.content);
  if (text.length <= MAX_UNANSWERED_CHARS && !hasFiles(message)) return message;
  return userMessage(clip(text, MAX_UNANSWERED_CHARS) + (hasFiles(message) ? '\n[files left out]' : ''));
}

/** A message without its files and, if it is a tool's own result, with at most `maxChars` of that. */
export function shortResult(message: Message, maxChars: number): Message {
  if (message.role !== 'tool') return withoutFiles(message);
  const text = asText(message.output);
  const isLong = text.length > maxChars + CLIP_NOTE_CHARS && (message.status === 'ok' || message.status === 'error');
  if (!isLong && !message.files) return message;
  const output = (isLong ? clip(text, maxChars) : text) + (message.files ? '\n[files left out]' : '');
  return withoutFiles({ ...message, output });
}
