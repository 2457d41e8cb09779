import { sessionKey } from '../../journal/keys.js';
import type { RunOptions } from '../../loop/task.js';
import type { Journals } from '../../sessions/journals.js';
import { type RunInput, readHistory, readInput } from '../../sessions/message.js';
import { type Decision, ifNotPending, postDecision, postMessage, postStop } from '../../sessions/posting.js';
import { keyOf } from '../../stores/postgres/pool.js';
import { hasCode } from '../../support/errors.js';
import type { BossOptions, Job } from './boss.js';
import { Jobs, unpack } from './jobs.js';

/** What a client asks for. Format 1 queued these as jobs. */
export type Order = { readonly sessionId: string; readonly messageId: string } & (
  | ({ readonly type: 'message'; readonly input: RunInput } & Pick<RunOptions, 'messages' | 'unattended'>)
  | { readonly type: 'decide'; readonly approvals: { readonly [callId: string]: Decision } }
  | { readonly type: 'stop' }
);

/** Posts an order to its session's journal. Doing so twice changes nothing. */
export async function postOrder(journals: Journals, order: Order, queue: string): Promise<unknown> {
  const { sessionId, messageId } = order;
  if (order.type === 'stop') return postStop(journals, sessionId, messageId);
  if (order.type === 'message') {
    const { input, messages, unattended } = order;
    const [content, history] = [readInput('submit', input), messages && readHistory('submit', 'messages', messages)];
    const message = { messageId, content, history, unattended, route: { queue } };
    return postMessage(journals, 'submit', sessionId, message, false);
  }

  const state = await journals.read(sessionId);
  if (state.runOf(messageId) !== state.run.number) return;
  for (const [callId, decision] of Object.entries(order.approvals)) {
    await postDecision(journals, sessionId, callId, decision).catch(ifNotPending);
  }
}

// Format 1's queues name no schema. They belong to one that has its table `loopwright_deleted`, if any has.
const FORMAT_1 = `select to_regclass('loopwright_deleted') is not null as here,
  exists (select from pg_class where relname = 'loopwright_deleted') as anywhere`;
const DELETED_SINCE = 'select from loopwright_deleted where key = $1 and at > $2';

/** Errors that no retry mends. */
const LASTING = ['damaged_journal', 'invalid_option', 'unknown_session'] as const;

/** Opens a queue's jobs. First it posts the orders that format 1 left, so that no new message overtakes them. */
export function openJobs(
  options: BossOptions,
  journals: Journals,
  works: boolean,
  report: (error: unknown) => void,
): Promise<Jobs> {
  const { pool, queue = 'default' } = options;
  const name = `runs/${queue}`;
  return Jobs.open(options, works, report, async (jobs) => {
    const [{ here, anywhere }] = (await pool.query(FORMAT_1)).rows as [{ here: boolean; anywhere: boolean }];
    if ((anywhere && !here) || !(await jobs.boss.getQueue(name))) return;
    const post = async (job: Job): Promise<void> => {
      const order = unpack<Order>(job);
      // The journal is what keeps a message from running twice, so one that has lost its journal must not begin again.
      if (here && job.state !== 'created') {
        const { rows } = await pool.query(DELETED_SINCE, [keyOf(sessionKey(order.sessionId)), job.createdOn]);
        if (rows.length > 0 && !(await journals.read(order.sessionId)).knows(order.messageId)) return;
      }
      await postOrder(journals, order, queue);
      await jobs.look(order.sessionId);
    };
    for (;;) {
      const [job] = await jobs.boss.findJobs(name, { limit: 1 });
      if (!job) return;
      if (['created', 'retry', 'active'].includes(job.state)) {
        await post(job).catch((error) =>
          LASTING.some((code) => hasCode(error, code)) ? report(error) : Promise.reject(error),
        );
      }
      await jobs.boss.deleteJob(name, job.id);
    }
  });
}
