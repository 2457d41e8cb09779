import * as z from 'zod/mini';
import type { AgentSession } from '../journal/keys.js';
import type { Entry } from '../journal/store.js';
import { NO_USAGE, type Usage } from '../model/usage.js';
import { LoopwrightError, newerFormat } from '../support/errors.js';
import { fnv1a } from '../support/hash.js';
import type { Json } from '../support/json.js';
import { describeIssues, safeParse } from '../support/options.js';
import { printable } from '../support/text.js';

export const RECORD_VERSION = 2;

/** What every round's `idempotencyKey` begins with, so that a host can tell the trigger's messages from a user's. */
export const ROUND_KEY_PREFIX = 'loopwright-round-';

export const OUTCOMES = ['ok', 'failed', 'aborted', 'unfinished', 'paused', 'halted'] as const;

/**
 * How the agent's turn ended.
 *
 * - `ok`: the next round follows, unless the reply is blank or ends in a stop token.
 * - `failed`: the next round follows, and this one counts towards `failedRounds`.
 * - `unfinished`: a limit cut it short, so the next round follows, text or no text.
 * - `aborted`: the session idles until a user writes.
 * - `paused`: it will go on, and end again under the same `replyId`.
 * - `halted`: it must not go on, so the session parks.
 */
export type ReplyOutcome = (typeof OUTCOMES)[number];

/** How far a driver has followed its session's journal. */
export interface Seen {
  readonly epoch: string;
  readonly run: number;
  readonly transitions: number;
  /** The session's usage, as far as it has been counted. */
  readonly usage: Usage;
}

/** Something that happened to a session. `docs/reference/formats.md` describes each kind. */
export type Fact = Change & { readonly seen?: Seen | undefined };

type Change =
  | { readonly type: 'user' | 'pause' | 'resend' | 'follow' }
  | { readonly type: 'resume'; readonly resetBudget?: boolean | undefined }
  | { readonly type: 'stopped'; readonly nudges?: readonly string[] | undefined }
  | { readonly type: 'started'; readonly replyId?: string | undefined }
  | {
      readonly type: 'reply';
      readonly replyId: string;
      readonly outcome: ReplyOutcome;
      readonly text: string;
      readonly fingerprint: string;
      readonly usage: Usage;
      readonly stopToken?: string | undefined;
      readonly reason?: string | undefined;
      readonly detail?: string | undefined;
      readonly resumeAt?: number | undefined;
      /** How long the round took, less any time that the machine slept, if the process that sent it saw it end. */
      readonly ms?: number | undefined;
    }
  | { readonly type: 'usage'; readonly usage: Usage }
  | { readonly type: 'finding'; readonly name: string; readonly step: number; readonly value: Json }
  | { readonly type: 'aside'; readonly replyId: string; readonly usage: Usage }
  | { readonly type: 'countdown'; readonly dueAt: number; readonly nudges: readonly string[] }
  | { readonly type: 'round'; readonly message: string }
  | { readonly type: 'send-failed'; readonly detail: string; readonly resumeAt?: number | undefined }
  | { readonly type: 'idle' | 'held' | 'parked'; readonly reason: string; readonly detail: string };

/** A reply's `fingerprint` as every format stores it, so that it can be compared with an old one: length and FNV-1a. */
export function storedFingerprint(text: string): string {
  return `${text.length}-${fnv1a(text).toString(16)}`;
}

export type ReplyFact = Extract<Change, { type: 'reply' }>;

/** A fact as it is stored: with its time, and the writer that won its place. */
export type TriggerRecord = Entry & Fact & { readonly at: number; readonly by: string };

function buildSchema(): z.ZodMiniType<TriggerRecord> {
  const text = z.string();
  const figure = z.number().check(z.minimum(0));
  const usage = z.object(
    Object.fromEntries(Object.keys(NO_USAGE).map((key) => [key, figure])),
  ) as unknown as z.ZodMiniType<Usage>;
  const seen = z.optional(z.object({ epoch: text, run: figure, transitions: figure, usage }));
  const common = z.object({ v: z.literal([1, RECORD_VERSION]), epoch: text, at: figure, by: text, seen });
  return z.discriminatedUnion('type', [
    z.extend(common, { type: z.literal(['user', 'pause', 'resend', 'follow']) }),
    z.extend(common, { type: z.literal('resume'), resetBudget: z.optional(z.boolean()) }),
    z.extend(common, { type: z.literal('stopped'), nudges: z.optional(z.array(text)) }),
    z.extend(common, { type: z.literal('started'), replyId: z.optional(text) }),
    z.extend(common, {
      type: z.literal('reply'),
      replyId: text,
      outcome: z.enum(OUTCOMES),
      text,
      fingerprint: text,
      usage,
      stopToken: z.optional(text),
      reason: z.optional(text),
      detail: z.optional(text),
      resumeAt: z.optional(figure),
      ms: z.optional(figure),
    }),
    z.extend(common, { type: z.literal('usage'), usage }),
    z.extend(common, { type: z.literal('finding'), name: text, step: figure, value: z.custom<Json>() }),
    z.extend(common, { type: z.literal('aside'), replyId: text, usage }),
    z.extend(common, { type: z.literal('countdown'), dueAt: figure, nudges: z.array(text) }),
    z.extend(common, { type: z.literal('round'), message: text }),
    z.extend(common, { type: z.literal('send-failed'), detail: text, resumeAt: z.optional(figure) }),
    z.extend(common, { type: z.literal(['idle', 'held', 'parked']), reason: text, detail: text }),
  ]);
}

let schema: z.ZodMiniType<TriggerRecord> | undefined;

/** Checks a record that came from a store, and is to follow `position` records of the given epoch. */
export function parseRecord(entry: Entry, session: AgentSession, position: number, epoch: string): TriggerRecord {
  schema ??= buildSchema();
  const parsed = safeParse(schema, entry);
  if (parsed.success && (position === 0 || entry.epoch === epoch)) return parsed.data;

  const subject = `The trigger's journal of "${printable(session.sessionId)}" (agent "${printable(session.agentId)}")`;
  if (entry?.v > RECORD_VERSION) throw newerFormat(subject, entry.v, RECORD_VERSION);
  const problem = parsed.success ? 'it belongs to another journal' : describeIssues(parsed.error.issues);
  throw new LoopwrightError('damaged_journal', `${subject} is damaged at entry ${position}: ${problem}`);
}
