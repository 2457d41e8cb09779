import type { Ending } from '../journal/ending.js';
import type { RunFact } from '../journal/entry.js';
import { SessionState } from '../journal/session-state.js';
import { addUsage } from '../model/usage.js';
import type { CallCache } from '../policies/cache.js';
import type { SessionTree } from '../sessions/tree.js';
import { overBudget } from '../stop/budget.js';
import type { Stop } from '../stop/monitor.js';
import type { RunView } from '../stop/views.js';
import { Scope } from '../support/scope.js';
import type { LoopCore } from './core.js';
import type { LoopEvent } from './events.js';
import type { LoopConfig } from './options.js';
import { takeSteering } from './posts.js';
import { type Outcome, stopped } from './result.js';
import { RunClock } from './run-clock.js';
import { PARENT_STOP, type RunConditions } from './run-conditions.js';
import { RunJournal } from './run-journal.js';
import type { Request } from './task.js';
import { View } from './view.js';

const SUSPENDED: Ending = { status: 'paused', reason: 'suspended' };

/** What the steps of one run share: its state and how it may end, with a part each for its clock, journal and conditions. */
export class ActiveRun implements SessionTree {
  readonly loop: LoopCore;
  /** The loop's options or, after a handoff, those that hold for the active agent. */
  config: LoopConfig;
  readonly sessionId: string;
  /** The caller chose the session's id. */
  readonly named: boolean;
  readonly context: unknown;
  readonly publish: (event: LoopEvent) => void;
  /** The run whose call this one is. */
  readonly parent: ActiveRun | undefined;
  /** Aborts on the host's signal, on a posted stop, at the deadline, and when the store fails. */
  readonly scope: Scope;
  /** Whether entries are stored as the run goes. If not, they are stored only if it pauses. */
  readonly durable: boolean;
  state: SessionState;
  children: Map<string, SessionTree> | undefined;
  /** Whether the host may still add to the run, by steering or by reporting usage. */
  open = false;
  /** What `stop()` or `suspend()` asked for. */
  ownEnding: Ending | undefined;
  /** The host's own tool called it, or a run above it. So it cannot pause, and no journal leads to it after a crash. */
  declare isInTool?: true;
  declare runnerOutageMs?: number | undefined;
  /** In the outermost run: the call ids that its subagents have taken. */
  declare childCallIds?: Set<string> | undefined;
  declare cache?: CallCache | undefined;
  /** What the `system` function gave. */
  declare system?: string | undefined;

  /** Set as the run is opened. */
  conditions!: RunConditions;

  readonly clock: RunClock = new RunClock(this);
  readonly journal: RunJournal = new RunJournal(this);
  #interruption: Outcome | undefined;

  constructor(loop: LoopCore, request: Request, publish: LoopCore['publish'] = loop.publish, parent?: ActiveRun) {
    this.loop = loop;
    this.config = loop.config;
    this.sessionId = request.sessionId;
    this.named = request.named;
    this.context = request.context;
    this.publish = publish;
    this.parent = parent;
    this.scope = new Scope(request.signal);
    this.durable = request.named || loop.config.store !== undefined;
    this.state = new SessionState(request.sessionId);
  }

  /** The number of the iteration under way. */
  get iteration(): number {
    return this.state.run.iterations + 1;
  }

  /** How long it may pause for an outage. Only a runner's runs may, since nothing would take the others up again. */
  get outageMs(): number {
    return this.isInTool ? 0 : (this.parent?.outageMs ?? this.runnerOutageMs ?? 0);
  }

  /** The ending that is to take effect before the next model call. A subagent is suspended with its parent. */
  get requestedEnding(): Ending | undefined {
    return this.ownEnding ?? (this.parent?.requestedEnding === SUSPENDED && !this.isInTool ? SUSPENDED : undefined);
  }

  /** Why the scope aborted. */
  get interruption(): Outcome {
    if (this.#interruption) return this.#interruption;
    const inherited = this.parent?.scope.aborted && this.parent.interruption;
    if (inherited && inherited.ending.status === 'failed') return inherited;
    return { ...stopped({ reason: 'user_interrupted', detail: 'The signal was aborted' }), interrupted: true };
  }

  suspend(): void {
    this.ownEnding ??= SUSPENDED;
  }

  interrupt(outcome: Outcome, reason: unknown): void {
    if (this.scope.aborted) return;
    this.#interruption = { ...outcome, interrupted: true };
    this.scope.abort(reason);
  }

  /** Folds a fact into the state at once. It is stored by the journal's next `save`. What it spent counts for the parent too. */
  record(fact: RunFact): void {
    const ms = Math.floor(this.clock.elapsedMs);
    const { active } = this.state;
    const finished = this.state.apply(fact, ms);
    this.journal.add(fact, ms, finished !== undefined);
    if (finished) this.conditions.step(finished);
    if (active !== this.state.active) this.conditions.followHandoff();
    if (this.parent?.open && 'usage' in fact && fact.usage) {
      this.parent.record({ type: 'usage', usage: fact.usage, modelId: fact.modelId, child: this.sessionId });
    }
  }

  view(isForConditions: boolean = false): RunView {
    return new View(this, isForConditions);
  }

  /** The budget that forbids any more spending. A wrap-up that the host asked for may pass this run's own. */
  overBudget(): Stop | undefined {
    const { usage, budget, wrapUp } = this.state.run;
    const own = !wrapUp && this.config.budget && overBudget(this.config.budget, usage);
    const shared = budget && overBudget(budget, addUsage(budget.spent, usage));
    return own || shared || (this.parent?.overBudget() && PARENT_STOP);
  }

  /** Moves steering messages into the history. Returns whether there were any, even if they wait for `beforeRun`. */
  deliverSteering(): boolean {
    if (this.state.posts) takeSteering(this);
    const waiting = this.state.inbox !== undefined;
    if (waiting && !this.state.unchecked) this.record({ type: 'deliver' });
    return waiting;
  }

  /** Lets go of the timers, the host's signal and the journal. */
  close(): void {
    this.open = false;
    this.journal.close();
    this.clock.stop();
    this.scope.close();
  }
}
