// A journal of 3 GB under a heap of 512 MB. `npm run bench` leaves it out, but installs what it needs.
// Usage: node huge-journal.ts [GB]
import { runJob } from './harness/job.ts';
import { rounded } from './report/rows.ts';
import { table } from './report/tables.ts';

const SCREENSHOTS_A_GB = 2000;
const WORK = {
  message: 'A message',
  'no-snapshots': 'A message, with the snapshots deleted',
  entries: '`sessions.entries`, to the end',
};

const gigabytes = Number(process.argv[2] ?? 3);
if (!(gigabytes >= 0.1)) throw new Error('GB: expected 0.1 or more');
const size = Math.round((gigabytes * SCREENSHOTS_A_GB) / 10) * 10;
const figures = runJob({ scenario: 'huge-journal', subject: 'loopwright', size, rounds: 1 }, false);
const shown = (name: string): string => rounded(figures[name] ?? Number.NaN);

console.log(`The journal has ${shown('journalMB')} MB, and its snapshots ${shown('snapshotsMB')} MB.\n`);
const rows = Object.entries(WORK).map(([work, title]) => [
  title,
  ...['cpuMs', 'wallMs', 'peakMB', 'stallMs'].map((name) => shown(`${work}.${name}`)),
]);
console.log(table(['Work', 'CPU, ms', 'Time, ms', 'Peak memory, MB', 'Longest stall, ms'], rows));
