// What a browser may add to a session.

import type { Decision, Resolution, SessionStatus } from '../../../index.js';
import { hasCode } from '../../../support/errors.js';
import { isBlank } from '../../../support/text.js';
import type { AnyLoop } from './any-loop.js';
import { type LoadedChat, loadChat } from './load-chat.js';
import { readUIMessages } from './read-messages.js';
import { type AssistantMessage, type ChatBody, contentOf, HttpError, type UserMessage } from './request.js';
import { REPLY_SUFFIX } from './turns.js';

export const NO_REWRITING = 'This chat cannot edit a message or regenerate an answer. Send a new message instead.';

/** Stores a message, unless the session has had it. */
export async function postMessage(loop: AnyLoop, body: ChatBody, message: UserMessage): Promise<LoadedChat> {
  const { id: sessionId, trigger, messageId: edited } = body;
  const { id: messageId } = message;
  const content = contentOf(message);
  // A client also says "regenerate" to try again with a message that never arrived.
  if (trigger === 'regenerate-message' || edited) {
    const ids = [messageId, messageId + REPLY_SUFFIX];
    if ((await readUIMessages(loop, sessionId)).some(({ id }) => ids.includes(id)))
      throw new HttpError(409, NO_REWRITING);
  }
  const { runStart = 0, length = 0, state } = (await loop.sessions.status(sessionId)) ?? {};
  await loop.sessions.send(sessionId, content, { messageId }).catch((error: unknown) => {
    throw hasCode(error, 'invalid_option') ? new HttpError(409, NO_REWRITING) : error;
  });
  return loadChat(loop, { sessionId, runStart: state === 'ended' ? length : runStart }, messageId);
}

/** Posts the decisions and results in the client's message that the session waits for, and ignores all others. */
export async function postAnswers(
  { loop, sessionId, transcript }: LoadedChat,
  { pending, waiting }: SessionStatus,
  { parts }: AssistantMessage,
  browserTools: readonly string[],
): Promise<void> {
  const posts = pending.flatMap(({ callId, name }) => {
    if (!waiting.includes(callId)) {
      const { approved, reason } = parts.find(({ approval }) => approval?.id === callId)?.approval ?? {};
      // The model reads the reason, so it would be a way around `beforeRun`.
      const givesReason = approved === false && reason && !transcript.guardrails.messages;
      const decision: Decision | undefined = givesReason ? { deny: reason } : approved;
      return decision === undefined ? [] : () => loop.sessions.decide(sessionId, callId, decision);
    }
    const result = resolutionOf(parts.find(({ toolCallId }) => toolCallId === callId));
    if (!result) return [];
    // A job has started on the server, and so is no question, whatever its name.
    if (!browserTools.includes(name) || !transcript.questions.some(({ id }) => id === callId))
      throw new HttpError(403, 'A browser may give results only for `browserTools` that have no `execute`.');
    return () => loop.sessions.resolve(sessionId, callId, result);
  });
  for (const post of posts) {
    await post().catch((error: unknown) => {
      if (hasCode(error, 'invalid_option')) throw new HttpError(400, "The call's result cannot be stored.");
      if (!hasCode(error, 'not_pending')) throw error;
    });
  }
}

function resolutionOf(part: AssistantMessage['parts'][number] | undefined): Resolution | undefined {
  const { state, output = null, errorText = '', preliminary } = part ?? { type: '' };
  if (state === 'output-error') return { error: isBlank(errorText) ? 'It failed in the browser' : errorText };
  return state === 'output-available' && !preliminary ? { output } : undefined;
}
