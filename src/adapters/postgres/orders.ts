import type { Decision, RunInput, RunOptions } from '../../index.js';
import { keyOf } from '../../stores/postgres/pool.js';
import { type Boss, type BossOptions, type Job, pack, startBoss, unpack } from './boss.js';

/** Names one run: the one that a message began, or will begin. */
export interface RunRef {
  readonly sessionId: string;
  readonly messageId: string;
}

/** What a client asks of a worker. */
export type Order = RunRef &
  (
    | {
        readonly type: 'message';
        readonly input: RunInput;
        readonly messages?: RunOptions['messages'];
        readonly unattended?: boolean | undefined;
      }
    | { readonly type: 'decide'; readonly approvals: { readonly [callId: string]: Decision } }
    | { readonly type: 'stop' }
  );

/** A job's id follows from what it is for. So asking twice makes one job, and any process can look a job up. */
export function jobId({ sessionId, messageId }: RunRef, type: Order['type'], callId: string = ''): string {
  return keyOf(sessionId, messageId, type, callId);
}

/**
 * The orders for one agent, as pg-boss jobs. Under `key_strict_fifo`, a session's jobs run one at a time, oldest
 * first, and one that waits for a retry holds back the rest. So no message overtakes an unfinished run.
 */
export class Orders {
  readonly boss: Boss;
  readonly queue: string;

  static async open(options: BossOptions, works: boolean, report: (error: unknown) => void): Promise<Orders> {
    const name = `runs/${options.queue ?? 'default'}`;
    return new Orders(await startBoss(options, { name, policy: 'key_strict_fifo', works }, report), name);
  }

  private constructor(boss: Boss, queue: string) {
    this.boss = boss;
    this.queue = queue;
  }

  /** Adds the order under each of `ids` that is new. */
  async add(order: Order, ids: readonly string[]): Promise<void> {
    const job = { data: pack(order), singletonKey: keyOf(order.sessionId) };
    await this.boss.insert(
      this.queue,
      ids.map((id) => ({ ...job, id })),
    );
  }

  /** Whether a job is waiting or being worked on. */
  async isOpen(id: string): Promise<boolean> {
    const [job] = await this.boss.findJobs(this.queue, { id });
    return isOpen(job);
  }

  /** A session's orders that are waiting or being worked on, oldest first. */
  async openFor(sessionId: string): Promise<Order[]> {
    const jobs = await this.boss.findJobs(this.queue, { key: keyOf(sessionId) });
    return jobs.filter(isOpen).map((job) => unpack<Order>(job));
  }

  /** A stop waits its turn like any order, so the job ahead of it looks for it. */
  isStopping(run: RunRef): Promise<boolean> {
    return this.isOpen(jobId(run, 'stop'));
  }

  /** Ends a job's wait for its retry. */
  async wake(id: string): Promise<void> {
    // A job that has not been tried is left alone: given a later time, it could be overtaken by the session's next.
    const [job] = await this.boss.findJobs(this.queue, { id });
    if (job?.state === 'retry') await this.boss.update(this.queue, undefined, { id, startAfter: 0 });
  }
}

function isOpen(job: Job | undefined): boolean {
  return job?.state === 'created' || job?.state === 'retry' || job?.state === 'active';
}
