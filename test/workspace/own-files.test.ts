import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { initWorkspace, parseFeatures, Workspace } from 'loopwright/workspace';
import { describe, expect, test } from 'vitest';
import { assigned, drive, project } from './project.js';

describe('a project with files of its own', () => {
  test.for([
    ['TASKS.md', {}],
    ['plan.md', { taskFile: 'plan.md' }],
  ])('%s alone needs no set-up, and gets no file', async ([name, options]) => {
    const files = project({ [name]: '- [ ] a\n- [ ] b\n' });
    expect((await new Workspace(files.dir, options).status()).counts).toEqual({ done: 0, open: 2, setAside: 0 });
    expect(readdirSync(files.dir)).toEqual([name]);

    const { messages, reason } = await drive(
      files,
      () => ({ [name]: files.read(name).replace('[ ]', '[x]') }),
      options,
    );
    expect([messages.map(assigned), reason]).toEqual([['a', 'b'], 'no_tasks_left']);
    expect(messages[1]).toContain(`line 2 of ${name}`);
    expect(messages.join()).not.toMatch(/WORK\.md|PROGRESS\.md|ARTIFACTS|FEATURES/);
    expect(readdirSync(files.dir).sort()).toEqual(['.loopwright', name]);
    expect(await new Workspace(files.dir, options).status()).toMatchObject({ finished: true, counts: { done: 2 } });
  });

  test('a task file that the agent deletes is asked for, and starts no set-up', async () => {
    const { messages } = await drive(project({ 'TASKS.md': '- [ ] a' }), [{ 'TASKS.md': null }]);
    expect(messages[1]).toMatch(/TASKS\.md is missing/);
  });

  test('initWorkspace opts in to the set-up', async () => {
    const files = project({ 'TASKS.md': '- [ ] a' });
    await initWorkspace(files.dir);
    expect((await drive(files, [])).messages[0]).toContain('first round');
  });

  test('a named file that is not there is an error, and no agent is sent', async () => {
    const { messages, detail } = await drive(project(), [], { taskFile: 'plna.md' });
    expect([messages, detail]).toEqual([[], expect.stringContaining('There is no plna.md')]);
  });

  test('with no features, the check covers the project, once a round', async () => {
    const files = project({ 'TASKS.md': '- [ ] a' });
    const ids = [];
    const verify = ({ id }) => ids.push(id) > 1 || '2 tests fail';
    const { messages, reason } = await drive(files, [{ 'TASKS.md': '- [x] a' }], { verify, text: 'DONE' });
    expect(messages[1]).toMatch(/2 tests fail.*The repair above/s);
    expect([ids, reason]).toEqual([['project', 'project'], 'stop_token']);
  });

  test('a feature list alone gives the tasks, by priority', async () => {
    const story = (id, priority, rest) => ({ id, title: `Story ${id}`, priority, passes: false, ...rest });
    const userStories = [story('a', 2), story('b', '1'), story('c', 0, { status: 'cancelled' })];
    const files = project({ 'prd.json': JSON.stringify({ userStories }) });
    const work = (message) => {
      userStories.find(({ id }) => assigned(message).startsWith(id)).passes = true;
      return { 'prd.json': JSON.stringify({ userStories }) };
    };
    const { messages, reason } = await drive(files, work, { featureFile: 'prd.json' });
    expect([messages.map(assigned), reason]).toEqual([['b: Story b', 'a: Story a'], 'all_features_pass']);
    expect(readdirSync(files.dir).sort()).toEqual(['.loopwright', 'prd.json']);
  });

  test("another list's features are not missed", async () => {
    const { dir } = project({ 'a.json': [{ name: 'a', passes: true }], 'b.json': [{ name: 'b', passes: true }] });
    for (const featureFile of ['a.json', 'b.json']) {
      expect((await new Workspace(dir, { featureFile }).status()).finished).toBe(true);
    }
  });

  test('the memory of the first release opens whole', async () => {
    const files = project({
      'TASKS.md': '- [ ] a',
      'FEATURES.json': [{ id: 'a', description: 'A', status: 'failing' }],
    });
    mkdirSync(join(files.dir, '.loopwright'));
    const features = [
      { id: 'a', description: 'A', failure: 'No page' },
      { id: 'b', description: 'B' },
    ];
    const sent = { session: '["a","s"]', round: 2, progress: '', remarks: ['Said once'] };
    files.write({
      '.loopwright/workspace.json': JSON.stringify({ v: 1, features, sent, superseded: ['["a","old"]'] }),
    });
    const message = await new Workspace(files.dir).message({ agentId: 'a', sessionId: 's', round: 2 });
    expect(message).toMatch(/"b" \(B\) was deleted.*Said once.*No page/s);
    expect(JSON.parse(files.read('.loopwright/workspace.json'))).toMatchObject({
      features,
      superseded: ['["a","old"]'],
    });
  });
});

describe('a feature list is written back in its own form', () => {
  test.for([
    [
      'passes and no id',
      '[\n\t{"description": "A \\"passes\\": true", "steps": [1, 2], "passes": §}\n]',
      'true',
      'false',
    ],
    [
      'user stories',
      '\uFEFF{\r\n    "z": 1.50, "2": "\\u00e9",\r\n    "userStories": [{ "id": 1, "title": "A", "passes" : § }]\r\n}',
      'true',
      'false',
    ],
    [
      'a status word',
      '{"features":[{"name":"A","status":§,"verified":"by QA","n":12345678901234567890}]}\n\n',
      '"done"',
      '"pending"',
    ],
    [
      "the file's own open word",
      '{"tasks":[{"title":"A","status":§},{"title":"B","status":"not_started"}]}',
      '"completed"',
      '"not_started"',
    ],
    [
      'groups',
      '{"epics":[{"name":"E","stories":[{"name":"A","complete":§}]},{"name":"F","done":false}]}',
      'true',
      'false',
    ],
    ['a flag and a status', '[{"name":"A",§}]', '"passes":true,"status":"done"', '"passes":false,"status":"pending"'],
  ])('%s', async ([, form, passing, failing]) => {
    const { dir, read } = project({ 'list.json': form.replace('§', passing) });
    await new Workspace(dir, { featureFile: 'list.json', verify: () => true }).review();
    expect(read('list.json')).toBe(form.replace('§', passing));
    await new Workspace(dir, { featureFile: 'list.json', verify: () => false }).review();
    expect(read('list.json')).toBe(form.replace('§', failing));
    expect(parseFeatures(read('list.json'))[0].status).toBe('failing');
  });

  test('a new field is indented like its neighbour', async () => {
    const { dir, read } = project({ 'FEATURES.json': '[{\r\n\t"name": "A",\r\n\t"status": "passing"\r\n}]' });
    await new Workspace(dir, { verify: () => true }).review();
    expect(read('FEATURES.json')).toMatch(/"passing",\r\n\t"verified": "[\d-]{10}"\r\n}]$/);
  });
});
