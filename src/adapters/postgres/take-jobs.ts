import type { Job, PgBossApi } from './pg-boss.js';

const WORK_OPTIONS = {
  includeMetadata: true,
  heartbeatRefreshSeconds: 2,
  // A delayed or retried job sends no notification, so polling stays frequent.
  pollingIntervalSeconds: 0.5,
  notifyPollingIntervalSeconds: 0.5,
};

/**
 * Takes up to `concurrency` jobs at once. Returns a function that takes no more, and waits for those under way.
 *
 * Every idle worker of pg-boss would poll, and answer every notification, at a cost to the server above that of the
 * runs themselves. So each takes a single job, and only one is ever idle.
 */
export function takeJobs(
  pgBoss: PgBossApi,
  queue: string,
  concurrency: number,
  handle: (job: Job) => Promise<void>,
): Stop {
  let idle: Promise<string> | undefined;
  let unused = concurrency;
  const keepOneIdle = (): void => {
    if (idle || unused <= 0) return;
    unused--;
    idle = pgBoss.work(queue, WORK_OPTIONS, async ([job]) => {
      const id = await idle;
      idle = undefined;
      keepOneIdle();
      void pgBoss.offWork(queue, { id, wait: true }).then(async () => {
        unused++;
        // The job is complete, which frees the next of its session.
        if (idle) pgBoss.notifyWorker(await idle);
        else keepOneIdle();
      });
      await handle(job);
    });
  };
  keepOneIdle();
  return () => {
    unused = -Infinity;
    return pgBoss.offWork(queue, { wait: true });
  };
}

export type Stop = () => Promise<void>;
