import type {
  JSONValue,
  LanguageModelV3Message,
  LanguageModelV3ToolResultOutput,
  LanguageModelV3ToolResultPart,
  SharedV3ProviderOptions,
} from '@ai-sdk/provider';
import type { ChatMessage, Json, Message, MessagePart, ModelRequest, ToolMessage } from '../index.js';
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

/** Turns histories into one provider's prompts. The loop's messages are frozen, so each is converted once. */
export class PromptWriter {
  readonly #dialect: Dialect;
  readonly #warn: (message: string) => void;
  readonly #chats = new WeakMap<Message, LanguageModelV3Message>();
  /** The results of one reply, by the last of them. */
  readonly #turns = new WeakMap<Message, LanguageModelV3Message[]>();

  constructor(dialect: Dialect, warn: (message: string) => void) {
    this.#dialect = dialect;
    this.#warn = warn;
  }

  /** `prefix` is given for a model that refuses reasoning which was signed under another. */
  write({ system, messages, compactedCount = 0 }: ModelRequest, prefix: string | undefined): LanguageModelV3Message[] {
    const prompt: LanguageModelV3Message[] = system?.trim() ? [{ role: 'system', content: system }] : [];
    for (let index = 0; index < messages.length; index++) {
      const message = messages[index] as Message;
      if (message.role !== 'tool') {
        let chat = this.#chats.get(message) ?? keep(this.#chats, message, this.#toChat(message));
        if (prefix && (index < compactedCount || isSignedElsewhere(chat, prefix))) chat = withoutReasoning(chat);
        if (saysSomething(chat)) prompt.push(chat);
        continue;
      }
      const first = index;
      while (messages[index + 1]?.role === 'tool') index++;
      const last = messages[index] as Message;
      const turn =
        this.#turns.get(last) ??
        keep(this.#turns, last, this.#toTurn(messages.slice(first, index + 1) as ToolMessage[]));
      for (const each of turn) prompt.push(each);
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
    const parts = content.flatMap((part) => this.#toPart(part) ?? []);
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

function keep<Value>(cache: WeakMap<Message, Value>, message: Message, value: Value): Value {
  if (Object.isFrozen(message)) cache.set(message, value);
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
