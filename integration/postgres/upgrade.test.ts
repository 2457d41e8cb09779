import { readFileSync } from 'node:fs';
import { AutonomousTrigger, maxRounds, tool } from 'loopwright';
import { PostgresCheckpointStore, PostgresScheduler } from 'loopwright/postgres';
import pg from 'pg';
import { PgBoss } from 'pg-boss';
import { expect, test, vi } from 'vitest';
import { model } from './fixtures/agent.ts';
import { usePostgres } from './support/database.ts';
import { closing, partsOn, userTexts } from './support/set-up.ts';

const createDatabase = usePostgres();
const fixture = readFileSync(new URL('fixtures/format-1.sql', import.meta.url), 'utf8');

async function setUp() {
  const database = await createDatabase();
  const loader = new pg.Client(database.url);
  await loader.connect();
  await loader.query(fixture).finally(() => loader.end());
  const [pay, work] = [vi.fn(() => 'paid'), vi.fn()];
  const agent = { model, tools: { pay: tool({ needsApproval: true, execute: pay }), work: tool({ execute: work }) } };
  const parts = partsOn(database, agent);
  const result = (sessionId, messageId) => parts.client.result({ sessionId, messageId });
  return { ...parts, agent, pay, work, result };
}

test('the orders and journals of format 1 go on, in order and once', async () => {
  const { client, startWorker, sessions, result, pay, work, errors, pool } = await setUp();
  await sessions.delete('deleted later');
  await Promise.all([startWorker(), startWorker(), client.submit('four', { sessionId: 'queued', messageId: 'four' })]);

  // The second was stopped while it was queued.
  expect(userTexts(await result('queued', 'four'))).toEqual(['one', 'three', 'four']);
  expect((await result('queued', 'two')).reason).toBe('user_interrupted');
  expect((await result('decided', 'pay')).output).toBe('re: ok');
  expect((await result('stopped', 'pay')).reason).toBe('user_interrupted');
  expect((await result('crashed', 'work')).output).toBe('re: unknown');
  expect((await result('limited', 'limited')).output).toBe('re: limited');
  for (const sessionId of ['crashed', 'limited']) expect((await result(sessionId, 'next')).output).toBe('re: next');
  for (const sessionId of ['deleted', 'deleted later']) {
    await expect(result(sessionId, 'work')).rejects.toMatchObject({ code: 'unknown_session' });
  }

  expect(await result('paused', 'pay')).toMatchObject({ reason: 'approval', pending: [{ callId: 'c1' }] });
  expect((await client.result(await client.approve({ sessionId: 'paused' }, { c1: true }))).output).toBe('re: ok');
  expect([pay.mock.calls.length, work.mock.calls.length, errors]).toEqual([2, 0, []]);
  expect((await pool.query(`select from loopwright_jobs.job where name = 'runs/default'`)).rowCount).toBe(0);
});

test('an order that cannot be posted is reported, and does not hold up the next', async () => {
  const { startWorker, result, pool, errors } = await setUp();
  await pool.query(
    `update loopwright_jobs.job set data = jsonb_set(data, '{json}', to_jsonb(replace(data->>'json', '"input":"one"', '"input":" "')))`,
  );
  await startWorker();
  expect(userTexts(await result('queued', 'three'))).toEqual(['three']);
  await expect(result('queued', 'one')).rejects.toMatchObject({ code: 'unknown_session' });
  expect(errors).toMatchObject([{ code: 'invalid_option' }]);
});

test('a worker on a new schema leaves them alone', async () => {
  const { startWorker, result, pool, newPool, agent } = await setUp();
  await pool.query('create schema staging');
  const staging = partsOn({ pool: newPool({ options: '-c search_path=staging' }) }, agent);
  await staging.startWorker();
  expect(await Array.fromAsync(staging.sessions.list())).toEqual([]);
  await startWorker();
  expect((await result('queued', 'one')).output).toBe('re: one');
});

test('a countdown of format 1 sends its round', async () => {
  const { pool } = await setUp();
  const send = vi.fn();
  const scheduler = new PostgresScheduler({ pool, PgBoss });
  const store = new PostgresCheckpointStore(pool);
  await closing(new AutonomousTrigger({ store, scheduler, defaultMessage: 'Go on', send })).start();
  await expect.poll(() => send.mock.calls).toMatchObject([[{ sessionId: 'night', round: 1 }]]);
});

test("a driver carries on with a trigger's session of format 1", async () => {
  const { newWorker, sessions } = await setUp();
  const agentId = (sessionId) => (sessionId === 'night' ? 'main' : undefined);
  const driver = newWorker().drive({ agentId, defaultMessage: 'Go on', delayMs: 10, stopWhen: [maxRounds(1)] });
  await driver.start();
  expect(await driver.settled('night')).toMatchObject({ phase: 'parked', reason: 'max_rounds' });
  expect(userTexts(await sessions.read('night'))).toEqual(['Go on']);
});
