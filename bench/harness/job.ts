import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { ScenarioName } from '../scenarios/index.ts';
import type { Figures } from './measure.ts';

/** One scenario, for one subject, at one size. */
export interface Job {
  readonly scenario: ScenarioName;
  /** A library, or `library:variant`. */
  readonly subject: string;
  readonly size: number;
  /** In how many fresh processes it is measured. */
  readonly rounds: number;
}

const TIME_LIMIT_MS = 300_000;
const SMOKE_SIZE = 40;

/** In the checkout, since the system's temporary folder may be in memory, where a sync is free. */
const SCRATCH = join(import.meta.dirname, '../.scratch');

const NO_TELEMETRY: NodeJS.ProcessEnv = {
  NODE_ENV: 'production',
  DO_NOT_TRACK: '1',
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  LANGSMITH_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  MASTRA_TELEMETRY_DISABLED: '1',
  MASTRA_OFFLINE: '1',
  MASTRA_AUTO_REFRESH_PROVIDERS: 'false',
  OTEL_SDK_DISABLED: 'true',
};

/** The name of a job's samples, and the worker's arguments. */
export function keyOf({ scenario, subject, size }: Job): string {
  return `${scenario} ${subject} ${size}`;
}

/** Only npm gets the user's environment, for its registry and cache. A peer sees no key. */
function environmentOf({ scenario }: Job, dir: string, smoke: boolean): NodeJS.ProcessEnv {
  if (scenario === 'install') return process.env;
  // The cache shortens each process's start, so it is off where that is what is measured.
  const cache = scenario.startsWith('import') ? {} : { NODE_COMPILE_CACHE: join(SCRATCH, 'compile-cache') };
  return { ...NO_TELEMETRY, ...cache, HOME: dir, BENCH_SMOKE: smoke ? '1' : '' };
}

/** Runs a scenario in a new process, in the folder `cwd`. A scenario may call this too, for work that must start cold. */
export function runWorker(job: Omit<Job, 'rounds'>, cwd: string, env: NodeJS.ProcessEnv = process.env): Figures {
  const args = ['--expose-gc', join(import.meta.dirname, 'worker.ts'), job.scenario, job.subject, String(job.size)];
  const child = spawnSync(process.execPath, args, { cwd, env, encoding: 'utf8', timeout: TIME_LIMIT_MS });
  if (child.status !== 0) throw child.error ?? new Error(child.stderr || `It ended with ${child.signal}`);
  return JSON.parse(child.stdout.trim().split('\n').at(-1) ?? '');
}

/** Measures a job once, in a new process and an empty folder. Throws if the subject did not do the work. */
export function runJob(job: Job, smoke: boolean): Figures {
  mkdirSync(SCRATCH, { recursive: true });
  const dir = mkdtempSync(join(SCRATCH, 'job-'));
  const size = smoke ? Math.min(job.size, SMOKE_SIZE) : job.size;
  const env = environmentOf(job, dir, smoke);
  try {
    return runWorker({ ...job, size }, dir, env);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
