// What 2,000 steps of recorded coding runs cost under each compaction policy. docs/reference/benchmarks.md has the method.
// Usage: npx tsx bench/bill/price.ts RUNS.jsonl.gz [tokens in a summary]
import { type Compaction, summaryCompaction, windowCompaction } from '../../src/index.js';
import { loadRuns } from '../stuck/runs.js';
import { dollars } from './prompt-cache.js';
import { type Bill, chain, replay } from './replay.js';

const STEPS = 2000;
const LONG_RUN_STEPS = 100;
const THRESHOLDS = [30_000, 50_000, 100_000];

const [path, summary = '2000'] = process.argv.slice(2);
const summaryTokens = Number(summary);
if (!path || !Number.isInteger(summaryTokens) || summaryTokens < 1) {
  console.error('Usage: price.ts RUNS.jsonl.gz [tokens in a summary]');
  process.exit(2);
}

const whole = (value: number): string => Math.round(value).toLocaleString('en');
const policies: [string, Compaction | undefined][] = [
  ['The default', undefined],
  ['`windowCompaction()`', windowCompaction()],
  ...THRESHOLDS.map((afterTokens): [string, Compaction] => [
    `A window at ${whole(afterTokens)} tokens`,
    windowCompaction({ afterTokens, afterIterations: STEPS * 2 }),
  ]),
  ...THRESHOLDS.map((afterTokens): [string, Compaction] => [
    `Summaries at ${whole(afterTokens)} tokens`,
    summaryCompaction({ afterTokens }),
  ]),
];

const long = loadRuns(path).filter(({ source, steps }) => source === 'milo' && steps.length >= LONG_RUN_STEPS);
const tasks = chain(long, STEPS);
console.log(`${whole(STEPS)} steps from ${tasks.length} runs, with summaries of ${whole(summaryTokens)} tokens.\n`);
console.log('| Policy | Cost | Of which summaries | Mean prompt, tokens | Cuts |\n| --- | --- | --- | --- | --- |');
const bills: Bill[] = [];
for (const [name, compaction] of policies) {
  const bill = await replay(tasks, compaction, summaryTokens);
  const forSummaries = compaction?.summary ? `$${dollars(bill.summaries).toFixed(2)}` : '';
  console.log(
    `| ${name} | $${dollars(bill).toFixed(2)} | ${forSummaries} | ${whole(bill.meanPrompt)} | ${bill.cuts} |`,
  );
  bills.push(bill);
}
console.log(`| The floor | $${Math.min(...bills.map(({ floor }) => dollars(floor))).toFixed(2)} | | | |`);
