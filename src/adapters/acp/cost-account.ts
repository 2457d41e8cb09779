import type { CheckpointStore, Entry, RunView } from '../../index.js';
import { owedKey } from '../../journal/keys.js';
import { Turns } from '../../support/turns.js';

type Run = Pick<RunView, 'reportUsage'>;

/**
 * `cost` was reported while no run could count it. `unreported`, as the last note, is a turn that has worked and has told
 * no cost yet. `lost` is such a turn that never did.
 */
type Note = { readonly type: 'cost'; readonly costUsd: number } | { readonly type: 'unreported' | 'lost' };

/**
 * Gives each cost to the session's journal as the agent reports it. Only an open run can write there, so a cost that
 * comes after a stop or during a pause is stored beside the journal, for the next run of any process.
 */
export class CostAccount {
  readonly #store: CheckpointStore;
  readonly #key: string;
  readonly #turns = new Turns();
  #run: Run | undefined;
  #unstoredUsd = 0;
  #expectsReport = false;

  constructor(store: CheckpointStore, sessionId: string) {
    this.#store = store;
    this.#key = owedKey(sessionId);
  }

  get isSettled(): boolean {
    return this.#unstoredUsd === 0;
  }

  add(costUsd: number): void {
    if (costUsd === 0) return;
    if (this.#run) {
      this.expectNoReport(this.#run.reportUsage({ costUsd }));
      return;
    }
    this.#expectsReport = false;
    this.#unstoredUsd += costUsd;
    // What the store refuses is kept in memory.
    this.#inTurn(() => this.#saveOwed()).catch(() => {});
  }

  /** Stores that the turn has begun to cost money, in case it is killed before it says how much. */
  async expectReport(): Promise<void> {
    if (this.#expectsReport) return;
    this.#expectsReport = true;
    await this.#inTurn(() => this.#append({ type: 'unreported' }));
  }

  /** Takes that back, once the journal has been told of the turn's cost. If this fails, the turn counts as lost. */
  expectNoReport(told?: Promise<unknown>): void {
    if (!this.#expectsReport) return;
    this.#expectsReport = false;
    this.#inTurn(async () => {
      await told;
      const notes = await this.#load();
      await this.#replace(notes.filter(({ type }) => type !== 'unreported'));
    }).catch(() => {});
  }

  /**
   * Call it before a new turn. One lost turn is let pass, so that the work survives a kill and a budget is passed by one
   * turn at most. Each later one is recorded as unpriced, which stops a money limit.
   */
  countLostTurn(run: Run): Promise<void> {
    this.#expectsReport = false;
    return this.#inTurn(async () => {
      const notes = await this.#load();
      if (notes.at(-1)?.type !== 'unreported') return;
      if (notes.some(({ type }) => type === 'lost')) await run.reportUsage({});
      await this.#replace([{ type: 'lost' }, ...notes.filter(({ type }) => type === 'cost')]);
    });
  }

  /** Resolves once `run` has been given what was owed. Rejects with the store's error. */
  open(run: Run): Promise<void> {
    const wasOpen = this.#run !== undefined;
    this.#run = run;
    return wasOpen ? this.idle() : this.#inTurn(() => this.#reportOwed());
  }

  close(): void {
    this.#run = undefined;
  }

  /** Resolves once the writes so far are over. Never rejects. */
  idle(): Promise<void> {
    return this.#inTurn(async () => {});
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    return this.#turns.inTurn(this.#key, work);
  }

  async #saveOwed(): Promise<void> {
    const costUsd = this.#unstoredUsd;
    if (costUsd === 0) return;
    await this.#append({ type: 'cost', costUsd });
    this.#unstoredUsd -= costUsd;
  }

  /** A kill between the two writes counts the cost twice, which errs on the side of the budget. */
  async #reportOwed(): Promise<void> {
    const notes = await this.#load();
    const costUsd = notes.reduce((sum, note) => sum + (note.type === 'cost' ? note.costUsd : 0), this.#unstoredUsd);
    if (costUsd === 0 || !this.#run) return;
    this.#unstoredUsd = 0;
    await this.#run.reportUsage({ costUsd });
    await this.#replace(notes.filter(({ type }) => type === 'lost'));
  }

  async #load(): Promise<Note[]> {
    return (await this.#store.load(this.#key)) as (Entry & Note)[];
  }

  async #append(note: Note): Promise<void> {
    await this.#store.append(this.#key, (await this.#load()).length, [{ v: 1, epoch: 'owed', ...note }]);
  }

  async #replace(notes: readonly Note[]): Promise<void> {
    await this.#store.delete(this.#key);
    for (const note of notes) await this.#append(note);
  }
}
