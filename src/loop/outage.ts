import type { Ending } from '../journal/entry.js';
import { isOutage } from '../retry/classify.js';
import { describeError } from '../support/errors.js';
import { clip } from '../support/text.js';
import type { ActiveRun } from './active-run.js';

export const DEFAULT_OUTAGE_MS = 3_600_000;

/** Each wait is half as long as the outage has been so far, within these. */
const WAIT_MS = { least: 2000, most: 120_000 };
const MAX_MESSAGE_CHARS = 500;

/**
 * The pause that waits out a provider's outage, if that is what `error` shows and something will take the run up again.
 * The `failedMs` that the attempts took count towards the outage, and not as the run's working time.
 */
export function outagePause(run: ActiveRun, error: unknown, failedMs: number): Ending | undefined {
  const { state, outageMs } = run;
  const { kind } = run.config.modelRetry.classify(error);
  const isDown = kind === 'rate-limit' || (kind === 'transient' && isOutage(error));
  const soFarMs = (state.outageMs ?? 0) + failedMs;
  if (!isDown || state.run.wrapUp || soFarMs >= outageMs) return undefined;

  const plannedMs = Math.min(Math.max(soFarMs / 2, WAIT_MS.least), WAIT_MS.most) * (1 - Math.random() / 4);
  const waitMs = Math.ceil(Math.min(plannedMs, outageMs - soFarMs));
  run.startClock(Math.max(0, run.elapsedMs - failedMs));
  const message = clip(describeError(error), MAX_MESSAGE_CHARS);
  return {
    status: 'paused',
    reason: 'outage',
    resumeAt: Date.now() + waitMs,
    message,
    totalMs: Math.ceil(soFarMs + waitMs),
  };
}
