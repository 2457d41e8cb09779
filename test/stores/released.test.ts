import { cpSync } from 'node:fs';
import { expect, test } from 'vitest';
import { releasedChecks } from './released-checks.mjs';
import { fileStore } from './support.js';

test.for(Object.entries(releasedChecks('files')))('from release 0.1.0: %s', async ([, check]) => {
  const { dir, store } = fileStore();
  cpSync('test/fixtures/released/files', dir, { recursive: true });
  await expect(check(store)).resolves.toBeUndefined();
});
