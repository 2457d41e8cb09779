import { guardrailsOf } from '../../../loop/guardrails.js';
import { checkOptions } from '../../../support/options.js';
import { isOpening } from '../history/history-builder.js';
import { appendPart, uiMessagesOf } from '../history/to-ui-messages.js';
import type { UIMessage, UIPart } from '../history/types.js';
import { type AnyLoop, loopOption } from './any-loop.js';
import { Transcript } from './transcript.js';
import { hasReply, metadataOf, REPLY_SUFFIX } from './turns.js';

/**
 * A session as its user may see it, for the `messages` of `useChat`. It is empty for an unknown id. It reads the whole
 * journal, and is not paged.
 *
 * The history and the stream have the same text, reasoning, sources, files and calls. They leave out provider data, the
 * loop's notes to the model, `unattended` messages, a subagent's own messages and the files in a tool's result. An
 * error is a fixed sentence, such as "The call failed." A stop has its `reason` and not its `detail`.
 *
 * A call's output is `null` where it could quote any of those. That holds for `recall`, for a tool that a subagent ran
 * on the server, and for a subagent that left a call of its own `unknown`.
 *
 * | If the loop has | The browser gets |
 * | --- | --- |
 * | `beforeRun` | A message only once it has passed, as it was rewritten |
 * | `beforeCall` | A call with its new input, and never a call that was denied |
 * | `afterCall` | The result as the hook left it, no progress, and `null` for every output of a subagent's calls. Without this hook, progress comes as preliminary output |
 * | `verify` | No token stream, and an answer only once the run has accepted it. Until then a `final` tool shows no progress, and no input unless the user is asked about it. Text that comes with a call is no answer, so it is shown unchecked |
 */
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
