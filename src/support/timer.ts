/** Above this, `setTimeout` fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Calls `fire` after `ms`, however long that is, and never for `Infinity`. Returns a function that cancels it. */
export function startTimer(ms: number, fire: () => void): () => void {
  let handle: ReturnType<typeof setTimeout> | undefined;
  const arm = (left: number): void => {
    handle = left > MAX_TIMER_MS ? setTimeout(arm, MAX_TIMER_MS, left - MAX_TIMER_MS) : setTimeout(fire, left);
  };
  if (ms !== Infinity) arm(Math.max(0, Math.ceil(ms)));
  return () => clearTimeout(handle);
}

/** Taken at import, so that a host's fake timers cannot stall `yieldToEventLoop`. */
const realSetTimeout: typeof setTimeout = setTimeout;

/** Lets timers and I/O run, which a chain of already settled promises never does. */
export function yieldToEventLoop(): Promise<void> {
  return new Promise((resolve) => realSetTimeout(resolve, 0));
}
