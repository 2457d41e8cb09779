// Writes the last run's tables between the markers in docs/reference/benchmarks.md, and redraws its chart.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EXPERIMENTS } from './experiments.ts';
import { keyOf } from './harness/job.ts';
import { chart } from './report/chart.ts';
import { loadResults } from './report/results.ts';
import { targets } from './report/rows.ts';
import { tables } from './report/tables.ts';

const PAGE = join(import.meta.dirname, '../docs/reference/benchmarks.md');
const CHART = join(import.meta.dirname, '../docs/reference/benchmarks.svg');
const IMAGE = "![Each peer's cost divided by loopwright's. The table below has the same figures.](benchmarks.svg)";

const results = loadResults();
const missing = Object.values(EXPERIMENTS)
  .flat()
  .filter((job) => (results.samples[keyOf(job)]?.length ?? 0) < job.rounds);
if (missing[0]) {
  console.error(
    `The last run lacks ${missing.length} jobs, such as "${keyOf(missing[0])}". Run \`npm run bench\` whole.`,
  );
  process.exit(1);
}

let page = readFileSync(PAGE, 'utf8');
for (const [name, text] of Object.entries({ ...tables(results), chart: IMAGE })) {
  const section = new RegExp(`(?<=<!-- ${name} -->\\r?\\n).*?(?=<!-- /${name} -->)`, 's');
  if (!section.test(page)) throw new Error(`${PAGE} has no <!-- ${name} --> and <!-- /${name} --> markers`);
  page = page.replace(section, () => `\n${text}\n\n`);
}
writeFileSync(PAGE, page);
writeFileSync(CHART, chart(targets(results)));
console.log('Updated docs/reference/benchmarks.md and docs/reference/benchmarks.svg.');
