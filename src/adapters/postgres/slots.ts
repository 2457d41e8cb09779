import type { Boss, Job } from './boss.js';

const WORK_OPTIONS = {
  batchSize: 1,
  includeMetadata: true,
  heartbeatRefreshSeconds: 2,
  // A delayed or retried job sends no notification, so polling stays frequent.
  pollingIntervalSeconds: 0.5,
  notifyPollingIntervalSeconds: 0.5,
};

/** One of pg-boss's workers, which takes one job at a time. */
interface Slot {
  readonly id: Promise<string>;
  leaving: boolean;
}

/**
 * Takes up to `concurrency` jobs at once. A job whose handler rejects is tried again.
 *
 * Every idle slot would poll, and answer every notification, at a cost to the server above that of the runs
 * themselves. So slots come and go, and only one is ever idle.
 */
export class Slots {
  readonly #boss: Boss;
  readonly #queue: string;
  readonly #handle: (job: Job) => Promise<void>;
  #unused: number;
  #idle: Slot | undefined;
  #closed = false;

  constructor(boss: Boss, queue: string, concurrency: number, handle: (job: Job) => Promise<void>) {
    this.#boss = boss;
    this.#queue = queue;
    this.#handle = handle;
    this.#unused = concurrency;
    this.#keepOneIdle();
  }

  /** Takes no more jobs, and waits for those in hand. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#boss.offWork(this.#queue, { wait: true });
  }

  #keepOneIdle(): void {
    if (this.#idle || this.#unused === 0 || this.#closed) return;
    this.#unused--;
    const id = this.#boss.work(this.#queue, WORK_OPTIONS, ([job]) => this.#take(slot, job));
    const slot: Slot = { id, leaving: false };
    this.#idle = slot;
  }

  async #take(slot: Slot, job: Job): Promise<void> {
    if (this.#idle === slot) this.#idle = undefined;
    this.#keepOneIdle();
    try {
      await this.#handle(job);
    } finally {
      if (!slot.leaving) {
        // This slot is the one to stay: it looks again just after its job is complete, which frees the session's next.
        if (this.#idle) void this.#dismiss(this.#idle);
        this.#idle = slot;
        this.#boss.notifyWorker(await slot.id);
      }
    }
  }

  /** A slot may be fetching a job at this moment, so it counts until it has gone. */
  async #dismiss(slot: Slot): Promise<void> {
    slot.leaving = true;
    await this.#boss.offWork(this.#queue, { id: await slot.id, wait: true });
    this.#unused++;
    this.#keepOneIdle();
  }
}
