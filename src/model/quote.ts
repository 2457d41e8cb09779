import { asText } from '../support/json.js';
import { clip } from '../support/text.js';
import { filesOf, type Message, type MessagePart } from './message.js';

export const CHARS_PER_TOKEN = 4;
const TOKENS_PER_FILE = 1500;

/** A message as plain text, with at most `maxChars` of each call and result. Reasoning is left out. */
export function quote(message: Message, maxChars: number = Infinity): string {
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

const guesses = new WeakMap<Message, number>();

/** About how many tokens some messages take. */
export function guessTokens(messages: readonly Message[]): number {
  let sum = 0;
  for (const message of messages) {
    let tokens = guesses.get(message);
    if (tokens === undefined) {
      tokens = quote(message).length / CHARS_PER_TOKEN + filesOf(message).length * TOKENS_PER_FILE;
      guesses.set(message, tokens);
    }
    sum += tokens;
  }
  return sum;
}
