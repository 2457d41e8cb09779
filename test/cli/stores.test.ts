import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SqliteCheckpointStore } from 'loopwright/node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { testCommandsOn } from './on-a-store.js';
import { runCommand } from './run-command.js';
import { newFolder, setUp } from './set-up.js';

const sqlite = process.getBuiltinModule('node:sqlite');
const contentsOf = (dir) =>
  readdirSync(dir, { recursive: true, withFileTypes: true }).map((item) => [
    item.name,
    item.isFile() && readFileSync(join(item.parentPath, item.name), 'base64'),
  ]);

/** Both a command that reads and one that writes must fail, and leave the folder as it was. */
async function expectRefusal(cwd, flags, message, code = 1) {
  const before = contentsOf(cwd);
  for (const line of [['ls'], ['send', 'order', 'Hello', '--new']]) {
    const result = await runCommand([...line, ...flags], { cwd });
    expect(result).toEqual({ code, stdout: '', stderr: expect.stringContaining(message) });
    expect(result.stderr).not.toContain('hunter');
  }
  expect(contentsOf(cwd)).toEqual(before);
}

describe('a folder', () => {
  testCommandsOn(newFolder);

  test('is .loops by default, and --store outranks the environment', async () => {
    const cwd = tempDir();
    const { loop, place } = setUp();
    await loop.run('hello', { sessionId: 'there' });
    await expectRefusal(cwd, [], 'There is no store at .loops');
    const { stdout } = await runCommand(['--store', place, 'ls'], { cwd, env: { LOOPWRIGHT_STORE: 'elsewhere' } });
    expect(stdout).toContain('there');
  });

  test('that is missing, or holds other files, is an error that creates nothing', async () => {
    const cwd = tempDir();
    mkdirSync(join(cwd, 'logs'));
    writeFileSync(join(cwd, 'logs/app.jsonl'), '{}\n');
    await expectRefusal(cwd, ['--store', 'logs'], 'holds no loopwright journals');
    await expectRefusal(cwd, ['--store', 'a/agnet.db'], 'There is no store at a/agnet.db');
    await expectRefusal(cwd, ['--store='], '--store is empty', 2);
  });
});

test.each([
  'postgress://me:hunter2@127.0.0.1/db',
  'postgres:/me:hunter2@127.0.0.1/db',
  'me:hunter2@127.0.0.1/db',
  'host=127.0.0.1 password=hunter2',
  'postgres://me:hunter/2@127.0.0.1/db',
  'postgres://me:12/hunter@127.0.0.1/db',
  'postgres://me:12/a=hunter@127.0.0.1/db',
  'postgres://me:12#hunter@127.0.0.1/db',
  'postgres://me:12?hunter@127.0.0.1/db',
])('the mistyped URL %s is refused without its password', (url) =>
  expectRefusal(tempDir(), ['--store', url], '--store', 2),
);

test('Postgres without pg says what to install', async () => {
  const cwd = tempDir();
  await expectRefusal(cwd, ['--store', `postgres://me:hunter2@/db?host=${cwd}`], 'npm install pg');
});

// CI runs these tests on Node 20, which has no SQLite, and on Node 24.
if (!sqlite) {
  test('an SQLite file says which Node it needs', async () => {
    const cwd = tempDir();
    writeFileSync(join(cwd, 'agent.db'), '');
    await expectRefusal(cwd, ['--store', 'agent.db'], 'use Node 22.16 or later');
  });
} else {
  describe('an SQLite file', () => {
    const create = (path, sql) => {
      const db = new sqlite.DatabaseSync(path, { timeout: 5000 });
      db.exec(sql);
      return db;
    };

    testCommandsOn(() => {
      const place = join(tempDir(), 'agent.db');
      const db = create(place, 'PRAGMA journal_mode = WAL');
      onTestFinished(() => db.close());
      return { place, store: new SqliteCheckpointStore(db) };
    });

    test("of another program's is an error that changes nothing", async () => {
      const cwd = tempDir();
      create(join(cwd, 'shop.db'), 'PRAGMA journal_mode = WAL; CREATE TABLE orders (id)').close();
      writeFileSync(join(cwd, 'empty.db'), '');
      writeFileSync(join(cwd, 'notes.txt'), 'Buy milk');
      await expectRefusal(cwd, ['--store', 'shop.db'], 'holds no loopwright journals');
      await expectRefusal(cwd, ['--store', 'empty.db'], 'holds no loopwright journals');
      await expectRefusal(cwd, ['--store', 'notes.txt'], 'not a database');
    });

    test('of the first release is read without a change', async () => {
      const cwd = tempDir();
      create(join(cwd, 'old.db'), readFileSync('test/fixtures/released/sqlite.sql', 'utf8')).close();
      const before = contentsOf(cwd);
      expect((await runCommand(['ls', '--store', 'old.db'], { cwd })).stdout).toMatch(
        /^approval +paused +approval +\$1\.00/m,
      );
      expect(contentsOf(cwd)).toEqual(before);
    });
  });
}
