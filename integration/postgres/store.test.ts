import { ExecutionLoop, tool } from 'loopwright';
import { PostgresCheckpointStore } from 'loopwright/postgres';
import { scriptedModel, storeContract } from 'loopwright/testing';
import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { type Database, usePostgres } from './support/database.ts';

const createDatabase = usePostgres();
const entry = (text, epoch = 'e') => ({ v: 1, epoch, type: 'note', text });
const range = (length) => Array.from({ length }, (_, index) => index);
const outcomes = async (promises) => (await Promise.allSettled(promises)).map(({ reason }) => reason?.code ?? 'ok');

describe('the store contract', () => {
  let database: Database;
  const checks = storeContract(
    async () => {
      database = await createDatabase();
      return new PostgresCheckpointStore(database.pool);
    },
    { reopen: () => new PostgresCheckpointStore(database.newPool()) },
  );
  test.for(checks)('$name', (check) => expect(check.run()).resolves.toBeUndefined());
});

test.for([
  { takenOver: true, reason: 'superseded', calls: 0 },
  { takenOver: false, reason: 'agent_declares_done', calls: 1 },
])('a writer that froze while storing an intent makes $calls calls if takenOver is $takenOver', async (expected) => {
  const { pool, newPool } = await createDatabase();
  const execute = vi.fn(() => 'paid');
  const loopOn = (on, script) =>
    new ExecutionLoop({
      model: scriptedModel(script),
      tools: { pay: tool({ execute }) },
      store: new PostgresCheckpointStore(on),
    });
  onTestFinished(() => void vi.useRealTimers());
  const query = pool.query.bind(pool);
  vi.spyOn(pool, 'query').mockImplementation(async (text, values) => {
    const answer = await query(text, values);
    if (String(values?.at(-1)).includes('"type":"intent"')) {
      if (expected.takenOver) await loopOn(newPool(), ['over']).resume('s');
      vi.setSystemTime(Date.now() + 12_000);
    }
    return answer;
  });
  const { reason } = await loopOn(pool, [{ call: 'pay' }, 'done']).run('go', { sessionId: 's' });
  expect([reason, execute.mock.calls.length]).toEqual([expected.reason, expected.calls]);
});

test('many pools create the table at once', async () => {
  const { newPool } = await createDatabase();
  const appends = range(12).map((n) => new PostgresCheckpointStore(newPool()).append(`s${n}`, 0, [entry('a')]));
  expect(new Set(await outcomes(appends))).toEqual(new Set(['ok']));
});

test('a session goes on in another loop', async () => {
  const { newPool } = await createDatabase();
  const ask = (text) =>
    new ExecutionLoop({ model: scriptedModel(['a\0b']), store: new PostgresCheckpointStore(newPool()) }).run(text, {
      sessionId: "'; drop table loopwright_journal; --",
    });
  await ask('one');
  expect((await ask('two')).messages.map(({ content }) => content[0].text)).toEqual(['one', 'a\0b', 'two', 'a\0b']);
});

test('concurrent appends share statements', async () => {
  const { pool } = await createDatabase();
  const store = new PostgresCheckpointStore(pool);
  await store.load('ready');
  const query = vi.spyOn(pool, 'query');
  await Promise.all(range(200).map((n) => store.append(`s${n}`, 0, [entry(n), entry(-n - 1)])));
  expect(query).toHaveBeenCalledTimes(2);
  expect(await store.load('s7')).toEqual([entry(7), entry(-8)]);
});

test('a bad append fails alone', async () => {
  const { pool } = await createDatabase();
  const store = new PostgresCheckpointStore(pool);
  await store.append('old', 0, [entry('a')]);
  await pool.query(`alter table loopwright_journal add check (entries not like '%poison%')`);
  const appends = [
    store.append('good', 0, [entry('a')]),
    store.append('refused', 0, [entry('a'), entry('poison')]),
    store.append('gap', 5, [entry('a')]),
    store.append('old', 1, [entry('a', 'another epoch')]),
    store.append('huge', 2 ** 40, [entry('a')]),
    store.append('also good', 0, [entry('a')]),
  ];
  expect(await outcomes(appends)).toEqual(['ok', '23514', 'conflict', 'conflict', '22003', 'ok']);
  expect(await store.load('refused')).toEqual([]);
});

test('a delete that races appends leaves no row behind', async () => {
  const { pool, newPool } = await createDatabase();
  const [writer, deleter] = [new PostgresCheckpointStore(pool), new PostgresCheckpointStore(newPool())];
  const race = async (id) => {
    await writer.append(id, 0, [entry(0)]);
    const writing = (async () => {
      for (let length = 1; ; length++) await writer.append(id, length, [entry(length)]);
    })();
    return outcomes([writing, deleter.delete(id)]);
  };
  for (const round of range(20)) {
    for (const outcome of await Promise.all(range(10).map((n) => race(`${round}/${n}`)))) {
      expect(outcome).toEqual(['conflict', 'ok']);
    }
  }
  expect((await pool.query('select * from loopwright_journal')).rows).toEqual([]);
});

test('it lists more journals than one page holds', async () => {
  const store = new PostgresCheckpointStore((await createDatabase()).pool);
  const ids = range(2000).map(String);
  await Promise.all(ids.map((id) => store.append(id, 0, [entry('a')])));
  const listed = [];
  for await (const id of store.list()) listed.push(id);
  expect(listed.sort()).toEqual(ids.sort());
});

test('it outlives a restart of the server', async () => {
  const { pool, disrupt } = await createDatabase();
  const store = new PostgresCheckpointStore(pool);
  await store.append('s', 0, [entry('a')]);
  await disrupt();
  await expect.poll(() => store.load('s')).toEqual([entry('a')]);
});

test('a first use that fails is tried again', async () => {
  const { pool } = await createDatabase();
  const store = new PostgresCheckpointStore(pool);
  vi.spyOn(pool, 'query').mockRejectedValueOnce(new Error('down'));
  await expect(store.load('s')).rejects.toThrow('down');
  expect(await store.load('s')).toEqual([]);
});

test('a table of a newer format is refused by name', async () => {
  const { pool } = await createDatabase();
  await new PostgresCheckpointStore(pool).load('s');
  await pool.query(`comment on table loopwright_journal is 'loopwright format 2'`);
  await expect(new PostgresCheckpointStore(pool).load('s')).rejects.toMatchObject({
    code: 'unsupported_version',
    message: expect.stringContaining('loopwright_journal has format version 2'),
  });
});

test.for([undefined, 'postgres://host/db', new pg.Client()])('only a pool is accepted (%#)', (pool) => {
  expect(() => new PostgresCheckpointStore(pool)).toThrow('pool: expected a pg.Pool');
});
