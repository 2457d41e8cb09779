import { startTimer } from './timer.js';

const LEAST_CHECK_MS = 1000;

let alarms = 0;

/**
 * Calls `fire` when the clock shows `dueAt`, or when that much time has passed, whichever comes first. A plain timer
 * stands still while the machine sleeps, and the clock may be set back. Returns a function that cancels it.
 */
export function startAlarm(dueAt: number, fire: () => void): () => void {
  let cancelTimer: (() => void) | undefined;
  const cancel = (): void => {
    if (cancelTimer) alarms--;
    cancelTimer?.();
    cancelTimer = undefined;
  };
  const wait = (leftMs: number): void => {
    // However many alarms there are, they look at the clock a thousand times a second at most.
    const stepMs = Math.min(leftMs, Math.max(LEAST_CHECK_MS, alarms));
    cancelTimer = startTimer(stepMs, () => {
      const stillMs = Math.min(leftMs - stepMs, dueAt - Date.now());
      if (stillMs > 0) return wait(stillMs);
      cancel();
      fire();
    });
  };
  alarms++;
  wait(dueAt - Date.now());
  return cancel;
}

/** Clocks of two machines may differ by this much. */
const SKEW_MS = 5000;

/** How far the clock must have been set back since something happened at the time `at`. */
export function setBackSince(at: number): number {
  const aheadMs = at - Date.now();
  return aheadMs > SKEW_MS ? aheadMs : 0;
}
