import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import workerd from 'workerd';
import { tempDir } from '../../test/support/temp-dir.js';

const root = join(import.meta.dirname, '../..');

/** The worker may reach no network. */
const CONFIG = `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "main", worker = (modules = [(name = "main", esModule = embed "main.js")], compatibilityDate = "2026-01-01")),
    (name = "internet", network = (allow = [])),
  ],
  sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
);`;

async function startWorker() {
  const dir = tempDir();
  await build({
    entryPoints: [join(import.meta.dirname, 'support/worker.js')],
    alias: { loopwright: join(root, 'dist/index.js'), 'loopwright/testing': join(root, 'dist/testing/index.js') },
    bundle: true,
    platform: 'browser',
    format: 'esm',
    outfile: join(dir, 'main.js'),
  });
  writeFileSync(join(dir, 'config.capnp'), CONFIG);
  const args = ['serve', join(dir, 'config.capnp'), '--control-fd=3'];
  const server = spawn(workerd, args, { env: {}, stdio: ['ignore', 'ignore', 'pipe', 'pipe'] });
  onTestFinished(() => void server.kill('SIGKILL'));
  const failed = text(server.stderr).then((output) => Promise.reject(new Error(output)));
  const [listening] = await Promise.race([once(server.stdio[3], 'data'), failed]);
  const { port } = JSON.parse(listening);
  const get = async (path) => {
    const response = await fetch(`http://127.0.0.1:${port}/${path}`);
    return response.ok ? response.json() : response.status;
  };
  const until = (list, name) => expect.poll(async () => (await get('state'))[list]).toContain(name);
  return { get, until };
}

test('overlapping requests to one session take turns', async () => {
  const { get, until } = await startWorker();
  const first = get('run/a');
  await until('working', 'a');
  const second = get('run/b');
  await until('asked', 'b');
  await get('release/b');
  expect((await get('state')).working).toEqual(['a']);
  await get('release/a');
  expect(await Promise.all([first, second])).toEqual(['a', 'b']);
});

test('a request that is cancelled while it waits holds nothing', async () => {
  const { get, until } = await startWorker();
  const first = get('run/a');
  await until('working', 'a');
  await get('abandon/b');
  for (const name of ['a', 'c']) await get(`release/${name}`);
  expect([await first, await get('run/c')]).toEqual(['a', 'c']);
  expect((await get('state')).working).toEqual(['a', 'c']);
});

test('a request that is cancelled in mid-run holds nothing', async () => {
  const { get, until } = await startWorker();
  await get('abandon/a');
  await until('working', 'a');
  await get('release/b');
  expect(await get('run/b')).toBe('b');
});
