import * as z from 'zod/mini';
import type { ExecutionLoop } from '../execution-loop.js';
import { type AgentSession, isChild } from '../journal/keys.js';
import { isUnreadable } from '../journal/parse.js';
import type { LoopCore, TermsSource } from '../loop/core.js';
import type { RunResult } from '../loop/result.js';
import type { OptionsArgument } from '../loop/task.js';
import { NO_USAGE } from '../model/usage.js';
import type { Work } from '../sessions/due.js';
import { type RunInput, readInput } from '../sessions/message.js';
import { postStop } from '../sessions/posting.js';
import type { SessionTree } from '../sessions/tree.js';
import { isUnderWay } from '../sessions/tree.js';
import { sameJson } from '../support/json.js';
import { checkOptions, identifier, misuse, objectWith } from '../support/options.js';
import { Turns } from '../support/turns.js';
import { AutonomousTrigger } from '../trigger/autonomous-trigger.js';
import { STOPPED_LATE, whenAskedAgain } from '../trigger/decide.js';
import type { TriggerState } from '../trigger/state.js';
import type { TriggerStatus } from '../trigger/status.js';
import { type DriveOptions, driveSchema, type RoundOptions } from './drive-options.js';
import { isBudgetLeftToTrigger, withLoopsBudget } from './driver-budget.js';
import { DriverPosts } from './driver-posts.js';
import { isDriversWork, isRoundsWork } from './driver-rules.js';
import { LocalService } from './local-service.js';
import { ABORTED, RunRecorder } from './run-recorder.js';
import { Runner, type Service } from './runner.js';

/** How long a round may be recorded and not yet posted, before any replica posts it. */
const POST_TIMEOUT_MS = 30_000;
const SETTLE_POLL_MS = { first: 5, last: 250 };

const runSchema = z.strictObject({ messageId: z.optional(identifier) });

/**
 * A trigger that posts its rounds to a loop's sessions, and reads their replies from the journal. Make one with
 * `driveLoop`. Its methods take a session's id too.
 */
export class LoopDriver extends AutonomousTrigger<string> {
  readonly #loop: LoopCore;
  readonly #agentId: NonNullable<RoundOptions['agentId']>;
  readonly #service: Service;
  /** The service is another's, such as a worker's. It serves other sessions too, has replicas, and outlasts the driver. */
  readonly #isServiceShared: boolean;
  readonly #stopListening: (() => void)[];
  readonly #recorder: RunRecorder;
  readonly #posts: DriverPosts;
  readonly #sending = new Turns();

  /** @internal Without a `service`, it serves its sessions itself. */
  constructor(loop: ExecutionLoop<unknown, unknown, string>, options: DriveOptions, service?: Service) {
    checkOptions('driveLoop: loop', objectWith('an ExecutionLoop', 'start', 'startResume', 'on'), loop);
    checkOptions('driveLoop', driveSchema, options);
    if (options.store && !loop.store) {
      throw misuse('driveLoop', 'store: the loop needs one too, or a restart would repeat what its runs have done');
    }
    const { agentId = 'main', freshContext, outcomeOf, countsAllMessages, context, outageMs, ...rest } = options;
    const { stopWhen, ofLoop } = withLoopsBudget(rest.stopWhen ?? [], loop.core.config.budget);
    super({
      ...rest,
      stopWhen,
      store: rest.store ?? loop.store,
      replyTimeoutMs: rest.replyTimeoutMs ?? POST_TIMEOUT_MS,
      unanswered: 'resend',
      send: async (round) => {
        await this.#posts.postRound(round, await this.#follow(round.sessionId));
        await this.#service.wake(round.sessionId);
      },
      resumeTurn: ({ sessionId }) => this.#service.wake(sessionId),
    });
    const { core } = loop;
    this.#loop = core;
    this.#agentId = agentId;
    this.shared.priceOf = core.config.priceOf;
    this.shared.hasArrived = async ({ session, open }) => {
      const state = await core.journals.read(session.sessionId);
      return !open || isUnderWay(state) || state.knows(open.idempotencyKey);
    };

    const onError = (error: unknown, sessionId: string = ''): void => {
      this.emit({ agentId: this.#driven(sessionId)?.agentId ?? '', sessionId, type: 'trigger-error', error });
    };
    this.#isServiceShared = service !== undefined;
    this.#service =
      service ??
      new LocalService(new Runner(core, { context, outageMs }), core.journals, { onError, keepAlive: false });
    this.#recorder = new RunRecorder(core.journals, { outcomeOf, countsAllMessages });
    const { route } = this.#service;
    this.#posts = new DriverPosts(core.journals, { stopWhen, ofLoop, freshContext, countsAllMessages, route });
    this.#service.runner.driver = {
      follow: (sessionId) => this.#follow(sessionId).then(() => undefined, ifUnreadable),
      owns: (tree, work) => this.#owns(tree, work),
      holdsBack: (tree, work) => this.#holdsBack(tree, work),
    };

    const termsFor: TermsSource = (sessionId, unattended) => this.#termsFor(sessionId, unattended).catch(ifUnreadable);
    const noteRun = (sessionId: string, result?: RunResult<unknown>): void => {
      if (!this.#driven(sessionId)) return;
      this.#recorder.noteRun(sessionId, result);
      // The runner follows too, and tries again until the store takes it.
      this.#follow(sessionId)
        .catch(async () => this.#service.wake(sessionId))
        .catch((error) => onError(error, sessionId));
    };
    core.termsSources.add(termsFor);
    this.#stopListening = [
      () => core.termsSources.delete(termsFor),
      () => {
        if (service) service.runner.driver = undefined;
      },
      loop.on('start', ({ sessionId }) => noteRun(sessionId)),
      loop.on('end', ({ sessionId, result }) => noteRun(sessionId, result)),
    ];
  }

  /** Takes up the stored sessions, and from then on whatever falls due in them. */
  override async start(): Promise<void> {
    await super.start();
    await this.#service.start();
  }

  /**
   * Starts the driver, and resolves once the session is `idle`, `held` or `parked`, or the driver is closed.
   *
   * Without a `message`, a new session begins with round 1, and a known one carries on. If a condition or `verify`
   * ended its rounds, that is asked again, so a raised limit takes effect. If its rounds failed before the model
   * answered any of them, they are tried again.
   *
   * A `message` is sent as a user's, unless it is a repeat. So that a script can be started again, it is a repeat if
   * it has the words of the session's last message, or if the session was left in mid-work and the script goes through
   * its earlier messages. To send the same words again, give each time its own `messageId`.
   *
   * While a stop file is there, `run` waits. To exit instead, call `close()` on `skipped-stop-flag` and
   * `stop-file-detected`.
   */
  async run(
    sessionId: string,
    message?: RunInput,
    options: { readonly messageId?: string | undefined } = {},
  ): Promise<TriggerStatus> {
    const session = this.sessionOf('run', checkOptions('run: sessionId', identifier, sessionId));
    const { messageId } = checkOptions('run', runSchema, options);
    const content = message === undefined ? undefined : readInput('run', message);
    await this.#sending.inTurn(sessionId, async () => {
      // The message goes in first, so that a countdown which is over does not send a round ahead of it.
      if (content && !this.shared.scope.aborted) {
        await this.#posts.postUserMessage(session, { content, messageId }, await this.#follow(sessionId, true));
        await this.#service.wake(sessionId);
      }
      const { isSettled: wasSettled } = (await this.#follow(sessionId)) ?? {};
      await this.start();
      await this.#follow(sessionId);
      const status = await this.status(session);
      if (await this.#service.runner.hasWork(sessionId)) return;
      if (status.reason === 'new') await this.resume(session);
      else if (status.phase === 'working')
        await this.withMachine(session, (machine) => this.#recorder.abortUnstoredTurn(machine));
      else if (wasSettled) await this.#askAgain(session, status);
    });
    return this.settled(session);
  }

  /** Waits until the session is `idle`, `held` or `parked` and has no run to go through, or the driver is closed. */
  override async settled(given: AgentSession | string): Promise<TriggerStatus> {
    const session = this.sessionOf('settled', given);
    const { scope } = this.shared;
    for (let delayMs = SETTLE_POLL_MS.first; ; delayMs = Math.min(delayMs * 2, SETTLE_POLL_MS.last)) {
      // Nothing tells a worker's driver of what another replica records.
      const status = await (this.#isServiceShared ? this.status(session) : super.settled(session));
      if (scope.aborted || !this.handles(session)) return status;
      if (await this.#service.runner.hasWork(session.sessionId)) {
        if (delayMs === SETTLE_POLL_MS.first) await this.#service.wake(session.sessionId);
      } else {
        const state = await this.#follow(session.sessionId);
        if (!state || state.isSettled) return state?.status ?? status;
        if (!this.#isServiceShared) continue;
      }
      await scope.sleep(delayMs).catch(() => undefined);
    }
  }

  /** Ends the session's run at once, as `user_interrupted`, or else its countdown. It idles until a user writes. */
  interrupt(sessionId: string): void {
    const session = this.#driven(sessionId);
    if (!session) return;
    const stop = async (): Promise<void> => {
      const state = await this.#loop.journals.read(sessionId);
      if (state.length > 0 && (await postStop(this.#loop.journals, sessionId, undefined)))
        await this.#service.wake(sessionId);
      if (!(await this.#service.runner.hasWork(sessionId))) await this.agentEnded({ ...session, ...ABORTED });
    };
    stop().catch((error: unknown) => this.emit({ ...session, type: 'trigger-error', error }));
  }

  /**
   * Also suspends the driver's runs after their current iteration, and waits for that. `start()` will resume them.
   * A worker's driver leaves its runs to the worker.
   */
  override async close(): Promise<void> {
    for (const stop of this.#stopListening.splice(0)) stop();
    await Promise.all([this.#isServiceShared || this.#service.close(), super.close()]);
  }

  /** @internal */
  protected override sessionOf(method: string, session: AgentSession | string): AgentSession {
    const named = typeof session === 'string' ? this.#driven(session) : session;
    if (!named) throw misuse(method, 'sessionId: the agentId function gives no agent for it');
    return super.sessionOf(method, named);
  }

  /** @internal */
  protected override handles({ agentId, sessionId }: AgentSession): boolean {
    return this.#driven(sessionId)?.agentId === agentId;
  }

  #driven(sessionId: string): AgentSession | undefined {
    const source = this.#agentId;
    const agentId = isChild(sessionId) ? undefined : typeof source === 'function' ? source(sessionId) : source;
    return agentId === undefined ? undefined : { agentId, sessionId };
  }

  /** Brings the trigger's records up to the journal. A session without any is left alone, unless it is to `begin`. */
  async #follow(sessionId: string, begin: boolean = false): Promise<TriggerState | undefined> {
    const session = this.#driven(sessionId);
    if (!session || this.shared.scope.aborted) return undefined;
    return this.withMachine(session, async (machine) => {
      if (!(await this.#recorder.catchUp(machine, begin))) {
        this.#posts.forget(sessionId);
        if (begin) return this.#follow(sessionId, true);
      }
      machine.advanceInBackground({ cause: 'change' });
      return machine.state;
    });
  }

  /** Looks again at why the rounds ended, since the program that calls `run` may have been mended meanwhile. */
  async #askAgain(session: AgentSession, { reason, usage }: TriggerStatus): Promise<void> {
    // The model has answered no round, as when its key is missing, so counting from zero again gets round no limit.
    if (reason === 'failed_rounds' && sameJson({ ...usage }, { ...NO_USAGE })) return this.resume(session);
    const state = await this.#loop.journals.read(session.sessionId);
    const isLeftToTrigger = isBudgetLeftToTrigger(reason, state, this.#loop.config);
    await this.withMachine(session, async (machine) => {
      if (machine.state.paused || !machine.state.isSettled) return;
      await machine.decide((work) => whenAskedAgain(work, isLeftToTrigger));
      await machine.advance();
    });
  }

  async #termsFor(sessionId: string, unattended: boolean): ReturnType<TermsSource> {
    const session = this.#driven(sessionId);
    if (!session) return undefined;
    if (!unattended) await this.withMachine(session, async (machine) => machine.withdraw());
    return this.#posts.termsFor(session, await this.#follow(sessionId, true), unattended);
  }

  async #owns({ state }: SessionTree, work: Work): Promise<boolean> {
    const session = this.#driven(state.sessionId);
    if (!session) return this.#isServiceShared;
    const trigger = await this.withMachine(session, async (machine) =>
      machine.state.length > 0 ? machine.state : machine.log.refresh(),
    ).catch(ifUnreadable);
    return isDriversWork(state, work, trigger, { agentId: session.agentId, isServiceShared: this.#isServiceShared });
  }

  /** A pause and the stop flag hold a round back. They do not hold back what a person has asked for. */
  async #holdsBack({ state }: SessionTree, work: Work): Promise<boolean> {
    const session = this.#driven(state.sessionId);
    if (!session || !isRoundsWork(state, work)) return false;
    return this.withMachine(session, async (machine) => {
      if (machine.state.paused) return true;
      const { flagWatcher, scope } = this.shared;
      if (!(await flagWatcher.isSet(session.agentId, scope, (error) => machine.report(error)))) return false;
      if (['sent', 'working'].includes(machine.state.phase.name)) await machine.decide(() => STOPPED_LATE);
      machine.advanceInBackground({ cause: 'input' });
      return true;
    });
  }
}

/** Records that cannot be read stop the rounds, which `status` shows, and keep no other run from its work. */
export function ifUnreadable(error: unknown): undefined {
  if (!isUnreadable(error)) throw error;
  return undefined;
}

/**
 * Drives a loop with a trigger: the end of each run in a named session leads to that session's next round. The loop's
 * `maxCost` and `maxTokens` then cover all the rounds, unless the driver has its own. Several processes may drive one
 * store.
 */
export function driveLoop<Context, Output, Reason extends string>(
  loop: ExecutionLoop<Context, Output, Reason>,
  ...[options]: OptionsArgument<DriveOptions<NoInfer<Context>>, Context>
): LoopDriver {
  return new LoopDriver(loop as unknown as ExecutionLoop<unknown, unknown, string>, (options ?? {}) as DriveOptions);
}
