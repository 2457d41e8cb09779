import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import type { RecordedRun } from './runs.js';

const dir = mkdtempSync(join(tmpdir(), 'loopwright-score-'));
after(() => rmSync(dir, { recursive: true }));

/** A run of 20 searches that find nothing. */
function madeUp(id: string, success: boolean, queryAt: (step: number) => number): RecordedRun {
  const steps = Array.from({ length: 20 }, (_, step) => ({
    calls: [{ name: 'search', input: { query: queryAt(step) }, output: 'Nothing', isError: false }],
  }));
  return { id, source: 'made-up', task: id, success, steps };
}

const runs = [
  madeUp('loops', false, () => 0),
  madeUp('wanders', false, (step) => step),
  madeUp('loops and then succeeds', true, () => 0),
  madeUp('works', true, (step) => step),
];
const file = join(dir, 'runs.jsonl.gz');
writeFileSync(file, gzipSync(runs.map((run) => JSON.stringify(run)).join('\n')));

const score = (...args: string[]) =>
  spawnSync(process.execPath, ['--import', 'tsx', 'bench/stuck/score.ts', file, ...args], { encoding: 'utf8' });

function check(page: string): ReturnType<typeof score> {
  writeFileSync(join(dir, 'page.md'), page);
  return score('--check', join(dir, 'page.md'));
}

test('a stop after step 5 of one of two failed runs saves 15 of their 40 steps', () => {
  const { stdout, status } = score('--cross-validate');
  assert.equal(status, 0);
  assert.match(stdout, /False stops, of 2 /);
  assert.match(stdout, /^\| `stuck\(\)` \| 1 \| 37\.5% \| 37\.5% \|$/m);
  assert.match(stdout, /^\| A cap of 10 steps \| 2 \| 50\.0% \| 50\.0% \|$/m);
  assert.match(stdout, /^\| `stuck\(\)`, cross-validated \| [\d.]+ \| [\d.]+% \| [\d.]+% \|$/m);
  assert.match(stdout, /nudged 1 of/);
});

test('--check passes a true page, and fails one that claims more or lacks a row', () => {
  const table = score().stdout;
  assert.equal(check(table).status, 0);
  for (const page of [table.replace('37.5%', '37.6%'), table.replace('| `stuck()` |', '| Another rule |')]) {
    const { status, stderr } = check(page);
    assert.equal(status, 1);
    assert.match(stderr, /^`stuck\(\)` falls short/);
  }
});
