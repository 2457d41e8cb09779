import { setTimeout as sleep } from 'node:timers/promises';
import { ExecutionLoop, type Model, maxIterations, textOf, tool } from 'loopwright';
import { PostgresCheckpointStore, PostgresClient, PostgresWorker } from 'loopwright/postgres';
import type pg from 'pg';
import { PgBoss } from 'pg-boss';
import * as z from 'zod';
import { ANSWER, type Create, lookup, MAX_STEPS, nextCall, pace } from './workload.ts';

const model: Model = async ({ messages: [task] }) => {
  if (pace.thinkMs > 0) await sleep(pace.thinkMs);
  const input = nextCall(task?.role === 'user' ? textOf(task.content) : '');
  return input
    ? { content: [{ type: 'tool-call', id: `call_${input.step}`, name: 'lookup', input }], finish: 'tool-calls' }
    : { content: [{ type: 'text', text: ANSWER }], finish: 'stop' };
};

function createLoop(pool: pg.Pool): ExecutionLoop<unknown, string, string> {
  const tools = { lookup: tool({ input: z.object({ run: z.string(), step: z.number() }), execute: lookup }) };
  return new ExecutionLoop({
    model,
    tools,
    stopWhen: [maxIterations(MAX_STEPS)],
    store: new PostgresCheckpointStore(pool),
  });
}

export const direct: Create = async (pool) => {
  const loop = createLoop(pool);
  return { run: async (id) => (await loop.run(id, { sessionId: id })).output };
};

/** Each run is submitted, taken by a worker, and waited for. */
export const queued: Create = async (pool) => {
  const worker = new PostgresWorker({ pool, PgBoss, loop: createLoop(pool), concurrency: 50 });
  const client = new PostgresClient({ pool, PgBoss });
  await worker.start();
  return {
    run: async (id) => (await client.result(await client.submit(id, { sessionId: id }))).output,
    close: () => Promise.all([client.close(), worker.close()]),
  };
};
