// What `client.result` costs a new process, in sessions of about 100 and 10,000 steps, on a throwaway server.
//
//   npm run build && cd bench/postgres && npm ci --ignore-scripts && node cold-result.ts
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { ExecutionLoop, type Model, tool, windowCompaction } from 'loopwright';
import { PostgresCheckpointStore, PostgresClient } from 'loopwright/postgres';
import pg from 'pg';
import { PgBoss } from 'pg-boss';
import * as z from 'zod';
import { startServer } from '../../integration/postgres/support/server.ts';
import { type ColdCost, coldCost } from '../harness/cold-cost.ts';
import { mean } from '../harness/measure.ts';
import { lookup } from './workload.ts';

const STEPS_A_MESSAGE = 5;
/** The cost depends on where the last snapshot lies, so it is averaged over these lengths around each size. */
const OFFSETS = [-20, -10, 0, 10, 20];
const SESSION_ID = 'long';

/** Connecting is not timed, since it costs the same for any session. */
async function measureResult(url: string, messageId: string): Promise<void> {
  const pool = new pg.Pool({ connectionString: url });
  const client = new PostgresClient({ pool, PgBoss });
  await assert.rejects(client.result({ sessionId: 'none' }), { code: 'unknown_session' });
  const cost = await coldCost(async () =>
    assert.equal((await client.result({ sessionId: SESSION_ID, messageId })).output, `Answer to ${messageId}`),
  );
  console.log(JSON.stringify(cost));
  await client.close();
  await pool.end();
}

async function inNewProcess(url: string, message: number): Promise<ColdCost> {
  const { stdout } = await promisify(execFile)(process.execPath, [import.meta.filename, url, `m${message}`], {
    env: {},
  });
  return JSON.parse(stdout);
}

async function compareLengths(url: string, pool: pg.Pool): Promise<void> {
  let [messages, steps] = [0, 0];
  const model: Model = async () => {
    if (steps === (messages + 1) * STEPS_A_MESSAGE)
      return { content: [{ type: 'text', text: `Answer to m${messages++}` }], finish: 'stop' };
    const input = { run: SESSION_ID, step: steps++ };
    return { content: [{ type: 'tool-call', id: `call_${steps}`, name: 'lookup', input }], finish: 'tool-calls' };
  };
  const loop = new ExecutionLoop({
    model,
    tools: { lookup: tool({ input: z.object({ run: z.string(), step: z.number() }), execute: lookup }) },
    store: new PostgresCheckpointStore(pool),
    compaction: windowCompaction(),
  });
  type Sample = Record<'latest' | 'middle', ColdCost>;
  async function samplesAt(size: number): Promise<Sample[]> {
    const samples: Sample[] = [];
    for (const offset of OFFSETS) {
      while (steps < size + offset) {
        const { status } = await loop.run(`Task ${messages}`, { sessionId: SESSION_ID, messageId: `m${messages}` });
        assert.equal(status, 'completed');
      }
      samples.push({ latest: await inNewProcess(url, messages - 1), middle: await inNewProcess(url, messages >> 1) });
    }
    return samples;
  }

  const sizes = [await samplesAt(100), await samplesAt(10_000)];
  console.log('| `client.result` of | CPU ms, 100 steps | 10,000 | Ratio | Peak MB, 100 steps | 10,000 | Ratio |');
  console.log('| --- | --- | --- | --- | --- | --- | --- |');
  for (const run of ['latest', 'middle'] as const) {
    const cells = (['cpuMs', 'peakMB'] as const).flatMap((name) => {
      const [small = Number.NaN, large = Number.NaN] = sizes.map((samples) =>
        mean(samples.map((sample) => sample[run][name])),
      );
      return [small.toPrecision(3), large.toPrecision(3), `${(large / small).toFixed(2)}×`];
    });
    console.log(`| The ${run} run | ${cells.join(' | ')} |`);
  }
}

const [url, messageId] = process.argv.slice(2);
if (url && messageId) await measureResult(url, messageId);
else {
  const server = await startServer();
  const pool = new pg.Pool({ connectionString: server.url });
  try {
    await compareLengths(server.url, pool);
  } finally {
    await pool.end();
    await server.remove();
  }
}
