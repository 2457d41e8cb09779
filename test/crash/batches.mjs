// What the two kill scenarios share.
import { fork } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const KILLS_PER_BATCH = 20;

/**
 * Shares `kills` among batches, each with a new store, and sums their counts. `storesUrl` names a module whose
 * `stores[storeName](dir)` gives `{ store, close }`. With `keepFaulty`, the folder of a batch with a fault is left.
 */
export async function inBatches({ storesUrl, storeName, kills, keepFaulty }, runBatch) {
  const { stores } = await import(storesUrl);
  const total = { kills: {}, work: {}, faults: {} };
  for (let left = kills; left > 0; left -= KILLS_PER_BATCH) {
    const dir = mkdtempSync(join(tmpdir(), 'loopwright-kills-'));
    const open = () => stores[storeName](dir);
    let batch;
    try {
      // The first opening sets the database up. No handle stays open, so that workers recover it from each kill.
      open().close?.();
      batch = await runBatch({ storesUrl, storeName, dir }, Math.min(left, KILLS_PER_BATCH), open);
    } finally {
      const faults = batch ? Object.keys(batch.faults).filter((name) => batch.faults[name]) : ['an error'];
      if (keepFaulty && faults.length > 0) console.error(`Kept ${dir}, which had ${faults.join(', ')}`);
      else rmSync(dir, { recursive: true });
    }
    for (const [group, sums] of Object.entries(total)) {
      for (const [key, value] of Object.entries(batch[group])) sums[key] = (sums[key] ?? 0) + value;
    }
  }
  return total;
}

export function forkWorker(url, options) {
  const env = { ...process.env, NODE_COMPILE_CACHE: join(options.dir, 'compiled') };
  return fork(url, [JSON.stringify(options)], { execArgv: [], env });
}
