import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { initWorkspace, Workspace } from 'loopwright/workspace';
import { expect, test } from 'vitest';
import { tempDir } from '../support/temp-dir.js';

/** Sets a feature back to failing, and is killed when its nth write is complete but not yet in place. */
const WRITER = `
  import { open } from 'node:fs/promises';
  import { Workspace } from 'loopwright/workspace';
  const [dir, nth, stateFile] = process.argv.slice(1);
  const handle = await open(process.execPath);
  let writes = 0;
  Object.getPrototypeOf(handle).sync = async () => ++writes === Number(nth) && process.kill(process.pid, 'SIGKILL');
  await handle.close();
  await new Workspace(dir, { verify: () => false, stateFile }).review();
`;

test.for([
  ['the ignore file', 1, false],
  ['the state', 2, false],
  ['FEATURES.json', 3, false],
  ['FEATURES.json, with the state kept elsewhere', 2, true],
])('a kill while writing %s leaves nothing to commit, and is cleared up', async ([, nth, elsewhere]) => {
  const dir = tempDir();
  const stateFile = elsewhere ? join(tempDir(), 'state.json') : undefined;
  const git = (...args) => execFileSync('git', args, { cwd: dir, encoding: 'utf8', stdio: 'pipe' });
  const drafts = () => readdirSync(dir, { recursive: true }).filter((name) => /draft|\.tmp$/.test(name));
  await initWorkspace(dir);
  writeFileSync(join(dir, 'FEATURES.json'), '[{"id":"a","description":"A","status":"passing"}]');
  git('init');
  git('add', '.');

  const args = ['--input-type=module', '--eval', WRITER, dir, `${nth}`, ...(stateFile ? [stateFile] : [])];
  expect(spawnSync(process.execPath, args).signal).toBe('SIGKILL');
  expect(drafts()).not.toEqual([]);
  expect(git('ls-files', '--others', '--exclude-standard')).toBe('');

  await new Workspace(dir, { stateFile }).review();
  expect(drafts()).toEqual([]);
});

test("a write under way is not taken for a dead process's", async () => {
  const dir = tempDir();
  const results = await Promise.all(Array.from({ length: 8 }, () => initWorkspace(dir)));
  expect(results.flatMap(({ created }) => created).filter((name) => name === 'TASKS.md')).toHaveLength(1);
});
