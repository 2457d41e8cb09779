import * as z from 'zod';
import type { LoopEvent } from '../loop/events.js';
import type { ExecutionLoop } from '../loop/execution-loop.js';
import type { RunResult } from '../loop/result.js';
import type { Run } from '../loop/run.js';
import { messageTask, type OptionsArgument, type RunInput, type RunOptions } from '../loop/task.js';
import { hasCode } from '../support/errors.js';
import { callback, checkOptions, identifier, misuse, objectWith } from '../support/options.js';
import { randomId } from '../support/random-id.js';
import { Scope } from '../support/scope.js';
import { AutonomousTrigger } from '../trigger/autonomous-trigger.js';
import type { RoundMessage, TriggerOptions } from '../trigger/options.js';
import { type AgentSession, OUTCOMES, type ReplyOutcome, ROUND_KEY_PREFIX } from '../trigger/records.js';
import { digest } from '../trigger/reply.js';
import type { TriggerStatus } from '../trigger/state.js';
import { Outbox } from './outbox.js';
import { reportOf } from './report.js';

/** Options of `driveLoop`: the trigger's, less its transport. `store` is by default the loop's, and `context` goes to its runs. */
export type DriveOptions<Context = unknown> = Omit<TriggerOptions, 'send' | 'resumeTurn' | 'unanswered'> &
  Pick<RunOptions<Context>, 'context'> & {
    /** The agent of every session, or of each; a session with none is not driven. Default `main`. */
    readonly agentId?: string | ((sessionId: string) => string | undefined) | undefined;
    /** Starts each round with an empty history. Default false. */
    readonly freshContext?: boolean | undefined;
    /** Your own reading of a run's result. With `undefined`, the standard one stands. */
    readonly outcomeOf?: ((result: RunResult<unknown>) => ReplyOutcome | undefined) | undefined;
  };

const optionsSchema = z.looseObject({
  agentId: z.union([identifier, callback], 'expected a non-empty string or a function').optional(),
  freshContext: z.boolean().optional(),
  outcomeOf: callback.optional(),
  send: z.undefined('the loop is the transport').optional(),
  resumeTurn: z.undefined('the loop resumes its own runs').optional(),
  unanswered: z.undefined('a loop always resumes its round').optional(),
});

const outcomeSchema = z.enum(OUTCOMES).optional();

/** A trigger whose transport is an `ExecutionLoop`. Make one with `driveLoop`. Its methods take a session's id too. */
export class LoopDriver extends AutonomousTrigger<string> {
  readonly #loop: ExecutionLoop<unknown, unknown, string>;
  readonly #options: DriveOptions;
  readonly #scope = new Scope();
  readonly #stopListening: (() => void)[];
  /** The runs that this driver asked for, until they end. */
  readonly #runs = new Map<Run<unknown>, AbortController>();
  /** The reply ids of each session's started runs. One that fails before its turn starts and ends inside another. */
  readonly #active = new Map<string, string[]>();
  /** Rounds that a user overtook while they waited for their turn. */
  readonly #withdrawn = new Set<string>();
  readonly #outbox = new Outbox(this.#scope);

  /** @internal */
  constructor(loop: ExecutionLoop<unknown, unknown, string>, options: DriveOptions) {
    checkOptions('driveLoop: loop', objectWith('an ExecutionLoop', 'start', 'startResume', 'on'), loop);
    checkOptions('driveLoop', optionsSchema, options);
    if (options.store && !loop.store) {
      throw misuse('driveLoop', 'store: the loop needs one too, or a restart would repeat what its runs have done');
    }
    const { agentId, freshContext, outcomeOf, context, ...rest } = options;
    super({
      ...rest,
      store: rest.store ?? loop.store,
      unanswered: 'resend',
      send: (round) => this.#send(round),
      resumeTurn: (call) => this.#resumeTurn(call),
    });
    this.#loop = loop;
    this.#options = options;
    this.#stopListening = [
      loop.on('start', (event) => this.#started(event)),
      loop.on('end', ({ result }) => this.#ended(result)),
      loop.addFollower({
        // The trigger's record comes first, so that it always knows of a run that a crash leaves behind.
        beforeRun: (sessionId) => this.#outbox.pending(sessionId),
        beforeDelete: (sessionId) => this.#drop(sessionId),
      }),
    ];
  }

  /**
   * Starts the driver, and resolves once the session is `idle`, `held` or `parked`. `message` is sent as a user's,
   * unless the session has had it. Without one, a new session begins with round 1, and a known one carries on.
   */
  async run(sessionId: string, message?: RunInput): Promise<TriggerStatus> {
    const session = this.sessionOf('run', checkOptions('run: sessionId', identifier, sessionId));
    if (message !== undefined) messageTask(message, {}); // refuses a bad one before anything is stored
    await this.start();
    const status = await this.status(session);
    if (message !== undefined) await this.#sendOnce(status, message);
    else if (status.reason === 'new') await this.resume(session);
    const settled = await this.settled(session);
    if (settled.reason !== 'paused') return settled;
    // A paused session counts as settled even while it answers.
    await Promise.allSettled(this.#runsOf(sessionId).map(([run]) => run.result));
    await this.#outbox.pending(sessionId);
    return this.settled(session);
  }

  /** Ends the driver's run in a session at once, as `user_interrupted`, or else its countdown. It idles until a user writes. */
  interrupt(sessionId: string): void {
    const runs = this.#runsOf(sessionId);
    for (const [, controller] of runs) controller.abort();
    const session = this.#driven(sessionId);
    if (!session || runs.length > 0 || this.#active.has(sessionId)) return;
    void this.#outbox.post(sessionId, () => this.agentEnded({ ...session, outcome: 'aborted' }));
  }

  /** Also suspends the driver's runs after their current iteration, and waits for that. `start()` will resume them. */
  override async close(): Promise<void> {
    this.#scope.abort(undefined);
    for (const stop of this.#stopListening) stop();
    const runs = [...this.#runs.keys()];
    for (const run of runs) run.suspend();
    await Promise.all([super.close(), Promise.allSettled(runs.map((run) => run.result))]);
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

  /** @internal Resumes the run, or reads how it ended while nobody was listening. */
  protected override async recoverTurn(session: AgentSession): Promise<void> {
    if (this.#scope.aborted || this.#active.has(session.sessionId)) return;
    try {
      await this.#resumeTurn(session);
    } catch (error) {
      if (!hasCode(error, 'unknown_session')) throw error;
      await this.agentEnded({ ...session, outcome: 'aborted' });
    }
  }

  #driven(sessionId: string): AgentSession | undefined {
    const { agentId: source = 'main' } = this.#options;
    const agentId = typeof source === 'function' ? source(sessionId) : source;
    return agentId === undefined ? undefined : { agentId, sessionId };
  }

  #runsOf(sessionId: string): [Run<unknown>, AbortController][] {
    return [...this.#runs].filter(([run]) => run.sessionId === sessionId);
  }

  /** A deleted session must not be begun again by its next round, nor by the end of a run that is under way. */
  async #drop(sessionId: string): Promise<void> {
    this.#active.delete(sessionId);
    this.#outbox.drop(sessionId);
    const session = this.#driven(sessionId);
    if (session) await this.forget(session);
  }

  #launch(begin: (options: RunOptions) => Run<unknown>): { run: Run<unknown>; controller: AbortController } {
    const controller = new AbortController();
    const run = begin({ context: this.#options.context, signal: controller.signal });
    const forget = (): void => void this.#runs.delete(run);
    this.#runs.set(run, controller);
    run.result.then(forget, forget);
    return { run, controller };
  }

  async #sendOnce({ agentId, sessionId, reason }: TriggerStatus, message: RunInput): Promise<void> {
    const messageId = `loopwright-message-${digest(JSON.stringify(message))}`;
    const entries = (await this.#loop.sessions.read(sessionId))?.entries;
    const isStored = entries?.some((entry) => entry.type === 'run' && entry.messageId === messageId);
    if (isStored && reason !== 'new') return;

    await this.userMessage({ agentId, sessionId });
    if (this.#scope.aborted) return;
    const { run } = this.#launch((options) => this.#loop.start(message, { ...options, sessionId, messageId }));
    const recorded = await recordedResult(run);
    if (recorded) await this.#reportIfAwaited({ agentId, sessionId }, recorded);
  }

  async #send({ agentId, sessionId, message, idempotencyKey: messageId, signal }: RoundMessage): Promise<void> {
    const messages = this.#options.freshContext ? [] : undefined;
    const { run, controller } = this.#launch((options) =>
      this.#loop.start(message, { ...options, sessionId, messageId, messages, unattended: true }),
    );
    const withdraw = (): void => {
      // On close the run is suspended instead, since an abort would record it as stopped by the user.
      if (this.#scope.aborted) return;
      this.#withdrawn.add(messageId);
      controller.abort();
    };
    signal.addEventListener('abort', withdraw);
    const recorded = await recordedResult(run, () => signal.removeEventListener('abort', withdraw));
    if (!this.#withdrawn.delete(messageId) && recorded) void this.#report({ agentId, sessionId }, messageId, recorded);
  }

  async #resumeTurn({ agentId, sessionId }: AgentSession): Promise<void> {
    const { run } = this.#launch((options) => this.#loop.startResume(sessionId, options));
    const recorded = await recordedResult(run);
    if (recorded) await this.#reportIfAwaited({ agentId, sessionId }, recorded);
  }

  /** A recorded result may be one that a listener has just reported, when the trigger has moved on from it. */
  async #reportIfAwaited(session: AgentSession, result: RunResult<unknown>): Promise<void> {
    const { phase } = await this.status(session);
    const isAwaited = phase === 'working' || phase === 'held' || phase === 'sent';
    if (isAwaited && !this.#active.has(session.sessionId)) await this.#report(session, randomId(), result);
  }

  #started({ sessionId, messageId, resumed, named, unattended }: LoopEvent & { type: 'start' }): void {
    const session = named && this.#driven(sessionId);
    if (!session) return;
    const isRound = messageId?.startsWith(ROUND_KEY_PREFIX) ?? false;
    const replyId = isRound ? (messageId as string) : randomId();
    this.#active.set(sessionId, [...(this.#active.get(sessionId) ?? []), replyId]);
    if (resumed) void this.#outbox.post(sessionId, () => this.#follow(session, replyId));
    else if (isRound) this.#outbox.drop(sessionId);
    else if (unattended) void this.#outbox.post(sessionId, () => this.agentStarted({ ...session, replyId }));
    else void this.#outbox.post(sessionId, () => this.userMessage(session));
  }

  /** A resumed run in a session that the trigger has never seen began with no name, so it is not driven. */
  async #follow(session: AgentSession, replyId: string): Promise<void> {
    const { reason } = await this.status(session);
    if (!this.#active.get(session.sessionId)?.includes(replyId)) return;
    if (reason === 'new') this.#active.delete(session.sessionId);
    else await this.agentStarted({ ...session, replyId });
  }

  #ended(result: RunResult<unknown>): void {
    const session = this.#driven(result.sessionId);
    const started = this.#active.get(result.sessionId);
    const replyId = started?.pop();
    if (!session || replyId === undefined) return;
    if (started?.length === 0) this.#active.delete(result.sessionId);
    if (!this.#withdrawn.has(replyId)) void this.#report(session, replyId, result);
  }

  #report(session: AgentSession, replyId: string, result: RunResult<unknown>): Promise<void> {
    let outcome: ReplyOutcome | undefined;
    try {
      outcome = checkOptions('driveLoop: outcomeOf', outcomeSchema, this.#options.outcomeOf?.(result));
    } catch (error) {
      this.emit({ ...session, type: 'trigger-error', error });
    }
    const report = reportOf(result, outcome);
    return this.#outbox.post(session.sessionId, () => this.agentEnded({ ...report, ...session, replyId }));
  }
}

/** Resolves to nothing once the run starts, or to the stored result of one that had nothing left to do. */
function recordedResult(run: Run<unknown>, onDecided?: () => void): Promise<RunResult<unknown> | undefined> {
  return new Promise<RunResult<unknown> | undefined>((resolve, reject) => {
    run.on('start', () => {
      onDecided?.();
      resolve(undefined);
    });
    run.result.finally(onDecided).then(resolve, reject);
  });
}

/** Drives a loop with a trigger: the end of each run in a named session leads to that session's next round. */
export function driveLoop<Context, Output, Reason extends string>(
  loop: ExecutionLoop<Context, Output, Reason>,
  ...[options]: OptionsArgument<DriveOptions<NoInfer<Context>>, Context>
): LoopDriver {
  return new LoopDriver(loop as unknown as ExecutionLoop<unknown, unknown, string>, (options ?? {}) as DriveOptions);
}
