import type { RunView } from '../../index.js';

/** Gives each cost to the journal as the agent reports it. One that comes while no run is open waits for the next. */
export class CostAccount {
  #run: Pick<RunView, 'reportUsage'> | undefined;
  #owedUsd = 0;

  get isSettled(): boolean {
    return this.#owedUsd === 0;
  }

  add(costUsd: number): void {
    this.#owedUsd += costUsd;
    if (!this.#run || this.isSettled) return;
    void this.#run.reportUsage({ costUsd: this.#owedUsd });
    this.#owedUsd = 0;
  }

  open(run: Pick<RunView, 'reportUsage'>): void {
    this.#run = run;
    this.add(0);
  }

  close(): void {
    this.#run = undefined;
  }
}
