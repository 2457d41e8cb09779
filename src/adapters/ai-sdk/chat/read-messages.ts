import { checkOptions } from '../../../support/options.js';
import { isOpening } from '../history/from-model-messages.js';
import { appendPart, uiMessagesOf } from '../history/to-ui-messages.js';
import type { UIMessage, UIPart } from '../history/types.js';
import { type AnyLoop, guardrailsOf, loopOption } from './guardrails.js';
import { Transcript } from './transcript.js';
import { hasReply, metadataOf, REPLY_SUFFIX } from './turns.js';

/** A session as its user may see it, for the `messages` of `useChat`. It is empty for an unknown id. */
export async function readUIMessages(loop: AnyLoop, sessionId: string): Promise<UIMessage[]> {
  checkOptions('readUIMessages: loop', loopOption, loop);
  const { imported, turns, guardrails } = await new Transcript(
    loop.sessions,
    sessionId,
    guardrailsOf(loop),
    0,
  ).catchUp();
  const messages = uiMessagesOf(
    imported.filter((message) => !isOpening(message)),
    'browser',
  );
  for (const turn of [...turns.begun, ...turns.waiting]) {
    const { id, content, check, unattended } = turn;
    if (!unattended && (check === 'passed' || (check !== 'refused' && !guardrails.messages))) {
      const parts: UIPart[] = [];
      for (const part of content) appendPart(parts, part, 'browser');
      messages.push({ id, role: 'user', parts });
    }
    if (hasReply(turn))
      messages.push({ id: id + REPLY_SUFFIX, role: 'assistant', parts: turn.parts, metadata: metadataOf(turn) });
  }
  return messages;
}
