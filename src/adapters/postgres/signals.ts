import { constants } from 'node:os';

/** The signals on which a worker can close. */
export const SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'] as const;

export type Signal = (typeof SIGNALS)[number];

interface Closer {
  readonly signals: readonly Signal[];
  /** Never rejects. */
  readonly close: () => Promise<void>;
}

// The workers of a process share one listener, so that it ends after the last of them has closed.
const closers = new Set<Closer>();
let signalled = false;

/** Calls `close` on any of the signals. Returns a function that withdraws it. */
export function closeOnSignals(closer: Closer): () => void {
  closers.add(closer);
  listen();
  return () => {
    closers.delete(closer);
    if (closers.size === 0) signalled = false;
    listen();
  };
}

function listen(): void {
  for (const signal of SIGNALS) {
    const wanted = [...closers].some(({ signals }) => signals.includes(signal));
    if (!wanted) process.off(signal, onSignal);
    // First, so that a host's `once` listener is still there to be counted.
    else if (!process.listeners(signal).includes(onSignal)) process.prependListener(signal, onSignal);
  }
}

/** Listening for a signal keeps it from ending the process. So, unless the host listens too, that is done here. */
function onSignal(signal: NodeJS.Signals): void {
  const isAlone = process.listenerCount(signal) === 1;
  if (isAlone && signalled) process.exit(128 + constants.signals[signal]);
  signalled = true;
  const closing = [...closers].filter(({ signals }) => signals.includes(signal as Signal)).map(({ close }) => close());
  if (isAlone) void Promise.all(closing).then(() => process.exit());
}
