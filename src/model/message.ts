import type { Json, JsonObject } from '../support/json.js';
import { isBlank } from '../support/text.js';

interface Carried {
  /** The provider's own data, such as a reasoning signature. It is stored and sent back untouched. */
  readonly providerData?: Json | undefined;
}

/** Text that the user or the model wrote, or the model's reasoning. */
export interface TextPart extends Carried {
  readonly type: 'text' | 'reasoning';
  readonly text: string;
}

/** An image or a document. */
export interface FilePart extends Carried {
  readonly type: 'file';
  readonly mediaType: string;
  /** The bytes, in base64. */
  readonly data: string;
}

/** A provider's own item, such as a server-side search, which is only carried and sent back. */
export interface OpaquePart extends Carried {
  readonly type: 'opaque';
  /** The model used a tool of the provider's here, so the text before it is not its answer. */
  readonly toolUse?: boolean | undefined;
}

/** A call as it stands in a history: its id is unique in the session and its input is parsed. */
export interface ToolCallPart extends Carried {
  readonly type: 'tool-call';
  readonly id: string;
  readonly name: string;
  readonly input: JsonObject;
}

/** A piece of a model's reply. A call may lack its id, and its input may be JSON text. */
export type Part =
  | TextPart
  | FilePart
  | OpaquePart
  | (Carried & {
      readonly type: 'tool-call';
      readonly id?: string | undefined;
      readonly name: string;
      readonly input: unknown;
    });

/** A piece of a message in a history. */
export type MessagePart = TextPart | FilePart | OpaquePart | ToolCallPart;

/** What the user or the model said. */
export interface ChatMessage {
  readonly role: 'user' | 'assistant';
  readonly content: MessagePart[];
}

/**
 * How a call ended.
 *
 * - `error`: the tool threw, a hook failed, or the call had bad arguments or named an unknown tool.
 * - `denied`: a hook or a person refused it, or its approval expired. It never started.
 * - `skipped`: the run ended or its budget was spent first. It never started.
 * - `unknown`: it started, and may or may not have taken effect, as after a crash, a timeout or a 500. The model is
 *   told so, and again if a cut removes that. An equal call is `denied` until another call has run or a person has
 *   written.
 */
export type CallStatus = 'ok' | 'error' | 'denied' | 'skipped' | 'unknown';

/** The result of one call. */
export interface ToolMessage {
  readonly role: 'tool';
  readonly callId: string;
  readonly name: string;
  readonly output: Json;
  readonly files?: FilePart[];
  readonly status: CallStatus;
}

/** One item of a history. The loop's messages are frozen. */
export type Message = ChatMessage | ToolMessage;

/** The text of a message or a reply, without its reasoning. Give it the message's `content`. */
export function textOf(content: readonly Part[]): string {
  let text = '';
  for (const part of content) if (part.type === 'text') text += part.text;
  return text;
}

/** The text after the model's last use of a provider's tool or, if there is none, all of it. */
export function answerOf(content: readonly Part[]): string {
  const lastUse = content.findLastIndex((part) => part.type === 'opaque' && part.toolUse);
  const after = lastUse < 0 ? '' : textOf(content.slice(lastUse));
  return isBlank(after) ? textOf(content) : after;
}

export function isCall(part: MessagePart): part is ToolCallPart {
  return part.type === 'tool-call';
}

export function filesOf(message: Message): readonly FilePart[] {
  return message.role === 'tool' ? (message.files ?? []) : message.content.filter((part) => part.type === 'file');
}

export function hasFiles(message: Message): boolean {
  return filesOf(message).length > 0;
}

export function userMessage(text: string): ChatMessage {
  return { role: 'user', content: [{ type: 'text', text }] };
}
