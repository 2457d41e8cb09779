import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { tempDir } from './support/temp-dir.js';

test.for(['stuck', 'recordings'])('the measurement of %s fails without its data, and says so', (name) => {
  const measure = (...args) => spawnSync('bash', [`.ci/measurements/${name}.sh`, ...args], { encoding: 'utf8' });
  expect(measure()).toMatchObject({ status: 1, stderr: expect.stringContaining('Give the folder') });
  expect(measure(tempDir())).toMatchObject({ status: 1, stderr: expect.stringContaining('Nothing was measured') });
});
