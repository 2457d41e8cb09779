import { setTimeout as sleep } from 'node:timers/promises';
import type { StopFiles } from '../../adapters/node/index.js';
import type { LoopDriver } from '../../index.js';
import { type Ending, endingOf } from './ending.js';

/** The agent of the trigger's records, which names the stop file. */
export const AGENT_ID = 'main';

const POLL_MS = 250;

export interface Drive {
  readonly driver: LoopDriver;
  readonly sessionId: string;
  readonly stopFlag: StopFiles;
  readonly resetBudget: boolean;
  readonly interrupt: AbortSignal;
}

export function stopFileEnding(stopFlag: StopFiles): Ending {
  return { reason: 'stop_file', detail: `Remove ${stopFlag.path(AGENT_ID)} to go on` };
}

/** Drives a session until it rests, the stop file is set or the user interrupts. The caller then closes the driver. */
export async function driveToEnd(drive: Drive): Promise<Ending> {
  const over = new AbortController();
  try {
    return await Promise.race([untilAtRest(drive, over.signal), untilStopped(drive, over.signal)]);
  } finally {
    over.abort();
  }
}

async function untilAtRest({ driver, sessionId, resetBudget }: Drive, signal: AbortSignal): Promise<Ending> {
  // Why it rested last time may no longer hold, so the conditions are asked again.
  const { phase } = await driver.status(sessionId);
  if (resetBudget || phase === 'parked' || phase === 'idle') await driver.resume(sessionId, { resetBudget });
  let status = await driver.run(sessionId);
  while (status.phase === 'held') {
    await sleep(POLL_MS, undefined, { signal });
    status = await driver.settled(sessionId);
  }
  return endingOf(status);
}

/** Its timer also keeps the process alive while nothing else does. */
async function untilStopped({ driver, sessionId, stopFlag, interrupt }: Drive, signal: AbortSignal): Promise<Ending> {
  const wake = AbortSignal.any([signal, interrupt]);
  while (!wake.aborted) {
    // A round that is at work is finished first. One that waits, for a person or a usage limit, is not.
    const phase = stopFlag.isSet(AGENT_ID) && (await driver.status(sessionId)).phase;
    if (phase === 'stopped' || phase === 'held' || phase === 'countdown') return stopFileEnding(stopFlag);
    await sleep(POLL_MS, undefined, { signal: wake }).catch(() => undefined);
  }
  return { reason: 'interrupted', detail: 'Run it again to carry on' };
}
