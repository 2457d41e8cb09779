import { type FactOf, type RunFact, toEntry } from '../journal/entry.js';
import type { SessionState } from '../journal/session-state.js';
import { ActiveRun } from '../loop/active-run.js';
import type { LoopCore } from '../loop/core.js';
import { perform } from '../loop/lifecycle.js';
import { failed, stopped } from '../loop/result.js';
import type { RunClock } from '../loop/run-clock.js';
import type { RunJournal } from '../loop/run-journal.js';
import type { Request } from '../loop/task.js';
import { isCall } from '../model/message.js';
import type { Stop } from '../stop/monitor.js';
import type { Iteration, RunView } from '../stop/views.js';
import { checkTimeMs, hasCause, isCarriedUsage, isNews, type Recorded } from './recording.js';
import { type Cue, Cues } from './replay-cues.js';
import { RecordedClock, UnwrittenJournal } from './replay-parts.js';
import { callIdOf, contrast, isSameStep, isUncompared, type Step, stepOf } from './replay-steps.js';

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
 * The loop's own run, held to one stretch of a journal, from a `run` or a `claim` to the next. Each fact that it would
 * record is compared with the journal's, and the journal's is folded in its place.
 */
export class ReplayedRun extends ActiveRun {
  override readonly clock: RunClock = new RecordedClock(this, () => checkTimeMs(this.#entries, this.cues.reached));
  override readonly journal: RunJournal = new UnwrittenJournal(this);
  readonly cues: Cues;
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
    this.cues = new Cues(entries, childCalls);
    this.#entries = entries;
    this.#request = request;
  }

  /** Plays the stretch, and leaves the state at its end unless the agent differs. */
  async play(): Promise<Mismatch | undefined> {
    const { state, session, cues } = this;
    const [opening] = cues.unplayed();
    const hadCrashed = !state.run.ending;
    if (opening?.entry.type === 'run') session.finished = [];
    this.#fold(opening as Cue);
    this.#feed();
    state.run.finished = [...session.finished];
    if (hadCrashed && state.run.crashes > this.config.maxCrashes && !cues.isCutShort)
      this.interrupt(failed('crash_loop', 'It has crashed too often'), undefined);

    await perform(this, this.#request);
    if (!this.#mismatch) for (const cue of cues.unplayed()) this.#fold(cue);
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
    return this.cues.next ? view : Object.defineProperty(view, 'canSpend', { value: false });
  }

  override deliverSteering(): boolean {
    const isDue = !this.#isOver && this.cues.next?.entry.type === 'deliver';
    if (isDue) this.record({ type: 'deliver' });
    return isDue;
  }

  override record(fact: RunFact): void {
    if (fact.type === 'usage' && !this.#isOver) this.#foldReportedUsage();
    // The journal's own entries of these kinds are folded in as its inputs.
    if (this.#isOver || fact.type === 'attempt' || fact.type === 'usage' || isNews(fact)) return;
    const { cues, session } = this;
    if (fact.type === 'finding' || isUncompared(fact)) {
      super.record(fact);
      return;
    }
    const callId = callIdOf(fact);
    const cue = callId === undefined ? cues.next : cues.nextOf(callId);
    if (cue && this.#fits(fact, cue)) {
      this.#accept(fact, cue);
      return;
    }
    // A subagent goes on and pauses without an entry, and a run that was cut short never got to some calls.
    const isUnrecorded = callId !== undefined && (cues.isCutShort || session.childCalls.has(callId));
    if (!isUnrecorded || (cue && cue.role !== 'outcome')) this.depart(stepOf(fact, this.state.run), cue);
  }

  /** Ends the replay of this stretch at a step that the journal lacks. It differs, unless the journal is at its end. */
  depart(now: Step, cue: Cue | undefined = this.cues.next): void {
    if (this.#isOver) return;
    this.#isOver = true;
    if (cue) this.#mismatch = { entry: cue.entry.position, ...contrast(stepOf(cue.entry, this.state.run), now) };
    this.interrupt(stopped({ reason: 'user_interrupted', detail: 'The replay is over' }), undefined);
  }

  /** Counts the failed attempts of the model call under way. */
  foldAttempts(): void {
    const last = this.cues.beforeNext().findLast(({ entry }) => entry.type === 'attempt');
    if (!last) return;
    this.#reach(last);
    this.#fold(last);
  }

  /** A hook has reported usage, so what it reported at the time counts from here on. */
  #foldReportedUsage(): void {
    const cue = this.cues.beforeNext().find(({ entry }) => entry.type === 'usage' && entry.child === undefined);
    if (cue) this.#fold(cue);
  }

  #fits(fact: RunFact, { role, entry }: Cue): boolean {
    if (role !== 'decision') return fact.type === entry.type;
    return isSameStep(stepOf(entry, this.state.run), stepOf(fact, this.state.run));
  }

  #accept(fact: RunFact, cue: Cue): void {
    const { entry } = cue;
    this.#reach(cue);
    if (fact.type === 'approval' && entry.v === 1) {
      // An approval of format 1 covered the call whatever its schema made of it.
      if (fact.state === 'asked') this.session.asked.set(fact.callId, fact);
      else super.record({ ...(this.session.asked.get(fact.callId) as FactOf<'approval'>), expiresAt: undefined });
    }
    if (fact.type !== 'result' || entry.type !== 'result') this.#fold(cue);
    // How much of an output is kept, and whether its tool is `polling`, are up to the agent.
    else if (entry.status === 'ok' && !entry.cause && !entry.unknown) this.#fold(cue, fact);
    else this.#fold(cue, { ...entry, polling: fact.polling });

    if (entry.type === 'reply' && entry.v === 1) {
      // Format 1 let more kinds of call count as the check before a repeat.
      const isDenied = entry.content.some(
        (part) => isCall(part) && hasCause(this.cues.nextOf(part.id)?.entry, 'blind-repeat'),
      );
      if (!isDenied) this.state.unknown.allowRepeats();
    }
    if (entry.type === 'end') this.#isOver = true;
    else this.#feed();
  }

  #reach({ index }: Cue): void {
    const { cues } = this;
    cues.reached = Math.max(cues.reached, index);
    for (const cue of cues.beforeNext()) {
      const waits = cue.entry.type === 'note' && this.state.run.calls;
      if (cue.role === 'input' && cue.index < cues.reached && !waits) this.#fold(cue);
    }
  }

  /** Gives the run what had come from outside by the time of its next step. */
  #feed(): void {
    const { cues, state } = this;
    const { next } = cues;
    for (const cue of cues.beforeNext()) {
      const { entry, role, index, played } = cue;
      if (role === 'outcome' && index > cues.reached) break;
      if (role !== 'input' || played) continue;
      const isOfJob = !state.run.calls && (isNews(entry) || (entry.type === 'usage' && entry.child !== undefined));
      if (isOfJob || isCarriedUsage(entry) || entry.type === 'finding') this.#reach(cue);
      const isSteering = entry.type === 'steer' && next?.entry.type !== 'reply';
      if (!cue.played && (index <= cues.reached || isSteering)) this.#fold(cue);
    }
    if (next?.role !== 'answer') return;
    // Any answer but an approval is posted as a denial, whose result the recorded one then replaces.
    const { callId, type } = next.entry as FactOf<'approval' | 'result'>;
    state.add(toEntry({ type: 'decision', callId, approved: type === 'approval' }, state.epoch, 0, 0));
  }

  /** Leaves out expiry times and child sessions, so that the loop asks neither today's date nor a store. */
  #fold(cue: Cue, fact: RunFact = cue.entry): void {
    const { run } = this.state;
    const { last } = run;
    cue.played = true;
    const unchecked = ('unchecked' in fact && fact.unchecked) || this.config.hooks.beforeRun.length > 0 || undefined;
    super.record(Object.assign({}, fact, { expiresAt: undefined, child: undefined, unchecked }));
    if (run.last && run.last !== last) this.session.finished.push(run.last);
  }
}
