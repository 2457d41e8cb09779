import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { verifyCommand } from 'loopwright/workspace';
import { afterEach, expect, test, vi } from 'vitest';
import { tempDir } from '../support/temp-dir.js';

const feature = { id: 'a', description: 'Does a' };
const call = () => ({ dir: tempDir(), signal: new AbortController().signal });

afterEach(() => vi.unstubAllEnvs());

test('passes on exit code 0, and otherwise gives the code and the output', async () => {
  expect(await verifyCommand('test "$FEATURE_ID" = a')(feature, call())).toBe(true);
  expect(await verifyCommand(['sh', '-c', 'echo no >&2; exit 3'])(feature, call())).toBe('exit code 3\nno');
  await expect(verifyCommand(['./absent'])(feature, call())).rejects.toThrow('ENOENT');
});

test("a feature's text stays data", async () => {
  const odd = { id: '"; touch one; "', description: '$(touch two) `touch three`' };
  const where = call();
  const output = await verifyCommand('echo "$FEATURE_ID" $FEATURE_DESCRIPTION; false')(odd, where);
  expect(output).toBe(`exit code 1\n${odd.id} ${odd.description}`);
  expect(readdirSync(where.dir)).toEqual([]);
});

test('keeps only the end of a long output', async () => {
  const output = await verifyCommand('yes | head -c 5000000; echo last; false')(feature, call());
  expect(output.length).toBeLessThan(2100);
  expect(output).toMatch(/last$/);
});

test("withholds the host's secrets unless they are given", async () => {
  vi.stubEnv('GATEWAY_TOKEN', 'hidden');
  const check = verifyCommand('echo "[$GATEWAY_TOKEN] [$API_KEY]"; false', { env: { API_KEY: 'given' } });
  expect(await check(feature, call())).toContain('[] [given]');
});

test('withholds a variable whose value holds a password, whatever its name', async () => {
  vi.stubEnv('DATABASE_URL', 'postgres://app:hunter@db.invalid/x');
  vi.stubEnv('REMOTE', 'https://Made0Up1Value2Abcdefgh@host.invalid/r.git');
  vi.stubEnv('CONNECTION', 'Server=db;Password=hunter');
  vi.stubEnv('CACHE_URL', 'redis://cache.invalid:6379/0');
  vi.stubEnv('TOOLS', '/opt/sk-tools-2026-01-01/bin');
  const check = verifyCommand('echo "[$DATABASE_URL$REMOTE$CONNECTION] $CACHE_URL"; test -z "$TOOLS"');
  expect(await check(feature, call())).toBe('exit code 1\n[] redis://cache.invalid:6379/0');
});

test('masks a key whose first line is before the part of the output that is kept', async () => {
  const key = 'echo "-----BEGIN PRIVATE KEY-----"; yes Made0Up1Value2Abcdefgh | head -150';
  expect(await verifyCommand(`${key}; false`)(feature, call())).not.toContain('Made0Up');
});

test('an abort ends the command, which may ignore SIGTERM', async () => {
  const [dir, controller] = [tempDir(), new AbortController()];
  const verdict = verifyCommand('trap "" TERM; touch began; sleep 600')(feature, { dir, signal: controller.signal });
  await expect.poll(() => existsSync(join(dir, 'began'))).toBe(true);
  controller.abort();
  expect(await verdict).toBe('killed by SIGKILL');
});

test('a server that the command left running is ended', async () => {
  const where = call();
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const closed = once(server, 'connection').then(([socket]) => once(socket.on('error', () => {}).resume(), 'close'));
  const script = `net.connect(${server.address().port}, '127.0.0.1', () => fs.writeFileSync('up', ''))`;
  const check = verifyCommand('"$NODE" -e "$SCRIPT" & until test -f up; do sleep 0.05; done', {
    env: { NODE: process.execPath, SCRIPT: script },
  });
  expect(await check(feature, where)).toBe(true);
  await closed;
  server.close();
});

test.for([[''], [[]], [7]])('refuses the command %j', ([command]) => {
  expect(() => verifyCommand(command)).toThrow('command');
});

test.for(['--help', '../other', 'a/../../b'])('the id %s, which could be an option or a path, fails', async (id) => {
  expect(await verifyCommand('true')({ id, description: 'A' }, call())).toContain('not checked');
});
