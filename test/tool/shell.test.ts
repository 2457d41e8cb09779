import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ExecutionLoop } from 'loopwright';
import { shellTool } from 'loopwright/node';
import { scriptedModel } from 'loopwright/testing';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { isAlive, watchdogsOf } from '../support/processes.js';
import { tempDir } from '../support/temp-dir.js';

// The records of running commands are kept there, and other tests' commands must not sweep them.
beforeEach(() => void vi.stubEnv('TMPDIR', tempDir()));
afterEach(() => vi.unstubAllEnvs());

function run(command, options = {}, runOptions = {}) {
  const model = scriptedModel([{ call: 'shell', input: { command } }, 'Over']);
  return new ExecutionLoop({ model, tools: { shell: shellTool(options) } }).run('Go', runOptions);
}
const resultOf = async (...args) => (await run(...args)).messages[2];
const pidIn = async (dir, name) => {
  await expect.poll(() => existsSync(join(dir, name)) && readFileSync(join(dir, name), 'utf8')).toMatch(/^\d+\n/);
  return Number(readFileSync(join(dir, name), 'utf8'));
};

/** A shell in a session of its own, with an empty environment, that would go on to a second command. */
const ESCAPING = `setsid env -i sh -c 'echo $$ >inner; sleep 600; touch late' & echo $$ >outer; sleep 600`;

const OWNERS = {
  shellTool: `
    import { shellTool } from 'loopwright/node';
    await shellTool({ dir }).execute({ command }, { signal });`,
  verifyCommand: `
    import { verifyCommand } from 'loopwright/workspace';
    await verifyCommand(command)({ id: 'a', description: 'A' }, { dir, signal });`,
};

async function startOwner(kind) {
  const dir = tempDir();
  const code = `const [dir, command] = process.argv.slice(1), { signal } = new AbortController(); ${OWNERS[kind]}`;
  const child = spawn(process.execPath, ['--input-type=module', '--eval', code, dir, ESCAPING], { stdio: 'ignore' });
  onTestFinished(() => void child.kill('SIGKILL'));
  return { dir, child, pids: [await pidIn(dir, 'outer'), await pidIn(dir, 'inner')] };
}

test('gives the exit code and the output of a command that has no input', async () => {
  const dir = tempDir();
  expect(await resultOf('cat; touch here; echo no >&2; exit 3', { dir })).toMatchObject({
    status: 'ok',
    output: 'exit code 3\nno',
  });
  expect(readdirSync(dir)).toEqual(['here']);
});

test("keeps the end of a long output, and withholds the host's secrets", async () => {
  vi.stubEnv('GATEWAY_TOKEN', 'hidden');
  const options = { maxOutputChars: 12, env: { GIVEN: 'yes' } };
  expect((await resultOf('yes | head -c 5000000; echo "[$GATEWAY_TOKEN] [$GIVEN]"', options)).output).toBe(
    'exit code 0\n[The start of the output was cut]\n\ny\n[] [yes]',
  );
});

test('a command that runs out of time is killed, and its outcome is unknown', async () => {
  expect(await resultOf('sleep 600', { timeoutMs: 200 })).toMatchObject({ status: 'unknown' });
});

test('can wait for approval', async () => {
  expect((await run('true', { needsApproval: ({ command }) => command === 'true' })).reason).toBe('approval');
});

test('an abort ends all that the command started, before the next command', async () => {
  const [dir, controller] = [tempDir(), new AbortController()];
  const result = run(ESCAPING, { dir }, { signal: controller.signal });
  const pids = [await pidIn(dir, 'outer'), await pidIn(dir, 'inner')];
  controller.abort();
  await result;
  const { output } = await resultOf(`grep -ls ') [^ZX] ' ${pids.map((pid) => `/proc/${pid}/stat`).join(' ')}; ls`, {
    dir,
  });
  expect(output).toBe('exit code 0\ninner\nouter');
});

test('a command that ends by itself loses its background jobs, and keeps a daemon', async () => {
  const dir = tempDir();
  const daemon = `setsid sh -c 'echo $$ >daemon; exec sleep 600' >/dev/null 2>&1 &`;
  await run(`sleep 600 & echo $! >job; ${daemon} until test -s daemon; do sleep 0.01; done`, { dir });
  const [job, kept] = [await pidIn(dir, 'job'), await pidIn(dir, 'daemon')];
  await expect.poll(() => isAlive(job)).toBe(false);
  await run('true');
  expect(isAlive(kept)).toBe(true);
  process.kill(kept, 'SIGKILL');
});

test.for(Object.keys(OWNERS))('a command of %s dies with its owner', async (kind) => {
  const { dir, child, pids } = await startOwner(kind);
  child.kill('SIGKILL');
  await expect.poll(() => pids.map(isAlive)).toEqual([false, false]);
  expect(readdirSync(dir).sort()).toEqual(['inner', 'outer']);
});

test("the next command ends what a dead owner left, and nothing of a live owner's", async () => {
  const [dead, live] = [await startOwner('verifyCommand'), await startOwner('shellTool')];
  for (const pid of [...watchdogsOf(dead.child.pid), dead.child.pid]) process.kill(pid, 'SIGKILL');
  await once(dead.child, 'exit');
  expect(dead.pids.map(isAlive)).toEqual([true, true]);
  await run('true');
  expect([...dead.pids, ...live.pids].map(isAlive)).toEqual([false, false, true, true]);
  expect(readdirSync(join(process.env.TMPDIR, `loopwright-processes-${process.geteuid()}`))).toHaveLength(1);
});

test.for([[{ timeoutMs: 0 }], [{ cwd: '.' }], [{ needsApproval: 'yes' }]])('refuses %j', ([options]) => {
  expect(() => shellTool(options)).toThrow(/timeoutMs|cwd|needsApproval/);
});
