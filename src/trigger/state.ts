import type { AgentSession } from '../journal/keys.js';
import type { Folded } from '../journal/log.js';
import type { Entry } from '../journal/store.js';
import { addUsage, NO_USAGE, type Usage } from '../model/usage.js';
import { type Answer, Answers } from '../stop/answers.js';
import { type SavedConditions, StopMonitor } from '../stop/monitor.js';
import type { Round, RoundCondition, RoundsView } from './conditions.js';
import { parseRecord, type ReplyFact, ROUND_KEY_PREFIX, type Seen, type TriggerRecord } from './records.js';
import type { Phase, TriggerStatus } from './status.js';

/** How many of the host's reply ids are remembered. A round's own key is recognised however old it is. */
const REMEMBERED_REPLIES = 64;

/** A round whose intent is stored, and whose reply has not come. */
interface OpenRound {
  readonly round: number;
  readonly message: string;
  readonly idempotencyKey: string;
  resends: number;
}

/** A trigger's state as plain JSON. */
export interface SavedTrigger {
  readonly own: object;
  readonly answers: Answer[];
  readonly conditions: SavedConditions;
  readonly replyIds: string[];
  readonly elapsedMs: number;
  readonly fingerprint: string | undefined;
  readonly serial: number;
  readonly overtaken: 'next-reply' | 'last-reply' | undefined;
}

const PAUSED: Phase = { name: 'parked', reason: 'paused', detail: 'Paused until it is resumed' };

/** All that is known of a session: the fold over its records. Its size does not grow with them. */
export class TriggerState implements Folded<TriggerRecord> {
  readonly session: AgentSession;
  epoch = '';
  length = 0;
  phase: Phase = { name: 'idle', reason: 'new', detail: 'Nothing has happened yet' };
  /** `pause()` was called. The phase still follows the agent, but nothing is decided or sent. */
  paused = false;
  open: OpenRound | undefined;
  /** What the next new message must carry. */
  nudges: readonly string[] = [];
  /** The time before which a server asked not to be called. */
  notBefore = 0;
  /** A turn waits for `notBefore`, to be resumed. */
  interrupted = false;
  /** When the phase began. */
  since = 0;
  seen: Seen | undefined;

  rounds = 0;
  usage: Usage = NO_USAGE;
  last: Round | undefined;
  /** How many rounds have ever finished, and what conditions have found out since the counts were reset. */
  steps = 0;
  answers = new Answers();
  monitor: StopMonitor<string, RoundsView, Round>;

  readonly #conditions: readonly RoundCondition[];
  #replyIds = new Set<string>();
  #elapsedMs = 0;
  #fingerprint: string | undefined;
  /** Rounds ever begun, which numbers their keys. */
  #serial = 0;
  /** A user wrote during a round, so two replies may come, and the first must not silence the second. */
  #overtaken: SavedTrigger['overtaken'];

  constructor(session: AgentSession, conditions: readonly RoundCondition[]) {
    this.session = session;
    this.#conditions = conditions;
    this.monitor = new StopMonitor(conditions);
  }

  /** Whether this turn must leave the session as it is, for a user to set going. An open round may be answered. */
  awaitsUser(replyId: string | undefined): boolean {
    const { phase } = this;
    if (phase.name === 'parked') {
      return !this.open || (phase.reason !== 'unanswered' && replyId !== this.open.idempotencyKey);
    }
    const ended = phase.name === 'idle' && (phase.reason === 'stop_token' || phase.reason === 'aborted');
    return ended && this.#overtaken !== 'last-reply';
  }

  /** Whether this reply was counted before, or answers a round that a later round or turn has replaced. */
  hasSeen(replyId: string): boolean {
    const prefix = this.#keyPrefix;
    const lastReplaced = this.#overtaken === 'last-reply' ? this.#serial : this.#serial - 1;
    return this.#replyIds.has(replyId) || (replyId.startsWith(prefix) && +replyId.slice(prefix.length) <= lastReplaced);
  }

  /** The time spent on rounds and countdowns. What lies past a countdown's end was spent dead or paused. */
  elapsedMs(now: number): number {
    const { phase } = this;
    const counting = phase.name === 'countdown' && !this.interrupted;
    return this.#elapsedMs + (counting ? Math.max(0, Math.min(now, phase.dueAt) - this.since) : 0);
  }

  /** Whether a round is out, or a stop token is being checked. No turn on the side may take either's place. */
  get awaitsVerdict(): boolean {
    const { phase } = this;
    return phase.name === 'sent' || (phase.name === 'deciding' && phase.reply?.stopToken !== undefined);
  }

  /** Whether nothing more happens until a person acts. */
  get isSettled(): boolean {
    return this.paused || ['idle', 'held', 'parked'].includes(this.phase.name);
  }

  get status(): TriggerStatus {
    const { agentId, sessionId } = this.session;
    const phase = this.paused ? PAUSED : this.phase;
    const { reason, detail, dueAt } = phase as Partial<TriggerStatus>;
    const { rounds, usage, last } = this;
    const elapsedMs = this.elapsedMs(Date.now());
    return { agentId, sessionId, phase: phase.name, reason, detail, dueAt, rounds, usage, elapsedMs, last };
  }

  replay(entries: readonly Entry[]): void {
    for (const entry of entries) this.add(parseRecord(entry, this.session, this.length, this.epoch));
  }

  add(record: TriggerRecord): void {
    this.seen = record.seen ?? this.seen;
    this.epoch = record.epoch;
    this.length++;
    const elapsedMs = this.elapsedMs(record.at);
    const phase = this.#phaseAfter(record);
    if (phase !== this.phase) {
      const answered = this.phase.name === 'sent' && phase.name === 'deciding';
      const tookMs = (record.type === 'reply' ? record.ms : undefined) ?? Math.max(0, record.at - this.since);
      this.#elapsedMs = elapsedMs + (answered ? tookMs : 0);
      this.phase = phase;
      this.since = record.at;
    }
    if (record.type === 'user' || record.type === 'resume') this.#resetCounts();
    // In format 1, every `resume` refilled the budget.
    if (record.type === 'user' || (record.type === 'resume' && (record.resetBudget || record.v === 1)))
      this.usage = NO_USAGE;
  }

  save(): SavedTrigger {
    const { session: _, answers, monitor, ...own } = this;
    return {
      own,
      answers: answers.list(),
      conditions: monitor.save(),
      replyIds: [...this.#replyIds],
      elapsedMs: this.#elapsedMs,
      fingerprint: this.#fingerprint,
      serial: this.#serial,
      overtaken: this.#overtaken,
    };
  }

  /** `undefined` if there is a condition whose state is not saved, and which has rounds to be given. */
  restore(saved: SavedTrigger): this | undefined {
    Object.assign(this, saved.own);
    Object.freeze(this.last);
    this.answers.restore(saved.answers);
    this.#replyIds = new Set(saved.replyIds);
    this.#elapsedMs = saved.elapsedMs;
    this.#fingerprint = saved.fingerprint;
    this.#serial = saved.serial;
    this.#overtaken = saved.overtaken;
    return !this.last || this.monitor.restore(saved.conditions) ? this : undefined;
  }

  get #keyPrefix(): string {
    return `${ROUND_KEY_PREFIX}${this.epoch}-`;
  }

  #phaseAfter(record: TriggerRecord): Phase {
    switch (record.type) {
      case 'user':
        if (this.phase.name === 'sent' && !record.seen) this.#overtaken = 'next-reply';
        else if (this.#overtaken === 'last-reply') this.#overtaken = undefined;
        this.#closeRound();
        return { name: 'working' };
      case 'started':
        if (record.replyId !== undefined) this.#replyIds.delete(record.replyId);
        return { name: 'working' };
      case 'aside':
        this.#count(record);
        return this.phase;
      case 'usage':
        this.usage = addUsage(this.usage, record.usage);
        return this.phase;
      case 'finding':
        this.answers.set(record.name, record.step, record.value);
        return this.phase;
      case 'follow':
        return this.phase;
      case 'pause':
        this.paused = true;
        return this.phase;
      case 'resume':
        return this.#resume(record.at);
      case 'reply':
        return this.#reply(record);
      case 'countdown':
        this.nudges = record.nudges;
        return { name: 'countdown', dueAt: record.dueAt };
      case 'round':
        this.#closeRound();
        this.#overtaken = undefined;
        this.open = {
          round: ++this.rounds,
          message: record.message,
          idempotencyKey: this.#keyPrefix + ++this.#serial,
          resends: 0,
        };
        return { name: 'sent', by: record.by };
      case 'resend':
        if (this.open) this.open.resends++;
        return { name: 'sent', by: record.by };
      case 'send-failed':
        this.notBefore = record.resumeAt ?? 0;
        this.#step({ outcome: 'failed', text: '', detail: record.detail, progressed: false });
        return { name: 'deciding', reply: undefined, by: record.by };
      case 'stopped':
        this.nudges = record.nudges ?? this.nudges;
        return { name: 'stopped' };
      default:
        return { name: record.type, reason: record.reason, detail: record.detail };
    }
  }

  #resume(at: number): Phase {
    const { phase } = this;
    this.paused = false;
    if (this.open) this.open.resends = 0;
    // A turn is under way, and its end will start the next countdown.
    const isPausing = phase.name === 'deciding' && phase.reply?.outcome === 'paused';
    if (phase.name === 'sent' || phase.name === 'held' || isPausing) return phase;
    return { name: 'countdown', dueAt: Math.max(at, this.notBefore) };
  }

  #reply(reply: ReplyFact & TriggerRecord): Phase {
    const { outcome, text, detail, fingerprint, resumeAt } = reply;
    if (outcome === 'paused') {
      this.interrupted = resumeAt !== undefined;
      if (this.open) this.open.resends = 0;
    } else {
      this.#closeRound();
      this.#overtaken = this.#overtaken === 'next-reply' ? 'last-reply' : undefined;
      this.#count(reply);
      const progressed = outcome !== 'failed' && fingerprint !== this.#fingerprint;
      if (progressed) this.#fingerprint = fingerprint;
      this.#step({ outcome, text, detail, progressed });
    }
    this.notBefore = resumeAt ?? 0;
    return { name: 'deciding', reply, by: reply.by };
  }

  #count({ replyId, usage }: Pick<ReplyFact, 'replyId' | 'usage'>): void {
    this.#replyIds.add(replyId);
    if (this.#replyIds.size > REMEMBERED_REPLIES) this.#replyIds.delete(this.#replyIds.keys().next().value as string);
    this.usage = addUsage(this.usage, usage);
  }

  #step(round: Omit<Round, 'round'>): void {
    this.last = Object.freeze({ round: this.rounds, ...round });
    this.steps++;
    this.monitor.step(this.last);
  }

  #closeRound(): void {
    this.open = undefined;
    this.interrupted = false;
    this.notBefore = 0;
    this.nudges = [];
  }

  #resetCounts(): void {
    this.rounds = 0;
    this.last = undefined;
    this.answers = new Answers();
    this.monitor = new StopMonitor(this.#conditions);
    this.#elapsedMs = 0;
    this.#fingerprint = undefined;
  }
}
