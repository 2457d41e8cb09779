// The first message that a new process adds to a long session, in each durable library.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, rmSync } from 'node:fs';
import { coldCost } from '../harness/cold-cost.ts';
import { runWorker } from '../harness/job.ts';
import { COLD_ID, type LongSession, type OpenLongSession, STEPS_A_MESSAGE } from '../harness/long-session.ts';
import { combined, median, type Scenario, SMOKE } from '../harness/measure.ts';
import { play, resultsIn } from '../harness/workload.ts';

const LIBRARIES: Record<string, () => Promise<{ longSession: OpenLongSession }>> = {
  loopwright: () => import('../adapters/loopwright-long.ts'),
  langgraph: () => import('../adapters/langgraph-sqlite.ts'),
  pi: () => import('../adapters/pi-durable/long-session.ts'),
};

/** Imports the library of a subject, which is `library:cut` or `library:whole`. */
async function openerOf(subject: string): Promise<(dir: string) => Promise<LongSession>> {
  const load = LIBRARIES[subject.replace(/:.*/, '')] ?? assert.fail(`${subject} has no long session`);
  const { longSession } = await load();
  return (dir) => longSession(dir, subject.endsWith(':cut'));
}

/** The median of three new processes, each on its own copy of a session of `size` steps. */
export const coldMessage: Scenario = async (size, subject) => {
  mkdirSync('filled');
  const session = await (await openerOf(subject))('filled');
  await session.fill(size);
  await session.close?.();
  const samples = Array.from({ length: SMOKE ? 1 : 3 }, () => {
    rmSync('copy', { recursive: true, force: true });
    cpSync('filled', 'copy', { recursive: true });
    return runWorker({ scenario: 'cold-message-work', subject, size }, 'copy');
  });
  return combined(samples, median);
};

/** Opens the session in the current folder, and has one message answered. */
export const coldMessageWork: Scenario = async (size, subject) => {
  const open = await openerOf(subject);
  let prompt: unknown;
  const beforeAnswer = (given: unknown): void => {
    prompt = given;
  };
  const cost = await coldCost(async () => play((await open('.')).run, { id: COLD_ID, steps: 0, beforeAnswer }));
  assert.equal(resultsIn(prompt), subject.endsWith(':cut') ? STEPS_A_MESSAGE : size, 'The prompt has other results');
  return cost;
};
