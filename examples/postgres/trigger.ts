// node trigger.ts [session]: keeps sessions going for three rounds. Start any number; name a session to begin it.
import { AutonomousTrigger, maxRounds, reportOf } from 'loopwright';
import { PostgresCheckpointStore, PostgresClient, PostgresScheduler, PostgresStopFlag } from 'loopwright/postgres';
import { PgBoss } from 'pg-boss';
import { pool } from './pool.ts';

const client = new PostgresClient({ pool, PgBoss });
const trigger: AutonomousTrigger = new AutonomousTrigger({
  store: new PostgresCheckpointStore(pool),
  scheduler: new PostgresScheduler({ pool, PgBoss }),
  stopFlag: new PostgresStopFlag(pool),
  defaultMessage: 'Carry on.',
  delayMs: 1000,
  stopWhen: [maxRounds(3)],
  // If a replica dies while it waits, another sends the round again, and its key joins the run that exists.
  unanswered: 'resend',
  replyTimeoutMs: 600_000,
  async send({ agentId, sessionId, message, idempotencyKey, signal }) {
    const run = await client.submit(message, { sessionId, messageId: idempotencyKey, unattended: true });
    const result = await client.result(run, { signal });
    await trigger.agentEnded({ ...reportOf(result), agentId, replyId: idempotencyKey });
  },
});
trigger.on('message-sent', ({ round }) => console.log(`Round ${round}`));
trigger.on('parked', ({ reason }) => console.log(`Parked: ${reason}`));
await trigger.start();

for (const signal of ['SIGTERM', 'SIGINT']) {
  process.once(signal, async () => {
    await trigger.close();
    await client.close();
    await pool.end();
  });
}

const sessionId = process.argv[2];
if (sessionId) await trigger.resume({ agentId: 'main', sessionId });
