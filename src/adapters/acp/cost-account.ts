import type { CheckpointStore, Entry, RunView } from '../../index.js';
import { owedKey } from '../../journal/keys.js';

type Run = Pick<RunView, 'reportUsage'>;

interface Owed extends Entry {
  readonly costUsd: number;
}

/**
 * Gives each cost to the session's journal as the agent reports it. Only an open run can write there, so a cost that
 * comes after a stop or during a pause is stored beside the journal, for the next run of any process.
 */
export class CostAccount {
  readonly #store: CheckpointStore;
  readonly #key: string;
  #run: Run | undefined;
  #unstoredUsd = 0;
  #work: Promise<void> = Promise.resolve();

  constructor(store: CheckpointStore, sessionId: string) {
    this.#store = store;
    this.#key = owedKey(sessionId);
  }

  get isSettled(): boolean {
    return this.#unstoredUsd === 0;
  }

  add(costUsd: number): void {
    if (costUsd === 0) return;
    if (this.#run) return void this.#run.reportUsage({ costUsd });
    this.#unstoredUsd += costUsd;
    this.#inTurn(() => this.#save());
  }

  /** Resolves once `run` has been given what was owed. Rejects with the store's error. */
  open(run: Run): Promise<void> {
    const wasOpen = this.#run !== undefined;
    this.#run = run;
    return wasOpen ? this.#work : this.#inTurn(() => this.#pay());
  }

  close(): void {
    this.#run = undefined;
  }

  /** Never rejects: what the store refuses is kept in memory. */
  idle(): Promise<void> {
    return this.#work;
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#work.then(work);
    this.#work = done.catch(() => undefined);
    return done;
  }

  async #save(): Promise<void> {
    const owed: Owed = { v: 1, epoch: 'owed', type: 'cost', costUsd: this.#unstoredUsd };
    if (owed.costUsd === 0) return;
    await this.#store.append(this.#key, (await this.#store.load(this.#key)).length, [owed]);
    this.#unstoredUsd -= owed.costUsd;
  }

  /** A kill between the two writes counts the cost twice, which errs on the side of the budget. */
  async #pay(): Promise<void> {
    const stored = (await this.#store.load(this.#key)) as Owed[];
    const costUsd = stored.reduce((sum, owed) => sum + owed.costUsd, this.#unstoredUsd);
    if (costUsd === 0 || !this.#run) return;
    this.#unstoredUsd = 0;
    await this.#run.reportUsage({ costUsd });
    await this.#store.delete(this.#key);
  }
}
