import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ExecutionLoop, tool } from '../../dist/index.js';
import { SqliteCheckpointStore } from '../../dist/node/index.js';
import { scriptedModel, storeContract } from '../../dist/testing/index.js';
import { raceProcesses } from '../../test/crash/race.mjs';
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
