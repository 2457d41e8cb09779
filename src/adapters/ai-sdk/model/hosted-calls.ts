import type { LanguageModelV3Message } from '@ai-sdk/provider';
import type { AssistantPart } from '../stored.js';

/** A message of a prompt, with what is known of its place in the history. */
export interface Draft {
  message: LanguageModelV3Message;
  /** The index of the history's message that it comes from. */
  readonly index: number;
  /** It lacks parts that only another model can read. */
  readonly isForeign?: boolean;
  /** A provider's own call from before this message was still waiting for its result. */
  interruptsCall?: boolean;
}

/**
 * Takes out each call of the provider's own whose result never came, and each result whose call is gone. A stop, a
 * compaction or another model's turn can part the two, and either one alone is refused in every later request.
 * A call at the end stays, since the provider is about to answer it.
 */
export function pairHostedCalls(drafts: readonly Draft[], signsPrefix: boolean): void {
  /** The calls that wait, each with the position of its draft. */
  const waiting = new Map<string, number>();
  for (const [position, draft] of drafts.entries()) {
    const { message } = draft;
    draft.interruptsCall = waiting.size > 0;
    if (message.role === 'tool') continue;
    const parts = message.role === 'assistant' ? message.content : [];
    // Code that the provider runs may call the loop's tools, over several replies, before it has a result.
    if (!parts.some(isCalledByCode)) {
      for (const [id, from] of waiting) {
        if (parts.some((part) => part.type === 'tool-result' && part.toolCallId === id)) continue;
        removeCall(id, drafts.slice(from, position + 1), signsPrefix);
        waiting.delete(id);
      }
    }
    edit(draft, (part) => {
      if (isHostedCall(part)) waiting.set(part.toolCallId, position);
      if (part.type === 'tool-result') return waiting.delete(part.toolCallId) ? part : undefined;
      return waiting.size === 0 ? withoutCaller(part) : part;
    });
  }
}

/** A call that waits for approval is answered by the loop, and so is not one of these. */
export function isHostedCall(part: AssistantPart): part is Extract<AssistantPart, { type: 'tool-call' }> {
  return part.type === 'tool-call' && part.providerExecuted === true && !part.providerOptions?.loopwright?.approvalId;
}

/** What came after the call was written, and perhaps signed, with the call in the prompt. */
function removeCall(id: string, drafts: readonly Draft[], signsPrefix: boolean): void {
  let isAfter = false;
  for (const draft of drafts) {
    edit(draft, (part) => {
      const isTheCall = isHostedCall(part) && part.toolCallId === id;
      isAfter ||= isTheCall;
      if (isTheCall || (isAfter && signsPrefix && part.type === 'reasoning')) return undefined;
      return isAfter ? withoutCaller(part) : part;
    });
  }
}

function isCalledByCode({ providerOptions = {} }: AssistantPart): boolean {
  return Object.values(providerOptions).some((options) => (Object(options?.caller).type ?? 'direct') !== 'direct');
}

function withoutCaller(part: AssistantPart): AssistantPart {
  if (!isCalledByCode(part)) return part;
  const options = Object.entries(part.providerOptions ?? {}).map(([key, each]) => [
    key,
    { ...each, caller: undefined },
  ]);
  return { ...part, providerOptions: Object.fromEntries(options) };
}

function edit(draft: Draft, change: (part: AssistantPart) => AssistantPart | undefined): void {
  const { message } = draft;
  if (message.role !== 'assistant') return;
  draft.message = { ...message, content: message.content.flatMap((part) => change(part) ?? []) };
}
