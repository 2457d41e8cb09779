import type { Ending } from '../journal/ending.js';
import { isOutage } from '../retry/classify.js';
import { describeError } from '../support/errors.js';
import { clip } from '../support/text.js';
import type { ActiveRun } from './active-run.js';

export const DEFAULT_OUTAGE_MS = 3_600_000;

/** Each wait is half as long as the outage has been so far, within these. */
const WAIT_MS = { least: 2000, most: 120_000 };
const MAX_MESSAGE_CHARS = 500;

/**
 * If `error` shows an outage that the run may still wait out, this is how long it has lasted. The time since the call
 * began to fail, at `since`, then counts towards that, and not as working time.
 */
export function noteOutage(run: ActiveRun, error: unknown, since: number): number | undefined {
  const now = performance.now();
  const soFarMs = (run.state.outageMs ?? 0) + now - since;
  if (soFarMs >= run.outageMs || run.state.run.wrapUp) return undefined;
  const { kind } = run.config.modelRetry.classify(error);
  if (kind !== 'rate-limit' && !(kind === 'transient' && isOutage(error))) return undefined;
  run.clock.discount(since, now);
  return soFarMs;
}

/** The pause that waits out a provider's outage, if that is what `error` shows and something will take the run up again. */
export function outagePause(run: ActiveRun, error: unknown, since: number): Ending | undefined {
  const soFarMs = noteOutage(run, error, since);
  if (soFarMs === undefined) return undefined;
  const plannedMs = Math.min(Math.max(soFarMs / 2, WAIT_MS.least), WAIT_MS.most) * (1 - Math.random() / 4);
  const waitMs = Math.ceil(Math.min(plannedMs, run.outageMs - soFarMs));
  const message = clip(describeError(error), MAX_MESSAGE_CHARS);
  return {
    status: 'paused',
    reason: 'outage',
    resumeAt: Date.now() + waitMs,
    message,
    totalMs: Math.ceil(soFarMs + waitMs),
  };
}
