import { type LoopOptions, windowCompaction } from 'loopwright';
import { SqliteCheckpointStore } from 'loopwright/node';
import { type OpenLongSession, STEPS_A_MESSAGE } from '../harness/long-session.ts';
import { play } from '../harness/workload.ts';
import { answerOf, type Loop, modelOf, newLoop } from './loopwright.ts';
import { openDatabase } from './loopwright-stores.ts';

export const SESSION_ID = 'long';

/** A loop that plays the workload's runs one after another in one session, each as a message with an id. */
export function oneSession(options: Partial<LoopOptions>): { loop: Loop; run(id: string): Promise<string> } {
  let current = '';
  const loop = newLoop({ model: modelOf(() => current), ...options });
  async function run(id: string): Promise<string> {
    current = id;
    return answerOf(await loop.run(id, { sessionId: SESSION_ID, messageId: id }));
  }
  return { loop, run };
}

export const longSession: OpenLongSession = async (dir, isCut) => {
  const db = openDatabase(dir, 'NORMAL');
  // The last message's steps, and its answer.
  const kept = STEPS_A_MESSAGE + 1;
  const compaction = isCut && windowCompaction({ keepIterations: kept, afterIterations: kept });
  const { run } = oneSession({ store: new SqliteCheckpointStore(db), compaction });
  async function fill(steps: number): Promise<void> {
    for (let done = 0; done < steps; done += STEPS_A_MESSAGE) await play(run, { steps: STEPS_A_MESSAGE });
  }
  return { fill, run, close: () => db.close() };
};
