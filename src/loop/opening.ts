import { foldRuns, stateAfterRun } from '../journal/earlier-runs.js';
import { type Ending, isOver } from '../journal/ending.js';
import type { RunFact, RunMessage, SharedBudget } from '../journal/entry.js';
import { openCalls } from '../journal/run-state.js';
import type { SessionState } from '../journal/session-state.js';
import type { Snapshots } from '../journal/snapshots.js';
import { addUsage, NO_USAGE } from '../model/usage.js';
import { dueWork, isAnswered, queuedEnding } from '../sessions/due.js';
import { entriesAfter, type SessionLog } from '../sessions/journals.js';
import { denyInChildren, denyUndecided, ifNotPending, postDecision, postMessage } from '../sessions/posting.js';
import { awaitRemoval } from '../sessions/removal.js';
import { isUnfinished, usageSince, waitingIn } from '../sessions/tree.js';
import { randomId } from '../support/random-id.js';
import type { ActiveRun } from './active-run.js';
import { supersedingFacts } from './closing.js';
import type { LoopEvent } from './events.js';
import { READ_GRACE_MS, WRITE_GRACE_MS, withGrace } from './grace.js';
import { configOf } from './handoff.js';
import { JOB_ENDED } from './late-results.js';
import { checkAgent, namedRun, planFor } from './plan.js';
import { RunConditions } from './run-conditions.js';
import type { Request, Task } from './task.js';

/** How often a task that waits for another process's run looks at it. */
const LIVE_POLL_MS = 100;

/** The run's first write is stored, so the session is its own. */
export interface Opened {
  readonly type: 'opened';
  /** How the run stood before it was claimed. Absent for a new one. */
  readonly claimed?: { readonly ending: Ending | undefined };
  /** What the write did to the run before. */
  readonly events: readonly LoopEvent[];
  readonly snapshots?: Snapshots<SessionState> | undefined;
}

/** What came of a task that began or claimed no run. `after-due` asks for another try once the due work is done. */
export type Unopened =
  { readonly type: 'result'; readonly ending: Ending } | { readonly type: 'after-due' | 'nothing' };

/**
 * Takes a session for a run. It decides from what is stored and writes that only if nothing came between, so it acts
 * on every post and never on a stale view. A live run is left to its owner.
 */
export class Opening {
  readonly #run: ActiveRun;
  readonly #request: Request;
  #log: SessionLog;
  /** The log's state is what an earlier run left behind. */
  #isReused: boolean;
  #holding: Promise<string> | undefined;
  /** The run of another process that this one has waited for. */
  #awaited: number | undefined;

  constructor(run: ActiveRun, request: Request) {
    this.#run = run;
    this.#request = request;
    this.#log = run.loop.journals.takeLog(run.sessionId);
    this.#isReused = this.#log.state.length > 0;
  }

  async open(): Promise<Opened | Unopened> {
    const run = this.#run;
    const { task, named } = this.#request;
    if (named) await this.#read();
    else run.state = this.#log.state;
    if (task.type === 'resume' && task.approvals) await this.#decide(task);

    for (;;) {
      const outcome = await this.#try(task);
      if (outcome) return outcome;
      await this.#read();
    }
  }

  /** Keeps the fold for the session's next run. The run's state must equal what is stored. */
  remember(): void {
    this.#run.loop.journals.giveBack(this.#log);
  }

  /** Lets others see that the run is no longer at work. */
  async release(): Promise<void> {
    const holding = this.#holding;
    this.#holding = undefined;
    if (holding) await this.#run.loop.journals.liveness.release(await holding);
  }

  /** Resolves to nothing if the session must be read again. */
  async #try(task: Task): Promise<Opened | Unopened | undefined> {
    const run = this.#run;
    const { state } = run;
    const { journals } = run.loop;
    if (state.removal) return void (await this.#reading(awaitRemoval(journals, state)));
    const about = namedRun(state, task);
    const wanted = about ?? this.#awaited;
    if (wanted !== undefined && wanted < state.run.number) return this.#earlierRun(wanted);

    const mayBeLive =
      state.run.number > 0 && !state.run.ending && !run.parent && !(task.type === 'resume' && task.takeOver);
    if (mayBeLive && (await this.#reading(journals.liveness.isAlive(state.run.owner)))) {
      if (task.type === 'due') return { type: 'nothing' };
      if (about !== undefined || (task.type === 'resume' && task.messageId === undefined))
        this.#awaited = state.run.number;
      return void (await run.scope.sleep(LIVE_POLL_MS));
    }

    const plan = planFor(run, task, this.#awaited !== undefined);
    if (plan.type === 'begin') return this.#begin(plan.message);
    if (plan.type === 'continue') return this.#claim();
    if (plan.type === 'queue') {
      const { content, history, unattended, messageId = randomId() } = plan.message;
      const message = { content, history, unattended, messageId };
      await withGrace(run.scope, postMessage(journals, 'run', run.sessionId, message, false), WRITE_GRACE_MS);
    }
    if (plan.type === 'after-due' || plan.type === 'nothing') return { type: plan.type };
    return { type: 'result', ending: plan.type === 'recorded' ? (state.run.ending as Ending) : queuedEnding(run) };
  }

  async #read(): Promise<void> {
    const run = this.#run;
    const read = async (): Promise<ActiveRun['children']> =>
      (await run.loop.journals.treeOf(await this.#log.refresh())).children;
    run.children = await this.#reading(read());
    run.state = this.#log.state;
  }

  #reading<Value>(work: Promise<Value>): Promise<Value> {
    return withGrace(this.#run.scope, work, READ_GRACE_MS);
  }

  /** Posts the decisions that came with a `resume`. One that comes too late, or for an earlier run, changes nothing. */
  async #decide(task: Task & { type: 'resume' }): Promise<void> {
    const run = this.#run;
    if ((namedRun(run.state, task) ?? Infinity) < run.state.run.number) return;
    const asked = new Set(waitingIn(run).map(({ call }) => call.callId));
    const decisions = Object.entries(task.approvals ?? {}).filter(([callId]) => asked.has(callId));
    if (decisions.length === 0) return;
    checkAgent(run, task, dueWork(run));
    for (const [callId, decision] of decisions) {
      const posting = postDecision(run.loop.journals, run.sessionId, callId, decision).catch(ifNotPending);
      await withGrace(run.scope, posting, WRITE_GRACE_MS);
    }
    await this.#read();
  }

  /** The session as an earlier run left it. */
  async #earlierRun(number: number): Promise<Unopened> {
    const run = this.#run;
    run.state = await this.#reading(stateAfterRun(run.loop.journals.store, run.state, number));
    return { type: 'result', ending: run.state.run.ending as Ending };
  }

  async #begin(message: RunMessage): Promise<Opened | undefined> {
    const run = this.#run;
    const { sessionId, iteration, state } = run;
    const { content, messageId, history, unattended } = message;
    let { budget = inheritedBudget(state, message), route } = message;
    const wasAnswered = isAnswered(run);
    for (const termsFor of this.#request.named && !run.parent ? run.loop.termsSources : []) {
      const added = await withGrace(run.scope, termsFor(sessionId, unattended === true), READ_GRACE_MS);
      if (added && 'budget' in added) budget = added.budget; // a driver that has none takes it away
      route = added?.route ? { ...route, ...added.route } : route;
    }

    // An answer to a child is in the child's journal, so it would not make this write fail.
    if (isAnswered(run) !== wasAnswered) return undefined;
    const config = configOf(run.loop.config, state.run.handoff?.agent ?? state.active) ?? run.config;
    const closing = isUnfinished(state) ? supersedingFacts(run, config) : [];
    const events = closing.flatMap((fact): LoopEvent[] => {
      if (fact.type !== 'result') return [];
      const { callId, status, output, files } = fact;
      const name = state.run.calls?.find(({ part }) => part.id === callId)?.part.name as string;
      return [{ type: 'observe', sessionId, iteration, callId, name, status, output, files, durationMs: 0 }];
    });
    const unchecked = (config.hooks.beforeRun.length > 0 && message !== JOB_ENDED) || undefined;
    const cancelled = state.posts?.stoppedMessages.has(messageId ?? '') || undefined;
    const begins = {
      type: 'run',
      content,
      messageId,
      history,
      unattended,
      budget,
      route,
      unchecked,
      cancelled,
    } as const;
    if (run.children) {
      const undecided = waitingIn(run, openCalls(state.run)).filter((waiting) => waiting.sessionId !== sessionId);
      if (!(await withGrace(run.scope, denyUndecided(run.loop.journals, undecided), WRITE_GRACE_MS))) return undefined;
    }
    if (!(await this.#write(closing, begins))) return undefined;
    if (!unattended && run.children && state.jobs?.size) {
      await withGrace(run.scope, denyInChildren(run.loop.journals, sessionId), WRITE_GRACE_MS);
    }
    return { type: 'opened', events, snapshots: this.#log.snapshots };
  }

  async #claim(): Promise<Opened | undefined> {
    const run = this.#run;
    const { state, loop, sessionId, scope } = run;
    const { finished, ending, stopped, number } = state.run;
    const onlyStops = stopped && !isOver(ending);
    if (!finished && !onlyStops && this.#isReused) {
      // This process ran it, and kept none of its iterations, which its conditions now need.
      this.#log = loop.journals.takeLog(sessionId);
      this.#isReused = false;
      return undefined;
    }
    if (!(await this.#write([], { type: 'claim', budget: await this.#budgetNow() }))) return undefined;
    run.conditions = new RunConditions(run);
    if (!run.conditions.catchUp() && !onlyStops) {
      const catchingUp = foldRuns(loop.journals.store, state, { first: number, last: number }, (folding) => {
        scope.throwIfAborted();
        if (folding.finished) run.conditions.catchUpWith(folding.finished, folding.state.run.iterations - 1);
      });
      // An interrupted run needs no conditions to end.
      await scope.race(catchingUp).catch((error: unknown) => scope.aborted || Promise.reject(error));
    }
    return { type: 'opened', claimed: { ending }, events: [], snapshots: this.#log.snapshots };
  }

  /** What is left for a driven run of the budget that its driver has now, which a restart may have changed. */
  async #budgetNow(): Promise<SharedBudget | undefined> {
    const { state, loop, sessionId, scope } = this.#run;
    for (const termsFor of state.route?.agentId !== undefined && !state.run.stopped ? loop.termsSources : []) {
      const added = await withGrace(scope, termsFor(sessionId, true), READ_GRACE_MS);
      if (added?.budget) return { ...added.budget, spent: usageSince(state.run.usage, added.budget.spent) };
    }
    return undefined;
  }

  async #write(closing: readonly RunFact[], opening: RunFact & { type: 'run' | 'claim' }): Promise<boolean> {
    const { state, config, loop, parent, scope } = this.#run;
    const write = async (): Promise<boolean> => {
      if (!parent) this.#holding ??= loop.journals.liveness.hold();
      const owner = parent ? parent.state.run.owner : await this.#holding;
      // Any loop may record a stop, and the session stays its agent's.
      const isStop = opening.type === 'claim' && state.run.stopped;
      const agent = isStop || state.agent?.id === config.agent.id ? undefined : config.agent;
      const facts = [...closing, { ...opening, owner, agent }];
      return this.#log.append(entriesAfter(state, facts, ({ type }) => (type === 'run' ? 0 : state.run.elapsedMs)));
    };
    return withGrace(scope, write(), WRITE_GRACE_MS);
  }
}

/** The budget of the session's driver also covers a run that another process begins. A person's message has all of it. */
function inheritedBudget(
  { run: { budget, usage } }: SessionState,
  { unattended }: RunMessage,
): SharedBudget | undefined {
  if (!budget || unattended) return budget && { ...budget, spent: addUsage(budget.spent, usage) };
  const { ofLoop = [], ...drivers } = { ...budget, spent: NO_USAGE };
  for (const key of ofLoop) delete drivers[key];
  return drivers;
}
