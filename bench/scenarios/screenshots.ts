// Sessions whose every result has a screenshot, under `windowCompaction`, in files.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { globSync, rmSync } from 'node:fs';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  driveLoop,
  type LoopOptions,
  openSessions,
  roundCondition,
  tool,
  windowCompaction,
  withFiles,
} from 'loopwright';
import { lookupSchema } from '../adapters/lookup-schema.ts';
import { answerOf, type Loop, modelOf, newLoop } from '../adapters/loopwright.ts';
import { oneSession, SESSION_ID } from '../adapters/loopwright-long.ts';
import { coldCost } from '../harness/cold-cost.ts';
import { runWorker } from '../harness/job.ts';
import { STEPS_A_MESSAGE } from '../harness/long-session.ts';
import { type Figures, liveHeapBytes, prefixed, type Scenario } from '../harness/measure.ts';
import { lookup, play } from '../harness/workload.ts';
import { bytesIn } from './footprint.ts';
import { fileStore } from './sessions.ts';

/** As base64. */
const SCREENSHOT_BYTES = 500_000;
const HEAP_LIMIT = '--max-old-space-size=512';

function loopOptions(): Partial<LoopOptions> {
  const screenshot = tool({
    description: 'lookup',
    input: lookupSchema,
    execute: async (input) =>
      withFiles(await lookup(input), [
        { mediaType: 'image/png', data: randomBytes(SCREENSHOT_BYTES * 0.75).toString('base64') },
      ]),
  });
  return { store: fileStore('.'), compaction: windowCompaction(), tools: { lookup: screenshot } };
}

/** Each gives what a program would still hold once the run is over. */
const WAYS: Record<string, (loop: Loop, message: string) => Promise<unknown>> = {
  run: (loop, message) => loop.run(message, { sessionId: SESSION_ID }),
  async start(loop, message) {
    const run = loop.start(message, { sessionId: SESSION_ID });
    await run.result;
    return run;
  },
  async driver(loop, message) {
    const driver = driveLoop(loop, { defaultMessage: 'Go on.', stopWhen: [roundCondition('answered', () => true)] });
    assert.equal((await driver.run(SESSION_ID, message)).reason, 'answered');
    return driver;
  },
};

/** The live heap in the last model call of a run of `size` steps, or after the run if that is more. */
export const screenshots: Scenario = async (size, subject) => {
  const way = WAYS[subject.replace(/.*:/, '')] ?? assert.fail(`There is no way "${subject}"`);
  const id = 'screenshots';
  const loop = newLoop({ ...loopOptions(), model: modelOf(() => id) });
  const held: unknown[] = [];
  let answer = '';
  let during = 0;
  loop.on('end', ({ result }) => {
    answer = answerOf(result);
  });
  const run = async (): Promise<string> => {
    held.push(await way(loop, id));
    return answer;
  };
  const beforeAnswer = async (): Promise<void> => {
    during = await liveHeapBytes();
  };
  await play(run, { id, steps: size, beforeAnswer });
  const after = await liveHeapBytes();
  assert.ok(held[0] && bytesIn('.') > size * SCREENSHOT_BYTES, 'The screenshots were not stored');
  return { heapMB: Math.max(during, after) / 1e6, duringMB: during / 1e6, afterMB: after / 1e6 };
};

/** Writes a journal of `size` screenshots, and has new processes with a small heap work on it. */
export const hugeJournal: Scenario = async (size) => {
  const { run } = oneSession(loopOptions());
  for (let done = 0; done < size; done += STEPS_A_MESSAGE) await play(run, { steps: STEPS_A_MESSAGE });
  const env = { ...process.env, NODE_OPTIONS: HEAP_LIMIT };
  const work = (subject: string): Figures =>
    prefixed(subject, runWorker({ scenario: 'huge-journal-work', subject, size }, '.', env));

  const figures = {
    journalMB: bytesIn('.') / 1e6 - bytesInSnapshots() / 1e6,
    snapshotsMB: bytesInSnapshots() / 1e6,
    ...work('message'),
  };
  for (const folder of snapshotFolders()) rmSync(folder, { recursive: true });
  return { ...figures, ...work('no-snapshots'), ...work('entries') };
};

function snapshotFolders(): string[] {
  const folders = globSync('**/*.snapshots');
  assert.ok(folders.length > 0, 'There are no snapshots');
  return folders;
}

function bytesInSnapshots(): number {
  return snapshotFolders().reduce((sum, folder) => sum + bytesIn(folder), 0);
}

async function readThrough(size: number): Promise<void> {
  let found = 0;
  for await (const entry of openSessions(fileStore('.')).entries(SESSION_ID))
    if (entry.type === 'result' && entry.files?.[0]?.data.length === SCREENSHOT_BYTES) found++;
  assert.equal(found, size);
}

/** Reads the journal in the current folder through if the subject is `entries`, and otherwise adds a message to it. */
export const hugeJournalWork: Scenario = async (size, subject) => {
  const delays = monitorEventLoopDelay({ resolution: 1 });
  delays.enable();
  const cost = await coldCost(() =>
    subject === 'entries' ? readThrough(size) : play(oneSession(loopOptions()).run, { id: subject, steps: 0 }),
  );
  // A stall is counted at the timer that follows it.
  await sleep(5);
  return { ...cost, stallMs: delays.max / 1e6 };
};
