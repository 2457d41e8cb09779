import { addUsage, NO_USAGE, readUsage } from '../model/usage.js';
import { budgetOf, overBudget } from '../stop/budget.js';
import type { Spending } from '../stop/views.js';
import { callHook } from '../support/call-hook.js';
import { type Awaitable, Scope } from '../support/scope.js';
import type { RoundsView } from './conditions.js';
import type { EventDetails } from './events.js';
import type { SessionMachine } from './machine.js';
import type { TriggerConfig } from './options.js';
import type { Fact } from './records.js';
import type { TriggerState } from './state.js';
import type { Phase } from './status.js';

/** A change to record, and the events that tell of it. */
export type Transition = readonly [Fact, ...EventDetails[]];

/**
 * The work on one phase of one session. The host's code is called with no lock held, so a user's message never waits
 * for it; in return, what it leads to is recorded only if the session is still in that phase.
 */
export class PhaseWork {
  readonly machine: SessionMachine;
  readonly config: TriggerConfig;
  readonly state: TriggerState;
  readonly phase: Phase;
  readonly scope: Scope;
  readonly startedAt: number = performance.now();

  constructor(machine: SessionMachine) {
    this.machine = machine;
    this.config = machine.shared.config;
    this.state = machine.state;
    this.phase = machine.state.phase;
    this.scope = new Scope(machine.shared.scope);
  }

  get isCurrent(): boolean {
    return this.machine.state.phase === this.phase && !this.scope.aborted;
  }

  async commit([fact, ...events]: Transition): Promise<void> {
    // A pause holds back everything but the outcome of a send that was already under way.
    const allowed = (): boolean => this.isCurrent && (!this.state.paused || this.phase.name === 'sent');
    if (!(await this.machine.write(() => (allowed() ? [fact] : [])))) return;
    for (const event of events) this.machine.publish(event);
  }

  isStopped(): Promise<boolean> {
    const { shared, session } = this.machine;
    return shared.flagWatcher.isSet(session.agentId, this.scope, (error) => this.machine.report(error));
  }

  ask<Value>(name: string, hook: (view: RoundsView) => Awaitable<Value>): Promise<Value> {
    const { rounds, usage, last, session } = this.state;
    const seen = { ...session, rounds, usage, last, elapsedMs: this.state.elapsedMs(Date.now()), ...this.#spending() };
    return callHook(name, this.scope, this.config.hookTimeoutMs, ({ signal }) => hook({ ...seen, signal }));
  }

  #spending(): Spending {
    const { machine, state } = this;
    const { steps: step } = state;
    const canSpend = (): boolean => !overBudget(budgetOf(this.config.stopWhen) ?? {}, machine.state.usage);
    return {
      canSpend: canSpend(),
      async reportUsage(reported, modelId) {
        const usage = addUsage(NO_USAGE, readUsage(reported, machine.shared.priceOf, modelId));
        await machine.write(({ length }) => (length > 0 ? [{ type: 'usage', usage }] : []));
        return canSpend();
      },
      once: (name, ask) =>
        state.answers.once(name, step, ask, (value) =>
          machine.write(() => (this.isCurrent ? [{ type: 'finding', name, step, value }] : [])),
        ),
    };
  }
}
