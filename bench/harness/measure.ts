import { setImmediate } from 'node:timers/promises';

/** What one process measured. A name ends in its unit. */
export type Figures = Record<string, number>;

export type Scenario = (size: number, subject: string) => Promise<Figures>;

export interface Timing<Value> {
  readonly wallUs: number;
  /** User and system time of all threads, so the garbage collector's counts. */
  readonly cpuUs: number;
  readonly value: Value;
}

/** A smoke pass does everything once. */
export const SMOKE = Boolean(process.env.BENCH_SMOKE);
const WARM_UP_MS = 800;
const SAMPLING_MS = 500;
/** Work that mostly waits, as on a slow disk, ends after this many times its CPU budget. */
const MAX_WALL_FACTOR = 10;

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export function cpuUs(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

export async function timed<Value>(work: () => Value | Promise<Value>): Promise<Timing<Value>> {
  const cpuBefore = cpuUs();
  const wallBefore = performance.now();
  const value = await work();
  return { wallUs: (performance.now() - wallBefore) * 1000, cpuUs: cpuUs() - cpuBefore, value };
}

/** Repeats `work` until it has used `budgetMs` of CPU, so that a busy machine gives as many samples as a quiet one. */
export async function repeat<Value>(work: () => Promise<Value>, budgetMs: number = SAMPLING_MS): Promise<Value[]> {
  const until = cpuUs() + budgetMs * 1000;
  const wallUntil = performance.now() + budgetMs * MAX_WALL_FACTOR;
  const values: Value[] = [];
  do {
    values.push(await work());
    await setImmediate();
  } while (!SMOKE && cpuUs() < until && performance.now() < wallUntil);
  return values;
}

export async function warmUp(work: () => Promise<unknown>): Promise<void> {
  await repeat(async () => void (await work()), WARM_UP_MS);
}

/** Warms `work` up, and gives its median CPU time for each of the `units` that it does. */
export async function cpuUsEach(units: number, work: () => Promise<unknown>): Promise<number> {
  await warmUp(work);
  return median(await repeat(async () => (await timed(work)).cpuUs / units));
}

/** The heap that survives a full collection. */
export async function liveHeapBytes(): Promise<number> {
  if (!globalThis.gc) throw new Error('Run Node with --expose-gc');
  for (let pass = 0; pass < 2; pass++) {
    await setImmediate();
    globalThis.gc();
  }
  return process.memoryUsage().heapUsed;
}

export function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/** Each figure of the samples, reduced to one. */
export function combined(samples: readonly Figures[], reduce: (values: number[]) => number): Figures {
  const names = Object.keys(samples[0] ?? {});
  return Object.fromEntries(names.map((name) => [name, reduce(samples.map((sample) => sample[name] ?? Number.NaN))]));
}

/** The figures, with names such as `status.cpuMs`. */
export function prefixed(prefix: string, figures: Figures): Figures {
  return Object.fromEntries(Object.entries(figures).map(([name, value]) => [`${prefix}.${name}`, value]));
}
