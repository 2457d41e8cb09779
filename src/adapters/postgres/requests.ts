import type { RunOptions } from '../../loop/task.js';
import type { Journals } from '../../sessions/journals.js';
import { type RunInput, readHistory, readInput } from '../../sessions/message.js';
import { type Decision, ifNotPending, postDecision, postMessage, postStop } from '../../sessions/posting.js';

/** What a client asks for. Format 1 queued these as jobs. */
export type ClientRequest = { readonly sessionId: string; readonly messageId: string } & (
  | ({ readonly type: 'message'; readonly input: RunInput } & Pick<RunOptions, 'messages' | 'unattended'>)
  | { readonly type: 'decide'; readonly approvals: { readonly [callId: string]: Decision } }
  | { readonly type: 'stop' }
);

/** Posts a request to its session's journal. Doing so twice changes nothing. */
export async function postRequest(journals: Journals, request: ClientRequest, queue: string): Promise<unknown> {
  const { sessionId, messageId } = request;
  if (request.type === 'stop') return postStop(journals, sessionId, messageId);
  if (request.type === 'message') {
    const { input, messages, unattended } = request;
    const [content, history] = [readInput('submit', input), messages && readHistory('submit', 'messages', messages)];
    const message = { messageId, content, history, unattended, route: { queue } };
    return postMessage(journals, 'submit', sessionId, message, false);
  }

  const state = await journals.read(sessionId);
  if (state.runOf(messageId) !== state.run.number) return;
  for (const [callId, decision] of Object.entries(request.approvals)) {
    await postDecision(journals, sessionId, callId, decision).catch(ifNotPending);
  }
}
