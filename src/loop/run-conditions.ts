import { isOver } from '../journal/ending.js';
import { CallCache } from '../policies/cache.js';
import { type Findings, type SavedConditions, type Stop, StopMonitor } from '../stop/monitor.js';
import type { Iteration, RunView } from '../stop/views.js';
import { type Awaitable, isThenable } from '../support/scope.js';
import type { ActiveRun } from './active-run.js';
import { configOf } from './handoff.js';
import { PARENT_LIMIT } from './options.js';
import { tell } from './tell.js';

export const PARENT_STOP: Stop = { reason: PARENT_LIMIT, detail: 'The outer run reached a limit' };
/** A snapshot holds the conditions' state only in a run of this length. A shorter one is cheap to read again. */
const LONG_RUN_ITERATIONS = 100;

/** A live run's conditions: its loop's, those of the agent that it was handed to, its shared budget and its parent's. */
export class RunConditions extends StopMonitor<string, RunView, Iteration> {
  readonly #run: ActiveRun;
  #ofTarget: StopMonitor<string, RunView, Iteration> | undefined;

  constructor(run: ActiveRun) {
    super(run.config.conditions);
    this.#run = run;
    this.followHandoff();
  }

  /**
   * Catches up with the iterations that the state holds. Returns `false` if it holds too few: each of the run's
   * iterations is then to be given to `catchUpWith`.
   */
  catchUp(): boolean {
    const { state, config } = this.#run;
    const { finished = [], conditions, iterations, handedOffAfter } = state.run;
    const missing = iterations - finished.length;
    const isRestored = (): boolean =>
      conditions !== undefined &&
      handedOffAfter === undefined &&
      ![...config.tools.values()].some(({ cache }) => cache) &&
      this.restore(conditions);
    if (missing > 0 && !isRestored()) return false;
    for (const [index, iteration] of finished.entries()) this.catchUpWith(iteration, missing + index);
    return true;
  }

  /** `index` counts the run's iterations from 0. */
  catchUpWith(iteration: Iteration, index: number): void {
    const run = this.#run;
    if (index < (run.state.run.handedOffAfter ?? 0)) return void super.step(iteration);
    if (iteration.calls.some(({ name }) => run.config.tools.get(name)?.cache)) run.cache ??= new CallCache();
    this.step(iteration);
  }

  override step(iteration: Iteration): void {
    super.step(iteration);
    this.#ofTarget?.step(iteration);
    this.#run.cache?.add(this.#run, iteration.calls);
  }

  /** Gives the run the options of the agent that has the session now. */
  followHandoff(): void {
    const run = this.#run;
    const config = configOf(run.loop.config, run.state.active) ?? run.loop.config;
    if (config === run.config) return;
    run.config = config;
    run.system = run.cache = undefined;
    this.#ofTarget = config.targetConditions?.length ? new StopMonitor(config.targetConditions) : undefined;
  }

  /** Asks them all. */
  checkAll(): Awaitable<Findings> {
    const run = this.#run;
    const findings = this.check(run.view(true));
    if (run.parent || run.state.run.budget || run.config.budget || this.#ofTarget)
      return run.scope.race(this.#withOuter(findings));
    return isThenable(findings) ? run.scope.race(findings) : findings;
  }

  /** Tells the model the nudges that are due, and holds those that must wait for the open calls' results. */
  nudge(findings: Findings, callsAreOpen: boolean): void {
    const run = this.#run;
    for (const text of this.nudgesDue(findings, run.state.run.nudges, callsAreOpen)) tell(run, 'condition', text);
  }

  forSnapshot(): SavedConditions | undefined {
    const { iterations, ending } = this.#run.state.run;
    return iterations >= LONG_RUN_ITERATIONS && !isOver(ending) ? this.save() : undefined;
  }

  async #withOuter(checking: Awaitable<Findings>): Promise<Findings> {
    const run = this.#run;
    const own = await checking;
    const target = await this.#ofTarget?.check(run.view(true));
    const findings = target
      ? { stops: [...own.stops, ...target.stops], nudges: [...own.nudges, ...target.nudges] }
      : own;
    const isParentOver = run.parent && (await run.parent.conditions.checkAll()).stops.length > 0;
    const outer = isParentOver ? PARENT_STOP : run.overBudget();
    return outer ? { ...findings, stops: [...findings.stops, outer] } : findings;
  }
}
