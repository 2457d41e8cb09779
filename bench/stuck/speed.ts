// Times one step of `stuck()` on fresh work, beside one JSON.stringify of the same calls, and weighs its state.
//   node --expose-gc --import tsx bench/stuck/speed.ts
import { type FinishedCall, type Iteration, type Json, type JsonObject, stuck } from '../../src/index.js';

const ROUNDS = 7;
/** More than `stuck()` remembers, so that going round them is fresh work. */
const DISTINCT_STEPS = 200;

const text = (chars: number, middle: number): string => `${'x'.repeat(chars / 2)}${middle}`.padEnd(chars, 'y');
const rows = (count: number, middle: number): Json =>
  Array.from({ length: count }, (_, id) => ({ id, note: text(84, id === count / 2 ? middle : 0) }));

function iteration(input: JsonObject, output: Json, status: FinishedCall['status'] = 'ok'): Iteration {
  const call: FinishedCall = { callId: 'c', name: 'read', input, output, status, polling: false };
  return JSON.parse(JSON.stringify({ text: '', afterUser: false, calls: [call] }));
}

const cases: Record<string, (step: number) => Iteration> = {
  'New input, 1 KB text': (step) => iteration({ path: `src/${step}.ts` }, text(1000, 0)),
  'Same input, new 1 KB text': (step) => iteration({}, `${step} ${text(1000, 0)}`),
  'Same input, 1 KB text that differs only in its middle': (step) => iteration({}, text(1000, step)),
  'New input, same 1 KB error': (step) => iteration({ step }, text(1000, 0), 'error'),
  'Same input, new 1 KB object': (step) => iteration({}, { step, rows: rows(10, 0) }),
  'Same input, new 100 KB object': (step) => iteration({}, { step, rows: rows(1000, 0) }),
  'New input, 100 KB object': (step) => iteration({ step }, rows(1000, 0)),
  'Same input, 100 KB object that differs only in its middle': (step) => iteration({}, rows(1000, step)),
};

/** The best of several rounds, which is the least disturbed by other work on the machine. */
function microsPerStep(steps: readonly Iteration[], work: (step: Iteration) => unknown): number {
  const times = Array.from({ length: ROUNDS }, () => {
    const startedAt = performance.now();
    let count = 0;
    for (; performance.now() - startedAt < 20; count += steps.length) steps.forEach(work);
    return (1000 * (performance.now() - startedAt)) / count;
  });
  return Math.min(...times);
}

console.log('| Step | µs | Against `JSON.stringify` |\n| --- | ---: | ---: |');
for (const [label, make] of Object.entries(cases)) {
  const steps = Array.from({ length: DISTINCT_STEPS }, (_, step) => make(step));
  const watcher = stuck().watch();
  const micros = microsPerStep(steps, (step) => watcher.step?.(step));
  const ratio = micros / microsPerStep(steps, ({ calls }) => JSON.stringify(calls));
  console.log(`| ${label} | ${micros.toFixed(2)} | ${ratio.toFixed(2)}× |`);
}

function heapUsed(): number {
  if (!globalThis.gc) throw new Error('Run with node --expose-gc');
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

/** What a run's watcher holds beyond the calls themselves, which are the history's. */
function stateBytes(length: number): number {
  const steps = Array.from({ length }, (_, step) => iteration({ step }, 'ok'));
  const condition = stuck();
  const watchers = Array.from({ length: 5000 }, () => condition.watch());
  for (const watcher of watchers) for (const step of steps) watcher.step?.(step);
  const [withState, count] = [heapUsed(), watchers.length];
  watchers.length = 0;
  return Math.round((withState - heapUsed()) / count);
}

for (const length of [3, 100, 1000]) console.log(`State after ${length} steps: ${stateBytes(length)} bytes`);
