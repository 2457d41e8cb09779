import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { timed } from './measure.ts';

export type ColdCost = { cpuMs: number; wallMs: number; peakMB: number; addedMB: number };

/** Lets the compiler's threads finish with the imports. */
const SETTLE_MS = 30;

/** The most memory that this process has had. On Linux `maxRSS` starts at the parent's size. */
function peakMB(): number {
  if (process.platform !== 'linux') return (process.resourceUsage().maxRSS * 1024) / 1e6;
  return (Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))?.[1]) * 1024) / 1e6;
}

/** The cost of the first thing that a process does after its imports. */
export async function coldCost(work: () => Promise<unknown>): Promise<ColdCost> {
  // Node loads its clock on first use, which is not the work's cost.
  await timed(() => setTimeout(SETTLE_MS));
  const before = peakMB();
  const { cpuUs, wallUs } = await timed(work);
  const after = peakMB();
  return { cpuMs: cpuUs / 1000, wallMs: wallUs / 1000, peakMB: after, addedMB: after - before };
}
