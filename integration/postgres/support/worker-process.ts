// A worker in a process of its own. A message is JSON: { name, steps, toolMs }. Each step is one side effect, a line
// in a file, which is kept outside Postgres so that a fault there cannot hide a repeat.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ExecutionLoop, errorThreshold, type Model, maxIterations, textOf, tool } from 'loopwright';
import { PostgresCheckpointStore, PostgresWorker } from 'loopwright/postgres';
import pg from 'pg';
import { PgBoss } from 'pg-boss';

const { DATABASE_URL, EFFECTS_FILE = '', CONCURRENCY, OWN_HANDLER } = process.env;

const model: Model = async ({ messages }) => {
  // A nudge from the loop, as after several interrupted calls in a row, is a user message too.
  const start = messages.findLastIndex((message) => message.role === 'user' && textOf(message.content).startsWith('{'));
  const task = messages[start];
  const { name, steps, toolMs } = JSON.parse(task?.role === 'user' ? textOf(task.content) : '');
  const step = messages.slice(start).filter(({ role }) => role === 'tool').length;
  if (step === steps) return { content: [{ type: 'text', text: name }], finish: 'stop' };
  return { content: [{ type: 'tool-call', name: 'effect', input: { name, step, toolMs } }], finish: 'tool-calls' };
};

const effect = tool<{ name: string; step: number; toolMs: number }>({
  input: { type: 'object' },
  async execute({ name, step, toolMs }) {
    appendFileSync(EFFECTS_FILE, `${JSON.stringify({ name, step, pid: process.pid, at: Date.now() })}\n`);
    await sleep(toolMs);
    return `${name} ${step}`;
  },
});

const pool = new pg.Pool({ connectionString: DATABASE_URL, max: 4 });
const store = new PostgresCheckpointStore(pool);
const loop = new ExecutionLoop({
  model,
  tools: { effect },
  store,
  stopWhen: [maxIterations(100), errorThreshold(100)],
});
loop.on('end', ({ result }) => process.send?.(result.reason, () => {}));

const worker = new PostgresWorker({ pool, PgBoss, loop, concurrency: Number(CONCURRENCY), onError: () => {} });
await worker.start();
// A host with a handler of its own, which must get to finish.
if (OWN_HANDLER) process.once('SIGTERM', () => worker.close().then(() => sleep(200).then(() => process.exit(7))));
// Stands for a server, which would keep the process alive.
setInterval(() => {}, 1000);
process.send?.('ready');
