import type { AgentSession } from '../journal/keys.js';
import { isUnreadable } from '../journal/parse.js';
import type { PriceFunction } from '../model/usage.js';
import { setBackSince } from '../support/alarm.js';
import { callHook } from '../support/call-hook.js';
import { randomId, shortRandomId } from '../support/random-id.js';
import { type Awaitable, Scope } from '../support/scope.js';
import type { EventDetails, TriggerEvent } from './events.js';
import { openLog, type TriggerLog } from './log.js';
import type { TriggerConfig } from './options.js';
import { PhaseWork, type Transition } from './phase-work.js';
import { type AdvanceCause, actOnPhase } from './phases.js';
import { type Fact, RECORD_VERSION, type ReplyFact, storedFingerprint } from './records.js';
import { isShared, takeoverTime } from './scheduler.js';
import { sendRound } from './send.js';
import type { TriggerState } from './state.js';
import type { Phase } from './status.js';
import type { FlagWatcher } from './stop-flag.js';

/** How long a session waits to try again after the store or the scheduler failed. */
const RECOVERY_MS = 5000;

const OVERTAKEN = new DOMException('The session has moved on', 'AbortError');
const INPUT: AdvanceCause = { cause: 'input' };

/** What all the sessions of one trigger share. */
export interface Shared {
  readonly config: TriggerConfig;
  /** Aborts on `close()`. */
  readonly scope: Scope;
  readonly flagWatcher: FlagWatcher;
  /** Starts the scheduler, if nothing has yet. */
  readonly ready: () => Promise<void>;
  readonly publish: (event: TriggerEvent) => void;
  /** Prices what a condition spends. A driver has its loop's. */
  priceOf?: PriceFunction;
  /** For a transport that can tell: whether the turn that is awaited is stored where it will be seen through. */
  hasArrived?: (state: TriggerState) => Promise<boolean>;
}

/** Moves one session from phase to phase. It acts only on the records, so any replica can take over from any other. */
export class SessionMachine {
  readonly shared: Shared;
  readonly session: AgentSession;
  readonly log: TriggerLog;
  /** Marks this machine's records, so that it knows one whose append was never acknowledged. */
  readonly writer: string = shortRandomId().slice(-12);
  /** How many calls are at work on it. At 0 it holds nothing that the store does not. */
  users = 0;
  /** The event for a send that has neither resolved nor been answered. */
  unconfirmed: EventDetails | undefined;
  #sending: PhaseWork | undefined;
  #deciding: { readonly work: PhaseWork; readonly done: Promise<void> } | undefined;
  /** The fingerprints under way, which a user's message makes needless. */
  readonly #fingerprinting = new Set<Scope>();
  readonly #waiters = new Set<() => void>();
  #clock: { readonly phase: Phase; readonly setBackMs: number } | undefined;
  #recovering = false;

  constructor(shared: Shared, session: AgentSession) {
    this.shared = shared;
    this.session = session;
    this.log = openLog(shared.config.store, session, shared.config.stopWhen);
  }

  get state(): TriggerState {
    return this.log.state;
  }

  /** Records what `decide` makes of the state, which may be stale unless `fresh`. Resolves to whether there was anything. */
  write(decide: (state: TriggerState) => Awaitable<readonly Fact[]>, fresh: boolean = false): Promise<boolean> {
    return this.log.write(async (state) => {
      const facts = await decide(state);
      if (facts.some(({ type }) => ['reply', 'resume', 'send-failed'].includes(type))) await this.#askForTakeover();
      const epoch = state.epoch || randomId();
      const stamp = { v: RECORD_VERSION, epoch, at: Date.now(), by: this.writer };
      const sending = this.hasSent(state.phase) ? this.#sending : undefined;
      const awake = sending && { ms: Math.round(performance.now() - sending.startedAt) };
      return facts.map((fact) => ({ ...stamp, ...(fact.type === 'reply' && awake), ...fact }));
    }, fresh);
  }

  /** Does what the records call for, until the session has to wait. */
  async advance(look: AdvanceCause = INPUT): Promise<void> {
    const { scope, ready } = this.shared;
    if (look.cause !== 'input' && look.cause !== 'change') await this.log.refresh();
    if (!scope.aborted) await ready();
    for (let next = look; !scope.aborted; next = INPUT) {
      const { phase, paused } = this.state;
      if (!this.#deciding?.work.isCurrent || paused) this.#deciding?.work.scope.abort(OVERTAKEN);
      await actOnPhase(this, next);
      if (this.state.phase === phase) break;
    }
    for (const waiter of this.#waiters) waiter();
  }

  /** Works out the phase's transition and records it. A second call for the same phase joins the first. */
  decide(transitionFor: (work: PhaseWork) => Awaitable<Transition | undefined>): Promise<void> {
    if (this.#deciding?.work.isCurrent) return this.#deciding.done;
    const work = new PhaseWork(this);
    const decide = async (): Promise<void> => {
      try {
        const transition = await transitionFor(work);
        if (transition) await work.commit(transition);
      } catch (error) {
        if (!work.scope.aborted) throw error;
      }
    };
    const done = decide().finally(() => {
      work.scope.close();
      if (this.#deciding?.work === work) this.#deciding = undefined;
    });
    this.#deciding = { work, done };
    return done;
  }

  hasSent(phase: Phase): boolean {
    return this.#sending?.phase === phase;
  }

  /** Sends the round of this phase in the background, once. */
  send(phase: Phase): void {
    if (this.state.phase !== phase || this.hasSent(phase)) return;
    const work = new PhaseWork(this);
    this.#sending = work;
    this.#inBackground(async () => {
      try {
        const transition = await sendRound(work);
        if (transition) await this.#commitUntilStored(work, transition);
      } finally {
        work.scope.close();
      }
    });
  }

  /** Emits `message-sent`, once. A reply proves the sending, even if `send` has yet to resolve. */
  confirmSend(): void {
    const sent = this.unconfirmed;
    this.unconfirmed = undefined;
    if (sent) this.publish(sent);
  }

  /** Gives up the send and the fingerprints under way. */
  withdraw(): void {
    for (const scope of this.#fingerprinting) scope.abort(OVERTAKEN);
    this.#sending?.scope.abort(OVERTAKEN);
  }

  /** Runs `record` with a function that gives a reply the host's fingerprint, unless a user writes first. */
  async recordingReply<Value>(
    record: (fingerprinted: (reply: ReplyFact) => Promise<ReplyFact>) => Promise<Value>,
  ): Promise<Value> {
    const scope = new Scope(this.shared.scope);
    this.#fingerprinting.add(scope);
    let own: Promise<string | undefined> | undefined;
    try {
      return await record(async (reply) => {
        if (reply.outcome !== 'ok' && reply.outcome !== 'unfinished') return reply;
        own ??= this.#fingerprint(scope);
        return { ...reply, fingerprint: (await own) ?? reply.fingerprint };
      });
    } finally {
      this.#fingerprinting.delete(scope);
      scope.close();
    }
  }

  wakeAt(dueAt: number): Awaitable<void> {
    return this.shared.config.scheduler.schedule(this.session, dueAt);
  }

  /** A time that was worked out when the phase began, by the clock as it was when this machine first saw that phase. */
  localTime(time: number): number {
    const { phase, since } = this.state;
    if (this.#clock?.phase !== phase) this.#clock = { phase, setBackMs: setBackSince(since) };
    return time - this.#clock.setBackMs;
  }

  /** Resolves when the session needs a person, or the trigger closes. */
  async settled(): Promise<void> {
    await this.log.refresh();
    let check!: () => void;
    const resting = new Promise<void>((resolve) => {
      check = () => void (this.state.isSettled && resolve());
    });
    this.#waiters.add(check);
    check();
    await this.shared.scope.race(resting).catch(() => undefined);
    this.#waiters.delete(check);
  }

  /** Looks at the session again later. A write that failed may still have landed, and must then be acted on. */
  recover(error: unknown, cause: AdvanceCause['cause'] = 'wake'): void {
    const { scope } = this.shared;
    if (scope.aborted) return;
    this.report(error);
    if (this.#recovering || isUnreadable(error)) return;
    this.#recovering = true;
    this.#inBackground(async () => {
      await scope.sleep(RECOVERY_MS);
      this.#recovering = false;
      await this.advance({ cause }).catch((again: unknown) => this.recover(again, cause));
    });
  }

  /** Acts on what was just recorded, without making the caller wait for the host's conditions. */
  advanceInBackground(look: AdvanceCause): void {
    this.#inBackground(() => this.advance(look));
  }

  publish(event: EventDetails): void {
    this.shared.publish({ ...this.session, ...event });
  }

  report(error: unknown): void {
    this.publish({ type: 'trigger-error', error });
  }

  async #fingerprint(scope: Scope): Promise<string | undefined> {
    const { fingerprint, hookTimeoutMs } = this.shared.config;
    if (!fingerprint) return undefined;
    try {
      const own = await callHook('fingerprint', scope, hookTimeoutMs, ({ signal }) =>
        fingerprint({ ...this.session, signal }),
      );
      return own === undefined ? undefined : storedFingerprint(String(own));
    } catch (error) {
      if (!scope.aborted) this.report(error);
      return undefined;
    }
  }

  /** Before a record that leaves work to do, asks for a wake-up that will find the work if this replica dies. */
  async #askForTakeover(): Promise<void> {
    const { config, scope, ready } = this.shared;
    if (!isShared(config.scheduler) || scope.aborted) return;
    try {
      await ready();
      await this.wakeAt(takeoverTime());
    } catch (error) {
      this.report(error);
    }
  }

  /** Only this machine knows what became of its send, so it keeps trying while the store is down. */
  async #commitUntilStored(work: PhaseWork, transition: Transition): Promise<void> {
    while (work.isCurrent) {
      try {
        await work.commit(transition);
      } catch (error) {
        this.report(error);
        await work.scope.sleep(RECOVERY_MS).catch(() => undefined);
      }
    }
    await this.advance();
  }

  #inBackground(work: () => Promise<void>): void {
    this.users++;
    work()
      .catch((error: unknown) => this.recover(error))
      .finally(() => this.users--);
  }
}
