import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { maxCost, type RoundCondition, roundCondition, type Sessions } from '../../index.js';
import { hash } from '../../support/hash.js';
import type { OpenedStore } from '../open-store.js';
import { OWN_FOLDER } from './project-files.js';
import type { Settings } from './settings.js';

/**
 * The conditions that hold a session to `--max-cost`. A driver's `maxCost` can end a round, but counts from zero again
 * when a person writes. So a second condition counts all that the session has cost since `--reset-budget`.
 */
export async function budgetConditions(
  { name, sessions }: OpenedStore,
  sessionId: string,
  { maxCostUsd, resetBudget }: Settings,
): Promise<RoundCondition[]> {
  const startFile = join(OWN_FOLDER, `budget-start-${hash(resolve(name))}`);
  const before = await costOf(sessions, sessionId);
  if (resetBudget) writeFileSync(startFile, String(before));
  // The session is new, or was removed and begun again.
  else if (before === 0) rmSync(startFile, { force: true });
  if (maxCostUsd === undefined) return [];
  const startUsd = (existsSync(startFile) && Number(readFileSync(startFile, 'utf8'))) || 0;
  const limit = maxCost(maxCostUsd);
  const overAllMessages = roundCondition('max_cost', async (view) => {
    const costUsd = (await costOf(sessions, sessionId)) - startUsd;
    return limit.watch().check({ ...view, usage: { ...view.usage, costUsd } });
  });
  return [limit, overAllMessages];
}

async function costOf(sessions: Sessions, sessionId: string): Promise<number> {
  return (await sessions.status(sessionId))?.usage.costUsd ?? 0;
}
