// loopwright beside LangGraph's PostgresSaver, on a throwaway server. Linux only: the server's CPU is read from /proc.
// A step is one model call and one tool call with a 1 KB result; neither takes any time. The contestants take turns,
// and each figure is the median of the repeats.
//
//   npm run build && cd bench/postgres && npm ci --ignore-scripts && node compare.ts [repeats]
import { execFile } from 'node:child_process';
import { cpus, loadavg } from 'node:os';
import { promisify } from 'node:util';
import pg from 'pg';
import { startServer } from '../../integration/postgres/support/server.ts';
import type { Load, Name, Sample, Trial } from './measure.ts';

const repeats = Number(process.argv[2] ?? 3);
if (!Number.isInteger(repeats) || repeats < 1) throw new Error('repeats: expected a whole number of 1 or more');

const PEERS: Name[] = ['LangGraph, sync', 'LangGraph, async'];
const WORKER: Name = 'loopwright, through a worker';

const server = await startServer();
const admin = new pg.Client(server.url);

async function sample(name: Name, load: Load): Promise<Sample> {
  await admin.query('create database trial');
  await admin.query('checkpoint');
  const url = Object.assign(new URL(server.url), { pathname: 'trial' }).href;
  const trial: Trial = { ...load, name, url, serverPid: server.pid() };
  const options = { cwd: import.meta.dirname, env: {} };
  const { stdout } = await promisify(execFile)(process.execPath, ['measure.ts', JSON.stringify(trial)], options);
  await admin.query('drop database trial with (force)');
  return JSON.parse(stdout);
}

/** Prints a table of each contestant's cost for one of `units`, and returns the figures to compare. */
async function compare(
  title: string,
  names: Name[],
  load: Load,
  units: number,
): Promise<{ cpuMs: number; perSecond: number }[]> {
  const samples = new Map<Name, Sample[]>(names.map((name) => [name, []]));
  for (let repeat = 0; repeat < repeats; repeat++) {
    for (const [name, taken] of samples) taken.push(await sample(name, load));
  }
  console.log(`\n${title}\n`);
  console.log('| | CPU ms | of which Node | Postgres | a second | table bytes | WAL bytes |');
  console.log('| --- | --- | --- | --- | --- | --- | --- |');
  return [...samples].map(([name, taken]) => {
    const median = (read: (one: Sample) => number): number =>
      (taken.map(read).sort((a, b) => a - b)[Math.floor(repeats / 2)] ?? Number.NaN) / units;
    const of = (key: keyof Sample): number => median((one) => one[key]);
    const cpuMs = median((one) => one.nodeMs + one.serverMs);
    const perSecond = 1000 / of('wallMs');
    const cells = [cpuMs, of('nodeMs'), of('serverMs'), perSecond, of('tableBytes'), of('walBytes')];
    console.log(`| ${name} | ${cells.map((cell) => Number(cell.toPrecision(3))).join(' | ')} |`);
    return { cpuMs, perSecond };
  });
}

async function race(title: string, load: Load): Promise<void> {
  const [ours, ...peers] = await compare(title, ['loopwright', ...PEERS], load, load.atOnce * load.steps * load.waves);
  if (!ours) return;
  const cpu = ours.cpuMs / Math.min(...peers.map(({ cpuMs }) => cpuMs));
  const speed = ours.perSecond / Math.max(...peers.map(({ perSecond }) => perSecond));
  console.log(
    `\nAgainst the better LangGraph: ${cpu.toFixed(2)}x the CPU a step, ${speed.toFixed(1)}x the steps a second.`,
  );
}

try {
  await admin.connect();
  const { rows } = await admin.query('show server_version');
  console.log(`Node ${process.version}, PostgreSQL ${rows[0].server_version}, ${cpus().length} x ${cpus()[0]?.model}`);
  await race('One run at a time, of 100 steps. For each step:', { atOnce: 1, steps: 100, waves: 10 });
  await race('200 runs at once, of 20 steps. For each step:', { atOnce: 200, steps: 20, waves: 1 });

  const sessions = { atOnce: 20, steps: 10, waves: 15 };
  await compare(
    'Sessions of one message and 10 steps, 20 at once. For each session:',
    ['loopwright', WORKER],
    sessions,
    300,
  );
  const waiting = { atOnce: 50, steps: 0, waves: 1, thinkMs: 20_000 };
  await compare('50 runs that wait 20 s for their model. For each second of a run:', [WORKER], waiting, 1000);
  await compare('An idle worker. For each second:', [WORKER], { ...sessions, waves: 0, idleMs: 5000 }, 5);
  console.log(`\nLoad average at the end: ${loadavg()[0]?.toFixed(1)}`);
} finally {
  await admin.end();
  await server.remove();
}
