import * as z from 'zod';
import { classifyError } from '../retry/classify.js';
import { fileRefusal } from '../retry/file-refusal.js';
import { hasCode } from '../support/errors.js';
import { amount, callback, checkOptions } from '../support/options.js';
import type { Model } from './model.js';
import { checkReply } from './reply.js';

/** Options of `fallback`. */
export interface FallbackOptions {
  /** How long a model that failed is passed over, unless its server asks for longer. Default 60,000. */
  readonly restMs?: number | undefined;
}

const argumentsSchema = z.strictObject({ primary: callback, backup: callback, restMs: amount.optional() });

/**
 * A model that turns to `backup` when `primary` fails, and then rests `primary` for a while. Nest it for a longer
 * chain. If both fail, the backup's error is thrown.
 */
export function fallback(primary: Model, backup: Model, options: FallbackOptions = {}): Model {
  const { restMs = 60_000 } = checkOptions('fallback', argumentsSchema, { ...options, primary, backup });
  let restUntil = 0;
  /** The part of the rest that the primary's server asked for. */
  let notBefore = 0;
  const rest = (error: unknown): void => {
    const { kind, retryAfterMs = 0 } = classifyError(error);
    // One session's oversized prompt or bad file says nothing about the model's health.
    if (kind === 'context-overflow' || fileRefusal(error, kind)) return;
    notBefore = Date.now() + retryAfterMs;
    restUntil = Math.max(Date.now() + restMs, notBefore);
  };

  return async (request, call) => {
    const { signal } = call;
    if (Date.now() >= restUntil) {
      // A stalled model may never settle. The loop aborts the attempt, and its retry must find the model resting.
      const onAbort = (): void => void (hasCode(signal.reason, 'timeout') && rest(signal.reason));
      signal.addEventListener('abort', onAbort);
      try {
        return checkReply(await primary(request, call));
      } catch (error) {
        if (signal.aborted) throw error;
        rest(error);
        call.onRestart?.(error);
      } finally {
        signal.removeEventListener('abort', onAbort);
      }
    }
    try {
      return await backup(request, call);
    } catch (error) {
      // With both down there is nothing to spare the primary for: the retry tries it again, if it may.
      if (!signal.aborted) restUntil = notBefore;
      throw error;
    }
  };
}
