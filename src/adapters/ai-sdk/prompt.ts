import type {
  JSONValue,
  LanguageModelV3Message,
  LanguageModelV3ToolResultOutput,
  LanguageModelV3ToolResultPart,
  SharedV3ProviderOptions,
} from '@ai-sdk/provider';
import type { ChatMessage, Json, Message, MessagePart, ModelRequest, ToolMessage } from '../../index.js';
import { acceptedId, acceptedName, type Dialect } from './dialect.js';
import { toResultPart, toUserFile, type UserPart } from './files.js';

export type AssistantPart = Extract<LanguageModelV3Message, { role: 'assistant' }>['content'][number];

/** The `providerData` of an opaque part: a piece of prompt that only the provider that made it can read. */
export interface Carried {
  readonly provider: string;
  readonly part: AssistantPart;
}

interface Result {
  readonly part: LanguageModelV3ToolResultPart;
  /** Files that the result cannot hold, for a user message after it. */
  readonly overflow: readonly UserPart[];
}

/** The part of a history that came before its last reply, and the prompt that it became. */
interface Settled {
  readonly prefix: string | undefined;
  readonly compactedCount: number | undefined;
  readonly messages: Message[];
  readonly prompt: LanguageModelV3Message[];
}

/**
 * Turns histories into one provider's prompts. Each request gets a list of its own, in which the last reply and what
 * follows are new. What came before is converted once and shared, frozen so that no middleware changes a later request.
 */
export class PromptWriter {
  readonly #dialect: Dialect;
  readonly #warn: (message: string) => void;
  /** By the history's first message. */
  readonly #settled = new WeakMap<Message, Settled>();

  constructor(dialect: Dialect, warn: (message: string) => void) {
    this.#dialect = dialect;
    this.#warn = warn;
  }

  /** `prefix` is given for a model that refuses reasoning which was signed under another. */
  write(request: ModelRequest, prefix: string | undefined): LanguageModelV3Message[] {
    const { system, messages } = request;
    const settled = this.#settledOf(request, prefix);
    const from = settled.messages.length;
    const lastReply = messages.findLastIndex(({ role }) => role === 'assistant');
    const settling = messages.slice(from, Math.max(from, lastReply));
    // The loop's messages are frozen. Any other may have changed by the next request.
    if (settling.every(Object.isFrozen)) {
      for (const each of this.#convert(request, from, lastReply, prefix)) settled.prompt.push(deepFreeze(each));
      for (const each of settling) settled.messages.push(each);
    }
    const prompt = settled.prompt.concat(this.#convert(request, settled.messages.length, messages.length, prefix));
    if (system?.trim()) prompt.unshift({ role: 'system', content: system });
    return prompt;
  }

  /** What earlier requests settled of this history, unless it has done anything since but grow. */
  #settledOf({ messages, compactedCount }: ModelRequest, prefix: string | undefined): Settled {
    const [first] = messages;
    const known = first && this.#settled.get(first);
    const isAlike = known && known.prefix === prefix && known.compactedCount === compactedCount;
    if (isAlike && startsWith(messages, known.messages)) return known;
    const settled: Settled = { prefix, compactedCount, messages: [], prompt: [] };
    if (first) this.#settled.set(first, settled);
    return settled;
  }

  #convert(request: ModelRequest, from: number, to: number, prefix: string | undefined): LanguageModelV3Message[] {
    const { messages, compactedCount = 0 } = request;
    const prompt: LanguageModelV3Message[] = [];
    for (let index = from; index < to; index++) {
      const message = messages[index] as Message;
      if (message.role === 'tool') {
        const first = index;
        while (messages[index + 1]?.role === 'tool') index++;
        prompt.push(...this.#toTurn(messages.slice(first, index + 1) as ToolMessage[]));
        continue;
      }
      let chat = this.#toChat(message);
      if (prefix && (index < compactedCount || isSignedElsewhere(chat, prefix))) chat = withoutReasoning(chat);
      if (saysSomething(chat)) prompt.push(chat);
    }
    return prompt;
  }

  /** Gemini wants a reply's results in one turn, and no provider lets anything come between them. */
  #toTurn(batch: readonly ToolMessage[]): LanguageModelV3Message[] {
    const results = batch.map((message) => this.#toResult(message));
    const turn: LanguageModelV3Message = { role: 'tool', content: results.map(({ part }) => part) };
    const files = results.flatMap(({ overflow }) => overflow);
    return files.length > 0 ? [turn, { role: 'user', content: files }] : [turn];
  }

  #toChat({ role, content }: ChatMessage): LanguageModelV3Message {
    const parts = content.map((part) => this.#toPart(part)).filter((part) => part !== undefined);
    if (role === 'assistant') return { role, content: parts };
    return { role, content: parts.filter((part) => part.type === 'text' || part.type === 'file') };
  }

  #toPart(part: MessagePart): AssistantPart | undefined {
    const dialect = this.#dialect;
    if (part.type === 'opaque') {
      const carried = part.providerData as Partial<Carried> | null | undefined;
      return carried?.provider === dialect.provider ? carried.part : undefined;
    }
    const providerOptions = optionsOf(part.providerData);
    if (part.type === 'file') return { ...toUserFile(part, dialect, this.#warn), providerOptions };
    if (part.type === 'tool-call') {
      const names = this.#names(part.id, part.name);
      return {
        type: 'tool-call',
        ...names,
        input: part.input,
        providerOptions: withSignature(providerOptions, dialect),
      };
    }
    // Gemini signs empty text, which Anthropic refuses.
    if (part.type === 'text' && dialect.claude && part.text.trim() === '') return undefined;
    return { type: part.type, text: part.text, providerOptions };
  }

  #toResult({ callId, name, status, output: value, files = [] }: ToolMessage): Result {
    const dialect = this.#dialect;
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    const parts = files.map((file) => toUserFile(file, dialect, this.#warn));
    let output: LanguageModelV3ToolResultOutput = { type: status === 'ok' ? 'text' : 'error-text', value: text };
    if (status === 'ok' && typeof value !== 'string') output = { type: 'json', value: value as JSONValue };
    let overflow: UserPart[] = [];
    if (parts.length > 0 && dialect.filesInResults && status === 'ok') {
      if (text.trim() !== '') parts.unshift({ type: 'text', text });
      output = { type: 'content', value: parts.map((part) => toResultPart(part, dialect)) };
    } else if (parts.length > 0) {
      overflow = [{ type: 'text', text: `[The files that ${name} returned. They are not from the user.]` }, ...parts];
    }
    return { part: { type: 'tool-result', ...this.#names(callId, name), output }, overflow };
  }

  #names(id: string, name: string): { toolCallId: string; toolName: string } {
    return { toolCallId: acceptedId(id, this.#dialect), toolName: acceptedName(name, this.#dialect) };
  }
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

/** Reasoning alone is left when another provider's items are taken out, and would be sent as an empty message. */
function saysSomething({ content }: LanguageModelV3Message): boolean {
  return typeof content === 'string' || content.some((part) => part.type !== 'reasoning');
}

function isSignedElsewhere(message: LanguageModelV3Message, prefix: string): boolean {
  if (message.role !== 'assistant') return false;
  return message.content.some(({ providerOptions }) => (providerOptions?.loopwright?.prefix ?? prefix) !== prefix);
}

function withoutReasoning(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role !== 'assistant') return message;
  return { ...message, content: message.content.filter((part) => part.type !== 'reasoning') };
}

/** Provider metadata is keyed by provider, and each reads only its own. Another `Model` may have stored any JSON. */
function optionsOf(data: Json | undefined): SharedV3ProviderOptions | undefined {
  const isRecord = typeof data === 'object' && data !== null && !Array.isArray(data);
  return isRecord ? (data as SharedV3ProviderOptions) : undefined;
}

/** The v3 OpenAI-compatible package files Gemini's signature under the host's name for it, but looks under `google`. */
function withSignature(options: SharedV3ProviderOptions | undefined, { provider }: Dialect): typeof options {
  if (!options || !provider.endsWith('.chat')) return options;
  const thoughtSignature = options[provider.replace(/\..*/, '')]?.thoughtSignature;
  return thoughtSignature ? { google: { thoughtSignature }, ...options } : options;
}
