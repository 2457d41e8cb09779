import * as z from 'zod/mini';
import { type AgentSession, recordsKey, triggerSessions } from '../journal/keys.js';
import { callHook } from '../support/call-hook.js';
import { Emitter } from '../support/emitter.js';
import { maskError } from '../support/mask-error.js';
import { checkOptions, misuse } from '../support/options.js';
import { Scope } from '../support/scope.js';
import { type EventDetails, TRIGGER_EVENTS, type TriggerEvent } from './events.js';
import { unreadableStatus } from './log.js';
import { SessionMachine, type Shared } from './machine.js';
import { configure, type TriggerOptions } from './options.js';
import type { AdvanceCause } from './phases.js';
import type { Fact } from './records.js';
import { type AgentReply, replyFact, replySchema, sessionSchema, startSchema } from './reply.js';
import type { TriggerState } from './state.js';
import type { TriggerStatus } from './status.js';
import { FlagWatcher } from './stop-flag.js';

const resumeSchema = z.strictObject({ resetBudget: z.optional(z.boolean()) });

/** How many sessions' folds are kept in memory when there is a store to read them from again. */
const CACHED_SESSIONS = 16_384;
/** How long `close()` waits for writes that are under way. */
const CLOSING_GRACE_MS = 2000;

/** Sends an agent its next message after each reply, until it is done, stopped, or a condition parks it. */
export class AutonomousTrigger<Ref = AgentSession> extends Emitter<TriggerEvent> {
  /** @internal */
  protected readonly shared: Shared;
  /** In order of use, the latest last. */
  readonly #machines = new Map<string, SessionMachine>();
  #scheduling: Promise<void> | undefined;
  #starting: Promise<void> | undefined;
  #closing: Promise<void> | undefined;

  constructor(options: TriggerOptions) {
    super(TRIGGER_EVENTS);
    const config = configure(options);
    const scope = new Scope();
    // A failure is reported, and tried again, by the session's machine.
    const onCleared = (session: AgentSession): void => void this.#look(session, 'cleared').catch(() => undefined);
    const flagWatcher = new FlagWatcher(config.stopFlag, scope, onCleared);
    this.shared = {
      config,
      scope,
      flagWatcher,
      ready: () => this.#startScheduler(),
      publish: (event) => this.emit(event),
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
    const fact = replyFact(reply, this.shared.config.stopTokens);
    await this.#input(reply, async (machine) => {
      let ignored = false;
      await machine.recordingReply((fingerprinted) =>
        machine.write(async (state) => {
          const isRepeat = state.hasSeen(fact.replyId);
          ignored = !isRepeat && state.awaitsUser(fact.replyId);
          if (isRepeat || ignored) return [];
          const { replyId, usage, outcome } = fact;
          if (reply.aside && outcome !== 'aborted' && state.awaitsVerdict) return [{ type: 'aside', replyId, usage }];
          machine.confirmSend();
          return [reply.fingerprint === undefined ? await fingerprinted(fact) : fact];
        }),
      );
      return ignored && { type: 'skipped-awaiting-user', reason: machine.state.status.reason ?? '' };
    });
  }

  /**
   * Reports that a user wrote. It cancels the countdown, wakes an idle or parked session, and resets its counts. If a
   * round is out, the trigger then expects two replies.
   */
  async userMessage(session: AgentSession | Ref): Promise<void> {
    await this.#input(this.sessionOf('userMessage', session), (machine) => {
      machine.withdraw();
      return beginTurn(machine, () => [{ type: 'user' }]);
    });
  }

  /**
   * Reports a turn that neither a user's message nor the trigger began, such as one that was approved or retried. It
   * cancels the countdown and resets nothing. With `replyId`, that turn may end once more.
   */
  async agentStarted(turn: AgentSession & { readonly replyId?: string | undefined }): Promise<void> {
    const { replyId } = checkOptions('agentStarted', startSchema, turn);
    await this.#input(turn, (machine) =>
      beginTurn(machine, (state) =>
        state.awaitsUser(replyId) || (replyId ? state.phase.name === 'sent' : state.awaitsVerdict)
          ? []
          : [{ type: 'started', replyId }],
      ),
    );
  }

  /** Parks a session as `paused` until `resume`, which a user's message does not replace. A turn under way goes on. */
  async pause(session: AgentSession | Ref): Promise<void> {
    await this.#input(this.sessionOf('pause', session), async (machine) => {
      const changed = await machine.write(({ paused }) => (paused ? [] : [{ type: 'pause' }]));
      return changed && { type: 'parked', reason: 'paused', detail: machine.state.status.detail ?? '' };
    });
  }

  /**
   * Resets a session's counts and, unless a round is under way or held, sends the next at once. It starts a new session
   * too. What has been spent stays spent, unless `resetBudget` is given.
   */
  async resume(
    session: AgentSession | Ref,
    options: { readonly resetBudget?: boolean | undefined } = {},
  ): Promise<void> {
    const { resetBudget } = checkOptions('resume', resumeSchema, options);
    await this.#input(this.sessionOf('resume', session), async (machine) => {
      await machine.write(() => [{ type: 'resume', resetBudget }]);
      return { type: 'resumed' };
    });
  }

  /** Deletes a session's records, and with them its countdown and its counts. */
  async forget(session: AgentSession | Ref): Promise<void> {
    await this.#input(this.sessionOf('forget', session), async (machine) => {
      machine.withdraw();
      await machine.log.erase();
      return false;
    });
  }

  /** Where a session stands. An unknown one is `idle`, with the reason `new`. */
  async status(session: AgentSession | Ref): Promise<TriggerStatus> {
    return this.withMachine(this.sessionOf('status', session), async ({ log }) => (await log.refresh()).status);
  }

  /** The status of every session, in no particular order. One that cannot be read is `parked` as `unreadable`. */
  async *sessions(): AsyncIterable<TriggerStatus> {
    const { store } = this.shared.config;
    const known = [...this.#machines.values()].flatMap(({ state, session }) => (state.length > 0 ? [session] : []));
    for await (const session of store ? triggerSessions(store) : known) {
      if (this.handles(session)) yield await this.status(session).catch((error) => unreadableStatus(session, error));
    }
  }

  /** Waits until this trigger sees the session `idle`, `held` or `parked`, or is closed. A stop flag does not end it. */
  async settled(session: AgentSession | Ref): Promise<TriggerStatus> {
    return this.withMachine(this.sessionOf('settled', session), async (machine) => {
      await machine.settled();
      return machine.state.status;
    });
  }

  /** Clears every timer and aborts every send. The records stay for the next `start()`, and later reports are ignored. */
  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  protected override emit(event: TriggerEvent): void {
    super.emit('error' in event ? { ...event, error: maskError(event.error) } : event);
  }

  /** @internal The session that the argument of `method` names. */
  protected sessionOf(method: string, session: AgentSession | Ref): AgentSession {
    return checkOptions(method, sessionSchema, session);
  }

  /** @internal Whether a stored session is this trigger's to run. */
  protected handles(_session: AgentSession): boolean {
    return true;
  }

  async #takeUp(): Promise<void> {
    await this.#startScheduler();
    const looks: Promise<void>[] = [];
    for await (const session of triggerSessions(this.shared.config.store)) {
      if (this.shared.scope.aborted) break;
      if (!this.handles(session)) continue;
      looks.push(this.#look(session, 'start').catch(() => undefined));
      // One session is read at a time, but none waits for another's conditions.
      await this.#machines.get(recordsKey(session))?.log.idle();
    }
    await Promise.all(looks);
  }

  async #shutDown(): Promise<void> {
    const { scope, config } = this.shared;
    scope.abort(new DOMException('The trigger was closed', 'AbortError'));
    const writes = Promise.all([...this.#machines.values()].map(({ log }) => log.idle()));
    await callHook('The store', new Scope(), CLOSING_GRACE_MS, () => writes).catch(() => undefined);
    await this.#scheduling?.then(
      () => config.scheduler.close(),
      () => undefined,
    );
    if (config.store) this.#machines.clear();
  }

  #startScheduler(): Promise<void> {
    const { scope, config } = this.shared;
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

  async #look(session: AgentSession, cause: AdvanceCause['cause'], dueAt?: number): Promise<void> {
    if (this.shared.scope.aborted) return;
    await this.withMachine(session, async (machine) => {
      try {
        await machine.advance({ cause, dueAt });
      } catch (error) {
        machine.recover(error, cause);
        throw error;
      }
    });
  }

  /** Stores what the host reported, in the order of the calls, and then acts on it. */
  async #input(
    session: AgentSession,
    record: (machine: SessionMachine) => Promise<EventDetails | false>,
  ): Promise<void> {
    if (this.shared.scope.aborted) return;
    await this.withMachine(session, async (machine) => {
      let stored = false;
      try {
        const event = await record(machine);
        stored = true;
        if (event) machine.publish(event);
        await machine.advance();
      } catch (error) {
        machine.recover(error);
        if (!stored) throw error;
      }
    });
  }

  /** @internal */
  protected async withMachine<Value>(
    { agentId, sessionId }: AgentSession,
    work: (machine: SessionMachine) => Promise<Value>,
  ): Promise<Value> {
    const key = recordsKey({ agentId, sessionId });
    const machine = this.#machines.get(key) ?? new SessionMachine(this.shared, { agentId, sessionId });
    this.#machines.delete(key);
    this.#machines.set(key, machine);
    machine.users++;
    try {
      return await work(machine);
    } finally {
      if (--machine.users === 0 && machine.state.length === 0) this.#machines.delete(key);
      if (this.shared.config.store) this.#evict();
    }
  }

  #evict(): void {
    if (this.#machines.size <= CACHED_SESSIONS) return;
    for (const [key, machine] of this.#machines) if (machine.users === 0) return void this.#machines.delete(key);
  }
}

/** Records that a turn is beginning. Resolves to the event for the countdown that this cancels. */
async function beginTurn(
  machine: SessionMachine,
  factsOf: (state: TriggerState) => Fact[],
): Promise<EventDetails | false> {
  let counting = false;
  await machine.write((state) => {
    counting = state.phase.name === 'countdown';
    return factsOf(state);
  });
  return counting && { type: 'countdown-cancelled' };
}
