// The scenarios that any adapter can run.
import assert from 'node:assert/strict';
import { mkdtempSync } from 'node:fs';
import { type Adapter, openAdapter } from '../adapters/index.ts';
import {
  cpuUs,
  cpuUsEach,
  type Figures,
  liveHeapBytes,
  median,
  repeat,
  type Scenario,
  timed,
  warmUp,
} from '../harness/measure.ts';
import { checkWork, play, RESULT_BYTES, type Script } from '../harness/workload.ts';
import { bytesIn } from './footprint.ts';

/** A longer run is cut short. That flatters a subject whose steps get slower. */
const CAP_MS = 3000;
const USUAL_RUN: Script = { steps: 10, latencyMs: 50 };

/** The check comes last, so that its error paths do not shape the compiled code that is measured. */
function onAdapter(measure: (adapter: Adapter, size: number, subject: string) => Promise<Figures>): Scenario {
  return async (size, subject) => {
    const adapter = await openAdapter(subject, mkdtempSync('store-'));
    await warmUp(() => play(adapter.run, { steps: 10 }));
    const figures = await measure(adapter, size, subject);
    await checkWork(adapter.run);
    await adapter.close?.();
    return figures;
  };
}

function playMany(adapter: Adapter, count: number, script: Script): Promise<unknown> {
  return Promise.all(Array.from({ length: count }, () => play(adapter.run, script)));
}

/** CPU a step, in runs of `size` steps. */
export const steps: Scenario = onAdapter(async ({ run }, size) => {
  const samples = await repeat(() => timed(() => play(run, { steps: size, capMs: CAP_MS })));
  return {
    cpuUs: median(samples.map((sample) => sample.cpuUs / sample.value)),
    steps: Math.min(...samples.map((sample) => sample.value)),
  };
});

/** CPU a step, over the 100 steps around step 100, and the 100 that end 50 before step `size`. */
export const lateStep: Scenario = onAdapter(async ({ run }, size) => {
  const span = Math.min(100, size / 4);
  const early: number[] = [];
  const late: number[] = [];
  let mark = 0;
  const onStep = (step: number): void => {
    if (step === span / 2 || step === size - span * 1.5) mark = cpuUs();
    else if (step === span * 1.5) early.push((cpuUs() - mark) / span);
    else if (step === size - span / 2) late.push((cpuUs() - mark) / span);
  };
  await repeat(() => play(run, { steps: size, onStep }), 1500);
  return { earlyUs: median(early), lateUs: median(late) };
});

/** CPU a delta, in an answer of `size` deltas. */
export const deltas: Scenario = async (size, subject) => {
  const { stream = assert.fail(`${subject} does not stream`) } = await openAdapter(subject);
  const answer = async (): Promise<void> => {
    let received = 0;
    await play((id) => stream(id, () => received++), { steps: 0, deltas: size });
    assert.equal(received, size, 'Deltas were lost');
  };
  return { cpuUs: await cpuUsEach(size, answer) };
};

/** CPU a run, with `size` usual runs at once. */
export const concurrent: Scenario = onAdapter(async (adapter, size) => {
  const samples = await repeat(() => timed(() => playMany(adapter, size, USUAL_RUN)), 1200);
  return { cpuUs: median(samples.map((sample) => sample.cpuUs / size)) };
});

/** Heap a run, with `size` usual runs waiting in their last model call. */
export const heap: Scenario = onAdapter(async (adapter, size) => {
  const allWaiting = Promise.withResolvers<void>();
  const release = Promise.withResolvers<void>();
  let waiting = 0;
  const beforeAnswer = (): Promise<void> => {
    if (++waiting === size) allWaiting.resolve();
    return release.promise;
  };
  const before = await liveHeapBytes();
  const runs = playMany(adapter, size, { ...USUAL_RUN, beforeAnswer });
  await Promise.race([allWaiting.promise, runs]);
  const during = await liveHeapBytes();
  release.resolve();
  await runs;
  return { heapKB: (during - before) / size / 1000 };
});

/** Time a step, with `size` runs of 10 steps at once in one store. */
export const durableAtOnce: Scenario = onAdapter(async (adapter, size) => {
  const samples = await repeat(() => timed(() => playMany(adapter, size, { steps: 10 })));
  assert.ok(bytesIn('.') > size * 10 * RESULT_BYTES, 'The results were not stored');
  return {
    wallUs: median(samples.map((sample) => sample.wallUs / size / 10)),
    cpuUs: median(samples.map((sample) => sample.cpuUs / size / 10)),
  };
});

/** Time a step, and bytes stored, for a run of `size` steps in a new store. Opening and closing it are not timed. */
export const durable: Scenario = onAdapter(async (_warmed, size, subject) => {
  const samples = await repeat(async () => {
    const dir = mkdtempSync('store-');
    const { run, close } = await openAdapter(subject, dir);
    const timing = await timed(() => play(run, { steps: size }));
    await close?.();
    const bytes = bytesIn(dir);
    assert.ok(bytes > size * RESULT_BYTES, 'The results were not stored');
    return { ...timing, bytes };
  });
  return {
    wallUs: median(samples.map((sample) => sample.wallUs / size)),
    cpuUs: median(samples.map((sample) => sample.cpuUs / size)),
    storedKB: median(samples.map((sample) => sample.bytes / 1000)),
  };
});
