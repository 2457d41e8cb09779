import { type Evidence, field, gatherEvidence } from './evidence.js';
import {
  BAD_GENERATION,
  BILLING,
  LIMIT_AND_REQUESTED,
  MISUSE,
  OVERFLOW,
  OVERLOAD,
  RATE_LIMIT,
  REFUSED,
  SERVER_FAULT,
} from './known-errors.js';
import { isControlSignal, isProgrammingError } from './local-errors.js';
import { isOutcomeUnknown, showsNoEffect } from './outcome.js';
import { resetTimeMs, waitHintMs } from './wait-hint.js';
import { says } from './wording.js';

/** What an error means for a retry. */
export interface Classification {
  /**
   * Only `transient` and `rate-limit` errors are retried.
   *
   * - `transient`: a 5xx, 408 or 409, an overload, a network failure, and anything not recognised.
   * - `rate-limit`: a 429, a spent allowance with a reset time, or a 403 with `retry-after` or no requests remaining.
   * - `quota`: a 402, spent credit or a spending cap.
   * - `context-overflow`: a prompt that is too long, a 413, or a request for more tokens than the whole rate limit.
   * - `permanent`: any other 4xx, a missing key, a bad option, a programming error such as a `TypeError`, or what
   *   frameworks such as LangGraph, Next.js and Temporal throw to pause or redirect work.
   */
  readonly kind: 'transient' | 'rate-limit' | 'quota' | 'context-overflow' | 'permanent';
  /**
   * How long the server asked us to wait. It is the first of `retry-after-ms`, `retry-after`, a hint in the body, and
   * the reset headers of a spent limit. Gemini's daily quota waits until midnight, Pacific time.
   */
  readonly retryAfterMs?: number | undefined;
  /**
   * The request may have been carried out all the same, as after a timeout or a reset connection. That includes an
   * abort, a killed child process, 408, 499, 500, 502 and 504, but not 503 or 529. Codes decide and words do not, so
   * keep the original as `cause` when you wrap an error.
   */
  readonly outcomeUnknown?: boolean | undefined;
}

type Kind = Classification['kind'];

/**
 * Reads an error from an SDK, `fetch` or a socket. One that it does not recognise is `transient`. Never throws.
 *
 * It reads the error, its causes and any response body. A code counts first, then known wording, then the status and
 * `x-should-retry`. For `fetch`, throw an error that has the `response`, or its `status` and `headers`.
 */
export function classifyError(error: unknown): Classification {
  const evidence = gatherEvidence(error);
  const kind = kindByCode(evidence) ?? kindByWording(evidence) ?? advisedKind(evidence);
  const outcomeUnknown = isOutcomeUnknown(evidence);
  const isRetried = kind === 'transient' || kind === 'rate-limit';
  const retryAfterMs = isRetried ? waitHintMs(evidence, kind === 'rate-limit') : undefined;
  return retryAfterMs === undefined ? { kind, outcomeUnknown } : { kind, retryAfterMs, outcomeUnknown };
}

/** Whether a `transient` error shows that a server is down or out of reach. One that is only unrecognised does not. */
export function isOutage(error: unknown): boolean {
  const evidence = gatherEvidence(error);
  const {
    codes,
    statuses: [status],
  } = evidence;
  if (matches(codes, OVERLOAD) || matches(codes, SERVER_FAULT)) return true;
  return status === undefined ? isOutcomeUnknown(evidence) || showsNoEffect(evidence) : status >= 500 || status === 408;
}

/** What a code settles, whatever the words, the status and the headers say. */
function kindByCode(evidence: Evidence): Kind | undefined {
  const { codes, statuses } = evidence;
  if (matches(codes, MISUSE) || isControlSignal(evidence) || isProgrammingError(evidence)) return 'permanent';
  if (matches(codes, BAD_GENERATION)) return 'transient';
  if (matches(codes, BILLING) || statuses[0] === 402) return spentKind(evidence);
  return matches(codes, OVERFLOW) ? 'context-overflow' : undefined;
}

/** For the servers that give a cause no code of its own. */
function kindByWording(evidence: Evidence): Kind | undefined {
  const { codes, messages } = evidence;
  const [status] = evidence.statuses;
  const isLimited = status === 429 || matches(codes, RATE_LIMIT);
  const isRefused = status === undefined ? isLimited || matches(codes, REFUSED) : status < 500;
  if (isRefused && says(messages, 'spent-credit')) return spentKind(evidence);
  if (isLimited) return messages.some(exceedsWholeLimit) ? 'context-overflow' : undefined;
  if (status === 413 || says(messages, 'overflow')) return 'context-overflow';
  if (says(messages, 'bad-generation')) return 'transient';
  return says(messages, 'unreadable-file') ? 'permanent' : undefined;
}

/** An allowance that says when it comes back can be waited for. */
function spentKind(evidence: Evidence): Kind {
  return resetTimeMs(evidence) === undefined ? 'quota' : 'rate-limit';
}

function advisedKind(evidence: Evidence): Kind {
  const kind = usualKind(evidence);
  const advice = evidence.headers.get('x-should-retry')?.toLowerCase();
  if (advice === 'false') return 'permanent';
  return advice === 'true' && kind === 'permanent' ? 'transient' : kind;
}

function usualKind({ codes, statuses: [status], headers, records }: Evidence): Kind {
  if (matches(codes, OVERLOAD)) return 'transient';
  if (matches(codes, RATE_LIMIT) || status === 429) return 'rate-limit';
  if (status === undefined) return matches(codes, REFUSED) ? 'permanent' : 'transient';
  // GitHub and others refuse with 403 when a rate limit is spent.
  if (status === 403 && (headers.get('x-ratelimit-remaining') === '0' || headers.has('retry-after')))
    return 'rate-limit';
  // The AI SDK's packages mark the statuses that are their own provider's way to say "try again".
  if ([...records].some((record) => field(record, 'isRetryable') === true)) return 'transient';
  return status >= 500 || status === 408 || status === 409 ? 'transient' : 'permanent';
}

/** One request asks for more tokens than a whole minute allows, so only a shorter prompt can pass. */
function exceedsWholeLimit(message: string): boolean {
  const [, limit, requested] = LIMIT_AND_REQUESTED.exec(message) ?? [];
  return Number(requested) > Number(limit);
}

function matches(texts: readonly string[], pattern: RegExp): boolean {
  return texts.some((text) => pattern.test(text));
}
