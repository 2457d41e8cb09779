import * as z from 'zod/mini';
import { classifyError } from '../retry/classify.js';
import { gatherEvidence } from '../retry/evidence.js';
import { fileRefusal } from '../retry/file-refusal.js';
import { isControlSignal } from '../retry/local-errors.js';
import { paceAsPair, pacerOf } from '../retry/pacer.js';
import { RetryLaterError } from '../retry/retry-policy.js';
import { describeError, hasCode } from '../support/errors.js';
import { amount, callback, checkOptions } from '../support/options.js';
import type { Model, ModelCall, ModelReply, ModelRequest } from './model.js';
import { checkReply } from './reply.js';

/** Options of `fallback`. */
export interface FallbackOptions {
  /** How long a model that failed is passed over, unless its server asks for longer. Default 60,000. */
  readonly restMs?: number | undefined;
}

const argumentsSchema = z.strictObject({ primary: callback, backup: callback, restMs: z.optional(amount) });

/** The longest wait that a default `RetryPolicy` sits out, and how many attempts it makes. */
const SHORT_WAIT_MS = 60_000;
const USUAL_ATTEMPTS = 3;

/** These refuse one request, and say nothing about the model's health. */
const BAD_REQUEST: readonly unknown[] = [400, 422];

/** The requests that a model may have acted on before it failed. Nested fallbacks and retries share one object. */
const inDoubt = new WeakSet<ModelRequest>();

type Attempt = { readonly reply: ModelReply } | { readonly error: unknown };

/**
 * A model that turns to `backup` when `primary` fails, and then rests `primary` for a while. Nest it for a longer
 * chain. If both fail, it throws the error from which the run can best recover.
 *
 * A refusal of one request, such as a 400, starts no rest. If the backup fails too, the rest ends, and the other error
 * comes in a `retry` event. A rate-limited call turns to the backup at once, and waits for a turn only when both
 * refuse.
 */
export function fallback(primary: Model, backup: Model, options: FallbackOptions = {}): Model {
  const { restMs = 60_000 } = checkOptions('fallback', argumentsSchema, { ...options, primary, backup });
  let restLeftMs = countdown(0);
  /** The part of the rest that the primary's server asked for, and the error in which it did. */
  let wait: { readonly leftMs: () => number; readonly error?: unknown } = { leftMs: restLeftMs };
  /** Since the last reply of either model. */
  let backupFailures = 0;

  const rest = (error: unknown): void => {
    if (isAboutRequest(error)) return;
    const { retryAfterMs = 0 } = classifyError(error);
    wait = { leftMs: countdown(retryAfterMs), error };
    restLeftMs = countdown(Math.max(restMs, retryAfterMs));
  };
  /** With the backup down there is nothing to spare the primary for. */
  const endRest = (): void => {
    restLeftMs = wait.leftMs;
    backupFailures++;
  };
  const tryOne = async (isBackup: boolean, request: ModelRequest, call: ModelCall): Promise<Attempt> => {
    const member = isBackup ? backup : primary;
    const outcome = await attempt(member, request, call, isBackup ? endRest : rest);
    if ('reply' in outcome) {
      backupFailures = 0;
      // Runs that call the member directly then know that its limit lets requests through.
      pacerOf(member).noteAnswer(fallback, performance.now());
    }
    return outcome;
  };
  /** While the primary has a long wait, the backup is worth its retries. After those the run waits for the primary. */
  const isWorthRetry = (backupError: unknown): boolean =>
    backupFailures % USUAL_ATTEMPTS > 0 && isRetriedSoon(backupError);

  const model: Model = async (request, call) => {
    const isResting = restLeftMs() > 0;
    const first = await tryOne(isResting, request, call);
    if ('reply' in first) return first.reply;
    const waitMs = isResting ? wait.leftMs() : 0;
    if (waitMs > SHORT_WAIT_MS && isWorthRetry(first.error)) throw first.error;
    call.onRestart?.(first.error);
    if (waitMs > 0) throw new RetryLaterError(waitMs, wait.error);

    const second = await tryOne(!isResting, request, call);
    if ('reply' in second) return second.reply;
    restLeftMs = wait.leftMs;
    const [own, other] = isResting ? [second, first] : [first, second];
    const thrown = prefersPrimary(own.error, other.error, isWorthRetry(other.error)) ? own : other;
    if (thrown === second) throw second.error;
    call.onRestart?.(second.error);
    // Its usage has been counted, and would be again.
    throw Object(first.error).usage ? new Error(describeError(first.error), { cause: first.error }) : first.error;
  };
  // A call waits for its turn only once both refuse, and then at the rate that they take together.
  paceAsPair(model, primary, backup);
  return model;
}

/** The time left of `ms`, by whichever clock has gone further: the date can be set back, and the other stops in sleep. */
function countdown(ms: number): () => number {
  const [date, monotonic] = [Date.now(), performance.now()];
  return () => ms - Math.max(Date.now() - date, performance.now() - monotonic);
}

async function attempt(
  model: Model,
  request: ModelRequest,
  call: ModelCall,
  onFailure: (error: unknown) => void,
): Promise<Attempt> {
  const { signal } = call;
  // The loop aborts an attempt whose first model has used the budget up.
  signal.throwIfAborted();
  const fail = (error: unknown): void => {
    if (classifyError(error).outcomeUnknown) inDoubt.add(request);
    onFailure(error);
  };
  // A stalled or endless stream may never settle. The loop aborts the attempt, and its retry must go to the other one.
  const onAbort = (): void => {
    if (hasCode(signal.reason, 'timeout') || hasCode(signal.reason, 'invalid_reply')) fail(signal.reason);
  };
  signal.addEventListener('abort', onAbort);
  try {
    return { reply: checkReply(await model(inDoubt.has(request) ? { ...request, mayBeRepeat: true } : request, call)) };
  } catch (error) {
    if (signal.aborted || isControlSignal(gatherEvidence(error))) throw error;
    fail(error);
    return { error };
  } finally {
    signal.removeEventListener('abort', onAbort);
  }
}

function isAboutRequest(error: unknown): boolean {
  const { kind } = classifyError(error);
  if (kind === 'quota' || kind === 'rate-limit') return false;
  return (
    kind === 'context-overflow' || BAD_REQUEST.includes(gatherEvidence(error).statuses[0]) || !!fileRefusal(error, kind)
  );
}

/** Whether the run does at least as well on the primary's error as on the backup's. */
function prefersPrimary(primary: unknown, backup: unknown, mayRetryBackup: boolean): boolean {
  const { kind } = classifyError(primary);
  if (kind === 'context-overflow' || isRetriedSoon(primary) || fileRefusal(primary, kind)) return true;
  // A long wait pauses the run, which only a quick retry of the backup can better.
  if (kind === 'rate-limit' || kind === 'transient') return !mayRetryBackup;
  const other = classifyError(backup).kind;
  return kind === 'quota' && other === 'permanent' && !fileRefusal(backup, other);
}

function isRetriedSoon(error: unknown): boolean {
  const { kind, retryAfterMs = 0 } = classifyError(error);
  return (kind === 'transient' || kind === 'rate-limit') && retryAfterMs <= SHORT_WAIT_MS;
}
