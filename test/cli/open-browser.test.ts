import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { startCommand } from './run-command.js';

const AT_A_DESK = { DISPLAY: ':0', NODE_OPTIONS: '--import=data:text/javascript,process.stdout.isTTY=true' };

/** Starts `ui` where the only programs are these openers, which write their arguments to a file. */
async function startUi(env, flags = [], openers = ['xdg-open', 'open']) {
  const PATH = tempDir();
  const record = join(PATH, 'arguments');
  for (const name of openers) writeFileSync(join(PATH, name), `#!/bin/sh\necho "$@" > "${record}"`, { mode: 0o700 });
  const TMPDIR = tempDir();
  const ui = startCommand(['ui', '--store', tempDir(), ...flags], { env: { PATH, TMPDIR, ...env } });
  await expect.poll(() => ui.output.stdout).toMatch(/\n$/);
  return { ...ui, TMPDIR, opened: () => existsSync(record) && readFileSync(record, 'utf8') };
}

test('the browser gets a private file that leads to the page, and the file goes with the server', async () => {
  const { opened, output, child, done } = await startUi(AT_A_DESK);
  await expect.poll(opened).toMatch(/^\S+open\.html\n$/);
  const file = opened().trim();
  expect(readFileSync(file, 'utf8')).toContain(`url=${output.stdout.trim()}"`);
  expect([file, dirname(file)].map((path) => statSync(path).mode & 0o077)).toEqual([0, 0]);
  child.kill('SIGINT');
  expect((await done).code).toBe(0);
  expect(existsSync(dirname(file))).toBe(false);
});

test.each([
  ['--no-open', AT_A_DESK, ['--no-open']],
  ['--json', AT_A_DESK, ['--json']],
  ['no terminal', { DISPLAY: ':0' }, []],
  ['no display', { ...AT_A_DESK, DISPLAY: '', SSH_CONNECTION: 'remote' }, []],
])('with %s, no browser is started', async (_, env, flags) => {
  const { output, TMPDIR } = await startUi(env, flags);
  // The file would have been written before the server answers.
  expect((await fetch(output.stdout.match(/http[^"\n]*/)[0])).status).toBe(200);
  expect(readdirSync(TMPDIR)).toEqual([]);
});

test('without a program to open it, the page is still served', async () => {
  const { output } = await startUi(AT_A_DESK, [], []);
  await expect.poll(() => output.stderr).toContain('No browser was started');
  expect((await fetch(output.stdout.trim())).status).toBe(200);
});
