// One measurement, in a process and a database of its own. Takes a Trial as JSON, and prints a Sample.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { type Create, drive, pace } from './workload.ts';

const contestants = {
  loopwright: async () => (await import('./loopwright.ts')).direct,
  'loopwright, through a worker': async () => (await import('./loopwright.ts')).queued,
  'LangGraph, sync': async () => (await import('./langgraph.ts')).langgraph('sync'),
  'LangGraph, async': async () => (await import('./langgraph.ts')).langgraph('async'),
} satisfies Record<string, () => Promise<Create>>;

export type Name = keyof typeof contestants;

/** `atOnce` runs of `steps` steps each, `waves` times over, and then `idleMs` of nothing. */
export interface Load {
  readonly atOnce: number;
  readonly steps: number;
  readonly waves: number;
  readonly idleMs?: number;
  readonly thinkMs?: number;
}

export interface Trial extends Load {
  readonly name: Name;
  readonly url: string;
  readonly serverPid: number;
}

export interface Sample {
  readonly wallMs: number;
  readonly nodeMs: number;
  readonly serverMs: number;
  readonly tableBytes: number;
  readonly walBytes: number;
}

const trial: Trial = JSON.parse(process.argv[2] ?? '');
const pool = new pg.Pool({ connectionString: trial.url, max: 10, idleTimeoutMillis: 0 });
const MS_PER_TICK = 10;

/** The CPU time of the server's processes, those that have ended included. */
function serverMs(): number {
  const children = readFileSync(`/proc/${trial.serverPid}/task/${trial.serverPid}/children`, 'utf8');
  try {
    const ticks = [trial.serverPid, ...children.trim().split(' ')].flatMap((pid) =>
      readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13, 17),
    );
    return ticks.reduce((sum, tick) => sum + Number(tick), 0) * MS_PER_TICK;
  } catch {
    return serverMs(); // one ended while we counted
  }
}

function clocks(): Pick<Sample, 'wallMs' | 'nodeMs' | 'serverMs'> {
  const { user, system } = process.cpuUsage();
  return { wallMs: performance.now(), nodeMs: (user + system) / 1000, serverMs: serverMs() };
}

async function sizes(): Promise<Pick<Sample, 'tableBytes' | 'walBytes'>> {
  const { rows } = await pool.query(`
    select sum(pg_total_relation_size(relid))::float8 as "tableBytes", (pg_current_wal_lsn() - '0/0')::float8 as "walBytes"
    from pg_stat_user_tables where schemaname = 'public'`);
  return rows[0];
}

const contestant = await (await contestants[trial.name]())(pool);
const wave = (atOnce: number, steps: number): Promise<unknown> =>
  Promise.all(Array.from({ length: atOnce }, () => drive(contestant, steps)));

await wave(20, 20); // opens the connections, and warms the compiler
pace.thinkMs = trial.thinkMs ?? 0;
const before = { ...(await sizes()), ...clocks() };
for (let count = 0; count < trial.waves; count++) await wave(trial.atOnce, trial.steps);
if (trial.idleMs) await sleep(trial.idleMs);
const after = { ...clocks(), ...(await sizes()) };

const keys = Object.keys(after) as (keyof Sample)[];
console.log(JSON.stringify(Object.fromEntries(keys.map((key) => [key, after[key] - before[key]]))));
await contestant.close?.();
await pool.end();
