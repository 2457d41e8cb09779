import type { ModelUsage } from '../model/usage.js';
import { readUsage } from '../model/usage.js';
import type { ActiveRun } from './active-run.js';

/** Counts usage that no reply of the run's own model reports. */
export function recordUsage(run: ActiveRun, usage: ModelUsage, modelId: string | undefined): void {
  run.record({ type: 'usage', usage, modelId });
  run.publish({ type: 'usage', sessionId: run.sessionId, iteration: run.iteration, usage, modelId });
}

/** Counts and stores what a tool has spent. Resolves to whether the run may spend more. */
export async function reportToolUsage(run: ActiveRun, usage: ModelUsage, modelId?: string): Promise<boolean> {
  if (!run.open) return false;
  recordUsage(run, readUsage(usage, run.config.priceOf, modelId), modelId);
  try {
    await run.journal.save();
    return (await run.conditions.checkAll()).stops.length === 0;
  } catch {
    return false; // the run was interrupted
  }
}
