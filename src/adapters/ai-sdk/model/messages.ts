import type {
  JSONValue,
  LanguageModelV3Message,
  LanguageModelV3ToolResultOutput,
  SharedV3ProviderOptions,
} from '@ai-sdk/provider';
import type { ChatMessage, Message, MessagePart, ModelRequest, ToolCallPart, ToolMessage } from '../../../index.js';
import { asText } from '../../../support/json.js';
import { isBlank } from '../../../support/text.js';
import { type AssistantPart, labelOf, opaqueDataOf, optionsOf } from '../stored.js';
import type { Approvals } from './approvals.js';
import { withSendableCitations } from './citations.js';
import { CLIENT_TOOLS, clientInput, clientOutput } from './client-tools.js';
import type { Dialect } from './dialect.js';
import { isAmong, toResultPart, toUserFile, type UserPart } from './files.js';
import type { Draft } from './hosted-calls.js';
import { acceptedId, acceptedName } from './names.js';
import type { ProviderTools } from './options.js';

/** What stays the same for all of one model's requests. */
export interface ModelSettings {
  readonly dialect: Dialect;
  readonly providerTools: ProviderTools;
  readonly approvals: Approvals;
  warn(message: string): void;
}

/** What one request's prompt depends on, besides its history. */
export interface RequestSettings {
  /** Given for a model that refuses reasoning which was signed under another. */
  readonly prefix: string | undefined;
  /** Calls and results are told in words, since the provider would not take them. */
  readonly callsAsText: boolean;
}

type CallPart = Extract<AssistantPart, { type: 'tool-call' }>;
type ResultPart = Extract<LanguageModelV3Message, { role: 'tool' }>['content'][number];

/** One call with its result. */
interface Exchange {
  readonly call: AssistantPart;
  readonly result?: ResultPart;
  /** What the result cannot hold, for a user message after it. */
  readonly overflow: readonly UserPart[];
}

const text = (text: string): { type: 'text'; text: string } => ({ type: 'text', text });

/** The history from `from` on, part by part in the provider's terms. */
export function toDrafts(
  request: ModelRequest,
  from: number,
  target: ModelSettings,
  settings: RequestSettings,
): Draft[] {
  const { messages } = request;
  const drafts: Draft[] = [];
  for (let index = from; index < messages.length; index++) {
    const message = messages[index] as Message;
    if (message.role === 'user') drafts.push({ index, message: { role: 'user', content: toUser(message, target) } });
    else if (message.role === 'assistant') drafts.push(...toTurn(request, index, target, settings));
  }
  return drafts;
}

function toUser({ content }: ChatMessage, { dialect, warn }: ModelSettings): UserPart[] {
  const parts = content.flatMap((part): UserPart[] => {
    const providerOptions = optionsOf(part.providerData);
    if (part.type === 'file') return [{ ...toUserFile(part, dialect, warn), providerOptions }];
    return part.type === 'text' && isTaken(part.text, dialect) ? [{ ...text(part.text), providerOptions }] : [];
  });
  const lacksText = dialect.filesNeedText && parts.length > 0 && parts.every(({ type }) => type === 'file');
  return lacksText ? [...parts, text('[See the attached files.]')] : parts;
}

/** A reply and its results. Gemini wants those in one turn, and no provider lets anything come between them. */
function toTurn(request: ModelRequest, index: number, target: ModelSettings, settings: RequestSettings): Draft[] {
  const { messages, compactedCount = 0 } = request;
  const { dialect } = target;
  const { content } = messages[index] as ChatMessage;
  const labels = content.map(labelOf);
  // Reasoning with a prefix and no author is Claude's, from before authors were stored.
  const isForeign =
    labels.some(({ author, prefix }) => (author ? author !== dialect.author : prefix && !dialect.signsPrefix)) ||
    content.some((part) => (opaqueDataOf(part).provider ?? dialect.provider) !== dialect.provider);
  const isSignedElsewhere =
    dialect.signsPrefix &&
    (index < compactedCount || labels.some(({ prefix }) => prefix && prefix !== settings.prefix));

  const exchanges: Exchange[] = [];
  let parts = content.flatMap((part): AssistantPart | [] => {
    if (part.type === 'reasoning' && !labelOf(part).inline) {
      if (isSignedElsewhere || !takesReasoning(part, isForeign, dialect)) return [];
    }
    const providerOptions = isForeign
      ? undefined
      : withSendableCitations(optionsOf(part.providerData), request, index, target.providerTools);
    if (part.type === 'opaque' && (isForeign || settings.callsAsText)) return [];
    if (part.type !== 'tool-call') return toReplyPart(part, providerOptions, target) ?? [];
    const at = index + 1 + exchanges.length;
    const exchange = settings.callsAsText
      ? toWords(part, messages[at] as ToolMessage, target)
      : toExchange(part, providerOptions, messages, at, target);
    exchanges.push(exchange);
    return exchange.call;
  });
  if (exchanges.length > 0) parts = withWhatCallsNeed(parts, dialect);

  const results = exchanges.flatMap(({ result }) => result ?? []);
  const overflow = exchanges.flatMap((exchange) => exchange.overflow);
  return [
    { index, isForeign, message: { role: 'assistant', content: parts } },
    ...(results.length > 0 ? [{ index, message: { role: 'tool', content: results } } satisfies Draft] : []),
    ...(overflow.length > 0 ? [{ index, message: { role: 'user', content: overflow } } satisfies Draft] : []),
  ];
}

function takesReasoning(part: MessagePart, isForeign: boolean, { reasoning, author }: Dialect): boolean {
  if (reasoning === 'with-every-call') return true;
  return reasoning === 'own-only' ? labelOf(part).author === author : !isForeign;
}

function isTaken(words: string, dialect: Dialect): boolean {
  return dialect.takesBlankText || !isBlank(words);
}

function toReplyPart(
  part: Exclude<MessagePart, ToolCallPart>,
  providerOptions: SharedV3ProviderOptions | undefined,
  { dialect, warn }: ModelSettings,
): AssistantPart | undefined {
  if (part.type === 'opaque') return opaqueDataOf(part).part;
  if (part.type === 'file') {
    if (dialect.takesFilesInReplies) return { ...toUserFile(part, dialect, warn), providerOptions };
    return text(`[A file of type ${part.mediaType} was made here.]`);
  }
  if (labelOf(part).inline) return text(`<think>${part.text}</think>\n\n`);
  // Blank text is stored only for the sake of its data, such as Gemini's signature.
  if (part.type === 'text' && isBlank(part.text) && !(dialect.takesBlankText && providerOptions)) return undefined;
  return { type: part.type, text: part.text, providerOptions };
}

/** Adds the reasoning or the signature without which the provider refuses a reply's calls. */
function withWhatCallsNeed(parts: AssistantPart[], dialect: Dialect): AssistantPart[] {
  if (dialect.reasoning === 'with-every-call' && !parts.some(({ type }) => type === 'reasoning')) {
    return [{ type: 'reasoning', text: '' }, ...parts];
  }
  const { placeholderSignature: thoughtSignature } = dialect;
  if (!thoughtSignature || parts.some(({ providerOptions }) => providerOptions?.google?.thoughtSignature)) return parts;
  const first = parts.find(({ type }) => type === 'tool-call');
  return parts.map((part) => (part === first ? { ...part, providerOptions: { google: { thoughtSignature } } } : part));
}

function toExchange(
  part: ToolCallPart,
  options: SharedV3ProviderOptions | undefined,
  messages: readonly Message[],
  at: number,
  target: ModelSettings,
): Exchange {
  const { dialect, providerTools, approvals } = target;
  let result = messages[at] as ToolMessage;
  const client = Object.hasOwn(providerTools, part.name) ? CLIENT_TOOLS[providerTools[part.name]?.id ?? ''] : undefined;
  // Under another name, a call that does not fit the provider's tool is an ordinary one.
  const name = client && !client.takes(part.input) ? `${part.name}.invalid` : part.name;
  const names = { toolCallId: acceptedId(part.id, dialect), toolName: acceptedName(name, dialect) };
  const call: CallPart = {
    type: 'tool-call',
    ...names,
    input: part.input,
    providerOptions: withSignature(options, dialect),
  };

  const verdict = approvals.verdictOn(part, messages, at);
  if (verdict && 'approvalId' in verdict) {
    return {
      call: { ...call, providerExecuted: true, providerOptions: optionsOf(part.providerData) },
      result: { type: 'tool-approval-response', ...verdict },
      overflow: verdict.approved ? [] : [text(`[The call to ${part.name} was not approved: ${asText(result.output)}]`)],
    };
  }
  if (verdict) result = { ...result, status: 'unknown', output: verdict.problem };

  if (client && name === part.name) {
    const { value, note } = clientOutput(client, result);
    return {
      call: { ...call, input: clientInput(client, part, names.toolCallId) },
      result: { type: 'tool-result', ...names, output: { type: 'json', value: value as JSONValue } },
      overflow: returned(name, [...(note ? [text(note)] : []), ...filesOf(result, target)]),
    };
  }
  const { output, overflow } = toOutput(result, target);
  return { call, result: { type: 'tool-result', ...names, output }, overflow };
}

function toOutput(
  result: ToolMessage,
  target: ModelSettings,
): { output: LanguageModelV3ToolResultOutput; overflow: UserPart[] } {
  const { name, status, output: value } = result;
  const { dialect } = target;
  const words = asText(value);
  const files = filesOf(result, target);
  const types = status === 'ok' ? dialect.mediaTypesInResults : [];
  const inside = files.filter((part) => (part.type === 'file' ? isAmong(part.mediaType, types) : types.length > 0));
  const overflow = returned(
    name,
    files.filter((part) => !inside.includes(part)),
  );
  if (inside.length > 0) {
    const parts = isBlank(words) ? inside : [text(words), ...inside];
    return { output: { type: 'content', value: parts.map((part) => toResultPart(part, dialect)) }, overflow };
  }
  if (status === 'ok' && typeof value !== 'string')
    return { output: { type: 'json', value: value as JSONValue }, overflow };
  return { output: { type: status === 'ok' ? 'text' : 'error-text', value: words }, overflow };
}

function toWords({ name, input }: ToolCallPart, result: ToolMessage, target: ModelSettings): Exchange {
  return {
    call: text(`[Called ${name} with ${asText(input)}]`),
    overflow: returned(name, [text(`${result.status}: ${asText(result.output)}`), ...filesOf(result, target)]),
  };
}

function filesOf({ files = [] }: ToolMessage, { dialect, warn }: ModelSettings): UserPart[] {
  return files.map((file) => toUserFile(file, dialect, warn));
}

function returned(name: string, parts: UserPart[]): UserPart[] {
  return parts.length > 0 ? [text(`[What ${name} returned. It is not from the user.]`), ...parts] : [];
}

/** The v3 OpenAI-compatible package files Gemini's signature under the host's name for it, but looks under `google`. */
function withSignature(options: SharedV3ProviderOptions | undefined, { provider }: Dialect): typeof options {
  if (!options || !provider.endsWith('.chat')) return options;
  const thoughtSignature = options[provider.replace(/\..*/, '')]?.thoughtSignature;
  return thoughtSignature ? { google: { thoughtSignature }, ...options } : options;
}
