import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, mock, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ExecutionLoop, tool } from '../../dist/index.js';
import { SqliteCheckpointStore } from '../../dist/node/index.js';
import { scriptedModel, storeContract } from '../../dist/testing/index.js';
import { raceProcesses } from '../../test/crash/race.mjs';
import { longChecks } from '../../test/stores/long-checks.mjs';
import { message, processChecks, until } from '../../test/stores/process-checks.mjs';
import { drivers, stores } from './stores.mjs';

const root = mkdtempSync(join(tmpdir(), 'loopwright-'));
after(() => rmSync(root, { recursive: true }));
const newDir = () => mkdtempSync(join(root, 'db-'));
const entry = (n) => ({ v: 1, epoch: 'e', type: 'test', n });
const fixture = (name) => readFileSync(new URL(`../../test/fixtures/${name}`, import.meta.url), 'utf8');

for (const [driver, connect] of Object.entries(drivers)) {
  const open = (options, path = join(newDir(), 'host.db')) => {
    const db = connect(path);
    return { db, path, store: new SqliteCheckpointStore(db, options) };
  };

  describe(driver, () => {
    let latest;
    const create = () => {
      latest = open();
      latest.db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
      return latest.store;
    };
    for (const { name, run } of storeContract(create, { reopen: () => open({}, latest.path).store })) test(name, run);

    for (const { name, run } of longChecks) test(name, () => run(create()));

    const outcomes = async (writes) => (await Promise.allSettled(writes)).map(({ reason }) => reason?.code ?? 'ok');

    test('writes that wait together share a commit, and each is acknowledged only once others can read it', async () => {
      const store = create();
      const { db, path } = latest;
      await store.hold('first');
      await store.release('first');
      db.exec('PRAGMA wal_autocheckpoint = 0; PRAGMA wal_checkpoint(TRUNCATE)');
      const rows = connect(path).prepare('SELECT count(*) AS n FROM loopwright_journal');
      const run = async (n) => {
        await store.hold(`t${n}`);
        await store.append(`s${n}`, 0, [entry(0)]);
        const seen = rows.get().n;
        await store.release(`t${n}`);
        return seen;
      };
      assert.deepEqual(await Promise.all(Array.from({ length: 200 }, (_, n) => run(n))), Array(200).fill(200));
      // Every commit adds at least one page to the log.
      assert.ok(db.prepare('PRAGMA wal_checkpoint').get().log < 100);
    });

    for (const action of ['ABORT', 'ROLLBACK']) {
      test(`in a shared commit, a conflict or an error that ends in ${action} fails alone`, async () => {
        const { db, store } = open();
        await store.append('old', 0, [entry(0)]);
        db.exec(`CREATE TRIGGER poison BEFORE INSERT ON loopwright_journal WHEN new.id = '"bad"'
          BEGIN SELECT RAISE(${action}, 'poison'); END`);
        const writes = [
          ['a', 0],
          ['a', 0],
          ['bad', 0],
          ['a', 1],
          ['old', 2],
          ['old', 1],
        ];
        const ended = await outcomes(writes.map(([id, at]) => store.append(id, at, [entry(at)])));
        assert.match(ended.splice(2, 1)[0], /SQLITE/);
        assert.deepEqual(ended, ['ok', 'conflict', 'ok', 'conflict', 'ok']);
        for (const id of ['a', 'old']) assert.deepEqual(await store.load(id), [entry(0), entry(1)]);
      });
    }

    test('a shared commit that a reader holds up is tried again, and leaves no transaction open meanwhile', async () => {
      const { db, path, store } = open({ busyTimeoutMs: Infinity });
      db.exec('PRAGMA busy_timeout = 0');
      await store.load('s');
      const reader = connect(path);
      reader.exec('BEGIN; SELECT * FROM loopwright_journal');
      const writing = outcomes([store.hold('t'), ...['a', 'b'].map((id) => store.append(id, 0, [entry(0)]))]);
      assert.equal(await Promise.race([writing, sleep(30, 'waiting')]), 'waiting');
      assert.equal(db.isTransaction ?? db.inTransaction, false);
      reader.exec('COMMIT');
      assert.deepEqual(await writing, ['ok', 'ok', 'ok']);
      await store.release('t');
    });

    test('a write does not time out with an earlier one', async () => {
      const { db, store } = open({ busyTimeoutMs: 50 });
      db.exec('BEGIN');
      let now = 0;
      const clock = mock.method(performance, 'now', () => now);
      try {
        const early = store.append('early', 0, [entry(0)]);
        now = 40;
        const late = store.append('late', 0, [entry(0)]);
        now = 60;
        await assert.rejects(early, { code: 'timeout' });
        db.exec('COMMIT');
        await late;
      } finally {
        clock.mock.restore();
      }
      assert.deepEqual(await Array.fromAsync(store.list()), ['late']);
    });

    test('a missing snapshot needs no write, and any deletion of a journal removes its snapshots', async () => {
      const { db, store } = open();
      db.exec(`${fixture('journal-v1.sql')}; PRAGMA query_only = ON`);
      assert.equal(await store.loadSnapshot('version-1', 'head'), undefined);
      db.exec('PRAGMA query_only = OFF');
      await store.saveSnapshot('version-1', 'head', '1');
      assert.equal(await store.loadSnapshot('version-1', 'head'), '1');
      db.exec('DELETE FROM loopwright_journal');
      assert.deepEqual(db.prepare('SELECT * FROM loopwright_snapshots').all(), []);
    });

    const openShared = () => {
      const { db, path, store } = open();
      db.exec('PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 10000');
      return {
        store,
        cwd: import.meta.dirname,
        source: `import { SqliteCheckpointStore } from '../../dist/node/index.js';
          import { drivers } from './stores.mjs';
          const store = new SqliteCheckpointStore(drivers['${driver}'](${JSON.stringify(path)}))`,
        records: () => db.prepare('SELECT token, holder FROM loopwright_holds').all(),
        put(token, holder, ageMs) {
          db.exec('CREATE TABLE IF NOT EXISTS loopwright_holds (token TEXT PRIMARY KEY, holder TEXT, at INTEGER)');
          db.prepare('REPLACE INTO loopwright_holds VALUES (?, ?, ?)').run(token, holder, Date.now() - ageMs);
        },
        drop: (token) => db.prepare('DELETE FROM loopwright_holds WHERE token = ?').run(token),
      };
    };
    for (const { name, run } of processChecks(openShared, { trustsLivingProcess: true })) test(name, run);

    const heardBy = (store, context) => {
      const heard = [];
      context.after(store.watch((id) => heard.push(id)));
      return heard;
    };

    test('watch reports an append that reuses the rowid of a deleted one, and not the old journals', async (context) => {
      const { db, store } = open();
      db.exec('PRAGMA synchronous = OFF');
      for (let n = 0; n < 100; n++) await store.append(`old-${n}`, 0, [message]);
      for (let n = 0; n < 5; n++) await store.append('deleted', n, [message]);
      const heard = heardBy(store, context);
      await store.delete('deleted');
      // As many rows as were deleted, so that the highest rowid is the same again.
      const added = ['a', 'b', 'c', 'd', 'e'];
      for (const id of added) await store.append(id, 0, [message]);
      await until('they are heard', () => heard.length > 0);
      assert.deepEqual(heard.filter((id) => !/^old-9\d$/.test(id)).sort(), added);
    });

    test("watch does not read inside the host's transaction, and goes on after it", async (context) => {
      const { db, store } = open();
      const heard = heardBy(store, context);
      db.exec(`BEGIN; INSERT INTO loopwright_journal VALUES ('"undone"', 0, 1, '"e"', '[]')`);
      await sleep(500);
      db.exec('ROLLBACK');
      await store.append('s', 0, [message]);
      await until('it is heard', () => heard.length > 0);
      assert.deepEqual(heard, ['s']);
    });

    test('a watch on a closed database throws nothing', async (context) => {
      const { db, store } = open();
      db.close();
      const heard = heardBy(store, context);
      await sleep(500);
      assert.deepEqual(heard, []);
    });

    test('a release that fails ends the hold here at once, and for others when the database is free', async () => {
      const { db, path, store } = open({ busyTimeoutMs: 10 });
      await store.hold('t');
      db.exec('BEGIN');
      await assert.rejects(store.release('t'), { code: 'timeout' });
      assert.deepEqual([await store.isHeld('t'), await open({}, path).store.isHeld('t')], [false, false]);
      db.exec('COMMIT');
      await until('its row is gone', () => db.prepare('SELECT * FROM loopwright_holds').all().length === 0);
    });

    test('a version 1 database can be asked for holds without being written to', async () => {
      const { db, store } = open();
      db.exec(`${fixture('journal-v1.sql')}; PRAGMA query_only = ON`);
      assert.equal(await store.isHeld('t'), false);
      db.exec('PRAGMA query_only = OFF');
      await store.hold('t');
      assert.equal(await new SqliteCheckpointStore(db).isHeld('t'), true);
      await store.release('t');
    });

    test('of four processes that race from an empty database, exactly one wins each position', async () => {
      const dir = newDir();
      const { store } = stores[driver](dir);
      const storesUrl = new URL('./stores.mjs', import.meta.url).href;
      const positions = [...Array(200).keys()];
      assert.deepEqual(await raceProcesses({ storesUrl, storeName: driver, dir, length: 200 }), positions);
      assert.deepEqual(await store.load('race'), positions.map(entry));
    });

    for (const [what, begin] of [
      ['transaction', 'BEGIN'],
      ['savepoint', 'SAVEPOINT host'],
    ]) {
      test(`an append waits for the host's ${what}, so that its rollback undoes nothing`, async () => {
        const { db, path, store } = open({ busyTimeoutMs: Infinity });
        db.exec(begin);
        const appending = store.append('s', 0, [entry(0)]);
        assert.equal(await Promise.race([appending, sleep(20, 'waiting')]), 'waiting');
        db.exec('ROLLBACK');
        await appending;
        assert.deepEqual(await open({}, path).store.load('s'), [entry(0)]);
      });
    }

    test("an append waits for the host's unfinished statement, which would hold its commit back", async () => {
      const { db, path, store } = open({ busyTimeoutMs: Infinity });
      await store.load('s');
      db.exec('CREATE TABLE host (n)');
      const rows = db.prepare('INSERT INTO host VALUES (1), (2) RETURNING n').iterate();
      rows.next();
      const appending = store.append('s', 0, [entry(0)]);
      assert.equal(await Promise.race([appending, sleep(20, 'waiting')]), 'waiting');
      rows.return();
      await appending;
      assert.deepEqual(await open({}, path).store.load('s'), [entry(0)]);
    });

    test('a delete does not overtake an append that waits, which would bring the journal back', async () => {
      const { db, store } = open({ busyTimeoutMs: Infinity });
      db.exec('BEGIN');
      const appending = store.append('s', 0, [entry(0)]);
      await sleep(20);
      db.exec('COMMIT');
      await store.delete('s');
      await appending;
      assert.deepEqual(await store.load('s'), []);
    });

    test('a list ends, though each id that it gives is copied', async () => {
      const { store } = open();
      for (const id of ['a', 'b']) await store.append(id, 0, [entry(0)]);
      const ids = [];
      for await (const id of store.list()) {
        if (ids.push(id) > 10) break;
        await store.append(`${id}-copy`, 0, [entry(0)]);
      }
      assert.deepEqual(ids, ['a', 'b']);
    });

    test('a wait that outlasts busyTimeoutMs is an error that names the cause', async () => {
      const { db, path, store } = open({ busyTimeoutMs: 10 });
      db.exec('PRAGMA busy_timeout = 0; BEGIN');
      await assert.rejects(store.append('s', 0, [entry(0)]), { code: 'timeout', message: /host's transaction/ });
      db.exec('COMMIT');
      const other = connect(path);
      other.exec('BEGIN EXCLUSIVE');
      await assert.rejects(store.append('s', 0, [entry(0)]), { code: 'timeout', message: /still busy/ });
      other.exec('COMMIT');
      assert.deepEqual(await store.load('s'), []);
    });

    test("the host's settings stay as they are", async () => {
      const { db, store } = open();
      const names = ['journal_mode', 'synchronous', 'busy_timeout', 'user_version', 'locking_mode'];
      const settings = () => names.map((name) => db.prepare(`PRAGMA ${name}`).get());
      const before = settings();
      await store.append('s', 0, [entry(0)]);
      assert.deepEqual(settings(), before);
    });

    test('a handle that returns big integers works', async () => {
      const db =
        driver === 'node:sqlite'
          ? new (connect(':memory:').constructor)(':memory:', { readBigInts: true, returnArrays: true })
          : connect(':memory:').defaultSafeIntegers();
      const store = new SqliteCheckpointStore(db);
      await store.append('s', 0, [entry(0), entry(1)]);
      await store.append('s', 2, []);
      assert.deepEqual(await store.load('s', 1), [entry(1)]);
    });

    test('a full database ends the run as store_error, with no tool started unrecorded', async () => {
      const { db, store } = open();
      db.exec('PRAGMA max_page_count = 12');
      let started = 0;
      const step = tool({ input: { type: 'object' }, execute: () => String(++started).repeat(10_000) });
      const model = scriptedModel(() => ({ call: 'step', input: { started } }));
      const { reason, error } = await new ExecutionLoop({ model, store, tools: { step } }).run('Go', {
        sessionId: 's',
      });
      assert.equal(reason, 'store_error');
      assert.match(error.message, /full/);
      assert.equal((await store.load('s')).filter(({ type }) => type === 'intent').length, started);
    });

    for (const change of ['DELETE FROM loopwright_journal', "UPDATE loopwright_journal SET entries = '[{'"]) {
      test(`damage names the entry: ${change}`, async () => {
        const { db, store } = open();
        for (const n of [0, 1, 2]) await store.append('s', n, [entry(n)]);
        db.exec(`${change} WHERE position = 1`);
        await assert.rejects(store.load('s'), { code: 'damaged_journal', message: /"s" .* at entry 1/ });
      });
    }

    test('a version 1 database opens, and a newer one is refused by name', async () => {
      const { db, store } = open();
      db.exec(fixture('journal-v1.sql'));
      const lines = fixture('journal-v1/version-1-7f85c0751df17b87dc9659ad.jsonl').trim().split('\n');
      const entries = lines.flatMap((line) => JSON.parse(line).entries);
      assert.deepEqual(await Array.fromAsync(store.list()), ['version-1']);
      assert.deepEqual(await store.load('version-1'), entries);
      await store.append('version-1', entries.length, [entries[0]]);

      db.exec('INSERT INTO loopwright_format VALUES (2)');
      const refusal = { code: 'unsupported_version', message: /format version 2/ };
      await assert.rejects(new SqliteCheckpointStore(db).load('version-1'), refusal);
    });

    test('bad arguments are refused by name', () => {
      assert.throws(() => new SqliteCheckpointStore('host.db'), { code: 'invalid_option', message: /db: expected/ });
      assert.throws(() => open({ busyTimeoutMs: -1 }), { code: 'invalid_option', message: /busyTimeoutMs/ });
      assert.throws(() => open({ table: 'x' }), { code: 'invalid_option', message: /table/ });
    });
  });
}
