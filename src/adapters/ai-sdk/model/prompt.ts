import type { LanguageModelV3Message } from '@ai-sdk/provider';
import type { Message, ModelRequest } from '../../../index.js';
import { deepFreeze } from '../../../support/json.js';
import { type Draft, isHostedCall, pairHostedCalls } from './hosted-calls.js';
import { type ModelSettings, type RequestSettings, toDrafts } from './messages.js';
import { orderRoles } from './roles.js';

/** The start of a history, and the prompt that it became, which nothing that follows can change. */
interface ConvertedPrefix {
  /** All that the prompt depends on, besides the messages. */
  readonly key: string;
  readonly messages: Message[];
  /** The reply after the messages. Their conversion holds only as long as it follows them. */
  next?: Message;
  readonly prompt: LanguageModelV3Message[];
}

/**
 * Turns histories into one provider's prompts. Each request gets a list of its own, in which the last reply and what
 * follows are new. What came before is converted once and shared, frozen so that no middleware changes a later request.
 */
export class PromptWriter {
  readonly #target: ModelSettings;
  /** By the history's first message. */
  readonly #converted = new WeakMap<Message, ConvertedPrefix>();

  constructor(target: ModelSettings) {
    this.#target = target;
  }

  write(request: ModelRequest, settings: RequestSettings): LanguageModelV3Message[] {
    const { system, messages } = request;
    const { dialect } = this.#target;
    const converted = this.#convertedOf(request, settings);
    const from = converted.messages.length;
    const all = toDrafts(request, from, this.#target, settings);
    pairHostedCalls(all, dialect.signsPrefix);
    const drafts = all.filter(hasContent);

    const cut = drafts.findLastIndex((draft, position) => startsTurn(draft, drafts[position - 1]));
    const to = drafts[cut]?.index ?? from;
    // The loop's messages are frozen. Any other may have changed by the next request.
    if (cut > 0 && messages.slice(from, to + 1).every(Object.isFrozen)) {
      for (const each of orderRoles(drafts.splice(0, cut), dialect)) converted.prompt.push(deepFreeze(each));
      for (const each of messages.slice(from, to)) converted.messages.push(each);
      converted.next = messages[to];
    }
    const prompt = converted.prompt.concat(orderRoles(drafts, dialect));
    if (system?.trim()) prompt.unshift({ role: 'system', content: system });
    return prompt;
  }

  /** What earlier requests converted of this history, unless it has done anything since but grow. */
  #convertedOf({ messages, compactedCount }: ModelRequest, { prefix, callsAsText }: RequestSettings): ConvertedPrefix {
    const [first] = messages;
    const key = `${prefix} ${callsAsText} ${compactedCount}`;
    const known = first && this.#converted.get(first);
    const isAlike = known?.key === key && messages[known.messages.length] === known.next;
    if (isAlike && startsWith(messages, known.messages)) return known;
    const converted: ConvertedPrefix = { key, messages: [], prompt: [] };
    if (first) this.#converted.set(first, converted);
    return converted;
  }
}

/** Whether this is a reply that will stay in the prompt, and that no rule joins to anything before it. */
function startsTurn({ message, interruptsCall }: Draft, previous: Draft | undefined): boolean {
  if (message.role !== 'assistant' || interruptsCall || previous?.message.role === 'assistant') return false;
  return message.content.some((part) => part.type !== 'reasoning' && !isHostedCall(part));
}

/** Reasoning alone is left when another provider's items are taken out, and would be sent as an empty message. */
function hasContent({ message: { content } }: Draft): boolean {
  return typeof content === 'string' || content.some((part) => part.type !== 'reasoning');
}

function startsWith(list: readonly Message[], start: readonly Message[]): boolean {
  for (let index = 0; index < start.length; index++) if (list[index] !== start[index]) return false;
  return true;
}
