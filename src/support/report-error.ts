import { describeError } from './errors.js';
import { maskError } from './mask-error.js';
import { printable } from './text.js';

const QUIET_MS = 5000;

/** Reports background errors to the host, and never throws. An outage fails many things at once, so the log skips some. */
export function errorReporter(
  owner: string,
  onError: ((error: unknown) => void) | undefined,
): (error: unknown) => void {
  let loggedAt = -Infinity;
  const log = (error: unknown): void => {
    if (performance.now() - loggedAt < QUIET_MS) return;
    loggedAt = performance.now();
    console.error(`loopwright: ${owner}: ${printable(describeError(error), 500)}`);
  };
  return onError ? (error) => void (async () => onError(maskError(error)))().catch(log) : log;
}
