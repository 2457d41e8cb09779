import * as z from 'zod/mini';
import type { AgentSession } from '../journal/keys.js';
import { type CheckpointStore, storeOption } from '../journal/store.js';
import { policyOption, RetryPolicy } from '../retry/retry-policy.js';
import { checkOver, conditionsOption } from '../stop/condition.js';
import { withDefaults } from '../stop/monitor.js';
import { isObject } from '../support/json.js';
import { callback, checkOptions, objectWith, text, timeLimit } from '../support/options.js';
import type { Awaitable } from '../support/scope.js';
import { failedRounds, maxRounds, noProgress, type RoundCondition, type RoundsView } from './conditions.js';
import { isShared, TimerScheduler, type TriggerScheduler } from './scheduler.js';
import type { StopFlag } from './stop-flag.js';

/** What a message function is told. */
export interface MessageCall extends RoundsView {
  /** The round that the message begins, from 1. */
  readonly round: number;
}

/** What the trigger sends. A function that gives no text idles the session until its next reply. */
export type TriggerMessage = string | ((call: MessageCall) => Awaitable<string | undefined>);

/** A session, for one call to the host. */
export interface SessionCall extends AgentSession {
  readonly signal: AbortSignal;
}

/** One attempt to send a round. `signal` aborts when a user writes first, and on `close()`. */
export interface RoundMessage extends SessionCall {
  readonly message: string;
  /** Counts from 1 after each user's message. */
  readonly round: number;
  /** Unique to the round, and the same, as `message` is, whenever it is sent again. */
  readonly idempotencyKey: string;
}

/** Options of an `AutonomousTrigger`. */
export interface TriggerOptions {
  /** The host's transport. It may resolve before or after the reply is reported. */
  readonly send: (round: RoundMessage) => unknown;
  /**
   * The wait between a reply and the next message. Default 30,000. A clock that is set back does not stretch it, and
   * it ends at once if the machine has slept past it.
   */
  readonly delayMs?: number | undefined;
  /** For an agent with no entry in `agents`. With neither, that agent does not loop. */
  readonly defaultMessage?: TriggerMessage | undefined;
  /** Each agent's own message, by `agentId`. */
  readonly agents?: { readonly [agentId: string]: TriggerMessage } | undefined;
  /** While it is set, no round is sent. See `stopFiles`. */
  readonly stopFlag?: StopFlag | undefined;
  /**
   * Adds to `maxRounds(100)`, `failedRounds(3)` and `noProgress(3)`. One of the same name replaces its default.
   * `Infinity` lifts a limit. Every count, a budget included, starts again when a user writes. A condition that throws
   * parks the session.
   */
  readonly stopWhen?: readonly RoundCondition[] | undefined;
  /**
   * Words that idle the session, alone on a reply's last line. Default `DONE` and `HEARTBEAT_OK`. A token must have
   * the same letter case, and stand outside any code fence. It may be bold, in a code span, or followed by a full
   * stop. One such as `<promise>COMPLETE</promise>` may stand anywhere in that line.
   */
  readonly stopTokens?: readonly string[] | undefined;
  /**
   * Checks a reply that ends in a stop token. `false` or a text rejects it, and the text joins the next message. A
   * thrown error rejects it too.
   */
  readonly verify?: ((view: RoundsView) => Awaitable<boolean | string | undefined>) | undefined;
  /**
   * Text that changes when the work advances, such as a commit id. With `undefined`, the reply itself is compared. It
   * runs while the reply is being stored, so it must not wait for a method of the trigger.
   */
  readonly fingerprint?: ((call: SessionCall) => Awaitable<string | undefined>) | undefined;
  /** Keeps countdowns and counts across restarts. Replicas may share it. Default: this process's memory. */
  readonly store?: CheckpointStore | undefined;
  /**
   * Retries a `send` whose error shows that nothing happened, or any with `unanswered: 'resend'`. Default `new
   * RetryPolicy()`. When the retries run out, that is a failed round, and the same text is sent under the same key
   * after `delayMs`.
   */
  readonly retry?: RetryPolicy | undefined;
  /**
   * Default: timers in this process. With a shared scheduler, any replica takes over from a dead one within a minute.
   */
  readonly scheduler?: TriggerScheduler | undefined;
  /**
   * What becomes of a round whose reply is lost. `resend` needs a transport that honours the key. Default `park`. A
   * late reply sets a parked session going again. A round is resent up to 10 times.
   */
  readonly unanswered?: 'park' | 'resend' | undefined;
  /**
   * How long after its sending a round's reply is lost. With `Infinity`, it is lost when `start()` finds none. Default
   * `Infinity`, or an hour with a shared scheduler. Replicas that share a store and no scheduler need one above the
   * longest round, or a replica that starts takes the others' rounds as lost.
   */
  readonly replyTimeoutMs?: number | undefined;
  /** Continues a turn that was `paused` until `resumeAt`. Without it, the next round is sent at that time. */
  readonly resumeTurn?: ((call: SessionCall) => unknown) | undefined;
  /** The time limit of a message function, `verify`, `fingerprint` and the conditions. Default 600,000. */
  readonly hookTimeoutMs?: number | undefined;
}

const message = z.union([text, callback], 'expected text that is not blank, or a function');

const optionsSchema = z.strictObject({
  send: callback,
  delayMs: z.optional(z.number().check(z.minimum(0))),
  defaultMessage: z.optional(message),
  agents: z.optional(z.custom((value) => isObject(value) && !(value instanceof Map), 'expected a plain object')),
  stopFlag: z.optional(objectWith('a StopFlag, such as stopFiles(dir)', 'isSet')),
  stopWhen: z.optional(conditionsOption),
  stopTokens: z.optional(
    z.array(z.string().check(z.regex(/^\S(.*\S)?$/, 'expected one line, with no space around it'))),
  ),
  verify: z.optional(callback),
  fingerprint: z.optional(callback),
  store: z.optional(storeOption),
  retry: z.optional(policyOption),
  scheduler: z.optional(objectWith('a TriggerScheduler', 'start', 'schedule', 'close')),
  unanswered: z.optional(z.enum(['park', 'resend'])),
  replyTimeoutMs: z.optional(timeLimit),
  resumeTurn: z.optional(callback),
  // A driver's option, which a workspace gives to either. A transport of your own reports each outcome itself.
  outcomeOf: z.optional(callback),
  hookTimeoutMs: z.optional(timeLimit),
});

type Defaulted = 'delayMs' | 'stopWhen' | 'stopTokens' | 'retry' | 'scheduler' | 'replyTimeoutMs' | 'hookTimeoutMs';

export type TriggerConfig = TriggerOptions & { readonly [Key in Defaulted]-?: NonNullable<TriggerOptions[Key]> } & {
  messageFor(agentId: string): TriggerMessage | undefined;
};

export function configure(options: TriggerOptions): TriggerConfig {
  checkOptions('AutonomousTrigger', optionsSchema, options);
  checkOver('AutonomousTrigger: stopWhen', 'rounds', options.stopWhen ?? []);
  const agents = new Map(Object.entries(options.agents ?? {}));
  for (const [agentId, own] of agents) checkOptions(`AutonomousTrigger: agents.${agentId}`, message, own);
  return {
    ...options,
    delayMs: options.delayMs ?? 30_000,
    stopWhen: withDefaults(options.stopWhen ?? [], [maxRounds(100), failedRounds(3), noProgress(3)]),
    stopTokens: options.stopTokens ?? ['DONE', 'HEARTBEAT_OK'],
    retry: options.retry ?? new RetryPolicy(),
    scheduler: options.scheduler ?? new TimerScheduler(),
    replyTimeoutMs: options.replyTimeoutMs ?? (isShared(options.scheduler) ? 3_600_000 : Infinity),
    hookTimeoutMs: options.hookTimeoutMs ?? 600_000,
    messageFor: (agentId) => agents.get(agentId) ?? options.defaultMessage,
  };
}
