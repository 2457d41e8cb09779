// Scores `stuck()` and the baselines on recorded runs, and prints a table. runs.ts has the file's format.
// With --check, it fails if a row is worse than on that page, or is missing there.
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { errorThreshold, type StopCondition, stuck } from '../../src/index.js';
import { baselines } from './baselines.js';
import { crossValidate } from './cross-validate.js';
import { replay } from './replay.js';
import { addScores, loadRuns, type Score, scorer, skippedBy } from './runs.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { 'cross-validate': { type: 'boolean' }, check: { type: 'string' } },
});
const [path] = positionals;
if (path === undefined) {
  console.error('Usage: score.ts RUNS.jsonl.gz [--cross-validate] [--check PAGE.md]');
  process.exit(2);
}

const runs = loadRuns(path);
const successes = runs.filter(({ success }) => success).length;
const scoreOf = scorer(runs);

async function throughLoop(stopWhen: readonly StopCondition[]): Promise<Score & { nudgedSuccesses: number }> {
  const scores: Score[] = [];
  let nudgedSuccesses = 0;
  for (const run of runs) {
    const { skipped, nudged } = await replay(run, stopWhen);
    scores.push(scoreOf(run, skipped));
    if (nudged && run.success) nudgedSuccesses++;
  }
  return { ...scores.reduce(addScores), nudgedSuccesses };
}

const alone = await throughLoop([errorThreshold(Infinity)]);
const rows = new Map<string, Score>([
  ['`stuck()`', alone],
  ['`stuck()` and `errorThreshold(5)`', await throughLoop([])],
  ['`errorThreshold(5)`', await throughLoop([stuck({ limit: Infinity })])],
]);
if (values['cross-validate']) rows.set('`stuck()`, cross-validated', crossValidate(runs));
for (const [label, detector] of Object.entries(baselines)) {
  rows.set(label, runs.map((run) => scoreOf(run, skippedBy(run.steps, detector()))).reduce(addScores));
}

const rounded = (value: number): number => Number(value.toFixed(1));

console.log(`| Rule | False stops, of ${successes} | Saved, pooled | Saved, by source |\n| --- | ---: | ---: | ---: |`);
for (const [label, { falseStops, pooled, bySource }] of rows) {
  console.log(`| ${label} | ${rounded(falseStops)} | ${pooled.toFixed(1)}% | ${bySource.toFixed(1)}% |`);
}
console.log(`\nstuck() nudged ${alone.nudgedSuccesses} of the successful runs.`);

if (values.check !== undefined) {
  const lines = readFileSync(values.check, 'utf8').split('\n');
  for (const [label, { falseStops, pooled, bySource }] of rows) {
    const published = lines.find((line) => line.split('|')[1]?.trim() === label);
    const [mostFalse = NaN, leastPooled = NaN, leastBySource = NaN] = (published ?? '')
      .split('|')
      .slice(2)
      .map(parseFloat);
    if (rounded(falseStops) <= mostFalse && rounded(pooled) >= leastPooled && rounded(bySource) >= leastBySource)
      continue;
    console.error(`${label} falls short of ${values.check}, which has: ${published ?? 'no such row'}`);
    process.exitCode = 1;
  }
}
