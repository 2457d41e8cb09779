import { LoopwrightError } from '../support/errors.js';
import type { Scope } from '../support/scope.js';
import { startTimer } from '../support/timer.js';

/** How long a write may outlast an interruption, so that a run which the user stopped stays stopped. */
export const WRITE_GRACE_MS = 2000;
/** The same for the opening read, so that a run stopped in its first moments is still recorded. */
export const READ_GRACE_MS = 250;

export class StoreTimeout extends LoopwrightError {}

/** Waits for the store until `scope` aborts, and then for `graceMs` more. */
export function withGrace<Value>(scope: Scope, work: Promise<Value>, graceMs: number): Promise<Value> {
  let cancelTimer: (() => void) | undefined;
  let giveUp: (error: Error) => void;
  const grace = {
    abort(): void {
      cancelTimer = startTimer(graceMs, () => giveUp(new StoreTimeout('timeout', 'The store did not answer in time')));
    },
  };
  scope.add(grace);
  return new Promise<Value>((resolve, reject) => {
    giveUp = reject;
    work.then(resolve, reject);
  }).finally(() => {
    scope.remove(grace);
    cancelTimer?.();
  });
}
