import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { parseFeatures } from 'loopwright/workspace';
import { expect, test } from 'vitest';
import { tempDir } from '../support/temp-dir.js';

const run = promisify(execFile);

test('the example takes an empty folder to all passing, through one failed check', async () => {
  const cwd = tempDir();
  const { stdout } = await run(process.execPath, ['--import', 'tsx', 'examples/workspace/main.ts', cwd]);
  expect(stdout).toMatch(/stand-in.*Fixed multiply.*after 4 rounds: all_features_pass/s);

  const features = parseFeatures(readFileSync(join(cwd, 'FEATURES.json'), 'utf8'));
  expect(features).toMatchObject(Array(2).fill({ status: 'passing', verified: expect.any(String) }));
  expect((await run(process.execPath, ['calc.mjs', 'multiply', '6', '7'], { cwd })).stdout).toBe('42\n');
  expect((await run('git', ['rev-list', '--count', 'HEAD'], { cwd })).stdout).toBe('4\n');
  expect((await run('git', ['ls-files'], { cwd })).stdout).not.toContain('.loopwright');
});
