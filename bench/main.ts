// Runs the experiments that the arguments select, prints the tables, and writes results.json.
import { parseArgs } from 'node:util';
import { EXPERIMENTS, PEERS } from './experiments.ts';
import { type Job, keyOf, runJob } from './harness/job.ts';
import { newResults, saveResults } from './report/results.ts';
import { tables } from './report/tables.ts';

const USAGE = `npm run bench -- [experiment...] [--peers a,b] [--rounds n] [--smoke]
Experiments: ${Object.keys(EXPERIMENTS).join(' ')}
Peers: ${PEERS.join(' ')}`;

function refuse(problem: string): never {
  console.error(`${problem}\n${USAGE}`);
  process.exit(2);
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    peers: { type: 'string' },
    rounds: { type: 'string' },
    smoke: { type: 'boolean', default: false },
    help: { type: 'boolean' },
  },
});
if (values.help) {
  console.log(USAGE);
  process.exit(0);
}
const { smoke } = values;
const names = positionals.length > 0 ? positionals : Object.keys(EXPERIMENTS);
const peers = values.peers?.split(',') ?? (smoke ? [] : PEERS);
const maxRounds = smoke ? 1 : Number(values.rounds ?? Infinity);
for (const name of names) if (!Object.hasOwn(EXPERIMENTS, name)) refuse(`There is no experiment "${name}".`);
for (const peer of peers) if (!PEERS.includes(peer)) refuse(`There is no peer "${peer}".`);
if (!(maxRounds >= 1)) refuse('--rounds: expected 1 or more.');

const isSelected = ({ subject }: Job): boolean => ['loopwright', ...peers].includes(subject.replace(/:.*/, ''));
/** Two experiments may share a job, which then runs once. A smoke pass needs only one of its sizes. */
const identityOf = (job: Job): string => keyOf(smoke ? { ...job, size: 0 } : job);
const taken = new Set<string>();
const results = newResults();
const startedAt = performance.now();
const seconds = (): number => Math.round((performance.now() - startedAt) / 1000);
let failed = false;

for (const name of names) {
  console.error(`${seconds()} s: ${name}`);
  const jobs: Job[] = [];
  for (const job of EXPERIMENTS[name] ?? []) {
    if (isSelected(job) && !taken.has(identityOf(job))) jobs.push(job);
    taken.add(identityOf(job));
  }
  const rounds = Math.min(maxRounds, Math.max(0, ...jobs.map((job) => job.rounds)));
  for (let round = 0; round < rounds; round++) {
    // Every other round runs backwards, so that a drift in the machine's speed favours neither side.
    for (const job of round % 2 === 0 ? jobs : jobs.toReversed()) {
      if (round >= job.rounds) continue;
      try {
        const figures = runJob(job, smoke);
        results.samples[keyOf(job)] = [...(results.samples[keyOf(job)] ?? []), figures];
      } catch (error) {
        failed = true;
        console.error(`FAILED ${keyOf(job)}: ${(error as Error).message}`);
      }
    }
  }
}

const printed = Object.values(tables(results)).filter(Boolean).join('\n\n');
if (smoke) {
  console.log(`${Object.keys(results.samples).length} jobs did their work in ${seconds()} s. Nothing was measured.`);
} else {
  saveResults(results);
  console.log(
    `\n${printed}\n\nTook ${seconds()} s. \`npm run bench:publish\` puts a whole run in docs/reference/benchmarks.md.`,
  );
}
process.exitCode = failed ? 1 : 0;
