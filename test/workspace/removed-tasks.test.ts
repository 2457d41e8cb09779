import { Workspace } from 'loopwright/workspace';
import { expect, test } from 'vitest';
import { assigned, drive, project } from './project.js';

const TASKS = '- [x] Add import\n- [ ] Add the login page\n- [ ] Write the manual\n';
const BEGUN = '- [x] Add import\n- [x] Add the login page\n';

test.for([
  ['deleted', BEGUN],
  ['cancelled', `${BEGUN}- [-] Write the manual\n`],
  ['struck through', `${BEGUN}- [ ] ~~Write the manual~~\n`],
  ['commented out', `${BEGUN}<!-- - [ ] Write the manual -->\n`],
  ['ruled out', `${BEGUN}\n## Out of scope\n\n- [ ] Write the manual\n`],
  ['replaced by another', `${BEGUN}- [x] Write a test\n`],
])('an open task that is %s during a round needs the user, also after a restart', async ([, text]) => {
  const site = project({ 'TASKS.md': TASKS });
  const removed = { reason: 'needs_user', detail: 'Open tasks were removed during a round (1): "Write the manual"' };
  expect(await drive(site, [{ 'TASKS.md': text }], { text: 'DONE' })).toMatchObject({ ...removed, rounds: 1 });
  expect(await drive(site, [])).toMatchObject({ ...removed, rounds: 0 });
  await new Workspace(site.dir).acceptRemovals();
  expect(await drive(site, [])).toMatchObject({ reason: 'no_tasks_left', rounds: 0 });
});

test.for([
  ['adds a remark', `${BEGUN}- [x] Write the manual (see docs/)\n`],
  ['rewords a task a little', `${BEGUN}- [x] Wrote the manual.\n`],
  ['rewrites its own task', '- [x] Add import\n- [x] Users can sign in\n- [x] Write the manual\n'],
  ['splits its own task', '- [x] Add import\n- [x] Form\n- [x] Session\n- [x] Write the manual\n'],
  ['remarks on every task', '- [x] Add import (CSV)\n- [x] Add the login page (new)\n- [x] Write the manual (new)\n'],
  ['clears away what was done before', '## Done\n\n- [x] Write the manual\n- [x] Add the login page\n'],
])('an agent that %s has removed nothing', async ([, text]) => {
  expect((await drive(project({ 'TASKS.md': TASKS }), [{ 'TASKS.md': text }])).reason).toBe('no_tasks_left');
});

test.for([
  ['Write the API tests', 'Write the API docs', '(tests too)'],
  ['Add tests for the parser', 'Fix the parser', '(add tests for it)'],
])('an agent that clears away "%s" and remarks on "%s" has removed nothing', async ([cleared, open, remark]) => {
  const site = project({ 'TASKS.md': `- [x] ${cleared}\n- [ ] ${open}\n` });
  expect((await drive(site, [{ 'TASKS.md': `- [x] ${open} ${remark}\n` }])).reason).toBe('no_tasks_left');
});

test.for([
  ['- [x] Add login\n- [ ] Add login tests\n', '- [x] Add login unit tests\n'],
  ['- [ ] Login\n- [ ] Login: add tests for the form\n', '- [x] Login\n- [x] Login: added tests for the form\n'],
  [
    '- [ ] Login page\n- [ ] Add tests for the login page\n',
    '- [x] Login page\n- [x] Added tests for the login page\n',
  ],
  ['- [ ] Turn JSON to YAML\n- [ ] Turn YAML to JSON\n', '- [x] Turned JSON to YAML\n- [x] Turned YAML to JSON\n'],
])('an agent that rewords tasks of like titles has removed nothing (%#)', async ([before, after]) => {
  expect((await drive(project({ 'TASKS.md': before }), [{ 'TASKS.md': after }])).reason).toBe('no_tasks_left');
});

test('the other tasks are done first, and a task that is put back is done too', async () => {
  const site = project({ 'TASKS.md': TASKS });
  const first = await drive(site, [
    { 'TASKS.md': '- [ ] Write the manual\n' },
    { 'TASKS.md': '- [x] Write the manual\n' },
  ]);
  expect([first.reason, first.messages.map(assigned)]).toEqual([
    'needs_user',
    ['Add the login page', 'Write the manual'],
  ]);
  site.write({ 'TASKS.md': '- [x] Write the manual\n- [ ] Add the login page\n' });
  const second = await drive(site, [{ 'TASKS.md': site.read('TASKS.md').replace('[ ]', '[x]') }]);
  expect([second.reason, second.rounds]).toEqual(['no_tasks_left', 1]);
});

test.for([
  ['an emptied file', TASKS, ['', '- [x] Repair the file\n'], ['Add the login page', 'Write the manual']],
  ['a finished task that is reworded', '- [x] Add import\n- [ ] Publish\n', ['- [x] Added CSV reading\n'], ['Publish']],
  [
    'a finished task of a like title that gets a remark',
    '- [x] Add a login page\n- [ ] Publish\n- [ ] Add a logout page\n',
    ['- [x] Add a login page (see src/)\n- [x] Publish\n'],
    ['Add a logout page'],
  ],
  [
    'a finished task that is cut short',
    '- [x] Add a login page with OAuth and sessions\n- [ ] Publish\n- [ ] Add a logout page\n',
    ['- [x] Add a login page\n- [x] Publish\n'],
    ['Add a logout page'],
  ],
  [
    'a remark that has the words of a task',
    '- [x] Add login\n- [ ] Publish\n- [ ] Add login tests for admins\n',
    ['- [x] Add login (tests for it are in src)\n- [x] Publish\n'],
    ['Add login tests for admins'],
  ],
  [
    'a remark that begins with the rest of a task',
    '- [x] Add login\n- [ ] Publish\n- [ ] Add login tests\n',
    ['- [x] Add login (tests are still to do)\n- [x] Publish\n'],
    ['Add login tests'],
  ],
  [
    'a remark on a later open task of a like title',
    '- [ ] Add a login page\n- [ ] Add a logout page\n',
    ['- [x] Add a logout page (see src/auth)\n'],
    ['Add a login page'],
  ],
  [
    'a remark on a task that differs only in its brackets',
    '- [ ] Publish\n- [ ] Add an export (CSV)\n- [ ] Add an export (JSON)\n',
    ['- [x] Publish\n- [x] Add an export (JSON) - done\n'],
    ['Add an export (CSV)'],
  ],
  [
    'a new task that follows on from one that is still there',
    '- [ ] Add a login page\n- [ ] Add a logout page\n',
    ['- [x] Add a login page\n- [x] Add a login page test\n'],
    ['Add a logout page'],
  ],
  [
    'a reworded task that has all the words of a short one',
    '- [x] Add tests for the login page\n- [ ] Publish\n- [ ] Login page\n',
    ['- [x] Added tests for the login page\n- [x] Publish\n'],
    ['Login page'],
  ],
  [
    'a short copy of a task that is still there',
    '- [x] Add a logout page (see src/auth)\n- [ ] Publish\n- [ ] Add a login page\n',
    ['- [x] Add a logout page (see src/auth)\n- [x] Publish\n- [x] Add a logout page\n'],
    ['Add a login page'],
  ],
  ['a finished task of the same title', '- [x] Test\n- [ ] Test\n', ['- [x] Test\n'], ['Test']],
  [
    'a like title in Chinese',
    '- [ ] 登录\n- [ ] 编写用户手册\n- [ ] 发布\n',
    ['- [x] 登录\n- [x] 已编写用户手册\n'],
    ['发布'],
  ],
])('%s hides no removal', async ([, before, texts, removedTasks]) => {
  const site = project({ 'TASKS.md': before });
  const rounds = texts.map((text) => ({ 'TASKS.md': text }));
  expect((await drive(site, rounds)).reason).toBe('needs_user');
  expect(await new Workspace(site.dir).status()).toMatchObject({ finished: false, removedTasks });
});

test('a person may delete a task once its round has finished', async () => {
  const site = project({ 'TASKS.md': `${BEGUN}- [ ] Publish\n` });
  expect((await drive(site, [{ 'TASKS.md': `${BEGUN}- [ ] Publish (needs user input)\n` }])).reason).toBe('needs_user');
  site.write({ 'TASKS.md': BEGUN });
  expect((await drive(site, [])).reason).toBe('no_tasks_left');
});

test('acceptRemovals accepts a deleted feature too', async () => {
  const feature = (id) => ({ id, description: id, status: 'passing' });
  const site = project({ 'list.json': [feature('a'), feature('b')] });
  const workspace = new Workspace(site.dir, { featureFile: 'list.json' });
  await workspace.review();
  site.write({ 'list.json': [feature('a')] });
  expect((await workspace.status()).finished).toBe(false);
  await workspace.acceptRemovals();
  expect((await workspace.status()).finished).toBe(true);
});
