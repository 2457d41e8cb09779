// Usage: node main.ts KILLS. Kills each agent that often, with and without atMostOnce, and prints the counts.
// It fails if atMostOnce lets a payment repeat, or lets one go missing without saying `unknown`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startServer } from '../../postgres/support/server.ts';
import { INVOICES, type Job } from './job.ts';

/** A kill comes at a random moment within this time of a process's first model or tool call. */
const WINDOW_MS = 300;

const kills = Number(process.argv[2]);
assert.ok(Number.isInteger(kills) && kills >= 0, 'Usage: node main.ts KILLS');
const server = await startServer();
const home = mkdtempSync(join(tmpdir(), 'loopwright-kills-'));

/** Starts or resumes a job, and resolves to whether it was killed. */
async function work(agent: string, job: Job, killAfterMs?: number): Promise<boolean> {
  const env = {
    HOME: home,
    JOB: JSON.stringify(job),
    NODE_COMPILE_CACHE: join(home, 'cache'),
    OPENAI_AGENTS_DISABLE_TRACING: '1',
  };
  const child = spawn(process.execPath, [join(import.meta.dirname, `${agent}.ts`)], {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  let timer: NodeJS.Timeout | undefined;
  child.stdout.on('data', () => {
    if (killAfterMs !== undefined) timer ??= setTimeout(() => child.kill('SIGKILL'), killAfterMs);
  });
  const [code, signal] = await once(child, 'close');
  clearTimeout(timer);
  assert.ok(code === 0 || signal === 'SIGKILL', `${agent} failed`);
  return signal === 'SIGKILL';
}

function newJob(protects: boolean): Job {
  return { dir: mkdtempSync(join(home, 'job-')), databaseUrl: server.url, protects };
}

function audit(jobs: readonly Job[]): Record<'invoices' | 'repeated' | 'unknown' | 'unpaid', number> {
  const counts = { invoices: jobs.length * INVOICES, repeated: 0, unknown: 0, unpaid: 0 };
  for (const { dir, protects } of jobs) {
    const linesOf = (name: string): string[] =>
      existsSync(join(dir, name)) ? readFileSync(join(dir, name), 'utf8').trim().split('\n') : [];
    const [paid, unknown] = [linesOf('paid'), linesOf('unknown')];
    assert.equal(new Set([...paid, ...unknown]).size, INVOICES, 'A payment went missing in silence');
    if (protects) assert.equal(paid.length, new Set(paid).size, 'atMostOnce let a payment repeat');
    counts.repeated += paid.length - new Set(paid).size;
    counts.unknown += new Set(unknown).size;
    counts.unpaid += INVOICES - new Set(paid).size;
  }
  return counts;
}

/** One kill at the worst moment, which shows that the counts can see a repeat. */
async function killAfterPayment(agent: string, protects: boolean): Promise<void> {
  const job = newJob(protects);
  assert.ok(await work(agent, { ...job, diesAt: 1 }));
  await work(agent, job);
  assert.deepEqual(audit([job]), {
    invoices: INVOICES,
    repeated: Number(!protects),
    unknown: Number(protects),
    unpaid: 0,
  });
}

async function killAtRandom(agent: string, protects: boolean): Promise<Job[]> {
  const jobs: Job[] = [];
  for (let left = kills; left > 0; ) {
    const job = newJob(protects);
    jobs.push(job);
    while (await work(agent, job, left > 0 ? Math.random() * WINDOW_MS : undefined)) left--;
  }
  return jobs;
}

try {
  const rows = [];
  for (const agent of ['langgraph', 'openai-agents']) {
    for (const atMostOnce of [false, true]) {
      await killAfterPayment(agent, atMostOnce);
      rows.push({ agent, atMostOnce, kills, ...audit(await killAtRandom(agent, atMostOnce)) });
    }
  }
  console.table(rows);
} finally {
  await server.remove();
  rmSync(home, { recursive: true, force: true });
}
