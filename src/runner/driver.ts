import * as z from 'zod/mini';
import type { ExecutionLoop } from '../execution-loop.js';
import type { Ending } from '../journal/ending.js';
import type { RunMessage, SharedBudget } from '../journal/entry.js';
import { type AgentSession, isChild } from '../journal/keys.js';
import { isUnreadable } from '../journal/parse.js';
import type { BeforeRun, LoopCore } from '../loop/core.js';
import { type RunResult, toResult } from '../loop/result.js';
import type { OptionsArgument } from '../loop/task.js';
import { NO_USAGE } from '../model/usage.js';
import { dueWork, type Work } from '../sessions/due.js';
import { type RunInput, readInput } from '../sessions/message.js';
import { postMessage, postStop } from '../sessions/posting.js';
import type { SessionTree } from '../sessions/tree.js';
import { checkOptions, identifier, misuse, objectWith } from '../support/options.js';
import { Turns } from '../support/turns.js';
import { AutonomousTrigger } from '../trigger/autonomous-trigger.js';
import { STOPPED_LATE, whenAskedAgain } from '../trigger/decide.js';
import type { SessionMachine } from '../trigger/machine.js';
import type { RoundMessage } from '../trigger/options.js';
import { OUTCOMES, type ReplyOutcome } from '../trigger/records.js';
import { replyFact } from '../trigger/reply.js';
import type { TriggerState } from '../trigger/state.js';
import type { TriggerStatus } from '../trigger/status.js';
import { type DriveOptions, driveSchema, type RoundOptions } from './drive-options.js';
import { budgetLeft, isDriversWork, isRoundsWork, roundInput } from './driver-rules.js';
import { isUnderWay, type Unseen, unseenIn } from './follow.js';
import { LocalService } from './local-service.js';
import { MessageIds } from './message-ids.js';
import { reportOf } from './report.js';
import { Runner, type Service } from './runner.js';

/** How long a round may be recorded and not yet posted, before any replica posts it. */
const POST_TIMEOUT_MS = 30_000;
const SETTLE_POLL_MS = { first: 5, last: 250 };

/** The end of a turn that no run took. */
const ABORTED = { outcome: 'aborted', usage: NO_USAGE } as const;

const outcomeSchema = z.optional(z.enum(OUTCOMES));
const runSchema = z.strictObject({ messageId: z.optional(identifier) });

/**
 * A trigger that posts its rounds to a loop's sessions, and reads their replies from the journal. Make one with
 * `driveLoop`. Its methods take a session's id too.
 */
export class LoopDriver extends AutonomousTrigger<string> {
  readonly #loop: LoopCore;
  readonly #options: RoundOptions;
  readonly #service: Service;
  /** The service is another's, such as a worker's. It serves other sessions too, has replicas, and outlasts the driver. */
  readonly #isGuest: boolean;
  readonly #stopListening: (() => void)[];
  /** The sessions in which this process has a run. When that ends, its result, until it has been reported. */
  readonly #runs = new Map<string, RunResult<unknown> | undefined>();
  readonly #messageIds = new MessageIds();
  readonly #sending = new Turns();

  /** @internal Without a `service`, it serves its sessions itself. */
  constructor(loop: ExecutionLoop<unknown, unknown, string>, options: DriveOptions, service?: Service) {
    checkOptions('driveLoop: loop', objectWith('an ExecutionLoop', 'start', 'startResume', 'on'), loop);
    checkOptions('driveLoop', driveSchema, options);
    if (options.store && !loop.store) {
      throw misuse('driveLoop', 'store: the loop needs one too, or a restart would repeat what its runs have done');
    }
    const { agentId, freshContext, outcomeOf, context, outageMs, ...rest } = options;
    super({
      ...rest,
      store: rest.store ?? loop.store,
      replyTimeoutMs: rest.replyTimeoutMs ?? POST_TIMEOUT_MS,
      unanswered: 'resend',
      send: (round) => this.#postRound(round),
      resumeTurn: ({ sessionId }) => this.#service.wake(sessionId),
    });
    const { core } = loop;
    this.#loop = core;
    this.#options = options;
    this.shared.priceOf = core.config.priceOf;
    this.shared.hasArrived = async ({ session, open }) => {
      const state = await core.journals.read(session.sessionId);
      return !open || isUnderWay(state) || state.knows(open.idempotencyKey);
    };

    const onError = (error: unknown, sessionId: string = ''): void => {
      this.emit({ agentId: this.#driven(sessionId)?.agentId ?? '', sessionId, type: 'trigger-error', error });
    };
    this.#isGuest = service !== undefined;
    this.#service =
      service ??
      new LocalService(new Runner(core, { context, outageMs }), core.journals, { onError, keepAlive: false });
    this.#service.runner.driver = {
      follow: (sessionId) => this.#follow(sessionId).then(() => undefined, ifUnreadable),
      owns: (tree, work) => this.#owns(tree, work),
      holdsBack: (tree, work) => this.#holdsBack(tree, work),
    };

    const beforeRun: BeforeRun = (sessionId, message) => this.#beforeRun(sessionId, message).catch(ifUnreadable);
    const noteRun = (sessionId: string, result?: RunResult<unknown>): void => {
      if (!this.#driven(sessionId)) return;
      this.#runs.set(sessionId, result);
      // The runner follows too, and tries again until the store takes it.
      this.#follow(sessionId)
        .catch(async () => this.#service.wake(sessionId))
        .catch((error) => onError(error, sessionId));
    };
    core.beforeRun.add(beforeRun);
    this.#stopListening = [
      () => core.beforeRun.delete(beforeRun),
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
   * Starts the driver, and resolves once the session is `idle`, `held` or `parked`. `message` is sent as a user's,
   * unless it is a repeat. Without one, a new session begins with round 1, and a known one carries on, unless
   * what ended its rounds still holds.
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
      if (content && !this.shared.scope.aborted) await this.#postMessage(session, { content, messageId });
      const { isSettled: wasSettled } = (await this.#follow(sessionId)) ?? {};
      await this.start();
      await this.#follow(sessionId);
      const { phase, reason } = await this.status(session);
      if (await this.#service.runner.hasWork(sessionId)) return;
      if (reason === 'new') await this.resume(session);
      else if (phase === 'working') await this.#abortUnstoredTurn(session);
      else if (wasSettled) await this.#askAgain(session);
    });
    return this.settled(session);
  }

  /** Waits until the session is `idle`, `held` or `parked` and has no run to go through, or the driver is closed. */
  override async settled(given: AgentSession | string): Promise<TriggerStatus> {
    const session = this.sessionOf('settled', given);
    const { scope } = this.shared;
    for (let delayMs = SETTLE_POLL_MS.first; ; delayMs = Math.min(delayMs * 2, SETTLE_POLL_MS.last)) {
      // Nothing tells a guest of what another replica records.
      const status = await (this.#isGuest ? this.status(session) : super.settled(session));
      if (scope.aborted || !this.handles(session)) return status;
      if (await this.#service.runner.hasWork(session.sessionId)) {
        if (delayMs === SETTLE_POLL_MS.first) await this.#service.wake(session.sessionId);
      } else {
        const state = await this.#follow(session.sessionId);
        if (!state || state.isSettled) return state?.status ?? status;
        if (!this.#isGuest) continue;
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
    await Promise.all([this.#isGuest || this.#service.close(), super.close()]);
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
    const { agentId: source = 'main' } = this.#options;
    const agentId = isChild(sessionId) ? undefined : typeof source === 'function' ? source(sessionId) : source;
    return agentId === undefined ? undefined : { agentId, sessionId };
  }

  /** Brings the trigger's records up to the journal. A session without any is left alone, unless it is to `begin`. */
  async #follow(sessionId: string, begin: boolean = false): Promise<TriggerState | undefined> {
    const session = this.#driven(sessionId);
    if (!session || this.shared.scope.aborted) return undefined;
    return this.withMachine(session, async (machine) => {
      let unseen: Unseen | undefined;
      let isDeleted = false;
      let result: RunResult<unknown> | undefined;
      const wrote = await machine.recordingReply((fingerprinted) =>
        machine.write(async (trigger) => {
          unseen = undefined;
          result = this.#runs.get(sessionId);
          if (trigger.length === 0 && !begin) return [];
          const tree = await this.#loop.journals.readTree(sessionId);
          isDeleted = tree.state.length === 0 && Boolean(trigger.seen?.epoch);
          if (isDeleted) return [];
          result = this.#runs.get(sessionId);
          unseen = unseenIn(tree, trigger, this.#runs.has(sessionId) && !result);
          if (!unseen.reply) return unseen.facts;
          machine.confirmSend();
          const { seen, ...fields } = unseen.reply;
          const report = { ...this.#reportOf(machine, tree, result), ...session, ...fields };
          return [
            ...unseen.facts,
            { ...(await fingerprinted(replyFact(report, this.shared.config.stopTokens))), seen },
          ];
        }, true),
      );
      if (result && this.#runs.get(sessionId) === result) this.#runs.delete(sessionId);
      if (isDeleted) {
        this.#messageIds.forget(sessionId);
        await machine.log.erase();
        if (begin) return this.#follow(sessionId, true);
      }
      for (const happening of (wrote && unseen?.happenings) || []) machine.publish(happening);
      machine.advanceInBackground({ cause: 'change' });
      return machine.state;
    });
  }

  #askAgain(session: AgentSession): Promise<void> {
    return this.withMachine(session, async (machine) => {
      if (machine.state.paused || !machine.state.isSettled) return;
      await machine.decide(whenAskedAgain);
      await machine.advance();
    });
  }

  /** Ends a turn that the trigger waits for and the journal lacks. It is judged inside the write, as a post may come. */
  #abortUnstoredTurn(session: AgentSession): Promise<void> {
    return this.withMachine(session, async (machine) => {
      await machine.write(async ({ phase, seen }) => {
        const tree = await this.#loop.journals.readTree(session.sessionId);
        const isUnstored = phase.name === 'working' && tree.state.transitions === seen?.transitions && !dueWork(tree);
        return isUnstored ? [replyFact({ ...session, ...ABORTED }, this.shared.config.stopTokens)] : [];
      }, true);
      await machine.advance();
    });
  }

  /** The result of a run of this process has what the journal lacks: the parsed answer, and the error as it was thrown. */
  #reportOf(
    machine: SessionMachine,
    { state }: SessionTree,
    own: RunResult<unknown> | undefined,
  ): ReturnType<typeof reportOf> {
    const { ending, iterations, text } = state.run;
    const isSame = own?.reason === ending?.reason && own?.iterations === iterations;
    const result = own && isSame ? own : toResult(state, { ending: ending as Ending, output: text });
    let outcome: ReplyOutcome | undefined;
    try {
      outcome = checkOptions('driveLoop: outcomeOf', outcomeSchema, this.#options.outcomeOf?.(result));
    } catch (error) {
      machine.report(error);
    }
    return reportOf(result, outcome);
  }

  async #beforeRun(sessionId: string, { unattended }: RunMessage): ReturnType<BeforeRun> {
    const session = this.#driven(sessionId);
    if (!session) return undefined;
    if (!unattended) await this.withMachine(session, async (machine) => machine.withdraw());
    const trigger = await this.#follow(sessionId, true);
    return {
      route: { ...this.#service.route, agentId: session.agentId },
      budget: await this.#budget(unattended ? trigger : undefined),
    };
  }

  #budget(trigger: TriggerState | undefined): Promise<SharedBudget | undefined> {
    return budgetLeft(this.#loop.journals, this.shared.config.stopWhen, trigger);
  }

  async #postMessage({ agentId, sessionId }: AgentSession, { content, messageId: given }: RunMessage): Promise<void> {
    const { journals } = this.#loop;
    const trigger = await this.#follow(sessionId, true);
    const state = await journals.read(sessionId);
    const isMidWork = isUnderWay(state) || Boolean(state.posts?.messages.size) || trigger?.isSettled === false;
    const messageId = given ?? this.#messageIds.idFor(state, content, isMidWork);
    const terms = { budget: await this.#budget(undefined), route: { ...this.#service.route, agentId } };
    if (messageId !== undefined) await postMessage(journals, 'run', sessionId, { messageId, content, ...terms }, false);
    await this.#service.wake(sessionId);
  }

  /** A run that is under way takes the round's place: its end is the reply. */
  async #postRound({ agentId, sessionId, message, idempotencyKey: messageId }: RoundMessage): Promise<void> {
    const { journals } = this.#loop;
    const trigger = await this.#follow(sessionId);
    const state = await journals.read(sessionId);
    if (trigger?.open?.idempotencyKey === messageId && !isUnderWay(state)) {
      const round = {
        messageId,
        ...roundInput(state, message, this.#options.freshContext),
        budget: await this.#budget(trigger),
        route: { ...this.#service.route, agentId },
        follows: trigger.seen?.run,
      };
      await postMessage(journals, 'send', sessionId, round, false);
    }
    await this.#service.wake(sessionId);
  }

  async #owns({ state }: SessionTree, work: Work): Promise<boolean> {
    const session = this.#driven(state.sessionId);
    if (!session) return this.#isGuest;
    const trigger = await this.withMachine(session, async (machine) =>
      machine.state.length > 0 ? machine.state : machine.log.refresh(),
    ).catch(ifUnreadable);
    return isDriversWork(state, work, trigger, { agentId: session.agentId, isGuest: this.#isGuest });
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

/** Drives a loop with a trigger: the end of each run in a named session leads to that session's next round. */
export function driveLoop<Context, Output, Reason extends string>(
  loop: ExecutionLoop<Context, Output, Reason>,
  ...[options]: OptionsArgument<DriveOptions<NoInfer<Context>>, Context>
): LoopDriver {
  return new LoopDriver(loop as unknown as ExecutionLoop<unknown, unknown, string>, (options ?? {}) as DriveOptions);
}
