import { type FactOf, type RunFact, toEntry } from '../../journal/entry.js';
import type { SessionState } from '../../journal/session-state.js';
import { ActiveRun } from '../../loop/active-run.js';
import type { LoopCore } from '../../loop/core.js';
import { perform } from '../../loop/lifecycle.js';
import { failed, stopped } from '../../loop/result.js';
import type { RunClock } from '../../loop/run-clock.js';
import type { RunJournal } from '../../loop/run-journal.js';
import type { Request } from '../../loop/task.js';
import { isCall } from '../../model/message.js';
import type { Stop } from '../../stop/monitor.js';
import type { Iteration, RunView } from '../../stop/views.js';
import { checkTimeMs, hasCause, isCarriedUsage, isNotice, type Recorded } from '../recording.js';
import { ExpectedEntries, type ExpectedEntry } from './expected-entries.js';
import { RecordedClock, UnwrittenJournal } from './run-parts.js';
import { callIdOf, describeBoth, isSameStep, isUncompared, type Step, stepOf } from './steps.js';

/** What the runs of one replay share. */
export interface ReplayedSession {
  readonly state: SessionState;
  readonly context: unknown;
  /** The id of every call that ran a subagent. */
  readonly childCalls: ReadonlySet<string>;
  /** The requests for approval that the agent has made now, by call. */
  readonly asked: Map<string, FactOf<'approval'>>;
  /** The latest run's finished iterations. */
  finished: Iteration[];
}

/** The position of the entry that the agent did not come to, and both steps in words. */
export interface Mismatch {
  readonly entry: number;
  readonly recorded: string;
  readonly now: string;
}

/**
 * The loop's own run, held to one segment of a journal, from a `run` or a `claim` to the next. Each fact that it would
 * record is compared with the journal's, and the journal's is folded in its place.
 */
export class ReplayedRun extends ActiveRun {
  override readonly clock: RunClock = new RecordedClock(this, () => checkTimeMs(this.#entries, this.expected.reached));
  override readonly journal: RunJournal = new UnwrittenJournal(this);
  readonly expected: ExpectedEntries;
  readonly session: ReplayedSession;
  readonly #entries: readonly Recorded[];
  readonly #request: Request;
  #isOver = false;
  #mismatch: Mismatch | undefined;

  constructor(loop: LoopCore, session: ReplayedSession, entries: readonly Recorded[]) {
    const { state, context, childCalls } = session;
    const request = {
      task: { type: 'due' },
      sessionId: state.sessionId,
      named: false,
      context,
      signal: undefined,
    } as const;
    super(loop, request);
    this.state = state;
    this.session = session;
    this.expected = new ExpectedEntries(entries, childCalls);
    this.#entries = entries;
    this.#request = request;
  }

  /** Replays the segment, and leaves the state at its end unless the agent differs. */
  async replay(): Promise<Mismatch | undefined> {
    const { state, session, expected } = this;
    const [opening] = expected.remaining();
    const hadCrashed = !state.run.ending;
    if (opening?.entry.type === 'run') session.finished = [];
    this.#fold(opening as ExpectedEntry);
    this.#foldInputs();
    state.run.finished = [...session.finished];
    if (hadCrashed && state.run.crashes > this.config.maxCrashes && !expected.isCutShort)
      this.interrupt(failed('crash_loop', 'It has crashed too often'), undefined);

    await perform(this, this.#request);
    if (!this.#mismatch) for (const item of expected.remaining()) this.#fold(item);
    return this.#mismatch;
  }

  override get outageMs(): number {
    return this.#entries.some((entry) => entry.type === 'end' && entry.ending.reason === 'outage') ? Infinity : 0;
  }

  /** Format 1 applied a budget only at the checks of its condition. */
  override overBudget(): Stop | undefined {
    return this.#entries[0]?.v === 1 ? undefined : super.overBudget();
  }

  /** Past the end of a journal nothing can differ, so a judge has no reason to ask its model there. */
  override view(isForConditions?: boolean): RunView {
    const view = super.view(isForConditions);
    return this.expected.next ? view : Object.defineProperty(view, 'canSpend', { value: false });
  }

  override deliverSteering(): boolean {
    const isDue = !this.#isOver && this.expected.next?.entry.type === 'deliver';
    if (isDue) this.record({ type: 'deliver' });
    return isDue;
  }

  override record(fact: RunFact): void {
    if (fact.type === 'usage' && !this.#isOver) this.#foldReportedUsage();
    // The journal's own entries of these kinds are folded in as its inputs.
    if (this.#isOver || fact.type === 'attempt' || fact.type === 'usage' || isNotice(fact)) return;
    const { expected, session } = this;
    if (fact.type === 'finding' || isUncompared(fact)) {
      super.record(fact);
      return;
    }
    const callId = callIdOf(fact);
    const item = callId === undefined ? expected.next : expected.nextOf(callId);
    if (item && this.#matches(fact, item)) {
      this.#accept(fact, item);
      return;
    }
    // A subagent goes on and pauses without an entry, and a run that was cut short never got to some calls.
    const isUnrecorded = callId !== undefined && (expected.isCutShort || session.childCalls.has(callId));
    if (!isUnrecorded || (item && item.role !== 'outcome')) this.diverge(stepOf(fact, this.state.run), item);
  }

  /** Ends the replay of this segment at a step that the journal lacks. It differs, unless the journal is at its end. */
  diverge(now: Step, item: ExpectedEntry | undefined = this.expected.next): void {
    if (this.#isOver) return;
    this.#isOver = true;
    if (item) this.#mismatch = { entry: item.entry.position, ...describeBoth(stepOf(item.entry, this.state.run), now) };
    this.interrupt(stopped({ reason: 'user_interrupted', detail: 'The replay is over' }), undefined);
  }

  /** Counts the failed attempts of the model call under way. */
  foldAttempts(): void {
    const last = this.expected.beforeNext().findLast(({ entry }) => entry.type === 'attempt');
    if (!last) return;
    this.#reach(last);
    this.#fold(last);
  }

  /** A hook has reported usage, so what it reported at the time counts from here on. */
  #foldReportedUsage(): void {
    const item = this.expected.beforeNext().find(({ entry }) => entry.type === 'usage' && entry.child === undefined);
    if (item) this.#fold(item);
  }

  #matches(fact: RunFact, { role, entry }: ExpectedEntry): boolean {
    if (role !== 'decision') return fact.type === entry.type;
    return isSameStep(stepOf(entry, this.state.run), stepOf(fact, this.state.run));
  }

  #accept(fact: RunFact, item: ExpectedEntry): void {
    const { entry } = item;
    this.#reach(item);
    if (fact.type === 'approval' && entry.v === 1) {
      // An approval of format 1 covered the call whatever its schema made of it.
      if (fact.state === 'asked') this.session.asked.set(fact.callId, fact);
      else super.record({ ...(this.session.asked.get(fact.callId) as FactOf<'approval'>), expiresAt: undefined });
    }
    if (fact.type !== 'result' || entry.type !== 'result') this.#fold(item);
    // How much of an output is kept, and whether its tool is `polling`, are up to the agent.
    else if (entry.status === 'ok' && !entry.cause && !entry.unknown) this.#fold(item, fact);
    else this.#fold(item, { ...entry, polling: fact.polling });

    if (entry.type === 'reply' && entry.v === 1) {
      // Format 1 let more kinds of call count as the check before a repeat.
      const isDenied = entry.content.some(
        (part) => isCall(part) && hasCause(this.expected.nextOf(part.id)?.entry, 'blind-repeat'),
      );
      if (!isDenied) this.state.unknown.allowRepeats();
    }
    if (entry.type === 'end') this.#isOver = true;
    else this.#foldInputs();
  }

  #reach({ index }: ExpectedEntry): void {
    const { expected } = this;
    expected.reached = Math.max(expected.reached, index);
    for (const item of expected.beforeNext()) {
      const waits = item.entry.type === 'note' && this.state.run.calls;
      if (item.role === 'input' && item.index < expected.reached && !waits) this.#fold(item);
    }
  }

  /** Gives the run what had come from outside by the time of its next step. */
  #foldInputs(): void {
    const { expected, state } = this;
    const { next } = expected;
    for (const item of expected.beforeNext()) {
      const { entry, role, index, isReplayed } = item;
      if (role === 'outcome' && index > expected.reached) break;
      if (role !== 'input' || isReplayed) continue;
      const isOfJob = !state.run.calls && (isNotice(entry) || (entry.type === 'usage' && entry.child !== undefined));
      if (isOfJob || isCarriedUsage(entry) || entry.type === 'finding') this.#reach(item);
      const isSteering = entry.type === 'steer' && next?.entry.type !== 'reply';
      if (!item.isReplayed && (index <= expected.reached || isSteering)) this.#fold(item);
    }
    if (next?.role !== 'answer') return;
    // Any answer but an approval is posted as a denial, whose result the recorded one then replaces.
    const { callId, type } = next.entry as FactOf<'approval' | 'result'>;
    state.add(toEntry({ type: 'decision', callId, approved: type === 'approval' }, state.epoch, 0, 0));
  }

  /** Leaves out expiry times and child sessions, so that the loop asks neither today's date nor a store. */
  #fold(item: ExpectedEntry, fact: RunFact = item.entry): void {
    const { run } = this.state;
    const { last } = run;
    item.isReplayed = true;
    const unchecked = ('unchecked' in fact && fact.unchecked) || this.config.hooks.beforeRun.length > 0 || undefined;
    super.record(Object.assign({}, fact, { expiresAt: undefined, child: undefined, unchecked }));
    if (run.last && run.last !== last) this.session.finished.push(run.last);
  }
}
