import {
  type CheckpointStore,
  type Json,
  type JsonObject,
  LoopwrightError,
  type Message,
  type ModelReply,
  type ModelRequest,
  type Part,
  type RunView,
  type Sessions,
  type ToolCall,
  textOf,
} from '../../index.js';
import { hasCode, toError } from '../../support/errors.js';
import { asText } from '../../support/json.js';
import { isBlank, printable } from '../../support/text.js';
import { type Unfinished, unfinished } from '../../tool/unfinished.js';
import { asResolution } from './agent-call.js';
import type { CallKind } from './call-kinds.js';
import { CostAccount } from './cost-account.js';
import { AgentError, asOutage, isLimitNotice, pauseFor } from './errors.js';
import { describe, promptOf, userText } from './prompt.js';
import { callKey, markedUnread, masked, note, partsOf, partsOfUnreached } from './replies.js';
import type { Step } from './step.js';
import { type Ending, Turn, type TurnSettings } from './turn.js';

/** What the sessions of one agent have in common. */
export interface Shared {
  readonly settings: TurnSettings;
  readonly store: CheckpointStore;
  readonly sessions: Sessions;
  /** The agent has taken a step or given an answer, so it is set up rightly. */
  hasWorked: boolean;
}

/** The agent as the model and the tools of one session. Each of its steps is a reply, and a call that waits for it. */
export class SessionAgent {
  /** Approved calls whose turn had gone. Each permits one equal request, until the run ends. */
  readonly approved = new Set<string>();
  readonly costs: CostAccount;
  readonly #sessionId: string;
  readonly #shared: Shared;
  /** The steps of this turn that the loop has been given. */
  readonly #steps = new Map<string, Step>();
  /** Those that the journal has as unknown while they run on, and the ids of those whose outcome has been posted. */
  readonly #running = new Set<Step>();
  readonly #resolved = new Set<string>();
  #turn: Turn | undefined;
  #gone: Promise<void> = Promise.resolve();
  #messagesRead = 0;
  #limitWaits = 0;
  #isClosed = false;

  constructor(sessionId: string, shared: Shared) {
    this.#sessionId = sessionId;
    this.#shared = shared;
    this.costs = new CostAccount(shared.store, sessionId);
  }

  get hasTurn(): boolean {
    return this.#turn !== undefined;
  }

  /** Whether it holds nothing that a later run needs. */
  get isEmpty(): boolean {
    return !this.#turn && this.costs.isSettled && this.#limitWaits === 0;
  }

  /** The next reply of `run`. */
  async reply(run: RunView, { messages, toolChoice }: ModelRequest, signal: AbortSignal): Promise<ModelReply> {
    await Promise.all([this.costs.open(run), this.#gone]);
    if (!this.#turn) await this.costs.countLostTurn(run);
    signal.throwIfAborted();
    // This is the loop's wrap-up: a condition has fired.
    if (toolChoice === 'none') {
      await this.cancel();
      return { ...(this.#turn ? this.#cancelledReply(this.#turn) : this.#reply([], 'stop')), finish: 'stop' };
    }
    if (!this.#turn && !run.canSpend) return this.#reply([note('The budget is spent')], 'continue');
    const turn = this.#turnFor(messages);
    turn.reports.passCosts();
    const hasNews = (): unknown =>
      turn.hasSteps || turn.ending || !run.canSpend || [...this.#running].some(({ isOver }) => isOver);
    for (;;) {
      await turn.until(hasNews, signal);
      // The loop would now record each call as skipped, which is untrue of one that did not ask.
      if (!run.canSpend && !(await turn.endsByItself(signal))) return this.#cancelledReply(turn);
      await this.#postOutcomes();
      const steps = await turn.takeSteps(signal);
      if (steps.length > 0) return this.#stepsReply(turn, steps);
      if (!turn.ending) continue;
      turn.reports.passCosts(true);
      return this.#lastReply(turn, turn.ending);
    }
  }

  /** Whether a call waits for a person. An earlier process may have recorded it. */
  needsApproval(kind: CallKind, input: JsonObject, callId: string): boolean {
    const needsPerson = this.#steps.get(callId)?.needsPerson ?? !this.#shared.settings.allowed.includes(kind);
    return input.asks === true && needsPerson && !this.approved.delete(callKey(kind, input));
  }

  /** Cancels the turn if the agent makes more calls than this which the loop has not been given. */
  limitUnwatchedCalls(count: number): void {
    if (this.#turn) this.#turn.maxUnwatchedCalls = count;
  }

  /** Grants a call its permission, if it asked, and waits for the agent's report of it. */
  async execute(kind: string, input: JsonObject, call: ToolCall): Promise<string | Unfinished> {
    await this.costs.open(call);
    const [turn, step] = [this.#turn, this.#steps.get(call.callId)];
    turn?.reports.passCosts();
    if (input.asks && !step?.isAsking) {
      this.approved.add(callKey(kind, input));
      return unfinished(
        'Not run: the turn that asked has ended. If the agent asks for the same again, it is permitted',
      );
    }
    if (!turn || !step) throw new LoopwrightError('outcome_unknown', "the agent's turn was lost");
    if (step.asked) {
      if (callKey(kind, input) !== callKey(kind, step.asked))
        return unfinished(`Not run: the user wants this instead, so make a new call: ${JSON.stringify(input)}`);
      if (!step.answer('allow_once')) return unfinished('Not run: the agent offered no way to permit just this call');
    }
    const outcome = await turn.outcomeOf(step, call.signal);
    if (!outcome) this.#running.add(step);
    if (!outcome || 'unknown' in outcome)
      throw new LoopwrightError('outcome_unknown', outcome?.unknown ?? 'it runs on beside later calls');
    if ('unfinished' in outcome) return unfinished(outcome.unfinished, outcome.goesOn);
    if ('error' in outcome) throw new Error(outcome.error);
    return outcome.output;
  }

  /** A call got its result. If the agent still waits for permission, that result is a refusal, and says why. */
  onResult(callId: string, output: Json): void {
    const step = this.#steps.get(callId);
    if (!step?.isAsking) return;
    step.answer('reject_once');
    this.#turn?.tell(`${describe('This call was refused:', step.input)}\n${asText(output)}\nGo on with your task.`);
  }

  /** Ends the agent's work, and leaves the turn for the loop to record. */
  async cancel(): Promise<void> {
    await Promise.all([this.#gone, this.#turn?.cancel()]);
    await this.costs.idle();
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.cancel();
  }

  /** Ends the turn, of which the loop will ask nothing more. */
  dropTurn(): void {
    this.#gone = this.#turn?.cancel() ?? this.#gone;
    this.#turn = undefined;
    for (const known of [this.#steps, this.#running, this.#resolved]) known.clear();
  }

  #turnFor(messages: readonly Message[]): Turn {
    if (!this.#turn && this.#isClosed) throw new AgentError('The agent has been closed');
    const unread = this.#turn ? messages.slice(this.#messagesRead) : [];
    this.#turn ??= new Turn(this.#shared.settings, promptOf(messages), (costUsd) => this.costs.add(costUsd));
    this.#messagesRead = messages.length;
    for (const message of unread) {
      const text = message.role === 'user' ? userText(message) : '';
      // The loop's note of an outcome that was posted here tells the agent nothing new.
      if (text && ![...this.#resolved].some((id) => text.includes(id))) this.#turn.tell(text);
    }
    return this.#turn;
  }

  async #postOutcomes(): Promise<void> {
    for (const step of this.#running) {
      const { id, outcome } = step;
      if (!outcome) continue;
      this.#running.delete(step);
      if ('unknown' in outcome) continue;
      this.#resolved.add(id);
      await this.#shared.sessions.resolve(this.#sessionId, id, asResolution(outcome)).catch((error: unknown) => {
        if (!hasCode(error, 'not_pending')) throw error;
      });
    }
  }

  async #stepsReply({ reports }: Turn, steps: readonly Step[]): Promise<ModelReply> {
    if (!reports.hasCost) await this.costs.expectReport();
    const { unknown = [] } = (await this.#shared.sessions.status(this.#sessionId)) ?? {};
    for (const step of steps) this.#steps.set(step.id, step);
    this.#noteWork();
    const parts = partsOf(steps, unknown);
    return this.#reply(parts, parts.some(({ type }) => type === 'tool-call') ? 'tool-calls' : 'continue');
  }

  #lastReply(turn: Turn, ending: Ending): ModelReply {
    if ('cancelled' in ending) return this.#cancelledReply(turn);
    const said = turn.reports.takeSaid();
    const text = textOf(said);
    if ('error' in ending) {
      // A model call that throws stores no text, so the error is left for the next. But any reply counts as a step and
      // ends an outage, so words that came with no work go into the error.
      if (said.length > 0 && this.#steps.size > 0) return this.#reply([...said, note('The turn failed')], 'continue');
      throw this.#failure(turn, toError(ending.error), text.trim());
    }
    if (isLimitNotice(text)) {
      turn.ending = { error: new Error(text.trim()) };
      return this.#lastReply(turn, turn.ending);
    }
    this.#noteWork();
    const { stopReason } = ending;
    const isPlain = stopReason === 'end_turn' && !isBlank(text);
    const parts = isPlain ? said : [...said, note(`The agent ended its turn: ${stopReason}`)];
    if (stopReason === 'refusal') return this.#endingReply(turn, parts, 'refusal');
    // A message that came too late for this process is told to another.
    return this.#endingReply(turn, parts, turn.hasUntold ? 'continue' : 'stop');
  }

  #cancelledReply(turn: Turn): ModelReply {
    const { reports } = turn;
    const parts = [...partsOfUnreached(reports.unrecorded), ...reports.takeSaid(), note('The turn was cancelled')];
    return this.#endingReply(turn, parts, 'continue');
  }

  /** A turn for which the agent told no cost is unpriced, so that a money limit stops the work. At a shutdown it is a lost turn. */
  #endingReply(turn: Turn, parts: readonly Part[], finish: ModelReply['finish']): ModelReply {
    const reply = this.#reply(parts, finish);
    this.dropTurn();
    if (turn.reports.hasCost || this.#isClosed) return reply;
    this.costs.expectNoReport();
    return { ...reply, usage: {} };
  }

  #failure({ reports }: Turn, error: Error, said: string): Error {
    const didNothing = this.#steps.size === 0 && !reports.hasCost;
    this.dropTurn();
    const pause = pauseFor(error, this.#limitWaits);
    if (pause) this.#limitWaits++;
    const failure = pause ?? (didNothing && this.#shared.hasWorked ? asOutage(error) : error);
    if (!failure.message.includes(said)) failure.message += `. The agent had said: ${printable(said)}`;
    return failure;
  }

  #noteWork(): void {
    this.#limitWaits = 0;
    this.#shared.hasWorked = true;
  }

  #reply(parts: readonly Part[], finish: ModelReply['finish']): ModelReply {
    const content = masked(this.#turn?.hasHeardAll ? parts : markedUnread(parts));
    return { content, finish, usage: { costUsd: 0 }, modelId: this.#turn?.agentName };
  }
}
