import { PostgresCheckpointStore } from 'loopwright/postgres';
import { expect, test } from 'vitest';
import { testCommandsOn } from '../../test/cli/on-a-store.ts';
import { runCommand } from '../../test/cli/run-command.ts';
import { setUp } from '../../test/cli/set-up.ts';
import { usePostgres } from './support/database.ts';

const newDatabase = usePostgres();
/** The project in which `pg` is installed. */
const cwd = import.meta.dirname;

async function newStore() {
  const { url, pool } = await newDatabase();
  return { place: url, store: new PostgresCheckpointStore(pool), cwd, pool };
}

/** The URL with its password in both places that can hold one. */
function withPassword(place, changes = {}) {
  const url = Object.assign(new URL(place), changes);
  url.password ||= 'hunter2';
  url.searchParams.set('password', url.password);
  return url;
}

testCommandsOn(newStore);

test('a wrong database or schema is an error that creates nothing, and prints no password', async () => {
  const { place, pool } = await newStore();
  const refusal = async (url) => {
    const { code, stdout, stderr } = await runCommand(['send', 'order', 'Hello', '--new', '--store', url.href], {
      cwd,
    });
    expect([code, stdout]).toEqual([1, '']);
    expect(stderr).not.toContain(url.password);
    return stderr;
  };
  const tables = async () => (await pool.query(`select 1 from pg_class where relname like 'loopwright%'`)).rowCount;
  expect(await refusal(withPassword(place))).toContain('holds no loopwright journals');
  expect(await refusal(withPassword(place, { pathname: 'mistyped' }))).toContain('database "mistyped" does not exist');
  expect(await tables()).toBe(0);

  await pool.query('create schema other');
  await new PostgresCheckpointStore(pool).load('any');
  const before = await tables();
  expect(await refusal(withPassword(place, { search: 'options=-csearch_path%3Dother' }))).toContain(
    'search path other',
  );
  expect(await tables()).toBe(before);
});

test('a command that is printed for copying has the URL without its password', async () => {
  const { place, pause } = setUp(await newStore());
  const callId = await pause('order', 'refund');
  const { stdout } = await runCommand(['show', 'order', '--store', withPassword(place).href], { cwd });
  expect(stdout).toContain(`approve order ${callId} --store=${Object.assign(new URL(place), { password: '' })}\n`);
});
