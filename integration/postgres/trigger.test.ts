import { AutonomousTrigger, maxRounds } from 'loopwright';
import { PostgresCheckpointStore, PostgresScheduler, PostgresStopFlag } from 'loopwright/postgres';
import { PgBoss } from 'pg-boss';
import { expect, onTestFinished, test, vi } from 'vitest';
import { usePostgres } from './support/database.ts';

const createDatabase = usePostgres();
const range = (length) => Array.from({ length }, (_, index) => index);
const session = { agentId: 'main', sessionId: 's' };

/** Replicas whose agent answers each round at once. */
async function setUp(options = {}) {
  const database = await createDatabase();
  const sent = [];
  async function startReplica(more = {}) {
    const pool = database.newPool();
    const trigger = new AutonomousTrigger({
      store: new PostgresCheckpointStore(pool),
      scheduler: new PostgresScheduler({ pool, PgBoss, concurrency: 3, onError: () => {} }),
      stopFlag: new PostgresStopFlag(pool),
      defaultMessage: 'Go on',
      delayMs: 50,
      stopWhen: [maxRounds(3)],
      async send({ agentId, sessionId, round, idempotencyKey }) {
        sent.push({ sessionId, round, by: trigger });
        await trigger.agentEnded({ agentId, sessionId, replyId: idempotencyKey, text: `Did ${round}` });
      },
      ...options,
      ...more,
    });
    onTestFinished(() => trigger.close());
    await trigger.start();
    return trigger;
  }
  const rounds = (id = 's') => sent.filter(({ sessionId }) => sessionId === id).map(({ round }) => round);
  return { ...database, sent, rounds, startReplica };
}

const phaseOf = (trigger, which = session) => expect.poll(async () => (await trigger.status(which)).phase);

test('three replicas send each round once, though all hear of the first reply', async () => {
  const { sent, rounds, startReplica } = await setUp();
  const replicas = await Promise.all(range(3).map(() => startReplica()));
  const sessions = range(30).map((n) => ({ agentId: 'a\0', sessionId: `\ud800${n}` }));
  await Promise.all(
    sessions.flatMap((one) => replicas.map((trigger) => trigger.agentEnded({ ...one, replyId: 'r', text: 'Begun' }))),
  );
  for (const one of sessions) await phaseOf(replicas[0], one).toBe('parked');
  expect(sessions.map(({ sessionId }) => rounds(sessionId))).toEqual(sessions.map(() => [1, 2, 3]));
  expect(new Set(sent.map(({ by }) => by)).size).toBeGreaterThan(1);
});

test('a countdown outlives its replica and a restart of the server', async () => {
  const { sent, rounds, startReplica, disrupt } = await setUp();
  const [first, second] = await Promise.all([startReplica({ delayMs: 3000 }), startReplica()]);
  await first.agentEnded({ ...session, text: 'Begun' });
  await first.close();
  await disrupt();
  await phaseOf(second).toBe('parked');
  expect(rounds()).toEqual([1, 2, 3]);
  expect(sent.every(({ by }) => by === second)).toBe(true);
});

test('a replica that closes in the middle of a wake-up leaves the round to another', async () => {
  const { rounds, startReplica } = await setUp();
  const defaultMessage = vi.fn(() => new Promise(() => {}));
  const first = await startReplica({ defaultMessage });
  await first.agentEnded({ ...session, text: 'Begun' });
  await expect.poll(() => defaultMessage.mock.calls.length).toBe(1);
  const second = await startReplica();
  await first.close();
  await phaseOf(second).toBe('parked');
  expect(rounds()).toEqual([1, 2, 3]);
});

test('a replica that starts leaves alone a round that another has under way', async () => {
  const { startReplica } = await setUp({ send: () => {} });
  const first = await startReplica();
  await first.resume(session);
  await phaseOf(first).toBe('sent');
  expect((await (await startReplica()).status(session)).phase).toBe('sent');
});

test("a user's message on one replica cancels the countdown of another", async () => {
  const { rounds, startReplica } = await setUp({ delayMs: 3000, stopWhen: [maxRounds(1)] });
  const [first, second] = await Promise.all([startReplica(), startReplica()]);
  const later = { ...session, sessionId: 'later' };
  await first.agentEnded({ ...session, text: 'Begun' });
  await second.userMessage(session);
  await first.agentEnded({ ...later, text: 'Begun' });
  await phaseOf(second, later).toBe('parked');
  expect([rounds(), rounds('later')]).toEqual([[], [1]]);
});

test('the stop flag holds every replica, until it is cleared from anywhere', async () => {
  const { rounds, startReplica, newPool } = await setUp();
  const flag = new PostgresStopFlag(newPool());
  const [first, second] = await Promise.all([startReplica(), startReplica()]);
  await Promise.all([flag.set('main'), flag.set('main')]);
  await first.agentEnded({ ...session, text: 'Begun' });
  await second.agentEnded({ agentId: 'other', sessionId: 'free', text: 'Begun' });
  await phaseOf(second).toBe('stopped');
  await expect.poll(() => rounds('free')).toEqual([1, 2, 3]);
  expect(rounds()).toEqual([]);
  await flag.clear('main');
  await phaseOf(second).toBe('parked');
  expect(rounds()).toEqual([1, 2, 3]);
});

test('a wake-up that fails, or comes early and is asked for again, comes again', async () => {
  const scheduler = new PostgresScheduler({ pool: (await createDatabase()).pool, PgBoss, onError: () => {} });
  onTestFinished(() => scheduler.close());
  const dueAt = Date.now();
  const wake = vi
    .fn()
    .mockRejectedValueOnce(new Error('The store is down'))
    .mockImplementationOnce(() => scheduler.schedule(session, dueAt));
  await scheduler.start(wake);
  await scheduler.schedule(session, dueAt);
  await expect.poll(() => wake.mock.calls).toEqual([[session], [session], [session]]);
});
