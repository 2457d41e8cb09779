import type { Message } from '../model/message.js';
import type { ModelUsage, Usage } from '../model/usage.js';
import type { Answers } from './answers.js';
import type { GuardClock } from './guard-clock.js';
import type { GuardHistory } from './guard-steps.js';
import type { Iteration, RunView } from './views.js';

/** What a guard lets its conditions reach. */
export interface GuardParts {
  readonly sessionId: string;
  readonly context: unknown;
  readonly history: GuardHistory;
  readonly clock: GuardClock<string>;
  readonly answers: Answers;
  canSpend(): boolean;
  addUsage(usage: ModelUsage, modelId: string | undefined): void;
}

/** A guarded run at one check. What is costly is worked out only if it is read. */
export class GuardView implements RunView {
  readonly sessionId: string;
  readonly context: unknown;
  readonly iterations: number;
  readonly last: Iteration | undefined;
  readonly usage: Usage;
  readonly elapsedMs: number;
  readonly #parts: GuardParts;

  constructor(parts: GuardParts, usage: Usage) {
    this.sessionId = parts.sessionId;
    this.context = parts.context;
    this.iterations = parts.history.steps.length;
    this.last = parts.history.last;
    this.usage = usage;
    this.elapsedMs = parts.clock.elapsedMs;
    this.#parts = parts;
  }

  /** A check that waits has a timer of its own, so this sets none that could outlive the run. */
  get signal(): AbortSignal {
    return this.#parts.clock.scope.signal;
  }

  get messages(): readonly Message[] {
    return this.#parts.history.messages();
  }

  get canSpend(): boolean {
    return this.#parts.canSpend();
  }

  get reportUsage(): RunView['reportUsage'] {
    return async (usage, modelId) => {
      this.#parts.addUsage(usage, modelId);
      return this.canSpend;
    };
  }

  get once(): RunView['once'] {
    const { answers, clock } = this.#parts;
    const { iterations: step } = this;
    return (name, ask) =>
      answers.once(name, step, ask, (value) => {
        if (!clock.scope.aborted) answers.set(name, step, value);
      });
  }
}
