import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { driveLoop, ExecutionLoop, maxRounds, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { Workspace } from 'loopwright/workspace';
import { expect, test } from 'vitest';
import { assigned, drive, project } from './project.js';

const NOTE = ' (set aside after 3 rounds without progress; delete this note to try again)';

/** An agent that ticks each task but those called "hard", of which it only writes a note. */
const agent = (files) => (message) => {
  const title = assigned(message);
  if (title.startsWith('hard')) return { 'PROGRESS.md': `${Math.random()}` };
  return { 'TASKS.md': files.read('TASKS.md').replace(`[ ] ${title}`, `[x] ${title}`) };
};

test.for(['Worked', 'DONE'])(
  'a fruitless task is set aside, and is not done though the agent says %s',
  async (text) => {
    const files = project({ 'TASKS.md': '\uFEFF- [ ] a\r\n- [ ] hard\r\n  - detail\r\n- [ ] b' });
    const { messages, reason, detail } = await drive(files, agent(files), { text });
    expect(messages.map(assigned)).toEqual(['a', 'hard', 'hard', 'hard', 'b']);
    expect([reason, detail]).toEqual(['tasks_set_aside', 'No task is ready. Set aside (1): hard']);
    expect(files.read('TASKS.md')).toBe(`\uFEFF- [x] a\r\n- [ ] hard${NOTE}\r\n  - detail\r\n- [x] b`);
    const counts = { done: 2, open: 0, setAside: 1 };
    expect(await new Workspace(files.dir).status()).toMatchObject({ finished: false, counts });
  },
);

test('it stays aside after a restart, and has its rounds again once the note is deleted', async () => {
  const files = project({ 'TASKS.md': '- [ ] hard' });
  await drive(files, []);
  expect(await drive(files, [])).toMatchObject({ messages: [], reason: 'tasks_set_aside' });
  files.write({ 'TASKS.md': '- [ ] hard' });
  expect((await drive(files, [])).messages).toHaveLength(3);
});

test('the count goes on across restarts', async () => {
  const files = project({ 'TASKS.md': '- [ ] hard' });
  const night = async () => {
    const stopWhen = [...new Workspace(files.dir).triggerOptions().stopWhen, maxRounds(1)];
    return (await drive(files, [], { trigger: { stopWhen } })).reason;
  };
  expect([await night(), await night(), await night()]).toEqual(['max_rounds', 'max_rounds', 'tasks_set_aside']);
});

test('a ticked step is progress', async () => {
  const files = project({ 'TASKS.md': `- [ ] big\n${'  - [ ] step\n'.repeat(6)}` });
  const tickLast = () => ({ 'TASKS.md': files.read('TASKS.md').replace(/(.*)\[ \]/s, '$1[x]') });
  expect(await drive(files, tickLast)).toMatchObject({ rounds: 7, reason: 'no_tasks_left' });
});

test("a remark on the task's line is not", async () => {
  const files = project({ 'TASKS.md': '- [ ] hard' });
  const remark = () => ({ 'TASKS.md': `${files.read('TASKS.md')} (tried)` });
  expect(await drive(files, remark)).toMatchObject({ rounds: 3, reason: 'tasks_set_aside' });
});

test('two tasks of one title each have their rounds', async () => {
  const files = project({ 'TASKS.md': '- [ ] hard\n- [ ] hard' });
  expect(await drive(files, [])).toMatchObject({ rounds: 6, reason: 'tasks_set_aside' });
  expect(files.read('TASKS.md')).toBe(`- [ ] hard${NOTE}\n- [ ] hard${NOTE}`);
});

test.for(['- [ ] Export (needs user input)\n', ''])(
  'a like task is not set aside for one that became %j',
  async (line) => {
    const files = project({ 'TASKS.md': '- [ ] Export\n- [ ] Export tests' });
    const rounds = [{}, {}, { 'TASKS.md': `${line}- [ ] Export tests` }];
    const { messages } = await drive(files, rounds);
    expect(messages.map(assigned).slice(3)).toEqual(['Export tests', 'Export tests', 'Export tests']);
  },
);

test('an edit that comes before the note wins, and the note follows a round later', async () => {
  const { dir, read, write } = project({ 'TASKS.md': '- [x] a\n- [ ] hard' });
  const edited = '- [x] a\n\n- [ ] hard\n';
  let begun = 0;
  const work = () => {
    begun++;
  };
  // A project's check runs after the task file was read.
  const verify = () => {
    if (begun === 3) write({ 'TASKS.md': edited });
    return true;
  };
  const { rounds } = await drive({ dir, write }, work, { verify });
  expect([rounds, read('TASKS.md')]).toEqual([4, edited.replace('hard', `hard${NOTE.replace('3', '4')}`)]);
});

test.for([
  ['stuck', () => 'The same'],
  ['error_threshold', () => Promise.reject(new Error(`${Math.random()}`))],
])('a run that ends as %s is a fruitless round, and the next task is tried', async ([ending, execute]) => {
  const { dir } = project({ 'TASKS.md': '- [ ] a\n- [ ] b' });
  const model = scriptedModel(() => ({ call: 'look', input: ending === 'stuck' ? {} : { at: Math.random() } }));
  const loop = new ExecutionLoop({ model, tools: { look: tool({ description: 'Looks', execute }) } });
  const driver = driveLoop(loop, { ...new Workspace(dir).triggerOptions(), freshContext: true, delayMs: 0 });
  expect(await driver.run('s')).toMatchObject({ rounds: 6, reason: 'tasks_set_aside' });
  await driver.close();
});

test('a round that failed does not count', async () => {
  const { dir, read } = project({ 'TASKS.md': '- [ ] a' });
  const workspace = new Workspace(dir, { setAsideAfter: 1 });
  const session = { agentId: 'a', sessionId: 's' };
  await workspace.message({ ...session, round: 1 });
  await workspace.review({ ...session, last: { round: 1, outcome: 'failed' } });
  expect(read('TASKS.md')).toBe('- [ ] a');
});

test.for([
  ['does nothing', () => ({})],
  ['turns the notes back', () => ({ 'TASKS.md': '- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n' })],
])('an agent that %s is parked after three tasks', async ([, work]) => {
  const files = project({ 'TASKS.md': '- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n' });
  const { rounds, detail } = await drive(files, work);
  expect(detail).toBe('3 tasks in a row were set aside');
  expect(rounds).toBeLessThanOrEqual(11);
});

test.for([
  ['taskFile', '| Task | Status |\n|-|-|\n| a | open |\n', `| Task | Status |\n|-|-|\n| a | open${NOTE} |\n`],
  ['taskFile', '## Step 1\nStatus: pending\n', `## Step 1${NOTE}\nStatus: pending\n`],
  [
    'featureFile',
    '[{ "name": "a", "passes": false }]',
    `[{ "name": "a", "passes": false, "setAside": "${NOTE.slice(2, -1)}" }]`,
  ],
])('the note fits a %s of %j', async ([option, before, after]) => {
  const files = project({ list: before });
  expect(await drive(files, [], { [option]: 'list' })).toMatchObject({ rounds: 3, reason: 'tasks_set_aside' });
  expect(files.read('list')).toBe(after);
});

/** Ends a fruitless round, and is killed when its nth write is complete but not yet in place. */
const ROUND_END = `
  import { open } from 'node:fs/promises';
  import { Workspace } from 'loopwright/workspace';
  const [dir, nth] = process.argv.slice(1);
  const handle = await open(process.execPath);
  let writes = 0;
  Object.getPrototypeOf(handle).sync = async () => ++writes === Number(nth) && process.kill(process.pid, 'SIGKILL');
  await new Workspace(dir, { setAsideAfter: 1 }).review({ agentId: 'a', sessionId: 's', last: { round: 1, outcome: 'ok' } });
`;

test.for([1, 2])('a kill at write %i leaves one note, on the right task', async (nth) => {
  const { dir, read } = project({ 'TASKS.md': '- [ ] a\n- [ ] a\n- [ ] a b' });
  await new Workspace(dir).message({ agentId: 'a', sessionId: 's', round: 1 });
  const end = (at) => spawnSync(process.execPath, ['--input-type=module', '--eval', ROUND_END, dir, `${at}`]).signal;
  expect([end(nth), end(0), end(0)]).toEqual(['SIGKILL', null, null]);
  expect(read('TASKS.md')).toMatch(/^- \[ ] a \(set aside[^()]*\)\n- \[ ] a\n- \[ ] a b$/);
});

test('a check that passed before a round is not trusted for what that round has ticked since', async () => {
  const { dir } = project({ 'TASKS.md': '- [x] a\n- [ ] b' });
  const verdicts = [true, 'Broken'];
  const workspace = new Workspace(dir, { verify: () => verdicts.shift() });
  const moment = { last: { round: 0, outcome: 'ok' } };
  await workspace.status(moment);
  writeFileSync(join(dir, 'TASKS.md'), '- [x] a\n- [x] b');
  expect(await workspace.status(moment)).toMatchObject({ finished: false, failures: [{ output: 'Broken' }] });
});
