import { randomUUID } from 'node:crypto';
import { maxRounds, tool } from 'loopwright';
import { PostgresStopFlag } from 'loopwright/postgres';
import { scriptedModel } from 'loopwright/testing';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { usePostgres } from './support/database.ts';
import { poolThroughPgbouncer } from './support/pgbouncer.ts';
import { echo, partsOn } from './support/set-up.ts';

const createDatabase = usePostgres();
const oneRound = { defaultMessage: 'Go on ✓', delayMs: 10, stopWhen: [maxRounds(1)] };

test('two schemas with one queue name have their own jobs', async () => {
  const { pool, newPool } = await createDatabase();
  await pool.query('create schema staging; create schema "pro d\'uction"');
  const [staging, production] = ['staging', '"pro d\'uction"'].map((schema) => {
    const onConnect = (client) => client.query(`set search_path = ${schema}`);
    return partsOn({ pool: newPool({ onConnect }) }, { model: scriptedModel(() => schema) });
  });
  const run = await production.client.submit('go', { sessionId: 's' });
  await staging.startWorker();
  expect((await staging.client.result(await staging.client.submit('go', { sessionId: 's' }))).output).toBe('staging');
  await production.startWorker();
  expect((await production.client.result(run)).output).toBe('"pro d\'uction"');
  expect([...staging.errors, ...production.errors]).toEqual([]);
});

test.for(['logs in as', 'sets in onConnect'])('a role that the pool %s needs only its two schemas', async (how) => {
  const { pool, url } = await createDatabase();
  const [owner, login] = [0, 1].map(() => `loopwright_test_${randomUUID().replaceAll('-', '')}`);
  const password = randomUUID();
  await pool.query(`
    create role ${owner} login password '${password}';
    create role ${login} login noinherit password '${password}' in role ${owner};
    create schema loopwright_jobs authorization ${owner};
    grant usage, create on schema public to ${owner}`);
  const isDirect = how === 'logs in as';
  const limited = new pg.Pool({
    connectionString: Object.assign(new URL(url), { username: isDirect ? owner : login, password }).href,
    ...(!isDirect && { onConnect: (client) => client.query(`set role ${owner}`) }),
  });
  onTestFinished(async () => {
    await limited.end();
    await pool.query(`drop owned by ${owner} cascade; drop role ${login}, ${owner}`);
  });

  const { client, newWorker, errors } = partsOn({ pool: limited }, { model: echo() });
  const run = await client.submit('go', { sessionId: 's' });
  expect((await newWorker().drive(oneRound).run('s')).reason).toBe('max_rounds');
  expect([(await client.result(run)).output, errors]).toEqual(['re: go', []]);
});

test('pgbouncer in transaction mode works, and nothing is reported', async () => {
  const pool = await poolThroughPgbouncer((await createDatabase()).url);
  // Longer than pg-boss would take to check its LISTEN twice.
  const nap = tool({ execute: (_, call) => call.wait({ expiresAt: Date.now() + 23_000, onExpiry: { output: 'Up' } }) });
  const model = scriptedModel(({ messages }) => (messages.length === 1 ? { call: 'nap' } : 'rested'));
  const { client, startWorker, sessions, errors } = partsOn({ pool }, { model, tools: { nap } });
  await Promise.all([startWorker(), startWorker()]);
  const runs = [await client.submit('go'), { sessionId: 'sent', ...(await sessions.send('sent', 'go')) }];
  expect(await Promise.all(runs.map(async (run) => (await client.result(run)).output))).toEqual(['rested', 'rested']);
  expect(errors).toEqual([]);
});

test('a WIN1252 database takes any character in messages, replies, jobs and stop flags', async () => {
  const database = await createDatabase(`encoding 'WIN1252' locale 'C' template template0`);
  const { client, newWorker, errors } = partsOn(database, { model: echo() });
  const flag = new PostgresStopFlag(database.pool);
  await flag.set('✓');
  expect(await flag.isSet('✓')).toBe(true);
  await flag.clear('✓');
  const run = await client.submit('✓', { sessionId: '✓😀' });
  expect(
    (
      await newWorker()
        .drive({ ...oneRound, agentId: '✓' })
        .run(run.sessionId)
    ).reason,
  ).toBe('max_rounds');
  expect([(await client.result(run)).output, errors]).toEqual(['re: ✓', []]);
});
