/** Above this, `setTimeout` fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** The last time that a `Date` can hold. A journal could not store `Infinity`. */
export const LATEST_DATE = 8.64e15;

/** Calls `fire` after `ms`, however long that is, and never for `Infinity`. Returns a function that cancels it. */
export function startTimer(ms: number, fire: () => void, options?: { readonly holdsProcess: boolean }): () => void {
  if (ms === Infinity) return () => {};
  if (ms > MAX_TIMER_MS) {
    let cancel = startTimer(MAX_TIMER_MS, () => (cancel = startTimer(ms - MAX_TIMER_MS, fire, options)), options);
    return () => cancel();
  }
  const handle = setTimeout(fire, Math.max(0, Math.ceil(ms)));
  if (options && !options.holdsProcess) unref(handle);
  return () => clearTimeout(handle);
}

/** Taken at import, so that a host's fake timers cannot stall `yieldToEventLoop`. */
const realSetTimeout: typeof setTimeout = setTimeout;

/** Lets timers and I/O run, which a chain of already settled promises never does. */
export function yieldToEventLoop(): Promise<void> {
  return new Promise((resolve) => realSetTimeout(resolve, 0));
}

/** Lets the process exit while `timer` waits, in the runtimes that can. */
export function unref<Timer>(timer: Timer): Timer {
  (timer as { unref?: () => void }).unref?.();
  return timer;
}
