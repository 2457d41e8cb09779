import { expect, test } from 'vitest';
import { killRepeatedly } from './harness.mjs';

const storesUrl = new URL('./stores.mjs', import.meta.url).href;
const timeout = 240_000;

test('kill -9, with two resumers at once, repeats nothing and loses nothing', { timeout }, async () => {
  const { kills, work, faults } = await killRepeatedly({ storesUrl, storeName: 'file', kills: 6 });
  expect(kills.write + kills.tool + kills.model).toBe(6);
  expect(work.effects).toBeGreaterThan(0);
  expect(faults).toEqual({
    effectsRepeated: 0,
    recordedModelCallsRepeated: 0,
    acknowledgedEntriesLost: 0,
    effectsMisreported: 0,
    idempotencyKeysChanged: 0,
    runsNotFinishedOnce: 0,
  });
});

test('the harness finds every kind of fault in a store that forgets', { timeout }, async () => {
  const { faults } = await killRepeatedly({ storesUrl, storeName: 'memory', kills: 1 });
  expect(Object.keys(faults).filter((key) => faults[key] === 0)).toEqual([]);
});
