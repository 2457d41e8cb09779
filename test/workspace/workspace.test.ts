import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { AutonomousTrigger } from 'loopwright';
import { initWorkspace, parseTasks, Workspace } from 'loopwright/workspace';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { drive, project } from './project.js';

const feature = (id, status = 'failing') => ({ id, description: `Does ${id}`, status, verified: null });

const holds = (condition) => condition.watch().check({});
const messageOf = (dir, round = 1) => new Workspace(dir).message({ sessionId: 's', round });

describe('initWorkspace', () => {
  test('creates the files, which hold no task yet', async () => {
    const dir = join(tempDir(), 'new');
    await initWorkspace(dir);
    const names = ['AGENTS.md', 'ARTIFACTS', 'HEARTBEAT.md', 'PROGRESS.md', 'SOUL.md', 'TASKS.md', 'WORK.md'];
    expect(readdirSync(dir).sort()).toEqual(names);
    expect(parseTasks(readFileSync(join(dir, 'TASKS.md'), 'utf8'))).toEqual([]);
    expect(readFileSync(join(dir, 'WORK.md'), 'utf8')).toMatch(
      /git log --oneline -20.*PROGRESS\.md.*TASKS\.md.*init\.sh.*end-to-end test.*exactly one task/s,
    );
  });

  test('never overwrites a file, even an empty one or a dangling link', async () => {
    const { dir, read } = project({ 'SOUL.md': 'Mine', 'TASKS.md': '' });
    symlinkSync('elsewhere', join(dir, 'WORK.md'));
    const [first, second] = await Promise.all([initWorkspace(dir), initWorkspace(dir)]);
    expect([...first.created, ...second.created].filter((name) => name.endsWith('.md')).sort()).toEqual([
      'AGENTS.md',
      'HEARTBEAT.md',
      'PROGRESS.md',
    ]);
    expect([read('SOUL.md'), read('TASKS.md'), existsSync(join(dir, 'elsewhere'))]).toEqual(['Mine', '', false]);
  });
});

describe('the message', () => {
  test('asks for the set-up until there are features, and then for one task', async () => {
    const { messages, reason } = await drive(
      project(),
      [
        { 'FEATURES.json': [] },
        { 'FEATURES.json': [feature('a')], 'TASKS.md': '- [ ] Build a' },
        { 'FEATURES.json': [feature('a', 'passing')], 'TASKS.md': '- [x] Build a' },
      ],
      { goal: 'A calculator' },
    );
    expect(messages).toEqual([
      expect.stringMatching(/A calculator.*init\.sh.*FEATURES\.json.*all failing.*TASKS\.md.*first commit/s),
      expect.stringContaining('first round'),
      expect.stringContaining('Take this task, and no other: Build a'),
    ]);
    expect(reason).toBe('all_features_pass');
  });

  test.for([
    ['## Pending\n- [P0] a\n## In progress\n- b', 'Continue the task in progress, and no other: b'],
    ['- a\n- [P0] b (needs user input)\n- [P1] c\n- [P1] d', 'Take this task, and no other: [P1] c'],
    ['## 待处理\n- a\n## 进行中\n- b（等待用户确认）', 'Take this task, and no other: a'],
    ['- [x] a', 'these features fail. Add tasks for them to TASKS.md, and do one:\n- "a" (Does a)'],
  ])('picks from %j', async ([tasks, expected]) => {
    const { dir } = project({ 'FEATURES.json': [feature('a')], 'TASKS.md': tasks });
    expect(await messageOf(dir)).toContain(expected);
  });

  test('a project that comes with its features gets the files that the message names', async () => {
    const { dir, read } = project({ 'FEATURES.json': [feature('a')] });
    expect(await messageOf(dir)).not.toMatch(/first round|missing/);
    expect(read('WORK.md')).toContain('One round of work');
  });

  test("asks for a user's broken list of features to be repaired, not written anew", async () => {
    const message = await messageOf(project({ 'FEATURES.json': '[{"id": "mine"},]' }).dir);
    expect(message).toContain('The repair above is the task');
    expect(message).not.toContain('Write FEATURES.json');
  });

  test('reports a round that left PROGRESS.md untouched, across restarts', async () => {
    const { dir, write } = project({ 'FEATURES.json': [feature('a')], 'TASKS.md': '- a', 'PROGRESS.md': 'One' });
    const scolds = async (round) => (await messageOf(dir, round)).includes('PROGRESS.md untouched');
    expect([await scolds(1), await scolds(1), await scolds(2), await scolds(2)]).toEqual([false, false, true, true]);
    write({ 'PROGRESS.md': 'Two' });
    expect(await scolds(3)).toBe(false);
    const afterFailure = { sessionId: 's', round: 4, last: { outcome: 'failed' } };
    expect(await new Workspace(dir).message(afterFailure)).not.toContain('untouched');
  });

  test('reports a deleted feature across restarts, until it is back or forgotten', async () => {
    const { dir, write } = project({ 'FEATURES.json': [feature('a'), feature('b')], 'TASKS.md': '- [x] a' });
    await messageOf(dir);
    write({ 'FEATURES.json': [feature('a', 'passing')] });
    for (const round of [2, 3]) expect(await messageOf(dir, round)).toContain('"b" (Does b) was deleted');
    const workspace = new Workspace(dir);
    expect([await holds(workspace.allFeaturesPass()), await holds(workspace.noTasksLeft())]).toEqual([false, false]);
    expect(await workspace.forgetFeature('b')).toBe(true);
    expect(await holds(workspace.allFeaturesPass())).toBe('Every feature passes (1)');

    write({ 'FEATURES.json': null });
    expect(await messageOf(dir, 4)).toContain('"a" (Does a) was deleted');
  });

  test('reports a reworded feature once', async () => {
    const { dir, write } = project({ 'FEATURES.json': [feature('a')], 'TASKS.md': '- a' });
    await messageOf(dir);
    write({ 'FEATURES.json': [{ ...feature('a'), description: 'Does less' }] });
    expect(await messageOf(dir, 2)).toContain('"a" (Does a) was reworded');
    expect(await messageOf(dir, 3)).not.toContain('reworded');
  });
});

describe('the stop conditions', () => {
  const finished = { 'FEATURES.json': [feature('a', 'passing')], 'TASKS.md': '- [x] a' };

  test.for([
    [{ 'FEATURES.json': '[{"id": "a",' }, /FEATURES\.json cannot be read: .*JSON/],
    [{ 'FEATURES.json': [{ ...feature('a'), status: 'ok' }] }, /FEATURES\.json cannot be read: entry 1: "status"/],
    [{ 'FEATURES.json': Buffer.from('\uFEFF[]', 'utf16le') }, /FEATURES\.json cannot be read: .*utf-8/],
    [{ 'TASKS.md': '' }, /TASKS\.md cannot be read: it has no task/],
    [{ 'TASKS.md': ' '.repeat(5_000_000) }, /TASKS\.md cannot be read: it is larger than/],
    [{ 'TASKS.md': null }, /TASKS\.md is missing/],
  ])('a broken file is fed back, and ends nothing (%#)', async ([damage, cause]) => {
    const { dir, write } = project(finished);
    await messageOf(dir);
    write(damage);
    const workspace = new Workspace(dir);
    expect([await holds(workspace.allFeaturesPass()), await holds(workspace.noTasksLeft())]).toEqual([false, false]);
    expect(await messageOf(dir)).toMatch(cause);
  });

  test('an empty, new or half set up project is not finished', async () => {
    const { dir, write } = project();
    const workspace = new Workspace(dir);
    const both = async () => [await holds(workspace.allFeaturesPass()), await holds(workspace.noTasksLeft())];
    expect(await both()).toEqual([false, false]);
    await messageOf(dir);
    expect(await both()).toEqual([false, false]);
    write({ 'FEATURES.json': [], 'TASKS.md': '- [x] Set up' });
    expect(await both()).toEqual([false, false]);
  });

  test('TASKS.md alone serves a host with a message of its own', async () => {
    expect(await holds(new Workspace(project({ 'TASKS.md': '- [x] a' }).dir).noTasksLeft())).toBeTruthy();
  });

  test.for([
    ['both', { 'TASKS.md': '- [ ] more' }, 'tasks_set_aside'],
    ['all_features_pass', { 'TASKS.md': '- [ ] more' }, 'all_features_pass'],
    ['both', { 'FEATURES.json': [feature('a')] }, 'no_progress'],
    ['no_tasks_left', { 'FEATURES.json': [feature('a')] }, 'no_tasks_left'],
    ['both', { 'TASKS.md': '- [ ] Pay (needs user input)' }, 'needs_user'],
  ])('until %s, %j parks as %s', async ([until, files, reason]) => {
    expect(await drive(project({ ...finished, ...files }), [], { until })).toMatchObject({ reason });
  });

  test('a DONE that the files do not bear out is rejected', async () => {
    const { messages, reason } = await drive(project({ ...finished, 'TASKS.md': '- a' }), [{}, finished], {
      text: 'DONE',
    });
    expect([messages[1], reason]).toEqual([expect.stringContaining('work is left'), 'stop_token']);
  });

  test.for([
    ['{"v":2}', /format version 2/],
    ['{"v":1', /cannot be read/],
  ])('the state %s is refused, and is not taken for success', async ([state, detail]) => {
    const files = project(finished);
    mkdirSync(join(files.dir, '.loopwright'));
    files.write({ '.loopwright/workspace.json': state });
    expect(await drive(files, [])).toMatchObject({ reason: 'failed_rounds', detail: expect.stringMatching(detail) });
  });
});

describe('two sessions', () => {
  const [first, second] = ['first', 'second'].map((sessionId) => ({ agentId: 'a', sessionId }));

  /** A trigger over one open task, whose rounds the test answers. */
  function shared(own = {}) {
    const { dir } = project({ 'FEATURES.json': [feature('a')], 'TASKS.md': '- Send the invoices' });
    const trigger = new AutonomousTrigger({ ...new Workspace(dir).triggerOptions(), delayMs: 0, send() {}, ...own });
    onTestFinished(() => trigger.close());
    const after = async (session, act) => {
      await act(session);
      const status = () => trigger.status(session);
      await expect.poll(status, { timeout: 20_000 }).toMatchObject({ phase: expect.stringMatching(/sent|parked/) });
      const { phase, reason } = await status();
      return phase === 'parked' ? reason : phase;
    };
    return {
      resume: (session) => after(session, () => trigger.resume(session)),
      reply: (session) => after(session, () => trigger.agentEnded({ ...session, text: 'Worked' })),
    };
  }

  test('do not go on with the same task: the later takes over, until the earlier is resumed', async () => {
    const { resume, reply } = shared();
    expect([await resume(first), await resume(second)]).toEqual(['sent', 'sent']);
    expect([await reply(first), await reply(second)]).toEqual(['superseded', 'sent']);
    expect([await resume(first), await reply(second), await reply(first)]).toEqual(['sent', 'superseded', 'sent']);
  });

  test('an agent with a message of its own neither takes over nor is parked', async () => {
    const { resume, reply } = shared({ agents: { critic: 'Review the last commit' } });
    const critic = { ...first, agentId: 'critic' };
    for (const session of [first, critic]) await resume(session);
    expect([await reply(first), await reply(critic)]).toEqual(['sent', 'sent']);
  });
});

describe('verify', () => {
  const claimed = { 'FEATURES.json': [{ ...feature('a', 'passing'), mine: 1 }], 'TASKS.md': '- [x] a' };

  test('a false claim is set back and fed back, and each round is checked once', async () => {
    const files = project({ 'FEATURES.json': [feature('a')], 'TASKS.md': '- a' });
    let checks = 0;
    const verify = () => ++checks > 1 || 'expected 3\ntoken=abc123secret';
    const { messages, reason } = await drive(files, [claimed, claimed], { verify });
    expect(messages[1]).toContain('set back to failing:\n  > expected 3\n  > token=[redacted]');
    expect([reason, checks]).toEqual(['all_features_pass', 2]);
    expect(JSON.parse(files.read('FEATURES.json'))).toEqual([
      { ...claimed['FEATURES.json'][0], verified: expect.stringMatching(/^\d{4}-\d\d-\d\d$/) },
    ]);
    expect(readdirSync(files.dir).filter((name) => name.endsWith('.tmp'))).toEqual([]);
  });

  test('a feature that passed before is checked again', async () => {
    const files = project({ 'FEATURES.json': [feature('a', 'passing')], 'TASKS.md': '- b' });
    const { messages } = await drive(files, [{ broken: '' }], {
      verify: (_, { dir }) => !existsSync(join(dir, 'broken')),
    });
    expect(messages.slice(0, 2).map((message) => message.includes('set back'))).toEqual([false, true]);
  });

  test.for([
    [() => false, 'The check did not pass'],
    [() => undefined, 'The check did not pass'],
    [() => Promise.reject(new Error('No browser')), 'No browser'],
    [() => new Promise(() => {}), 'The check did not finish in 20 ms'],
  ])('only true passes (%#)', async ([verify, output]) => {
    const { dir, read } = project(claimed);
    const { failures } = await new Workspace(dir, { verify, verifyTimeoutMs: 20 }).review();
    expect(failures).toEqual([{ id: 'a', output }]);
    expect(JSON.parse(read('FEATURES.json'))).toEqual([{ ...feature('a'), mine: 1 }]);
  });

  test("a rewrite keeps the file's mode", async () => {
    const { dir } = project(claimed);
    chmodSync(join(dir, 'FEATURES.json'), 0o666);
    await new Workspace(dir, { verify: () => false }).review();
    expect(statSync(join(dir, 'FEATURES.json')).mode & 0o777).toBe(0o666);
  });

  test('an interrupted check changes nothing', async () => {
    const { dir, read } = project(claimed);
    const controller = new AbortController();
    const verify = () => new Promise(() => controller.abort(new Error('Closed')));
    await expect(new Workspace(dir, { verify }).review({ signal: controller.signal })).rejects.toThrow('Closed');
    expect(JSON.parse(read('FEATURES.json'))).toEqual(claimed['FEATURES.json']);
  });

  test('an edit made during the checks is kept, and not trusted', async () => {
    const { dir, read, write } = project(claimed);
    const verify = () => {
      write({ 'FEATURES.json': [feature('a', 'passing'), feature('b', 'passing')] });
      return true;
    };
    expect(await holds(new Workspace(dir, { verify }).allFeaturesPass())).toBe(false);
    expect(JSON.parse(read('FEATURES.json'))).toHaveLength(2);
  });

  test('an edit made just before a rewrite is kept, and the feature is set back the next time', async () => {
    const { dir, read, write } = project(claimed);
    const workspace = new Workspace(dir, { verify: () => false });
    const reviewing = workspace.review();
    // The state is stored after the last read of FEATURES.json, and before its rewrite.
    while (!existsSync(join(dir, '.loopwright', 'workspace.json'))) await setImmediate();
    write({ 'FEATURES.json': [feature('a', 'passing'), feature('b')] });
    expect((await reviewing).features).toEqual([feature('a')]);
    expect(JSON.parse(read('FEATURES.json'))).toHaveLength(2);
    await workspace.review();
    expect(JSON.parse(read('FEATURES.json'))).toEqual([feature('a'), feature('b')]);
  });

  test.for([
    { verfy: () => true },
    { verifyTimeoutMs: 0 },
    { verifyTimeoutMs: Number.NaN },
    { until: 'done' },
    { verify: 'npm test' },
    { dir: 'y' },
  ])('refuses %o', (options) => {
    expect(() => new Workspace('x', options)).toThrow(Object.keys(options)[0]);
  });
});
