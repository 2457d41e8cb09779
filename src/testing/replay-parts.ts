import type { ActiveRun } from '../loop/active-run.js';
import { RunClock } from '../loop/run-clock.js';
import { RunJournal } from '../loop/run-journal.js';

/** Shows the working time that the journal recorded, which never goes back. It arms no deadline. */
export class RecordedClock extends RunClock {
  readonly #recordedMs: () => number;
  #elapsedMs = 0;

  constructor(run: ActiveRun, recordedMs: () => number) {
    super(run);
    this.#recordedMs = recordedMs;
  }

  override get elapsedMs(): number {
    this.#elapsedMs = Math.max(this.#elapsedMs, this.#recordedMs());
    return this.#elapsedMs;
  }

  override start(): void {}
}

/** A replay stores nothing, even when its run pauses. */
export class UnwrittenJournal extends RunJournal {
  override async flush(): Promise<void> {}
}
