import { Emitter } from '../support/emitter.js';
import { checkOptions, misuse } from '../support/options.js';
import { Scope } from '../support/scope.js';
import { type Happening, TRIGGER_EVENTS, type TriggerEvent } from './events.js';
import { callHook } from './hook.js';
import { unreadableStatus } from './ledger.js';
import { configure, type TriggerOptions } from './options.js';
import { type Cause, Pilot } from './pilot.js';
import { type AgentSession, recordsKey, storedSessions } from './records.js';
import { type AgentReply, replyFact, replySchema, sessionSchema, startSchema } from './reply.js';
import type { TriggerStatus } from './state.js';
import type { Shared } from './step.js';
import { FlagWatcher } from './stop-flag.js';

/** How many sessions' folds are kept in memory when there is a store to read them from again. */
const CACHED_SESSIONS = 16_384;
/** How long `close()` waits for writes that are under way. */
const CLOSING_GRACE_MS = 2000;

/** Sends an agent its next message after each reply, until it is done, stopped, or a condition parks it. */
export class AutonomousTrigger<Ref = AgentSession> extends Emitter<TriggerEvent> {
  readonly #shared: Shared;
  /** In order of use, the latest last. */
  readonly #pilots = new Map<string, Pilot>();
  #scheduling: Promise<void> | undefined;
  #starting: Promise<void> | undefined;
  #closing: Promise<void> | undefined;

  constructor(options: TriggerOptions) {
    super(TRIGGER_EVENTS);
    const config = configure(options);
    const scope = new Scope();
    // A failure is reported, and tried again, by the session's pilot.
    const onCleared = (session: AgentSession): void => void this.#look(session, 'cleared').catch(() => undefined);
    const flagWatcher = new FlagWatcher(config.stopFlag, scope, onCleared);
    this.#shared = {
      config,
      scope,
      flagWatcher,
      ready: () => this.#startScheduler(),
      publish: (event) => this.emit(event),
      recoverTurn: (session) => this.recoverTurn(session),
    };
  }

  /** Takes up the stored sessions. One that cannot be read is reported as a `trigger-error`, and holds up no other. */
  async start(): Promise<void> {
    if (this.#closing) throw misuse('AutonomousTrigger.start', 'it is closed. Make a new one');
    this.#starting ??= this.#takeUp().catch((error: unknown) => {
      this.#starting = undefined;
      throw error;
    });
    return this.#starting;
  }

  /** Reports the end of a turn, whoever began it. Resolves once what follows is stored; rejects if the reply is not. */
  async agentEnded(reply: AgentReply): Promise<void> {
    checkOptions('agentEnded', replySchema, reply);
    const fact = replyFact(reply, this.#shared.config.stopTokens);
    await this.#input(reply, (pilot) => pilot.takeReply(fact, reply.fingerprint !== undefined));
  }

  /** Reports that a user wrote. It cancels the countdown, wakes an idle or parked session, and resets its counts. */
  async userMessage(session: AgentSession | Ref): Promise<void> {
    await this.#input(this.sessionOf('userMessage', session), (pilot) => {
      pilot.withdraw();
      return pilot.beginTurn(() => ({ type: 'user' }));
    });
  }

  /**
   * Reports a turn that neither a user's message nor the trigger began, such as one that was approved or retried. It
   * cancels the countdown and resets nothing. With `replyId`, that turn may end once more.
   */
  async agentStarted(turn: AgentSession & { readonly replyId?: string | undefined }): Promise<void> {
    const { replyId } = checkOptions('agentStarted', startSchema, turn);
    await this.#input(turn, (pilot) =>
      pilot.beginTurn((state) =>
        state.awaitsUser(replyId) || state.phase.name === 'sent' ? undefined : { type: 'started', replyId },
      ),
    );
  }

  /** Parks a session as `paused` until `resume`, which a user's message does not replace. A turn under way goes on. */
  async pause(session: AgentSession | Ref): Promise<void> {
    await this.#input(this.sessionOf('pause', session), async (pilot) => {
      const changed = await pilot.ledger.write(({ paused }) => (paused ? undefined : { type: 'pause' }));
      return changed && { type: 'parked', reason: 'paused', detail: pilot.status.detail ?? '' };
    });
  }

  /** Resets a session's counts and, unless a round is under way or held, sends the next at once. It starts a new one too. */
  async resume(session: AgentSession | Ref): Promise<void> {
    await this.#input(this.sessionOf('resume', session), async ({ ledger }) => {
      await ledger.write(() => ({ type: 'resume' }));
      return { type: 'resumed' };
    });
  }

  /** Deletes a session's records, and with them its countdown and its counts. */
  async forget(session: AgentSession | Ref): Promise<void> {
    await this.#input(this.sessionOf('forget', session), async (pilot) => {
      pilot.withdraw();
      await pilot.ledger.erase();
      return false;
    });
  }

  /** Where a session stands. An unknown one is `idle`, with the reason `new`. */
  async status(session: AgentSession | Ref): Promise<TriggerStatus> {
    return this.#use(this.sessionOf('status', session), async (pilot) => {
      await pilot.ledger.refresh();
      return pilot.status;
    });
  }

  /** The status of every session, in no particular order. One that cannot be read is `parked` as `unreadable`. */
  async *sessions(): AsyncIterable<TriggerStatus> {
    const { store } = this.#shared.config;
    const known = [...this.#pilots.values()].flatMap(({ ledger }) => (ledger.state.length > 0 ? [ledger.session] : []));
    for await (const session of store ? storedSessions(store) : known) {
      if (this.handles(session)) yield await this.status(session).catch((error) => unreadableStatus(session, error));
    }
  }

  /** Waits until this trigger sees the session `idle`, `held` or `parked`, or is closed. A stop flag does not end it. */
  async settled(session: AgentSession | Ref): Promise<TriggerStatus> {
    return this.#use(this.sessionOf('settled', session), (pilot) => pilot.settled());
  }

  /** Clears every timer and aborts every send. The records stay for the next `start()`, and later reports are ignored. */
  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  /** @internal The session that the argument of `method` names. */
  protected sessionOf(method: string, session: AgentSession | Ref): AgentSession {
    return checkOptions(method, sessionSchema, session);
  }

  /** @internal Whether a stored session is this trigger's to run. */
  protected handles(_session: AgentSession): boolean {
    return true;
  }

  /** @internal `start()` found a session that waits for the end of a turn which the trigger did not send. */
  protected async recoverTurn(_session: AgentSession): Promise<void> {}

  async #takeUp(): Promise<void> {
    await this.#startScheduler();
    const looks: Promise<void>[] = [];
    for await (const session of storedSessions(this.#shared.config.store)) {
      if (this.#shared.scope.aborted) break;
      if (!this.handles(session)) continue;
      looks.push(this.#look(session, 'start').catch(() => undefined));
      // One session is read at a time, but none waits for another's conditions.
      await this.#pilots.get(recordsKey(session))?.ledger.quiet;
    }
    await Promise.all(looks);
  }

  async #shutDown(): Promise<void> {
    const { scope, config } = this.#shared;
    scope.abort(new DOMException('The trigger was closed', 'AbortError'));
    const writes = Promise.all([...this.#pilots.values()].map(({ ledger }) => ledger.quiet));
    await callHook('The store', new Scope(), CLOSING_GRACE_MS, () => writes).catch(() => undefined);
    await this.#scheduling?.then(
      () => config.scheduler.close(),
      () => undefined,
    );
    if (config.store) this.#pilots.clear();
  }

  #startScheduler(): Promise<void> {
    const { scope, config } = this.#shared;
    const wake = async (session: AgentSession, dueAt?: number): Promise<void> => {
      await this.#look(session, 'wake', dueAt);
      // A wake-up that `close()` cut short is not delivered, and must go to another replica.
      scope.throwIfAborted();
    };
    const begin = async (): Promise<void> => config.scheduler.start(wake);
    this.#scheduling ??= begin().catch((error: unknown) => {
      this.#scheduling = undefined;
      throw error;
    });
    return this.#scheduling;
  }

  async #look(session: AgentSession, cause: Cause, wokenFor?: number): Promise<void> {
    if (this.#shared.scope.aborted) return;
    await this.#use(session, async (pilot) => {
      try {
        await pilot.advance(cause, wokenFor);
      } catch (error) {
        pilot.recover(error, cause);
        throw error;
      }
    });
  }

  /** Stores what the host reported, in the order of the calls, and then acts on it. */
  async #input(session: AgentSession, record: (pilot: Pilot) => Promise<Happening | false>): Promise<void> {
    if (this.#shared.scope.aborted) return;
    await this.#use(session, async (pilot) => {
      let stored = false;
      try {
        const happening = await record(pilot);
        stored = true;
        if (happening) this.emit({ ...pilot.ledger.session, ...happening });
        await pilot.advance('input');
      } catch (error) {
        pilot.recover(error);
        if (!stored) throw error;
      }
    });
  }

  async #use<Value>({ agentId, sessionId }: AgentSession, work: (pilot: Pilot) => Promise<Value>): Promise<Value> {
    const key = recordsKey({ agentId, sessionId });
    const pilot = this.#pilots.get(key) ?? new Pilot(this.#shared, { agentId, sessionId });
    this.#pilots.delete(key);
    this.#pilots.set(key, pilot);
    pilot.users++;
    try {
      return await work(pilot);
    } finally {
      if (--pilot.users === 0 && pilot.ledger.state.length === 0) this.#pilots.delete(key);
      if (this.#shared.config.store) this.#evict();
    }
  }

  #evict(): void {
    if (this.#pilots.size <= CACHED_SESSIONS) return;
    for (const [key, pilot] of this.#pilots) if (pilot.users === 0) return void this.#pilots.delete(key);
  }
}
