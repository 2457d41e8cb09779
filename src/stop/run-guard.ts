import { priceFunction } from '../model/prices.js';
import { addUsage, type BilledUsage, NO_USAGE, type PriceFunction, readUsage, type Usage } from '../model/usage.js';
import { checkOptions, misuse } from '../support/options.js';
import { isThenable } from '../support/scope.js';
import { Answers } from './answers.js';
import { type Budget, budgetOf, overBudget } from './budget.js';
import { membersOf, type StopCondition } from './condition.js';
import type { Guard, GuardOptions, GuardVerdict } from './guard.js';
import { GuardClock } from './guard-clock.js';
import { type SavedGuard, STATE_VERSION } from './guard-state.js';
import {
  GuardHistory,
  type GuardReply,
  type GuardStep,
  type KeptStep,
  replySchema,
  stepSchema,
  withResults,
} from './guard-steps.js';
import { type GuardParts, GuardView } from './guard-view.js';
import { type Stop, StopMonitor } from './monitor.js';
import type { Iteration, RunView } from './views.js';

interface Settings extends Omit<GuardOptions, 'state'> {
  readonly saved?: SavedGuard | undefined;
  /** The clock of a dry run. What its conditions spend is no part of the run, and is not counted. */
  readonly dryClock?: (() => number) | undefined;
}

const INTERRUPTED = { reason: 'user_interrupted', detail: 'The signal was aborted' } as const;
const realClock = (): number => performance.now();

/** A `StopMonitor`, with the counts that the loop would read from its journal. */
export class RunGuard<Reason extends string> implements Guard<Reason> {
  usage: Usage = NO_USAGE;
  readonly #parts: GuardParts;
  readonly #monitor: StopMonitor<Reason, RunView, Iteration>;
  readonly #history: GuardHistory;
  readonly #clock: GuardClock<Reason>;
  readonly #budget: Budget | undefined;
  readonly #priceOf: PriceFunction | undefined;
  readonly #answers = new Answers();
  #stop: Guard<Reason>['stop'];

  constructor(conditions: readonly StopCondition<Reason>[], settings: Settings) {
    const { saved, prices, polling = [], dryClock, signal, sessionId = 'guard', context } = settings;
    this.#monitor = new StopMonitor(conditions);
    this.#budget = budgetOf(membersOf(conditions));
    this.#priceOf = prices && priceFunction(prices);
    this.#history = new GuardHistory(settings.task ?? saved?.task ?? '', polling);
    if (saved) this.#restore(saved);
    for (const step of settings.steps ?? []) this.#addStep(step);
    this.#clock = new GuardClock(this.#monitor.deadline, saved?.elapsedMs ?? 0, dryClock ?? realClock, signal);
    this.#parts = {
      sessionId,
      context,
      history: this.#history,
      clock: this.#clock,
      answers: this.#answers,
      canSpend: () => dryClock !== undefined || (!this.#clock.isClosed && !this.#overBudget()),
      addUsage: (usage, modelId) => {
        if (!dryClock) this.addUsage(usage, modelId);
      },
    };
  }

  get stop(): Guard<Reason>['stop'] {
    const { passed, scope } = this.#clock;
    if (scope.aborted) this.#stop ??= passed ? { reason: passed.reason, detail: passed.detail } : INTERRUPTED;
    return this.#stop;
  }

  get signal(): AbortSignal {
    return this.#clock.signal;
  }

  get iterations(): number {
    return this.#history.steps.length + (this.#history.open ? 1 : 0);
  }

  async beforeTools(reply: GuardReply): Promise<GuardVerdict<Reason>> {
    this.#accept('guard.beforeTools', replySchema, reply);
    const history = this.#history;
    if (history.open) this.#finish(withResults(history.open, 'unknown', 'No result was reported.'));
    this.addUsage(reply.usage, reply.modelId);
    history.open = history.keep(reply);
    // As in the loop, a reply without calls is not checked: it may be the final answer.
    return reply.calls?.length ? this.check() : { stop: this.stop, nudges: [] };
  }

  async step(step: GuardStep): Promise<GuardVerdict<Reason>> {
    this.#accept('guard.step', stepSchema, step);
    this.#addStep(step);
    if (step.final) this.close();
    return this.check();
  }

  async check(): Promise<GuardVerdict<Reason>> {
    const history = this.#history;
    this.#clock.checkDeadline();
    const checking =
      this.stop || this.#clock.isClosed ? undefined : this.#monitor.check(new GuardView(this.#parts, this.usage));
    const findings = isThenable(checking) ? await this.#clock.race(checking) : checking;
    if (findings) this.#stop ??= findings.stops[0] ?? this.#overBudget();
    if (!findings || this.stop) {
      this.close();
      return { stop: this.stop, nudges: [] };
    }
    const nudges = this.#monitor.nudgesDue(findings, history.told, history.open !== undefined);
    if (nudges.length > 0) history.told = [...history.told, ...nudges];
    return { stop: undefined, nudges: [...nudges] };
  }

  addUsage(usage: BilledUsage | undefined, modelId?: string): void {
    this.usage = addUsage(this.usage, readUsage(usage, this.#priceOf, modelId));
  }

  save(): SavedGuard {
    const { task, steps, open = null, told } = this.#history;
    const { elapsedMs } = this.#clock;
    const findings = this.#answers.list();
    return {
      version: STATE_VERSION,
      task,
      steps: [...steps],
      open,
      told,
      usage: { ...this.usage },
      elapsedMs,
      findings,
    };
  }

  close(): void {
    this.#clock.close();
  }

  #restore({ steps, open, told, usage, findings }: SavedGuard): void {
    for (const step of steps) this.#finish(step);
    this.#answers.restore(findings);
    this.#history.open = open ?? undefined;
    this.#history.told = told;
    this.usage = usage;
  }

  /** A guard whose run has ended checks nothing, so a second run on it would have no limit. */
  #accept(owner: string, schema: typeof replySchema | typeof stepSchema, given: GuardReply): void {
    checkOptions<unknown>(owner, schema, given);
    if (this.#clock.isClosed && !this.stop) throw misuse(owner, 'its run has ended. Make a guard for each run');
  }

  #addStep(step: GuardReply): void {
    if (!this.#history.open) this.addUsage(step.usage, step.modelId);
    this.#finish(this.#history.keep(step));
  }

  #finish(step: KeptStep): void {
    this.#monitor.step(this.#history.finish(step));
  }

  #overBudget(): Stop<Reason> | undefined {
    return this.#budget && (overBudget(this.#budget, this.usage) as Stop<Reason> | undefined);
  }
}
