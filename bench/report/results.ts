import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import { join } from 'node:path';
import { type Figures, median } from '../harness/measure.ts';

/** One run of the benchmark. */
export interface Results {
  readonly date: string;
  readonly node: string;
  readonly hardware: string;
  /** Over the minute before the run. */
  readonly load: number;
  /** By job, the figures of each process. */
  readonly samples: Record<string, Figures[]>;
}

const FILE = join(import.meta.dirname, '../results.json');

export function newResults(): Results {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return {
    date: new Date().toISOString().slice(0, 10),
    node: process.versions.node,
    hardware: `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ${memory}, ${process.platform} ${process.arch}`,
    load: loadavg()[0] ?? 0,
    samples: {},
  };
}

export function saveResults(results: Results): void {
  writeFileSync(FILE, `${JSON.stringify(results, null, 2)}\n`);
}

export function loadResults(): Results {
  return JSON.parse(readFileSync(FILE, 'utf8'));
}

/** The median of a figure over a job's processes, or NaN if the job was not run. */
export function figure(results: Results, job: string, name: string = 'cpuUs'): number {
  return median((results.samples[job] ?? []).map((figures) => figures[name] ?? Number.NaN));
}
