import type { Message } from '../model/message.js';
import { readUsage, type Usage } from '../model/usage.js';
import { Answers } from '../stop/answers.js';
import type { Iteration, RunView } from '../stop/views.js';
import type { ActiveRun } from './active-run.js';
import { recordUsage } from './spending.js';

/** A snapshot of a run for the host's code. What is costly is worked out only if it is read. */
export class View implements RunView {
  readonly sessionId: string;
  readonly context: unknown;
  readonly iterations: number;
  readonly last: Iteration | undefined;
  readonly usage: Usage;
  readonly elapsedMs: number;
  readonly #run: ActiveRun;
  readonly #isForConditions: boolean;

  constructor(run: ActiveRun, isForConditions: boolean) {
    const current = run.state.run;
    this.sessionId = run.sessionId;
    this.context = run.context;
    this.iterations = current.iterations;
    this.last = current.last;
    this.usage = current.usage;
    this.elapsedMs = run.clock.elapsedMs;
    this.#run = run;
    this.#isForConditions = isForConditions;
  }

  get signal(): AbortSignal {
    return this.#run.scope.signal;
  }

  get messages(): readonly Message[] {
    return this.#run.state.sendableHistory();
  }

  get canSpend(): boolean {
    return this.#run.open && !this.#run.overBudget();
  }

  get reportUsage(): RunView['reportUsage'] {
    const run = this.#run;
    return async (usage, modelId) => {
      if (!run.open) return false;
      recordUsage(run, readUsage(usage, run.config.priceOf, modelId), modelId);
      // What a finding cost is stored with it, or else a crash between the two would have it paid for again.
      if (!run.state.run.answers?.isAsking) void run.journal.trySave();
      return this.canSpend;
    };
  }

  get once(): RunView['once'] {
    // A hook is asked once about each call or message, and its answer on one must not stand for the next.
    if (!this.#isForConditions) return async (_name, ask) => ask(undefined);
    const run = this.#run;
    const { iterations: step } = this;
    return (name, ask) => {
      run.state.run.answers ??= new Answers();
      return run.state.run.answers.once(name, step, ask, (value) => {
        if (!run.open || run.scope.aborted) return;
        run.record({ type: 'finding', name, step, value });
        void run.journal.trySave();
      });
    };
  }
}
