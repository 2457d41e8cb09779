import * as z from 'zod/mini';
import type { AgentSession } from '../journal/keys.js';
import { addUsage, NO_USAGE, readUsage, type UsageReport } from '../model/usage.js';
import { canonicalJson, toJson } from '../support/json.js';
import { identifier } from '../support/options.js';
import { randomId } from '../support/random-id.js';
import { redact } from '../support/redact.js';
import { clip } from '../support/text.js';
import { OUTCOMES, type ReplyFact, type ReplyOutcome, storedFingerprint } from './records.js';
import { findStopToken } from './stop-token.js';

/** The end of an agent's turn, as the host reports it. */
export interface AgentReply extends AgentSession {
  /**
   * The same for every report of one turn. Best is the round's `idempotencyKey`. Without one, each report counts. The
   * trigger remembers the last 64, and every round's key.
   */
  readonly replyId?: string | undefined;
  readonly text?: string | undefined;
  /** Default `ok`. It is read before the text. */
  readonly outcome?: ReplyOutcome | undefined;
  /** The whole turn's usage. That of a `paused` report is not counted, since the turn will end again. */
  readonly usage?: UsageReport | undefined;
  /** The turn's tool calls, in any JSON form. Leave out their ids, or every round will look like progress. */
  readonly calls?: readonly unknown[] | undefined;
  /** Text that changes when the work advances. Default: the `fingerprint` option, else `text` and `calls`. */
  readonly fingerprint?: string | undefined;
  /** A name for why the turn is `paused` or `halted`, which becomes the session's `reason`. */
  readonly reason?: string | undefined;
  readonly detail?: string | undefined;
  /** Nothing is sent before this time, in milliseconds since 1970. A `paused` turn is resumed at it. */
  readonly resumeAt?: number | undefined;
  /** The turn answers no round, as one that a subagent's result began. It then leaves a round to its own reply. */
  readonly aside?: boolean | undefined;
}

/** Other keys are let through, so that an event or a status can be passed as it is. */
export const sessionSchema = z.object(
  { agentId: identifier, sessionId: identifier },
  'expected { agentId, sessionId }',
);

export const startSchema = z.extend(sessionSchema, { replyId: z.optional(identifier) });

export const replySchema = z.strictObject({
  ...startSchema.shape,
  text: z.optional(z.string()),
  outcome: z.optional(z.enum(OUTCOMES)),
  usage: z.optional(
    z.partial(
      z.looseObject({ unmeasuredReplies: z.int().check(z.minimum(0)), unpricedReplies: z.int().check(z.minimum(0)) }),
    ),
  ),
  calls: z.optional(z.array(z.unknown())),
  fingerprint: z.optional(z.string()),
  reason: z.optional(identifier),
  detail: z.optional(z.string()),
  resumeAt: z.optional(z.number().check(z.minimum(0))),
  aside: z.optional(z.boolean()),
});

const MAX_TEXT_CHARS = 2000;

/** Text of any length and origin, made fit to be stored. */
export function storable(text: string): string {
  return clip(redact(text), MAX_TEXT_CHARS).toWellFormed();
}

export function replyFact(reply: AgentReply, stopTokens: readonly string[]): ReplyFact {
  const { replyId = randomId(), outcome = 'ok', usage, calls = [], reason, detail, resumeAt } = reply;
  const text = reply.text?.trim() ?? '';
  const { unmeasuredReplies, unpricedReplies } = usage ?? {};
  // A turn that failed often has no usage to report, which must not read as a budget that cannot be measured.
  const spentNothing = outcome === 'failed' && !usage;
  return {
    type: 'reply',
    replyId,
    outcome,
    text: storable(text),
    fingerprint: storedFingerprint(reply.fingerprint ?? canonicalJson(toJson([text, calls]))),
    usage: spentNothing ? NO_USAGE : addUsage(NO_USAGE, { ...readUsage(usage), unmeasuredReplies, unpricedReplies }),
    stopToken: outcome === 'ok' ? findStopToken(reply.text ?? '', stopTokens) : undefined,
    reason,
    detail: detail && storable(detail),
    resumeAt,
  };
}
