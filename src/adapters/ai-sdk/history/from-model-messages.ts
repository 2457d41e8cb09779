import * as z from 'zod/mini';
import type { Json, Message, MessagePart, ToolMessage } from '../../../index.js';
import { historyProblem } from '../../../model/history.js';
import { describeError } from '../../../support/errors.js';
import { isObject, type JsonObject, toJson } from '../../../support/json.js';
import { checkOptions, misuse } from '../../../support/options.js';
import { isBlank, printable } from '../../../support/text.js';
import { type Fields, readFile, readToolOutput, withLabel } from './content.js';

/** A history begins with the user, so this stands before an assistant's greeting. */
const OPENING: Message = {
  role: 'user',
  content: [{ type: 'text', text: '[The conversation begins.]', providerData: { loopwright: { opening: true } } }],
};

export function isOpening(message: Message): boolean {
  return message.role === 'user' && Object(message.content[0]?.providerData).loopwright?.opening === true;
}

export const role = z.enum(
  ['user', 'assistant', 'tool'],
  "expected user, assistant or tool. A system message is the loop's `system`",
);
export const someParts = z.array(z.looseObject({ type: z.string() }));
const historySchema = z.array(z.object({ role, content: z.union([z.string(), someParts]) }));

/** The AI SDK's `ModelMessage`s as a history that a loop can go on from. */
export function fromModelMessages(
  messages: readonly { readonly role: string; readonly content: unknown }[],
): Message[] {
  const history = new HistoryBuilder('fromModelMessages');
  for (const [index, { role, content }] of checkOptions(history.owner, historySchema, messages).entries())
    history.add(index, role, typeof content === 'string' ? [{ type: 'text', text: content }] : content);
  return history.finish();
}

/** Puts each result right after its reply, in call order, and makes up for what a stored chat lacks. */
export class HistoryBuilder {
  readonly owner: string;
  readonly #messages: Message[] = [];
  readonly #callIds = new Set<string>();
  /** Where the result of the latest call with each of the chat's own ids goes. */
  readonly #slots = new Map<unknown, number>();
  readonly #callOfApproval = new Map<unknown, unknown>();

  constructor(owner: string) {
    this.owner = owner;
  }

  add(index: number, role: Message['role'], parts: readonly Fields[]): void {
    try {
      if (role !== 'tool') this.#addMessage(role, parts);
      for (const part of parts) this.#addOutcome(role, part);
    } catch (error) {
      throw misuse(this.owner, `message ${index}: ${describeError(error)}`);
    }
  }

  finish(): Message[] {
    const messages = this.#messages[0]?.role === 'assistant' ? [OPENING, ...this.#messages] : this.#messages;
    const problem = historyProblem(messages);
    if (problem) throw misuse(this.owner, problem);
    return messages;
  }

  #addMessage(role: 'user' | 'assistant', parts: readonly Fields[]): void {
    const content: MessagePart[] = [];
    const results: ToolMessage[] = [];
    for (const given of parts) {
      const part = readPart(given);
      if (part?.type !== 'tool-call') {
        if (part) content.push(part);
        continue;
      }
      // Some providers count their calls from zero in each reply.
      let { id } = part;
      for (let n = this.#callIds.size; isBlank(id) || this.#callIds.has(id); n++) id = `${part.id}_${n}`;
      this.#callIds.add(id);
      this.#slots.set(part.id, this.#messages.length + 1 + results.length);
      content.push({ ...part, id });
      const output = 'Outcome unknown: no result was stored, so the call may have happened.';
      results.push({ role: 'tool', callId: id, name: part.name, status: 'unknown', output });
    }
    if (content.some((part) => (part.type === 'text' ? !isBlank(part.text) : part.type !== 'reasoning')))
      this.#messages.push({ role, content }, ...results);
  }

  #addOutcome(role: Message['role'], part: Fields): void {
    if (part.type === 'tool-approval-request') {
      this.#callOfApproval.set(part.approvalId, part.toolCallId);
      this.#fill(part.toolCallId, { status: 'skipped', output: 'Not run: it was not approved.' });
    } else if (part.type === 'tool-approval-response') {
      const output = part.approved
        ? 'Outcome unknown: it was approved, but no result was stored.'
        : `Denied by the user. ${part.reason ?? ''}`.trim();
      this.#fill(this.#callOfApproval.get(part.approvalId), { status: part.approved ? 'unknown' : 'denied', output });
    } else if (part.type === 'tool-result' && role === 'tool') {
      const status = Object(part.providerOptions).loopwright?.status;
      this.#fill(part.toolCallId, { ...readToolOutput(part.output), ...(status && { status }) });
    }
  }

  /** A result whose call was cut from the chat is left out, since no provider would take it. */
  #fill(callId: unknown, outcome: Partial<ToolMessage>): void {
    const slot = this.#slots.get(callId);
    if (slot !== undefined) this.#messages[slot] = { ...(this.#messages[slot] as ToolMessage), ...outcome };
  }
}

export function readPart(part: Fields): MessagePart | undefined {
  const providerData = withLabel(part.providerOptions, undefined);
  const carried = providerData && { providerData };
  switch (part.type) {
    case 'text':
    case 'reasoning':
      if (typeof part.text !== 'string') throw new Error(`a ${part.type} part has no text`);
      return isBlank(part.text) && !carried ? undefined : { type: part.type, text: part.text, ...carried };
    case 'image':
    case 'file':
      return readFile(part);
    case 'tool-call': {
      if (part.providerExecuted) return { ...providersOwn(part), toolUse: true };
      const input = isObject(part.input) ? (toJson(part.input) as JsonObject) : {};
      return { type: 'tool-call', id: String(part.toolCallId ?? ''), name: part.toolName as string, input, ...carried };
    }
    case 'tool-result':
      return { ...providersOwn(part), toolUse: true };
    case 'custom':
    case 'reasoning-file':
      return providersOwn(part);
    case 'source':
      return { type: 'opaque', providerData: toJson({ source: part }) };
    case 'tool-approval-request':
      return undefined;
    default:
      throw new Error(`a part has the unknown type ${printable(String(part.type))}`);
  }
}

/** It goes back only to the provider that made it. The AI SDK does not record which that was, but `toModelMessages` does. */
function providersOwn(part: Fields): { type: 'opaque'; providerData: Json } {
  const { loopwright, ...options } = Object(part.providerOptions);
  const providerOptions = Object.keys(options).length > 0 ? options : undefined;
  const provider = loopwright?.provider ?? 'unknown';
  return { type: 'opaque', providerData: toJson({ provider, part: { ...part, providerOptions } }) };
}
