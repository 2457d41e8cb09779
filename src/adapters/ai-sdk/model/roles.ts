import type { LanguageModelV3Message } from '@ai-sdk/provider';
import type { AssistantPart } from '../stored.js';
import type { Dialect } from './dialect.js';
import type { UserPart } from './files.js';
import type { Draft } from './hosted-calls.js';

const says = <Role extends 'user' | 'assistant'>(role: Role, text: string): LanguageModelV3Message =>
  ({ role, content: [{ type: 'text', text }] }) as LanguageModelV3Message;

/** The drafts as messages, in an order of roles that the provider takes. */
export function orderRoles(drafts: readonly Draft[], dialect: Dialect): LanguageModelV3Message[] {
  const prompt: LanguageModelV3Message[] = [];
  for (const [position, { message }] of drafts.entries()) {
    const last = prompt.at(-1);
    if (last?.role === 'tool' && message.role === 'user' && !mayFollowResults(drafts.slice(position), dialect)) {
      prompt.push(says('assistant', 'I have the results.'), message);
    } else if (last?.role === message.role && message.role !== 'tool' && dialect.alternatesRoles) {
      const content = join(last.content as AssistantPart[], message.content as AssistantPart[]);
      prompt[prompt.length - 1] = { ...message, content } as LanguageModelV3Message;
    } else prompt.push(message);
  }
  const end = drafts.at(-1);
  const isLeftOpen = end?.message.role === 'assistant' && (end.isForeign || !dialect.continuesReply);
  return isLeftOpen ? [...prompt, says('user', 'Go on.')] : prompt;
}

/** Whether the user's messages at the start of `drafts` may come straight after tool results. */
function mayFollowResults(drafts: readonly Draft[], { afterResults }: Dialect): boolean {
  if (afterResults !== 'text-and-images') return afterResults === 'anything';
  const isTaken = (part: UserPart): boolean => part.type === 'text' || part.mediaType.startsWith('image/');
  for (const { message } of drafts) {
    if (message.role !== 'user') break;
    if (!message.content.every(isTaken)) return false;
  }
  return true;
}

/** Text is made one part where it can be, since some servers take a message only as one string. */
function join(first: readonly AssistantPart[], second: readonly AssistantPart[]): AssistantPart[] {
  const [end, start] = [first.at(-1), second[0]];
  if (end?.type !== 'text' || start?.type !== 'text') return [...first, ...second];
  const seam: AssistantPart[] =
    end.providerOptions || start.providerOptions
      ? [end, { type: 'text', text: '\n\n' }, start]
      : [{ type: 'text', text: `${end.text}\n\n${start.text}` }];
  return [...first.slice(0, -1), ...seam, ...second.slice(1)];
}
