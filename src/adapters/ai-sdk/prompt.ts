import type { LanguageModelV3Message } from '@ai-sdk/provider';
import type { Message, ModelRequest } from '../../index.js';
import { type Draft, isHostedCall, pairHostedCalls } from './hosted-calls.js';
import { type Target, type Terms, toDrafts } from './messages.js';
import { orderRoles } from './roles.js';

/** The start of a history, and the prompt that it became, which nothing that follows can change. */
interface Settled {
  /** All that the prompt depends on, besides the messages. */
  readonly key: string;
  readonly messages: Message[];
  /** The reply after the messages. They are settled only as long as it follows them. */
  next?: Message;
  readonly prompt: LanguageModelV3Message[];
}

/**
 * Turns histories into one provider's prompts. Each request gets a list of its own, in which the last reply and what
 * follows are new. What came before is converted once and shared, frozen so that no middleware changes a later request.
 */
export class PromptWriter {
  readonly #target: Target;
  /** By the history's first message. */
  readonly #settled = new WeakMap<Message, Settled>();

  constructor(target: Target) {
    this.#target = target;
  }

  write(request: ModelRequest, terms: Terms): LanguageModelV3Message[] {
    const { system, messages } = request;
    const { dialect } = this.#target;
    const settled = this.#settledOf(request, terms);
    const from = settled.messages.length;
    const all = toDrafts(request, from, this.#target, terms);
    pairHostedCalls(all, dialect.signsPrefix);
    const drafts = all.filter(saysSomething);

    const cut = drafts.findLastIndex((draft, position) => startsTurn(draft, drafts[position - 1]));
    const to = drafts[cut]?.index ?? from;
    // The loop's messages are frozen. Any other may have changed by the next request.
    if (cut > 0 && messages.slice(from, to + 1).every(Object.isFrozen)) {
      for (const each of orderRoles(drafts.splice(0, cut), dialect)) settled.prompt.push(deepFreeze(each));
      for (const each of messages.slice(from, to)) settled.messages.push(each);
      settled.next = messages[to];
    }
    const prompt = settled.prompt.concat(orderRoles(drafts, dialect));
    if (system?.trim()) prompt.unshift({ role: 'system', content: system });
    return prompt;
  }

  /** What earlier requests settled of this history, unless it has done anything since but grow. */
  #settledOf({ messages, compactedCount }: ModelRequest, { prefix, callsAsText }: Terms): Settled {
    const [first] = messages;
    const key = `${prefix} ${callsAsText} ${compactedCount}`;
    const known = first && this.#settled.get(first);
    const isAlike = known?.key === key && messages[known.messages.length] === known.next;
    if (isAlike && startsWith(messages, known.messages)) return known;
    const settled: Settled = { key, messages: [], prompt: [] };
    if (first) this.#settled.set(first, settled);
    return settled;
  }
}

/** Whether this is a reply that will stay in the prompt, and that no rule joins to anything before it. */
function startsTurn({ message, interruptsCall }: Draft, previous: Draft | undefined): boolean {
  if (message.role !== 'assistant' || interruptsCall || previous?.message.role === 'assistant') return false;
  return message.content.some((part) => part.type !== 'reasoning' && !isHostedCall(part));
}

/** Reasoning alone is left when another provider's items are taken out, and would be sent as an empty message. */
function saysSomething({ message: { content } }: Draft): boolean {
  return typeof content === 'string' || content.some((part) => part.type !== 'reasoning');
}

function startsWith(list: readonly Message[], start: readonly Message[]): boolean {
  for (let index = 0; index < start.length; index++) if (list[index] !== start[index]) return false;
  return true;
}

/** Stops at what is frozen already, such as a large result. */
function deepFreeze<Value>(value: Value): Value {
  if (!Object.isFrozen(value)) for (const field of Object.values(Object.freeze(value))) deepFreeze(field);
  return value;
}
