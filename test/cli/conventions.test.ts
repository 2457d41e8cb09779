import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { ExecutionLoop, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { BIN, runCommand } from './run-command.js';
import { setUp } from './set-up.js';

const COMMANDS = ['ls', 'show', 'tail', 'approve', 'deny', 'resolve', 'send', 'stop', 'rm', 'prune'];
const ESC = '\u001b';

/** Runs a line in bash, in which `loopwright` is the command. */
const inShell = (line, options) =>
  spawnSync('bash', ['--norc', '-o', 'pipefail', '-c', `loopwright() { "$NODE" "$BIN" "$@"; }\n${line}`], {
    encoding: 'utf8',
    ...options,
    env: { PATH: process.env.PATH, NODE: process.execPath, BIN, ...options.env },
  });

test.each(COMMANDS)('%s has help, with its exit codes and with examples that it accepts', async (name) => {
  const cwd = tempDir();
  const { code, stdout } = await runCommand([name, '--help']);
  expect(code).toBe(0);
  expect(stdout).toMatch(/With --json:\n {2}\S.*Exit codes:\n {2}0 .*\n {2}1 .*\n {2}2 /s);
  expect(/^ {2}3 /m.test(stdout)).toBe(['approve', 'deny', 'resolve', 'stop'].includes(name));
  const examples = stdout.match(/^ {2}loopwright [^|\n]*/gm);
  expect(examples.length).toBeGreaterThan(0);
  for (const line of examples) expect(inShell(line, { cwd }).stderr).toContain('There is no store at');
});

test('each option that the manual shows is in the help of its command', async () => {
  const manual = ['command', 'coding-agents'].map((page) => readFileSync(`docs/${page}.md`, 'utf8')).join('');
  const uses = [...manual.matchAll(/npx loopwright (\w+)(.* --.*)/g)];
  expect(uses.length).toBeGreaterThan(5);
  for (const [, name, rest] of uses) {
    const { stdout } = await runCommand([name, '--help']);
    for (const option of rest.match(/--[\w-]+/g)) expect(stdout).toMatch(new RegExp(`^ {2}.{3} ${option} `, 'm'));
  }
});

test('help and the version need no store', async () => {
  const { stdout } = await runCommand([]);
  for (const name of COMMANDS) expect(stdout).toContain(`\n  ${name} `);
  expect((await runCommand(['help', 'ls'])).stdout).toMatch(/^Usage: loopwright ls/);
  expect((await runCommand(['--version'])).stdout).toBe(
    `${JSON.parse(readFileSync('package.json', 'utf8')).version}\n`,
  );
});

test.each([
  [['list'], 'There is no command "list"'],
  [['constructor'], 'There is no command'],
  [['--nope'], "Unknown option '--nope'"],
  [['ls', '--stor', 'x'], "Unknown option '--stor'"],
  [['ls', 'x'], 'Unexpected argument "x"'],
  [['ls', '--state', 'done'], '"done" is not one of'],
  [['approve', 'order'], 'Missing CALL_ID'],
  [['show', ''], 'SESSION is empty'],
  [['show', 'order', '-n', '1e3'], '--last: expected a whole number'],
  [['prune'], 'Missing --older-than'],
  [['prune', '--older-than', '30d', '--older-than', '1s'], '--older-than is given twice'],
])('%j is a mistake in the command line', async (args, message) => {
  expect(await runCommand(args, { cwd: tempDir() })).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test('there is colour only on request in a pipe, and never with NO_COLOR', async () => {
  const { loop, place } = setUp();
  await loop.run('hello', { sessionId: 'done' });
  const listing = async (env) => (await runCommand(['ls', '--store', place], { env })).stdout;
  expect(await listing({})).not.toContain(ESC);
  expect(await listing({ FORCE_COLOR: '1' })).toContain(`${ESC}[32mcompleted`);
  expect(await listing({ FORCE_COLOR: '1', NO_COLOR: '1' })).not.toContain(ESC);
});

test('a reader that leaves ends the command quietly, and any other failure to write is an error', async () => {
  const { loop, settings } = setUp();
  await loop.run(`hello ${'a line\n'.repeat(50_000)}`, { sessionId: 'long' });
  for (const name of ['show', 'tail']) {
    const result = inShell(`loopwright ${name} long --full | head -1`, { ...settings, timeout: 30_000 });
    expect([result.status, result.stderr]).toEqual([0, '']);
  }
  // A descriptor that is open for reading refuses every write.
  const refused = inShell('loopwright ls 1</dev/null', settings);
  expect([refused.status, refused.stderr]).toEqual([1, expect.stringContaining('Could not write the output')]);
});

test('Ctrl-C ends tail without an error', async () => {
  const { loop, start } = setUp();
  await loop.run('hello', { sessionId: 'done' });
  const { child, output, done } = start('tail', 'done');
  await expect.poll(() => output.stdout).toContain('completed');
  child.kill('SIGINT');
  expect(await done).toMatchObject({ code: 0, stderr: '' });
});

test('stored text cannot control the terminal, or pass for a line of the command', async () => {
  const text = `a${ESC}[2J\u009b1m\u0007\r\u202eb\u{e0041}\nSession  forged`;
  const { store, cli } = setUp();
  const model = scriptedModel([
    { call: text, input: {} },
    { call: 'echo' },
    { call: 'risky', input: { [text]: text } },
  ]);
  const tools = { echo: tool({ execute: () => text }), risky: tool({ needsApproval: true, execute: () => 'ok' }) };
  const loop = new ExecutionLoop({ name: text, model, tools, store });
  const { pending } = await loop.run(text, { sessionId: text });
  await loop.sessions.send(text, text, { unattended: true });

  const lines = [
    ['ls'],
    ['show', text],
    ['show', text, '--full'],
    ['show', text, '--entry', '0'],
    ['tail', text, '--exit'],
  ];
  for (const line of [
    ...lines,
    ...lines.map((one) => [...one, '--json']),
    ['deny', text, text],
    ['show', `${text}!`],
    [text],
  ]) {
    const { stdout, stderr } = await cli(...line);
    expect(stdout + stderr).toMatch(/^(?:[^\p{Cc}\p{Cf}]|\n)+$/u);
    expect(stdout + stderr).not.toMatch(/^Session {2}forged/m);
  }
  expect(JSON.parse((await cli('ls', '--json')).stdout)).toMatchObject([{ sessionId: text, pending }]);
});

test.each([
  'two words',
  "it's",
  '$(touch hit)`touch hit`',
  '-f',
  'back\\slash\\',
  "new\nline'; touch hit",
  '~',
  '*',
  'café 日本',
  '!!',
])('the line that show prints for the session %j works in a shell', async (sessionId) => {
  const { place, sessions, pause } = setUp();
  const cwd = tempDir();
  await pause(sessionId, 'refund');
  const { stdout } = await runCommand(['show', '--store', place, '--', sessionId]);
  const line = stdout.match(/loopwright approve .*/)[0].replace('approve', 'approve --no-wait');
  expect(inShell(line, { cwd }).status).toBe(0);
  expect((await sessions.status(sessionId)).pending).toEqual([]);
  expect(execFileSync('ls', { cwd, encoding: 'utf8' })).toBe('');
});
