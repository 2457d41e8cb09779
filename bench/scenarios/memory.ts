// The live heap after a tenth of the work, when caches are full and code is compiled, and after all of it.
import assert from 'node:assert/strict';
import { AutonomousTrigger, maxRounds } from 'loopwright';
import { answerOf, newLoop } from '../adapters/loopwright.ts';
import { liveHeapBytes, type Scenario } from '../harness/measure.ts';
import { play } from '../harness/workload.ts';
import { fileStore } from './sessions.ts';

function heapProbe(size: number): { after(done: number): Promise<void>; figures: { earlyMB: number; lateMB: number } } {
  const figures = { earlyMB: Number.NaN, lateMB: Number.NaN };
  async function after(done: number): Promise<void> {
    if (done === Math.ceil(size / 10)) figures.earlyMB = (await liveHeapBytes()) / 1e6;
    if (done === size) figures.lateMB = (await liveHeapBytes()) / 1e6;
  }
  return { after, figures };
}

/** `size` runs on one loop and one abort signal: unnamed with one step, or each a session of one answer in files. */
export const runs: Scenario = async (size, subject) => {
  const named = subject.endsWith(':file');
  const loop = newLoop(named ? { store: fileStore() } : {});
  const { signal } = new AbortController();
  const run = async (id: string): Promise<string> =>
    answerOf(await loop.run(id, named ? { signal, sessionId: id } : { signal }));
  const probe = heapProbe(size);
  // One run more, so that the loop is still in use when the heap is last measured.
  for (let done = 1; done <= size + 1; done++) {
    await play(run, { steps: named ? 0 : 1 });
    await probe.after(done);
  }
  return probe.figures;
};

/** `size` rounds of one session, on the file store. */
export const rounds: Scenario = async (size) => {
  const session = { agentId: 'agent', sessionId: 'session' };
  const probe = heapProbe(size);
  const trigger: AutonomousTrigger = new AutonomousTrigger({
    store: fileStore(),
    defaultMessage: 'Go on.',
    delayMs: 0,
    stopWhen: [maxRounds(size)],
    async send({ round, idempotencyKey }) {
      await probe.after(round);
      await trigger.agentEnded({ ...session, replyId: idempotencyKey, text: `Finished task ${round}.` });
    },
  });
  await trigger.resume(session);
  assert.equal((await trigger.settled(session)).reason, 'max_rounds');
  await trigger.close();
  return probe.figures;
};
