import { type Awaitable, Scope } from '../support/scope.js';
import type { RoundsView } from './conditions.js';
import type { Happening, TriggerEvent } from './events.js';
import { callHook } from './hook.js';
import type { Ledger } from './ledger.js';
import type { TriggerConfig } from './options.js';
import type { AgentSession, Fact } from './records.js';
import type { Phase, TriggerState } from './state.js';
import type { FlagWatcher } from './stop-flag.js';

/** What all the sessions of one trigger share. */
export interface Shared {
  readonly config: TriggerConfig;
  /** Aborts on `close()`. */
  readonly scope: Scope;
  readonly flagWatcher: FlagWatcher;
  /** Starts the scheduler, if nothing has yet. */
  readonly ready: () => Promise<void>;
  readonly publish: (event: TriggerEvent) => void;
  /** Takes up a turn that was under way or held when `start()` found its session. */
  readonly recoverTurn: (session: AgentSession) => Promise<void>;
}

/** A change to record, and the events that tell of it. */
export type Move = readonly [Fact, ...Happening[]];

/**
 * The work on one phase of one session. The host's code is called with no lock held, so a user's message never waits
 * for it; in return, what it leads to is recorded only if the session is still in that phase.
 */
export class Step {
  readonly config: TriggerConfig;
  readonly ledger: Ledger;
  readonly state: TriggerState;
  readonly phase: Phase;
  readonly scope: Scope;
  readonly #shared: Shared;

  constructor(shared: Shared, ledger: Ledger) {
    this.config = shared.config;
    this.ledger = ledger;
    this.state = ledger.state;
    this.phase = ledger.state.phase;
    this.scope = new Scope(shared.scope);
    this.#shared = shared;
  }

  get isCurrent(): boolean {
    return this.ledger.state.phase === this.phase && !this.scope.aborted;
  }

  publish(happening: Happening): void {
    this.#shared.publish({ ...this.ledger.session, ...happening });
  }

  async commit([fact, ...happenings]: Move): Promise<void> {
    // A pause holds back everything but the outcome of a send that was already under way.
    const allowed = (): boolean => this.isCurrent && (!this.state.paused || this.phase.name === 'sent');
    if (!(await this.ledger.write(() => (allowed() ? fact : undefined)))) return;
    for (const happening of happenings) this.publish(happening);
  }

  isStopped(): Promise<boolean> {
    const report = (error: unknown): void => this.publish({ type: 'trigger-error', error });
    return this.#shared.flagWatcher.isSet(this.ledger.session.agentId, this.scope, report);
  }

  ask<Value>(name: string, hook: (view: RoundsView) => Awaitable<Value>): Promise<Value> {
    const { rounds, usage, last } = this.state;
    const seen = { ...this.ledger.session, rounds, usage, last, elapsedMs: this.state.elapsedMs(Date.now()) };
    return callHook(name, this.scope, this.config.hookTimeoutMs, ({ signal }) => hook({ ...seen, signal }));
  }
}
