import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { ExecutionLoop, tool } from 'loopwright';
import { PostgresCheckpointStore } from 'loopwright/postgres';
import { scriptedModel, storeContract } from 'loopwright/testing';
import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { longChecks } from '../../test/stores/long-checks.mjs';
import { message, processChecks } from '../../test/stores/process-checks.mjs';
import { type Database, usePostgres } from './support/database.ts';

const createDatabase = usePostgres();
const entry = (text, epoch = 'e') => ({ v: 1, epoch, type: 'note', text });
const range = (length) => Array.from({ length }, (_, index) => index);
const outcomes = async (promises) => (await Promise.allSettled(promises)).map(({ reason }) => reason?.code ?? 'ok');
const rowsOf = async (pool, query) => (await pool.query(query)).rows;

async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

function heardBy(store) {
  const heard = [];
  onTestFinished(store.watch((id) => heard.push(id)));
  return heard;
}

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

test.for(longChecks)('$name', async ({ run }) => {
  await expect(run(new PostgresCheckpointStore((await createDatabase()).pool))).resolves.toBeUndefined();
});

test('a page is one statement, which reads only the rows that it sends', async () => {
  const { pool } = await createDatabase();
  const store = new PostgresCheckpointStore(pool);
  await store.append('s', 0, [entry('a')]);
  await pool.query(`insert into loopwright_journal (key, position, count, entries)
    select key, n, 1, entries from loopwright_journal, generate_series(1, 20000) as n; analyze`);
  const query = vi.spyOn(pool, 'query');
  expect(await store.load('s', 10_000, 100)).toHaveLength(4);
  expect(query.mock.settledResults.map(({ value }) => value.rowCount)).toEqual([4]);
  const [text, values] = query.mock.calls[0];
  const { rows } = await pool.query(`explain (analyze, buffers, format json) ${text}`, values);
  expect(rows[0]['QUERY PLAN'][0].Plan['Shared Hit Blocks']).toBeLessThan(30);
});

test('concurrent reads share statements, and each gets its own answer or error', async () => {
  const { pool } = await createDatabase();
  const store = new PostgresCheckpointStore(pool);
  await Promise.all(range(40).map((n) => store.append(`s${n}`, 0, [entry(n), entry(-n - 1)])));
  await Promise.all(range(20).map((n) => store.saveSnapshot(`s${n * 2}`, 'head', `${n * 2}`)));
  await store.append('damaged', 0, [entry('a')]);
  await pool.query(`update loopwright_journal set entries = '[{' where id = '"damaged"'`);
  const query = vi.spyOn(pool, 'query');
  const loads = ['damaged', 'none'].map((id) => store.load(id).catch(({ code }) => code));
  expect(await Promise.all([...loads, ...range(40).map((n) => store.load(`s${n}`, n % 3))])).toEqual([
    'damaged_journal',
    [],
    ...range(40).map((n) => [entry(n), entry(-n - 1)].slice(n % 3)),
  ]);
  expect(await Promise.all(range(40).map((n) => store.loadSnapshot(`s${n}`, 'head')))).toEqual(
    range(40).map((n) => (n % 2 ? undefined : `${n}`)),
  );
  expect(query).toHaveBeenCalledTimes(4);
});

test('a missing row is damage', async () => {
  const { pool } = await createDatabase();
  const store = new PostgresCheckpointStore(pool);
  for (const n of range(3)) await store.append('s', n, [entry(n)]);
  await pool.query('delete from loopwright_journal where position = 1');
  await expect(store.load('s')).rejects.toMatchObject({ code: 'damaged_journal' });
});

describe('snapshots', () => {
  test('a miss creates no table, and a read-only database without one loads', async () => {
    const { pool, newPool } = await createDatabase();
    const store = new PostgresCheckpointStore(pool);
    expect(await store.loadSnapshot('s', 'head')).toBeUndefined();
    expect(await rowsOf(pool, `select from pg_class where relname like 'loopwright%'`)).toEqual([]);
    await store.append('s', 0, [entry('a')]);
    await pool.query('drop table loopwright_snapshots');
    const reader = new PostgresCheckpointStore(newPool({ options: '-c default_transaction_read_only=on' }));
    expect([await reader.loadSnapshot('s', 'head'), await reader.load('s')]).toEqual([undefined, [entry('a')]]);
  });

  test('a delete that races saves leaves none behind', async () => {
    const { pool, newPool } = await createDatabase();
    const [saver, deleter] = [new PostgresCheckpointStore(pool), new PostgresCheckpointStore(newPool())];
    for (const id of range(100).map(String)) {
      await saver.append(id, 0, [entry('a')]);
      await Promise.all([deleter.delete(id), ...range(4).map((n) => saver.saveSnapshot(id, `at-${n % 2}`, '1'))]);
    }
    expect(await rowsOf(pool, 'select from loopwright_snapshots')).toEqual([]);
  });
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
      if (expected.takenOver) await loopOn(newPool(), ['over']).resume('s', { takeOver: true });
      vi.setSystemTime(Date.now() + 12_000);
    }
    return answer;
  });
  const { reason } = await loopOn(pool, [{ call: 'pay' }, 'done']).run('go', { sessionId: 's' });
  expect([reason, execute.mock.calls.length]).toEqual([expected.reason, expected.calls]);
});

test.for([
  ['a post', 'ok', (other) => other.append('s', 1, [message, { ...message, type: 'stop' }])],
  ['a post and a claim', 'conflict', (other) => other.append('s', 1, [message, { ...message, type: 'claim' }])],
  ['a delete', 'conflict', (other) => other.delete('s')],
  ['a new journal', 'conflict', (other) => other.delete('s').then(() => other.append('s', 0, [entry('a', 'new')]))],
])('a slow intent that is followed by %s ends as %s', async ([, outcome, follow]) => {
  const { pool, newPool } = await createDatabase();
  const store = new PostgresCheckpointStore(pool);
  await store.load('ready');
  onTestFinished(() => void vi.useRealTimers());
  const query = pool.query.bind(pool);
  vi.spyOn(pool, 'query').mockImplementationOnce(async (text, values) => {
    const answer = await query(text, values);
    await follow(new PostgresCheckpointStore(newPool()));
    vi.setSystemTime(Date.now() + 12_000);
    return answer;
  });
  expect(await outcomes([store.append('s', 0, [{ ...message, type: 'intent' }])])).toEqual([outcome]);
});

describe('holds', () => {
  const open = async () => {
    const { url, pool } = await createDatabase();
    const store = new PostgresCheckpointStore(pool);
    await store.load('ready');
    const put = `insert into loopwright_holds values ($1, $2, now() - $3 * interval '1 millisecond')
      on conflict (token) do update set holder = excluded.holder, at = excluded.at`;
    return {
      store,
      cwd: fileURLToPath(new URL('.', import.meta.url)),
      source: `import pg from 'pg';
        import { PostgresCheckpointStore } from 'loopwright/postgres';
        const pool = new pg.Pool({ connectionString: ${JSON.stringify(url)} });
        const store = new PostgresCheckpointStore(pool)`,
      close: 'await pool.end()',
      records: () => rowsOf(pool, 'select token, holder from loopwright_holds'),
      put: (...values) => pool.query(put, values),
      drop: (token) => pool.query('delete from loopwright_holds where token = $1', [token]),
    };
  };
  test.for(processChecks(open, { trustsLivingProcess: false }))('$name', ({ run }) =>
    expect(run()).resolves.toBeUndefined(),
  );

  test('concurrent ones share statements, and leave the commits of appends durable', async () => {
    const { pool } = await createDatabase();
    const store = new PostgresCheckpointStore(pool);
    await store.hold('first');
    await store.release('first');
    const query = vi.spyOn(pool, 'query');
    await Promise.all(range(200).map((n) => store.hold(`t${n}`)));
    await Promise.all(range(200).map((n) => store.release(`t${n}`)));
    expect(query.mock.calls.length).toBeLessThan(10);
    expect(await rowsOf(pool, 'select from loopwright_holds')).toEqual([]);
    expect(await rowsOf(pool, 'show synchronous_commit')).toEqual([{ synchronous_commit: 'on' }]);
  });

  test('a release that fails ends the hold here at once, and for others when the database is back', async () => {
    const { pool, newPool } = await createDatabase();
    const [store, other] = [new PostgresCheckpointStore(pool), newPool()];
    await store.hold('t');
    const query = vi.spyOn(pool, 'query').mockRejectedValue(new Error('down'));
    await expect(store.release('t')).rejects.toThrow('down');
    expect([await store.isHeld('t'), await new PostgresCheckpointStore(other).isHeld('t')]).toEqual([false, false]);
    query.mockRestore();
    await expect.poll(() => rowsOf(other, 'select from loopwright_holds')).toEqual([]);
  });

  test('a slow refresh does not bring a released hold back', async () => {
    const { pool } = await createDatabase();
    const store = new PostgresCheckpointStore(pool);
    await store.hold('t');
    const query = pool.query.bind(pool);
    let refreshed: Promise<unknown> | undefined;
    await new Promise((refreshBegan) => {
      vi.spyOn(pool, 'query').mockImplementation((text, values) => {
        if (refreshed || !text.includes('insert into loopwright_holds')) return query(text, values);
        refreshBegan();
        refreshed = query('select pg_sleep(0.3)').then(() => query(text, values));
        return refreshed;
      });
    });
    await Promise.all([store.release('t'), refreshed]);
    expect(await rowsOf(pool, 'select from loopwright_holds')).toEqual([]);
  });
});

describe('posts', () => {
  const postedIn = async (store) => (await all(store.posted())).map(({ id, length }) => `${id}:${length}`).sort();

  test('only an append that wins and holds a post is recorded, until its journal is deleted', async () => {
    const store = new PostgresCheckpointStore((await createDatabase()).pool);
    const types = ['decision', 'message', 'outcome', 'stop'];
    const appends = [...types, 'reply'].map((type) => store.append(type, 0, [entry('a'), { ...message, type }]));
    expect((await outcomes([...appends, store.append('lost', 3, [message])])).at(-1)).toBe('conflict');
    expect(await postedIn(store)).toEqual(types.map((type) => `${type}:2`));
    await store.append('stop', 2, [message]);
    await store.append('outcome', 2, [entry('a')]);
    await store.delete('decision');
    expect(await postedIn(store)).toEqual(['message:2', 'outcome:2', 'stop:3']);
  });

  test('a post that cannot be recorded is not appended', async () => {
    const { pool } = await createDatabase();
    const store = new PostgresCheckpointStore(pool);
    await store.load('ready');
    await pool.query('alter table loopwright_posts add check (false)');
    expect([await outcomes([store.append('s', 0, [message])]), await store.load('s')]).toEqual([['23514'], []]);
  });

  test('a row is cleared only if its journal has not been posted to since', async () => {
    const store = new PostgresCheckpointStore((await createDatabase()).pool);
    await Promise.all(range(1500).map((n) => store.append(`s${n}`, 0, [message])));
    const posted = new Map((await all(store.posted())).map((row) => [row.id, row]));
    expect(posted.size).toBe(1500);
    await store.append('s1', 1, [message]);
    await store.delete('s2');
    await store.append('s2', 0, [message]);
    expect(await Promise.all(range(3).map((n) => store.clearPosted(posted.get(`s${n}`))))).toEqual([
      true,
      false,
      false,
    ]);
    expect(await all(store.posted())).toHaveLength(1499);
  });

  test('a row goes after 30 days', async () => {
    const { pool } = await createDatabase();
    const store = new PostgresCheckpointStore(pool);
    for (const days of ['29', '31']) await store.append(days, 0, [message]);
    await pool.query(`update loopwright_posts set at = now() - (trim(id, '"') || ' days')::interval`);
    await new PostgresCheckpointStore(pool).append('new', 0, [message]);
    await expect.poll(() => postedIn(store)).toEqual(['29:1', 'new:1']);
  });

  test('watch reports a post that commits after a later one, each once, and outlives a restart', async () => {
    const { pool, newPool, disrupt } = await createDatabase();
    const store = new PostgresCheckpointStore(pool);
    await store.load('ready');
    const heard = heardBy(store);
    const client = await newPool().connect();
    const slow = { query: client.query.bind(client), on() {}, listenerCount: () => 1, options: {} };
    try {
      await client.query('begin');
      await new PostgresCheckpointStore(slow).append('slow', 0, [message]);
      await store.append('quick', 0, [message]);
      await expect.poll(() => heard).toEqual(['quick']);
      await client.query('commit');
    } finally {
      client.release(true);
    }
    await expect.poll(() => heard).toEqual(['quick', 'slow']);
    await disrupt();
    await new PostgresCheckpointStore(newPool()).append('after', 0, [message]);
    await expect.poll(() => heard).toEqual(['quick', 'slow', 'after']);
  });
});

test.for([
  [
    'has only the tables of format 1',
    'drop table loopwright_holds, loopwright_posts, loopwright_snapshots; drop index loopwright_journal_id',
  ],
  ['has newer tables that the role may not use', 'select'],
])('a role that may not create tables works on a database that %s', async ([, change]) => {
  const { pool, url } = await createDatabase();
  const owner = new PostgresCheckpointStore(pool);
  await owner.append('s', 0, [entry('a')]);
  await owner.saveSnapshot('s', 'head', '1');
  const role = `loopwright_test_${randomUUID().replaceAll('-', '')}`;
  await pool.query(`${change}; revoke create on schema public from public; create role ${role};
    grant select, insert, update, delete on loopwright_journal to ${role}`);
  const limited = new pg.Pool({ connectionString: url, options: `-c role=${role}` });
  onTestFinished(async () => {
    await limited.end();
    await pool.query(`drop owned by ${role}; drop role ${role}`);
  });

  const store = new PostgresCheckpointStore(limited);
  await expect(store.hold('t')).rejects.toMatchObject({ code: '42501' });
  await store.append('s', 1, [message]);
  expect(await store.load('s')).toEqual([entry('a'), message]);
  expect([await store.isHeld('t'), await all(store.posted()), await all(store.list('s'))]).toEqual([false, [], ['s']]);
  await store.saveSnapshot('s', 'head', '2');
  expect(await store.loadSnapshot('s', 'head')).toBeUndefined();
  await store.delete('s');
  expect(await store.load('s')).toEqual([]);

  await new PostgresCheckpointStore(pool).load('any');
  expect(await rowsOf(pool, 'select from loopwright_snapshots')).toEqual([]);
  await pool.query(`grant select, insert, update, delete on loopwright_holds, loopwright_posts to ${role}`);
  const granted = new PostgresCheckpointStore(limited);
  await granted.hold('t');
  await granted.append('s', 0, [message]);
  expect(await all(granted.posted())).toMatchObject([{ id: 's', length: 1 }]);
  await granted.release('t');
});

describe('a WIN1252 database', () => {
  const create = async () => {
    const { pool, url } = await createDatabase();
    const name = `${new URL(url).pathname.slice(1)}_1252`;
    await pool.query(`create database ${name} encoding 'WIN1252' locale 'C' template template0`);
    const latin = new pg.Pool({ connectionString: Object.assign(new URL(url), { pathname: name }).href });
    onTestFinished(async () => {
      await latin.on('error', () => {}).end();
      await pool.query(`drop database ${name} with (force)`);
    });
    return new PostgresCheckpointStore(latin);
  };
  test.for(storeContract(create))('$name', (check) => expect(check.run()).resolves.toBeUndefined());
});

test('a list with a prefix reads the index, and only the rows that fit', async () => {
  const { pool } = await createDatabase();
  const store = new PostgresCheckpointStore(pool);
  const child = '$loopwright/child/["根_1","call"]';
  const ids = [child, '$loopwright/child/["根21","call"]', ...range(3000).map(String)];
  await Promise.all(ids.map((id) => store.append(id, 0, [entry('a')])));
  await pool.query('analyze loopwright_journal');
  const query = vi.spyOn(pool, 'query');
  expect(await all(store.list('$loopwright/child/["根_1",'))).toEqual([child]);
  expect(query.mock.settledResults.map(({ value }) => value.rowCount)).toEqual([1]);
  const [text, values] = query.mock.calls[0];
  expect(JSON.stringify((await pool.query(`explain ${text}`, values)).rows)).toContain('loopwright_journal_id');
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
