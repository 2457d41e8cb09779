import { sessionKey } from '../../journal/keys.js';
import type { RunOptions } from '../../loop/task.js';
import type { Journals } from '../../sessions/journals.js';
import { type RunInput, readHistory, readInput } from '../../sessions/message.js';
import { type Decision, ifNotPending, postDecision, postMessage, postStop } from '../../sessions/posting.js';
import { keyOf } from '../../stores/postgres/pool.js';
import { hasCode } from '../../support/errors.js';
import type { BossOptions } from './boss.js';
import { Jobs } from './jobs.js';

/** What a client asks for. Format 1 queued these as jobs. */
export type Order = { readonly sessionId: string; readonly messageId: string } & (
  | ({ readonly type: 'message'; readonly input: RunInput } & Pick<RunOptions, 'messages' | 'unattended'>)
  | { readonly type: 'decide'; readonly approvals: { readonly [callId: string]: Decision } }
  | { readonly type: 'stop' }
);

/** Posts an order to its session's journal. Doing so twice changes nothing. */
export async function postOrder(journals: Journals, order: Order, queue: string = 'default'): Promise<unknown> {
  const { sessionId, messageId } = order;
  if (order.type === 'stop') return postStop(journals, sessionId, messageId);
  if (order.type === 'message') {
    const { input, messages, unattended } = order;
    const [content, history] = [readInput('submit', input), messages && readHistory('submit', 'messages', messages)];
    const message = { messageId, content, history, unattended, route: { queue } };
    return postMessage(journals, 'submit', sessionId, message, false);
  }

  const { run, messageIds, posts } = await journals.read(sessionId);
  // A person's message that came first supersedes the run, even if no worker has seen it yet.
  const isSuperseded = [...(posts?.inOrder() ?? [])].some(
    (next) => !next.unattended && (next.notBefore ?? 0) <= Date.now() && !posts?.stoppedMessages.has(next.messageId),
  );
  if (isSuperseded || messageIds?.get(messageId)?.run !== run.number) return;
  for (const [callId, decision] of Object.entries(order.approvals)) {
    await postDecision(journals, sessionId, callId, decision).catch(ifNotPending);
  }
}

/** Opens a queue's jobs. First it posts the orders that format 1 left there, so that no new message overtakes them. */
export async function openJobs(
  options: BossOptions,
  journals: Journals,
  works: boolean,
  report: (error: unknown) => void,
): Promise<Jobs> {
  const jobs = await Jobs.open(options, works, report);
  const draining = jobs.drain<Order>('runs', async (order, { state, retryCount, createdOn }) => {
    const { sessionId, messageId } = order;
    try {
      // The journal is what keeps a message from running twice, so one that has lost its journal must not begin again.
      if (jobs.survey.isFormat1 && (state !== 'created' || retryCount > 0)) {
        const query = 'select from loopwright_deleted where key = $1 and at > $2';
        const { rows } = await options.pool.query(query, [keyOf(sessionKey(sessionId)), createdOn]);
        if (rows.length > 0 && !(await journals.read(sessionId)).knows(messageId)) return;
      }
      await postOrder(journals, order, options.queue);
      await jobs.look(sessionId);
    } catch (error) {
      if (!LASTING.some((code) => hasCode(error, code))) throw error;
      report(error);
    }
  });
  await draining.catch((error: unknown) => jobs.close().then(() => Promise.reject(error)));
  return jobs;
}

/** Errors that no retry mends. */
const LASTING = ['damaged_journal', 'invalid_option', 'unknown_session'] as const;
