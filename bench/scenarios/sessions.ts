// Long sessions, and many of them. Nothing is synced, since these scenarios measure CPU.
import assert from 'node:assert/strict';
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { AutonomousTrigger, type CheckpointStore, type Model, windowCompaction } from 'loopwright';
import { FileCheckpointStore, SqliteCheckpointStore } from 'loopwright/node';
import { answerOf, newLoop } from '../adapters/loopwright.ts';
import { openDatabase } from '../adapters/loopwright-stores.ts';
import { cpuUsEach, median, repeat, type Scenario, timed, warmUp } from '../harness/measure.ts';
import { play } from '../harness/workload.ts';

export function fileStore(dir: string = mkdtempSync('store-')): CheckpointStore {
  return new FileCheckpointStore(dir, { sync: false });
}

/** Answers at once. */
export const answering: Model = async () => ({
  content: [{ type: 'text', text: 'Noted. '.repeat(30) }],
  finish: 'stop',
});

/** CPU a stored step, for a new loop to resume a run of `size` steps from the file store and finish it. */
export const resume: Scenario = async (size) => {
  const loop = newLoop({ store: fileStore('saved') });
  const crash = (): void => cpSync('saved', 'crashed', { recursive: true });
  await play(async (id) => answerOf(await loop.run(id, { sessionId: 'long' })), { steps: size, beforeAnswer: crash });

  // The copy has the run's hold too, and the process that took it is alive.
  const options = { takeOver: true };
  const once = async (): Promise<number> => {
    cpSync('crashed', 'copy', { recursive: true });
    const { cpuUs, value } = await timed(() =>
      newLoop({ model: answering, store: fileStore('copy') }).resume('long', options),
    );
    answerOf(value);
    assert.equal(value.iterations, size + 1);
    rmSync('copy', { recursive: true });
    return cpuUs / size;
  };
  await warmUp(once);
  return { cpuUs: median(await repeat(once)) };
};

/** CPU a message, over the first 20 messages of a session and the 20 up to number `size`, with compaction on. */
export const lateMessage: Scenario = async (size) => {
  const loop = newLoop({ model: answering, store: fileStore(), compaction: windowCompaction() });
  let compactions = 0;
  loop.on('compact', () => compactions++);
  let sessions = 0;
  const session = async (): Promise<number[]> => {
    const sessionId = `session-${sessions++}`;
    const costs: number[] = [];
    for (let index = 0; index < size; index++) {
      const send = async (): Promise<string> =>
        answerOf(await loop.run('Note this.', { sessionId, messageId: `m${index}` }));
      costs.push((await timed(send)).cpuUs);
    }
    return costs;
  };
  await warmUp(session);
  const samples = await repeat(session);
  assert.ok(compactions > 0, 'The history was never cut');
  return {
    earlyUs: median(samples.flatMap((costs) => costs.slice(0, 20))),
    lateUs: median(samples.flatMap((costs) => costs.slice(-20))),
  };
};

/** CPU a session, to list `size` sessions, and to look through them for unfinished ones. */
export const list: Scenario = async (size, subject) => {
  const store = subject.endsWith(':file') ? fileStore() : new SqliteCheckpointStore(openDatabase('.', 'OFF'));
  const loop = newLoop({ model: answering, store });
  for (let index = 0; index < size; index++) answerOf(await loop.run('Note this.', { sessionId: `session-${index}` }));
  const { sessions } = newLoop({ store });
  return {
    listUs: await cpuUsEach(size, async () => assert.equal((await Array.fromAsync(sessions.list())).length, size)),
    unfinishedUs: await cpuUsEach(size, async () => assert.deepEqual(await Array.fromAsync(sessions.unfinished()), [])),
  };
};

/** CPU a session, for a trigger to arm `size` countdowns, and for a new trigger to take them up. */
export const trigger: Scenario = async (size) => {
  const once = async (count: number): Promise<{ armUs: number; restartUs: number }> => {
    const options = { store: fileStore(), defaultMessage: 'Go on.', delayMs: 3_600_000, send: () => {} };
    const first = new AutonomousTrigger(options);
    await first.start();
    const arming = await timed(async () => {
      for (let index = 0; index < count; index++) {
        await first.agentEnded({ agentId: 'agent', sessionId: `session-${index}`, text: 'Working on it.' });
      }
    });
    await first.close();
    const second = new AutonomousTrigger(options);
    const restart = await timed(() => second.start());
    const armed = (await Array.fromAsync(second.sessions())).filter(({ phase }) => phase === 'countdown');
    assert.equal(armed.length, count);
    await second.close();
    return { armUs: arming.cpuUs / count, restartUs: restart.cpuUs / count };
  };
  await warmUp(() => once(100));
  const samples = await repeat(() => once(size));
  return {
    armUs: median(samples.map((sample) => sample.armUs)),
    restartUs: median(samples.map((sample) => sample.restartUs)),
  };
};
