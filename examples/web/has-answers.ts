import type { UIMessage } from 'ai';
import type { ChatMetadata } from 'loopwright/ai-sdk';

/** Whether a run waits for its calls, and the page has answered all that it can. */
export function hasAnswers(messages: UIMessage<ChatMetadata>[], browserTools: string[]): boolean {
  const { metadata, parts = [] } = messages.at(-1) ?? {};
  const isOpen = ({ type, state }: { type: string; state?: string }): boolean =>
    state === 'approval-requested' ||
    (state === 'input-available' && browserTools.some((name) => type === `tool-${name}`));
  return (metadata?.reason === 'approval' || metadata?.reason === 'waiting') && !parts.some(isOpen);
}
