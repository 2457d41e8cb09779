/** SIGHUP comes when the terminal is closed. */
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/**
 * Runs `work`, whose signal aborts when this process is asked to end. A repeat changes nothing until the work is over,
 * since `npx` passes on a Ctrl-C that the terminal has already sent here.
 */
export async function catchingSignals<Value>(work: (interrupt: AbortSignal) => Promise<Value>): Promise<Value> {
  const interrupt = new AbortController();
  const abort = (): void => interrupt.abort();
  for (const name of SIGNALS) process.on(name, abort);
  try {
    return await work(interrupt.signal);
  } finally {
    for (const name of SIGNALS) process.off(name, abort);
  }
}
