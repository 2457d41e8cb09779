import type { Delta, Model, ModelRequest } from '../model/model.js';
import { type CallIds, type CleanReply, checkReply, cleanReply } from '../model/reply.js';
import { type ModelUsage, readUsage } from '../model/usage.js';
import type { Classification } from '../retry/classify.js';
import { type Pacer, pacerOf } from '../retry/pacer.js';
import { Refusals } from '../retry/refusals.js';
import type { RetryEvent, RetryTerms } from '../retry/retry-policy.js';
import type { PacedCall } from '../retry/schedule.js';
import { jobsOf, sessionsIn } from '../sessions/tree.js';
import { describeError, LoopwrightError } from '../support/errors.js';
import { PartialJson } from '../support/partial-json.js';
import { invalidReply, sizeProblem } from '../support/reply-size.js';
import { type Scope, withSignal } from '../support/scope.js';
import { clip } from '../support/text.js';
import type { ActiveRun } from './active-run.js';
import { noteOutage } from './outage.js';
import { publishRetry } from './tell.js';

/** Silence is counted in ticks, so that a delta costs one assignment and not a new timer. */
const TICKS_PER_IDLE_TIMEOUT = 8;
const MAX_ERROR_CHARS = 500;

/**
 * An attempt was not made, because a failed one or another subagent has used the budget up since the last check, or
 * because the run was asked to end while it waited for its turn.
 */
export class BudgetSpent extends Error {}

/** One model request, with its retries. A failed attempt is recorded with its usage, and adds nothing to the history. */
export function callModel(run: ActiveRun, model: Model, request: ModelRequest, publish: boolean): Promise<CleanReply> {
  const monitor = new ModelCallMonitor(run, pacerOf(model), publish);
  return run.config.modelRetry.executeIn(run.scope, monitor, (scope, attempt) => {
    if (run.overBudget()) throw new BudgetSpent();
    monitor.begin(scope);
    const onDelta = (delta: Delta): void => monitor.delta(scope, delta);
    const onRestart = (error: unknown): void => monitor.restart(scope, { attempt, delayMs: 0, error });
    const onUsage = (usage: ModelUsage, modelId?: string): void => monitor.report(scope, { usage, modelId });
    const isRepeat = attempt > 1 && publish && run.state.prompt.mayHaveBeenSent;
    const sent = isRepeat ? { ...request, mayBeRepeat: true } : request;
    return Promise.resolve(model(sent, withSignal(scope, { onDelta, onRestart, onUsage }))).then((reply) => {
      const clean = cleanReply(checkReply(reply), callIdsOf(run), run.config.priceOf);
      monitor.answered(scope);
      return clean;
    });
  });
}

/** An answer names a call by its id alone, so a subagent's ids must also differ from those of the others. */
function callIdsOf(run: ActiveRun): CallIds {
  const { prompt, epoch } = run.state;
  if (!run.parent) return { used: prompt, epoch: run.named ? epoch : undefined };
  const root = outermost(run);
  root.childCallIds ??= new Set([...sessionsIn(root)].flatMap(jobsOf).map(({ part }) => part.id));
  const taken = root.childCallIds;
  // An id that is found to be free is about to be used.
  const hasCall = (id: string): boolean => prompt.hasCall(id) || taken.size === taken.add(id).size;
  return { used: { callCount: prompt.callCount, hasCall }, epoch };
}

function outermost(run: ActiveRun): ActiveRun {
  return run.parent ? outermost(run.parent) : run;
}

type Spent = { readonly usage?: ModelUsage; readonly modelId?: unknown };

/** Publishes a call's deltas and retries, waits for its turns, and aborts a stream that stalls or grows too long. */
class ModelCallMonitor implements RetryTerms, PacedCall {
  sentAt = 0;
  isUnscheduled = false;
  declare refusals?: Refusals;
  declare private failingSince?: number;
  /** The attempt under way. What an earlier one still sends is dropped. */
  attempt: Scope | undefined;
  readonly #run: ActiveRun;
  readonly #pacer: Pacer;
  readonly #publish: boolean;
  /** What the attempt has used, until its reply or its failure is counted. */
  #spent: Spent | undefined;
  #partial: PartialJson | undefined;
  #streamedChars = 0;
  #silentTicks = 0;
  #ticker: ReturnType<typeof setInterval> | undefined;

  constructor(run: ActiveRun, pacer: Pacer, publish: boolean) {
    this.#run = run;
    this.#pacer = pacer;
    this.#publish = publish;
  }

  /** A run and its subagents count as one. */
  get owner(): string {
    return outermost(this.#run).sessionId;
  }

  isCalledOff(): boolean {
    return Boolean(this.#run.requestedEnding || this.#run.overBudget());
  }

  beforeAttempt(): Promise<void> | undefined {
    return this.#pacer.waitForTurn(this, this.#run.scope)?.then(() => {
      if (this.isCalledOff()) throw new BudgetSpent();
    });
  }

  begin(attempt: Scope): void {
    this.attempt = attempt;
    this.#pacer.sent(this);
  }

  answered(from: Scope): void {
    if (from !== this.attempt || from.aborted) return;
    this.#spent = undefined;
    this.#pacer.answered(this);
  }

  delta(from: Scope, { type, text }: Delta): void {
    if (from !== this.attempt || from.aborted) return;
    const run = this.#run;
    this.#silentTicks = 0;
    if (this.#ticker === undefined && run.config.idleTimeoutMs < Infinity) this.#startTicker(run.config.idleTimeoutMs);
    if (!text) return;
    this.#streamedChars += text.length;
    const problem = sizeProblem(0, this.#streamedChars);
    if (problem) from.abort(invalidReply(problem));
    if (problem || !this.#publish) return;
    run.publish({ type: 'delta', sessionId: run.sessionId, iteration: run.iteration, kind: type, text });
    if (type !== 'text' || !run.config.output) return;
    this.#partial ??= new PartialJson();
    const value = this.#partial.add(text);
    if (value !== undefined)
      run.publish({ type: 'partial', sessionId: run.sessionId, iteration: run.iteration, value });
  }

  report(from: Scope, spent: Spent): void {
    if (from === this.attempt && !from.aborted) this.#spent = spent;
  }

  restart(from: Scope, event: Omit<RetryEvent, 'type'>): void {
    if (from !== this.attempt || from.aborted) return;
    this.#stopTicker();
    this.#recordFailure(event.error);
    this.onRetry(event);
    if (this.#run.overBudget()) from.abort(new BudgetSpent());
  }

  onFailure(error: unknown, { kind }: Classification): boolean {
    if (error instanceof BudgetSpent) return false;
    if (kind === 'rate-limit') {
      this.refusals ??= new Refusals();
      this.refusals.add(this.#pacer, this);
    } else this.#pacer.failed(this);
    this.failingSince ??= this.sentAt;
    noteOutage(this.#run, error, this.failingSince);
    this.#recordFailure(error);
    return true;
  }

  takesOverWait(delayMs: number, { kind, retryAfterMs = 0 }: Classification): boolean {
    if (kind === 'rate-limit') this.#pacer.putOff(this, delayMs, retryAfterMs);
    return kind === 'rate-limit';
  }

  afterRetries(): void {
    this.#pacer.leave(this);
  }

  #recordFailure(error: unknown): void {
    const run = this.#run;
    const { usage: reported, modelId: id } = (Object(error).usage ? error : (this.#spent ?? Object(error))) as Spent;
    this.#spent = undefined;
    const modelId = typeof id === 'string' ? id.toWellFormed() : undefined;
    // A stream that breaks has often reported its prompt and no more, which is then all that there is to count.
    const known = readUsage(reported);
    const counts = { ...reported, inputTokens: 0, outputTokens: 0, ...known };
    const usage = Object.keys(known).length > 0 ? readUsage(counts, run.config.priceOf, modelId) : undefined;
    const outcomeUnknown = run.config.modelRetry.classify(error).outcomeUnknown || undefined;
    run.record({ type: 'attempt', error: clip(describeError(error), MAX_ERROR_CHARS), outcomeUnknown, usage, modelId });
    if (usage) {
      run.publish({ type: 'usage', sessionId: run.sessionId, iteration: run.iteration, usage, modelId });
      void run.journal.trySave();
    }
  }

  timeLeftMs(): number {
    return this.#run.clock.timeLeftMs;
  }

  afterAttempt(): void {
    this.attempt = undefined;
    this.#stopTicker();
    // A policy is told of no failure once the run is interrupted.
    if (this.#spent && this.#run.scope.aborted) this.#recordFailure(new Error('The run was interrupted'));
  }

  onRetry(event: Omit<RetryEvent, 'type'>): void {
    this.#partial = undefined;
    this.#streamedChars = 0;
    publishRetry(this.#run, event);
  }

  #startTicker(idleTimeoutMs: number): void {
    this.#ticker = setInterval(() => {
      if (++this.#silentTicks <= TICKS_PER_IDLE_TIMEOUT) return;
      this.attempt?.abort(new LoopwrightError('timeout', `The model's stream was idle for ${idleTimeoutMs} ms`));
    }, idleTimeoutMs / TICKS_PER_IDLE_TIMEOUT);
  }

  #stopTicker(): void {
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }
}
