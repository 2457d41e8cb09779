import type { CallStatus, Message, MessagePart, ToolMessage } from '../../../index.js';
import { asText } from '../../../support/json.js';
import { isBlank } from '../../../support/text.js';
import { opaqueDataOf, optionsOf } from '../stored.js';
import { checkedCopy, toModelPart } from './to-model-messages.js';
import type { ProviderData, UIMessage, UIPart, UIToolPart, UIToolState } from './types.js';

/** A browser gets no provider's data and no error's text. A store gets all that the format can hold. */
export type Audience = 'browser' | 'store';

/** What a browser is told of a call that gave no output. */
export const CALL_ERRORS: Readonly<Record<Exclude<CallStatus, 'ok'>, string>> = {
  error: 'The call failed.',
  denied: 'The call was not allowed.',
  skipped: 'The call was not run.',
  unknown: 'The call was cut short, and may or may not have taken effect.',
};

/**
 * Converts a history, such as `result.messages`, into the `UIMessage`s that `useChat` keeps. It keeps provider data and
 * the text of errors, so it is for storage. To show a session to its user, call `readUIMessages`. The files in a tool's
 * result are left out, since UI messages have no place for them.
 */
export function toUIMessages(messages: readonly Message[]): UIMessage[] {
  return uiMessagesOf(checkedCopy('toUIMessages', messages), 'store');
}

export function uiMessagesOf(messages: readonly Message[], audience: Audience): UIMessage[] {
  const converted: UIMessage[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === 'tool') continue;
    const { role, content } = message;
    if (role === 'user' || converted.at(-1)?.role !== role) converted.push({ id: `history-${index}`, role, parts: [] });
    const { parts } = converted.at(-1) as UIMessage;
    if (role === 'assistant') parts.push({ type: 'step-start' });
    let next = index + 1;
    for (const part of content) {
      if (part.type !== 'tool-call') appendPart(parts, part, audience);
      else parts.push(toolPart(part, messages[next++] as ToolMessage, audience));
    }
  }
  return converted;
}

function toolPart(call: MessagePart, { callId, name, status, output }: ToolMessage, audience: Audience): UIToolPart {
  const isStored = audience === 'store';
  const state: UIToolState =
    status === 'ok'
      ? { state: 'output-available', output }
      : status === 'denied'
        ? {
            state: 'output-denied',
            approval: { id: callId, approved: false, ...(isStored && { reason: asText(output) }) },
          }
        : { state: 'output-error', errorText: isStored ? asText(output) : CALL_ERRORS[status] };
  const metadata = {
    ...(call.providerData !== undefined && { callProviderMetadata: optionsOf(call.providerData) as ProviderData }),
    ...((status === 'unknown' || status === 'skipped') && { resultProviderMetadata: { loopwright: { status } } }),
  };
  return { type: `tool-${name}`, toolCallId: callId, input: Object(call).input, ...state, ...(isStored && metadata) };
}

/** Adds a part of a message, other than a call to one of the loop's tools. */
export function appendPart(parts: UIPart[], part: MessagePart, audience: Audience): void {
  const isStored = audience === 'store';
  const data = optionsOf(part.providerData) as ProviderData | undefined;
  const metadata = isStored && data && { providerMetadata: data };
  const last = parts.at(-1);
  if (part.type === 'file') {
    const { mediaType } = part;
    const filename = data?.loopwright?.filename;
    const url = `data:${mediaType};base64,${part.data}`;
    parts.push({ type: 'file', mediaType, url, ...(typeof filename === 'string' && { filename }), ...metadata });
  } else if (part.type === 'text' || part.type === 'reasoning') {
    // Deltas do not show where one part ends, so a browser gets neighbours as one.
    if (!isStored && last?.type === part.type) parts[parts.length - 1] = { ...last, text: last.text + part.text };
    else if (isStored || !isBlank(part.text))
      parts.push({ type: part.type, text: part.text, state: 'done', ...metadata });
  } else if (part.type === 'opaque') {
    appendSource(parts, part);
    appendProvidersOwn(parts, part, isStored);
  }
}

function appendSource(parts: UIPart[], part: MessagePart): void {
  const { id, url, title, filename, mediaType } = Object(opaqueDataOf(part).source) as Partial<Record<string, string>>;
  const sourceId = id ?? `source-${parts.length}`;
  // A page makes a link of it, and a `javascript:` link would run.
  if (url && /^https?:\/\//i.test(url)) parts.push({ type: 'source-url', sourceId, url, ...(title && { title }) });
  else if (mediaType)
    parts.push({ type: 'source-document', sourceId, mediaType, title: title ?? '', ...(filename && { filename }) });
}

function appendProvidersOwn(parts: UIPart[], part: MessagePart, isStored: boolean): void {
  const own = toModelPart(part);
  if (Array.isArray(own)) return;
  const data = isStored ? own.providerOptions : undefined;
  if (own.type === 'tool-call') {
    const { toolCallId, toolName, input } = own;
    const call = { type: `tool-${toolName}`, toolCallId, input, providerExecuted: true } as const;
    parts.push({ ...call, state: 'input-available', ...(data && { callProviderMetadata: data }) });
  } else if (own.type === 'tool-result') {
    const at = parts.findLastIndex((one) => 'toolCallId' in one && one.toolCallId === own.toolCallId);
    const { value } = Object(own.output);
    const state = own.output.type.startsWith('error')
      ? { state: 'output-error', errorText: isStored ? asText(value) : CALL_ERRORS.error }
      : { state: 'output-available', output: value };
    if (at >= 0) parts[at] = { ...parts[at], ...state, ...(data && { resultProviderMetadata: data }) } as UIPart;
  }
}
