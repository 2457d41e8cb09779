import { isBlank } from '../support/text.js';
import type { Part } from './message.js';

const FENCE = /^\s*(?:[-*+] +|\d+[.)] +)?(`{3,}|~{3,})(.*)$/s;
const OPENING = /^\s*<think>/;
/** Where the server's template wrote the opening tag, the reply has only the closing one, on a line of its own. */
const LONE_CLOSING = /^<\/think>[ \t]*$/m;

/** Parts a text that begins with the model's thinking, as servers without a parser for it leave it. */
export function splitThinking(text: string): { thinking: string; answer: string } | undefined {
  const start = OPENING.exec(text)?.[0].length ?? 0;
  const end = start > 0 ? text.indexOf('</think>') : text.search(LONE_CLOSING);
  if (end < 0) return start > 0 ? { thinking: text.slice(start), answer: '' } : undefined;
  const thinking = text.slice(start, end);
  const isQuoted = start === 0 && (thinking.includes('<think>') || endsInFence(thinking.split(/\r\n?|\n/)));
  return isQuoted ? undefined : { thinking, answer: text.slice(end + '</think>'.length).trimStart() };
}

/**
 * A reply's parts, with leading `<think>` text as reasoning. Blank text between two texts is joined to the second,
 * since it belongs to the answer and yet cannot be sent back as a part of its own.
 */
export function tidyText(content: readonly Part[]): Part[] {
  const parts: Part[] = [];
  let hasText = false;
  let space = '';
  for (const part of content) {
    if (part.type !== 'text') parts.push(part);
    else if (isBlank(part.text)) {
      if (part.providerData !== undefined) parts.push(part);
      else if (hasText) space += part.text;
    } else {
      const split = hasText ? undefined : splitThinking(part.text);
      // The mark has an adapter send it back as the text that it was.
      if (split)
        parts.push({ type: 'reasoning', text: split.thinking, providerData: { loopwright: { inline: true } } });
      parts.push({ ...part, text: split?.answer ?? space + part.text });
      hasText = true;
      space = '';
    }
  }
  return parts;
}

/** Whether a code fence that these lines open is still open after them. */
export function endsInFence(lines: readonly string[]): boolean {
  let opening: string | undefined;
  for (const line of lines) {
    const [, marks, rest = ''] = FENCE.exec(line) ?? [];
    if (marks === undefined) continue;
    if (opening === undefined) opening = rest.includes('`') ? undefined : marks;
    else if (marks.startsWith(opening) && rest.trim() === '') opening = undefined;
  }
  return opening !== undefined;
}
