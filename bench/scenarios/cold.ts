// What a new process pays for its first piece of work on a session, as the session's history grows.
import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { cpSync, mkdirSync, rmSync } from 'node:fs';
import {
  AutonomousTrigger,
  type CheckpointStore,
  maxRounds,
  openSessions,
  type RoundMessage,
  tool,
  windowCompaction,
} from 'loopwright';
import { lookupSchema } from '../adapters/lookup-schema.ts';
import { answerOf, type Loop, newLoop } from '../adapters/loopwright.ts';
import { oneSession, SESSION_ID } from '../adapters/loopwright-long.ts';
import { unsyncedStore } from '../adapters/loopwright-stores.ts';
import { coldCost } from '../harness/cold-cost.ts';
import { runWorker } from '../harness/job.ts';
import { COLD_ID } from '../harness/long-session.ts';
import { combined, type Figures, mean, prefixed, type Scenario, SMOKE } from '../harness/measure.ts';
import { MAX_STEPS, play } from '../harness/workload.ts';

const STEPS_A_MESSAGE = 5;
/** The cost depends on where the last snapshot lies, so it is averaged over these lengths around the size. */
const OFFSETS = SMOKE ? [0] : [-20, -10, 0, 10, 20];
const HOUR_MS = 3_600_000;
const session = { agentId: 'agent', sessionId: SESSION_ID };

function windowed(store: CheckpointStore): ReturnType<typeof oneSession> {
  return oneSession({ store, compaction: windowCompaction() });
}

/** Its model makes one call that needs approval, and answers once that has run. */
function approving(store: CheckpointStore): Loop {
  const lookup = tool({ description: 'lookup', input: lookupSchema, needsApproval: true, execute: () => 'Approved' });
  return newLoop({
    store,
    compaction: windowCompaction(),
    tools: { lookup },
    async model({ messages }) {
      const last = messages.at(-1);
      if (last?.role === 'tool') return { content: [{ type: 'text', text: `${last.output}` }], finish: 'stop' };
      return {
        content: [{ type: 'tool-call', id: 'ask', name: 'lookup', input: { i: 0, q: 'ask' } }],
        finish: 'tool-calls',
      };
    },
  });
}

function newTrigger(store: CheckpointStore, delayMs: number, send: (round: RoundMessage) => void): AutonomousTrigger {
  return new AutonomousTrigger({ store, delayMs, send, defaultMessage: 'Go on.', stopWhen: [maxRounds(MAX_STEPS)] });
}

interface Work {
  /** Done to the copy beforehand, in the process that wrote the history. */
  prepare?(store: CheckpointStore, replyId: string): Promise<void>;
  run(store: CheckpointStore, steps: number): Promise<unknown>;
}

const WORK: Record<string, Work> = {
  message: { run: (store) => play(windowed(store).run, { id: COLD_ID, steps: 1 }) },
  approval: {
    async prepare(store) {
      assert.equal((await approving(store).run('Ask first.', { sessionId: SESSION_ID })).status, 'paused');
    },
    async run(store) {
      assert.equal(answerOf(await approving(store).resume(SESSION_ID, { approvals: { ask: true } })), 'Approved');
    },
  },
  redelivery: {
    // The message in the middle of the history. The model throws if it is asked, since no run is being played.
    async run(store, steps) {
      assert.equal(await windowed(store).run(`r${Math.floor(steps / STEPS_A_MESSAGE / 2)}`), 'tok ');
    },
  },
  status: {
    async run(store, steps) {
      const status = await openSessions(store).status(SESSION_ID);
      assert.deepEqual([status?.state, status?.usage.outputTokens], ['ended', steps + steps / STEPS_A_MESSAGE]);
    },
  },
  boot: { run: async (store) => assert.deepEqual(await windowed(store).loop.resumeAll(), []) },
  trigger: {
    async prepare(store, replyId) {
      const trigger = newTrigger(store, HOUR_MS, () => assert.fail('A round was sent'));
      await trigger.agentEnded({ ...session, replyId, text: 'Finished the last task.' });
      await trigger.close();
    },
    async run(store, steps) {
      const trigger = newTrigger(store, HOUR_MS, () => assert.fail('A round was sent'));
      await trigger.start();
      const { phase, rounds } = await trigger.status(session);
      assert.deepEqual([phase, rounds], ['countdown', steps / STEPS_A_MESSAGE]);
    },
  },
};

/** Grows a session to about `size` steps, with a trigger's round for each message, and has new processes work on copies. */
export const cold: Scenario = async (size, subject) => {
  mkdirSync('grown');
  const store = unsyncedStore(subject, 'grown');
  const { run } = windowed(store);
  const rounds = new EventEmitter<{ round: [RoundMessage] }>();
  const trigger = newTrigger(store, 0, (round) => void rounds.emit('round', round));
  let replyId = 'first';
  let steps = 0;
  const samples: Figures[] = [];
  for (const offset of OFFSETS) {
    for (; steps < size + offset; steps += STEPS_A_MESSAGE) {
      const sent = once(rounds, 'round');
      await trigger.agentEnded({ ...session, replyId, text: `Finished task ${steps}.` });
      replyId = (await sent)[0].idempotencyKey;
      await play(run, { steps: STEPS_A_MESSAGE });
    }
    const sample: Figures = {};
    for (const [name, { prepare }] of Object.entries(WORK)) {
      const copy = `${name}-${steps}`;
      cpSync('grown', copy, { recursive: true });
      // Opening SQLite also recovers the copied log, which a process that had closed it would not have left.
      const copied = unsyncedStore(subject, copy);
      await prepare?.(copied, replyId);
      const cost = runWorker({ scenario: 'cold-work', subject: `${name}:${subject}`, size: steps }, copy);
      Object.assign(sample, prefixed(name, cost));
      rmSync(copy, { recursive: true });
    }
    samples.push(sample);
  }
  await trigger.close();
  return combined(samples, mean);
};

/** Opens the store in the current folder, and does the work that the subject begins with. */
export const coldWork: Scenario = (size, subject) => {
  const work = WORK[subject.replace(/:.*/, '')] ?? assert.fail(`There is no work "${subject}"`);
  return coldCost(() => work.run(unsyncedStore(subject, '.'), size));
};
