import { sessionKey } from '../../journal/keys.js';
import type { Journals } from '../../sessions/journals.js';
import { keyOf } from '../../stores/postgres/key.js';
import type { PostgresPool } from '../../stores/postgres/pool.js';
import { hasCode } from '../../support/errors.js';
import { type Jobs, unpack } from './jobs.js';
import type { Job } from './pg-boss.js';
import { type ClientRequest, postRequest } from './requests.js';

// Format 1's queues name no schema. They belong to one that has its table `loopwright_deleted`, if any has.
const FORMAT_1 = `select to_regclass('loopwright_deleted') is not null as here,
  exists (select from pg_class where relname = 'loopwright_deleted') as anywhere`;
const DELETED_SINCE = 'select from loopwright_deleted where key = $1 and at > $2';

/** Errors that no retry mends. */
const PERMANENT_CODES = ['damaged_journal', 'invalid_option', 'unknown_session'] as const;

/** Moves the requests that format 1 left as jobs into the journals. Do it first, so that no new message overtakes them. */
export async function moveFormat1Jobs(
  pool: PostgresPool,
  jobs: Jobs,
  journals: Journals,
  report: (error: unknown) => void,
): Promise<void> {
  const { queue } = jobs;
  const name = `runs/${queue}`;
  const [{ here, anywhere }] = (await pool.query(FORMAT_1)).rows as [{ here: boolean; anywhere: boolean }];
  if ((anywhere && !here) || !(await jobs.pgBoss.getQueue(name))) return;
  const post = async (job: Job): Promise<void> => {
    const request = unpack<ClientRequest>(job);
    // The journal is what keeps a message from running twice, so one that has lost its journal must not begin again.
    if (here && job.state !== 'created') {
      const { rows } = await pool.query(DELETED_SINCE, [keyOf(sessionKey(request.sessionId)), job.createdOn]);
      if (rows.length > 0 && !(await journals.read(request.sessionId)).knows(request.messageId)) return;
    }
    await postRequest(journals, request, queue);
    await jobs.schedule(request.sessionId);
  };
  for (;;) {
    const [job] = await jobs.pgBoss.findJobs(name, { limit: 1 });
    if (!job) return;
    if (['created', 'retry', 'active'].includes(job.state)) {
      await post(job).catch((error) =>
        PERMANENT_CODES.some((code) => hasCode(error, code)) ? report(error) : Promise.reject(error),
      );
    }
    await jobs.pgBoss.deleteJob(name, job.id);
  }
}
