import type { ChatMessage, Message, MessagePart, ToolCallPart, ToolMessage } from '../../../index.js';
import { labelOf, opaqueDataOf } from '../stored.js';

/** What the provider is told of a call that it asked approval for. */
export type Verdict = { readonly approvalId: string; readonly approved: boolean } | { readonly problem: string };

const MAX_REMEMBERED = 10_000;

const NOT_SHOWN =
  'This call was approved for a provider to run, and its outcome is not known here. It may already have happened.';

/**
 * Answers a provider's requests for approval. The provider runs the call when it reads the answer, so an approval
 * that may have reached it is not sent a second time.
 */
export class Approvals {
  readonly #author: string;
  /** The latest approvals that were in a request, unless the provider refused that request. */
  readonly #sent = new Set<string>();

  constructor(author: string) {
    this.#author = author;
  }

  /** `undefined` for a call that is to be sent as an ordinary one. Its result is `messages[at]`. */
  verdictOn(call: ToolCallPart, messages: readonly Message[], at: number): Verdict | undefined {
    const { approvalId, author } = labelOf(call);
    if (!approvalId) return undefined;
    const isOwn = author === this.#author;
    if (!isApproval(messages[at] as ToolMessage)) return isOwn ? { approvalId, approved: false } : undefined;
    const next = messages.slice(at).find(isReply);
    // An old approval goes back only with the provider's record that it has run the call.
    const isSafe = next ? next.content.some((part) => isResultOf(call, part)) : !this.#sent.has(approvalId);
    return isOwn && isSafe ? { approvalId, approved: true } : { problem: NOT_SHOWN };
  }

  /** Notes the approvals that a request is the first to carry, or that a lost one may have carried. Returns their ids. */
  send(messages: readonly Message[]): string[] {
    const parts = messages.findLast(isReply)?.content ?? [];
    const ids = parts.flatMap((part) => labelOf(part).approvalId ?? []).filter((id) => !this.#sent.has(id));
    for (const id of ids) this.#sent.add(id);
    for (const oldest of this.#sent) {
      if (this.#sent.size <= MAX_REMEMBERED) break;
      this.#sent.delete(oldest);
    }
    return ids;
  }

  /** The request that carried these was refused, so they may be sent again. */
  withdraw(ids: readonly string[]): void {
    for (const id of ids) this.#sent.delete(id);
  }
}

function isReply(message: Message): message is ChatMessage {
  return message.role === 'assistant';
}

function isResultOf({ name }: ToolCallPart, stored: MessagePart): boolean {
  const { part } = opaqueDataOf(stored);
  return part?.type === 'tool-result' && part.toolName === name;
}

/** Only the loop's own result counts, and not one that a hook put in its place. */
function isApproval({ status, output }: ToolMessage): boolean {
  return status === 'ok' && Object(output).approved === true;
}
