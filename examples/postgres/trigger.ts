// node trigger.ts [session]: a worker that also keeps sessions going. Start any number; name a session to begin it.
import { ExecutionLoop, maxRounds } from 'loopwright';
import { PostgresCheckpointStore, PostgresWorker } from 'loopwright/postgres';
import { PgBoss } from 'pg-boss';
import { model, tools } from './agent.ts';
import { pool } from './pool.ts';

const loop = new ExecutionLoop({ model, tools, store: new PostgresCheckpointStore(pool) });
const worker = new PostgresWorker({ pool, PgBoss, loop, context: ({ sessionId }) => ({ customer: sessionId }) });
const driver = worker.drive({
  agentId: (sessionId) => (sessionId.startsWith('night') ? 'main' : undefined),
  defaultMessage: 'Carry on.',
  delayMs: 1000,
  stopWhen: [maxRounds(3)],
});
await driver.start();

const sessionId = process.argv[2];
if (sessionId) {
  const { rounds, reason } = await driver.run(sessionId);
  console.log(`${reason} after ${rounds} rounds`);
}
