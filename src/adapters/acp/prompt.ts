import { type Json, type Message, textOf } from '../../index.js';
import { asText } from '../../support/json.js';
import { oneLine } from '../../support/text.js';

const MAX_LINES = 30;
const MAX_LINE_CHARS = 500;

const RECAP =
  'You have worked on that before, in a session that has ended. These were its last recorded steps. ' +
  'More may have happened, so check the state of the project before you repeat one.';

/** A history as one prompt, for an agent that remembers nothing of it. */
export function promptOf(messages: readonly Message[]): string {
  const sections: string[] = [];
  let lines: string[] = [];
  const recap = (): void => {
    if (lines.length > 0) sections.push([RECAP, ...lines.slice(-MAX_LINES)].join('\n'));
    lines = [];
  };
  for (const message of messages) {
    if (message.role === 'tool') lines.push(describe(`  ${message.status}:`, message.output));
    else if (message.role === 'user') {
      recap();
      sections.push(userText(message));
    } else {
      for (const part of message.content) {
        if (part.type === 'text') lines.push(describe('- You said:', part.text));
        if (part.type === 'tool-call') lines.push(describe(`- ${part.name}`, part.input));
      }
    }
  }
  recap();
  return sections.join('\n\n');
}

export function userText({ content }: Extract<Message, { content: unknown }>): string {
  const hasFiles = content.some(({ type }) => type === 'file');
  return `${textOf(content)}${hasFiles ? '\n[The files of this message were left out]' : ''}`;
}

export function describe(label: string, value: Json): string {
  return `${label} ${oneLine(asText(value), MAX_LINE_CHARS)}`;
}
