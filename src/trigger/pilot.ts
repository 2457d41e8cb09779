import { Scope } from '../support/scope.js';
import { afterReply, countdown, whenDue, whenLost } from './decide.js';
import { Delivery } from './delivery.js';
import type { Happening } from './events.js';
import { callHook } from './hook.js';
import { Ledger } from './ledger.js';
import { type AgentSession, type Fact, isUnreadable, type ReplyFact } from './records.js';
import { digest } from './reply.js';
import { isShared, takeoverTime } from './scheduler.js';
import type { Phase, TriggerState, TriggerStatus } from './state.js';
import { type Move, type Shared, Step } from './step.js';

/** How long a session waits to try again after the store or the scheduler failed. */
export const RECOVERY_MS = 5000;

const OVERTAKEN = new DOMException('The session has moved on', 'AbortError');

/** Why a session is being looked at: the host spoke, its time came, its stop flag was cleared, or `start()` found it. */
export type Cause = 'input' | 'wake' | 'cleared' | 'start';

/** Moves one session from phase to phase. It acts only on the records, so any replica can take over from any other. */
export class Pilot {
  readonly ledger: Ledger;
  /** How many calls are at work on it. At 0 it holds nothing that the store does not. */
  users = 0;
  readonly #shared: Shared;
  /** The latest send that this pilot began. */
  #delivery: Delivery | undefined;
  /** The reports of replies that are not stored yet, whose fingerprints a user's message makes needless. */
  readonly #reporting = new Set<Scope>();
  readonly #waiters = new Set<() => void>();
  #thinking: { readonly step: Step; readonly done: Promise<void> } | undefined;
  #recovering = false;

  constructor(shared: Shared, session: AgentSession) {
    this.#shared = shared;
    this.ledger = new Ledger(session, shared.config.store, shared.config.stopWhen, (fact) => this.#insure(fact));
  }

  get status(): TriggerStatus {
    return this.ledger.state.status(this.ledger.session);
  }

  /** Records that a turn is beginning. Resolves to the event for the countdown that this cancels. */
  async beginTurn(factOf: (state: TriggerState) => Fact | undefined): Promise<Happening | false> {
    let counting = false;
    await this.ledger.write((state) => {
      counting = state.phase.name === 'countdown';
      return factOf(state);
    });
    return counting && { type: 'countdown-cancelled' };
  }

  /** Records a reply, unless it is a repeat or the session waits for a user. Resolves to the event for the latter. */
  async takeReply(reply: ReplyFact, hasOwnFingerprint: boolean): Promise<Happening | false> {
    let fact = hasOwnFingerprint ? reply : undefined;
    let ignored = false;
    const scope = new Scope(this.#shared.scope);
    this.#reporting.add(scope);
    try {
      await this.ledger.write(async (state) => {
        const isRepeat = state.hasSeen(reply.replyId);
        ignored = !isRepeat && state.awaitsUser(reply.replyId);
        if (isRepeat || ignored) return undefined;
        this.#delivery?.confirm();
        fact ??= await this.#withFingerprint(reply, scope);
        return fact;
      });
    } finally {
      this.#reporting.delete(scope);
      scope.close();
    }
    return ignored && { type: 'skipped-awaiting-user', reason: this.status.reason ?? '' };
  }

  /** Does what the records call for, until the session has to wait. */
  async advance(cause: Cause, wokenFor?: number): Promise<void> {
    const { ledger } = this;
    if (cause !== 'input') await ledger.refresh();
    if (!this.#shared.scope.aborted) await this.#shared.ready();
    for (let first = true; !this.#shared.scope.aborted; first = false) {
      const { phase } = ledger.state;
      if (!this.#thinking?.step.isCurrent || ledger.state.paused) this.#thinking?.step.scope.abort(OVERTAKEN);
      await this.#act(phase, first ? cause : 'input', wokenFor);
      if (ledger.state.phase === phase) break;
    }
    for (const waiter of this.#waiters) waiter();
    const { name } = ledger.state.phase;
    if (cause === 'start' && (name === 'working' || name === 'held')) await this.#shared.recoverTurn(ledger.session);
  }

  /** Gives up the send and the fingerprints under way. */
  withdraw(): void {
    for (const scope of this.#reporting) scope.abort(OVERTAKEN);
    this.#delivery?.step.scope.abort(OVERTAKEN);
  }

  /** Resolves when the session needs a person, or the trigger closes. */
  async settled(): Promise<TriggerStatus> {
    await this.ledger.refresh();
    const { scope } = this.#shared;
    let check!: () => void;
    const resting = new Promise<void>((resolve) => {
      check = () => void (['idle', 'held', 'parked'].includes(this.status.phase) && resolve());
    });
    this.#waiters.add(check);
    check();
    await scope.race(resting).catch(() => undefined);
    this.#waiters.delete(check);
    return this.status;
  }

  /** Looks at the session again later. A write that failed may still have landed, and must then be acted on. */
  recover(error: unknown, cause: Cause = 'wake'): void {
    const { scope } = this.#shared;
    if (scope.aborted) return;
    this.#report(error);
    if (this.#recovering || isUnreadable(error)) return;
    this.#recovering = true;
    this.#inBackground(async () => {
      await scope.sleep(RECOVERY_MS);
      this.#recovering = false;
      await this.advance(cause).catch((again: unknown) => this.recover(again, cause));
    });
  }

  async #act(phase: Phase, cause: Cause, wokenFor: number | undefined): Promise<void> {
    const { config, flagWatcher } = this.#shared;
    const { session, state, writer } = this.ledger;
    const dueAt = phase.name === 'countdown' ? phase.dueAt : state.since + config.replyTimeoutMs;
    const isDue = cause === 'wake' && (dueAt === wokenFor || dueAt <= Date.now());
    if (phase.name !== 'stopped' || state.paused) flagWatcher.remove(session);

    if (phase.name === 'sent') {
      const isOwn = phase.by === writer;
      const isNew = isOwn && this.#delivery?.step.phase !== phase;
      if (!isNew && (isDue || (cause === 'start' && !isOwn && dueAt === Infinity))) {
        this.withdraw();
        return this.#think(whenLost);
      }
      if (dueAt < Infinity) await config.scheduler.schedule(session, dueAt);
      if (isOwn) this.#deliver(phase);
      return;
    }
    if (state.paused) return config.scheduler.cancel?.(session);
    if (phase.name === 'countdown') return isDue ? this.#think(whenDue) : config.scheduler.schedule(session, dueAt);
    if (phase.name === 'deciding') return this.#think((step) => afterReply(step, phase.reply));
    if (phase.name === 'stopped') {
      if (cause === 'cleared') return this.#think((step) => countdown(step, 0));
      flagWatcher.add(session);
      if (isShared(config.scheduler)) return config.scheduler.schedule(session, takeoverTime());
    }
    return config.scheduler.cancel?.(session);
  }

  async #withFingerprint(reply: ReplyFact, scope: Scope): Promise<ReplyFact> {
    const { fingerprint, hookTimeoutMs } = this.#shared.config;
    if (!fingerprint || (reply.outcome !== 'ok' && reply.outcome !== 'unfinished')) return reply;
    try {
      const own = await callHook('fingerprint', scope, hookTimeoutMs, ({ signal }) =>
        fingerprint({ ...this.ledger.session, signal }),
      );
      return own === undefined ? reply : { ...reply, fingerprint: digest(String(own)) };
    } catch (error) {
      if (!scope.aborted) this.#report(error);
      return reply;
    }
  }

  /** Before a record that leaves work to do, asks for a wake-up that will find the work if this replica dies. */
  async #insure({ type }: Fact): Promise<void> {
    const { config, scope, ready } = this.#shared;
    if (!isShared(config.scheduler) || scope.aborted || !['reply', 'resume', 'send-failed'].includes(type)) return;
    try {
      await ready();
      await config.scheduler.schedule(this.ledger.session, takeoverTime());
    } catch (error) {
      this.#report(error);
    }
  }

  /** Works out the phase's move and records it. A second call for the same phase joins the first. */
  #think(decide: (step: Step) => Move | Promise<Move>): Promise<void> {
    if (this.#thinking?.step.isCurrent) return this.#thinking.done;
    const step = new Step(this.#shared, this.ledger);
    const work = async (): Promise<void> => {
      try {
        await step.commit(await decide(step));
      } catch (error) {
        if (!step.scope.aborted) throw error;
      }
    };
    const done = work().finally(() => {
      step.scope.close();
      if (this.#thinking?.step === step) this.#thinking = undefined;
    });
    this.#thinking = { step, done };
    return done;
  }

  #deliver(phase: Phase): void {
    if (this.ledger.state.phase !== phase || this.#delivery?.step.phase === phase) return;
    const step = new Step(this.#shared, this.ledger);
    const delivery = new Delivery(step);
    this.#delivery = delivery;
    this.#inBackground(async () => {
      try {
        const move = await delivery.run();
        if (move) await this.#insist(step, move);
      } finally {
        step.scope.close();
      }
    });
  }

  /** Records what became of a send. Only this pilot knows it, so it keeps trying while the store is down. */
  async #insist(step: Step, move: Move): Promise<void> {
    while (step.isCurrent) {
      try {
        await step.commit(move);
      } catch (error) {
        this.#report(error);
        await step.scope.sleep(RECOVERY_MS).catch(() => undefined);
      }
    }
    await this.advance('input');
  }

  #report(error: unknown): void {
    this.#shared.publish({ ...this.ledger.session, type: 'trigger-error', error });
  }

  #inBackground(work: () => Promise<void>): void {
    this.users++;
    work()
      .catch((error: unknown) => this.recover(error))
      .finally(() => this.users--);
  }
}
