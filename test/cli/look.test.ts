import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { driveLoop, ExecutionLoop, maxIterations, maxRounds, RetryPolicy, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { newFolder, setUp } from './set-up.js';

/** The lines of a timeline, without what differs from one run to the next. */
const steps = (text) =>
  text
    .split('\n\n')[0]
    .split('\n')
    .filter((line) => !/^ +\d{4}-\d\d-\d\d$/.test(line))
    .map((line) =>
      line
        .slice(16)
        .replace(/ \([\d.]+m?s\)|[\d.]+m?s, /, '')
        .replace(/(subagent) .*/, '$1'),
    );

function onFixture(name) {
  const folder = newFolder();
  cpSync(`test/fixtures/${name}`, folder.place, { recursive: true });
  return setUp(folder);
}

test("show sets a subagent's steps in among its parent's", async () => {
  const { loop, pause, text } = setUp();
  const callId = await pause('order', 'delegate');
  expect(await text('show', 'order')).toContain(`Needs approval: refund\n    {\n      "cents": 9900\n    }\n`);
  await new Promise((resolve) => setTimeout(resolve, 5)); // so that the two journals' times tell the order
  await loop.resume('order', { approvals: { [callId]: true } });
  const output = await text('show', 'order');
  expect(steps(output)).toEqual([
    'Run 1: delegate',
    '  #1 (1,000 in, 10 out, $0.25)',
    '    → delegate: {"task":"look refund"}',
    '    subagent',
    '    │ Run 1: look refund',
    '    │   #1 (1,000 in, 10 out, $0.25)',
    '    │     → look: {}',
    '    │     ← look ok: look done',
    '    │   #2 (1,001 in, 10 out, $0.25)',
    '    │     → refund: {"cents":9900}',
    '    │   paused (approval) (2 iterations, $0.50)',
    '  paused (approval) (1 iteration, $0.75)',
    '    │   refund: approved',
    '  resumed',
    '    │   resumed',
    '    │     ← refund ok: refund done',
    '    │   #3 (1,002 in, 10 out, $0.25): All done',
    '    │   completed (3 iterations, $0.75)',
    '    ← delegate ok: All done',
    '  #2 (1,001 in, 10 out, $0.25): All done',
    '  completed (2 iterations, $1.25)',
  ]);
  expect(output).toContain('Cost     $1.25, 5,004 in, 50 out');
  expect(output).toContain('Answer   All done');
});

test.each(['journal-v1', 'journal-v2', 'released/files'])(
  'each session of %s shows, at the cost of its status',
  async (name) => {
    const { sessions, json, text } = onFixture(name);
    const rows = await json('ls');
    expect(rows.length).toBeGreaterThan(0);
    for (const { sessionId } of rows) {
      const [{ timeline }, shown] = await Promise.all([json('show', sessionId, '--all'), text('show', sessionId)]);
      const { usage } = await sessions.status(sessionId);
      for (const kinds of [['run'], ['iteration', 'child', 'mark']]) {
        const items = timeline.filter((item) => kinds.includes(item.kind) && item.usage);
        for (const key of ['costUsd', 'totalTokens', 'unpricedReplies']) {
          expect(items.reduce((sum, item) => sum + item.usage[key], 0)).toBeCloseTo(usage[key]);
        }
      }
      expect(shown).not.toMatch(/(?<!received )undefined|NaN|\[object/);
    }
  },
  300_000, // two processes for each of some twenty sessions
);

test('the timeline marks crashes, waits, nudges and compactions', async () => {
  const { json } = onFixture('journal-v2');
  const marks = async (sessionId) => (await json('show', sessionId)).timeline.flatMap(({ mark }) => mark ?? []);
  expect(await marks('crash-loop')).toEqual(['crash', 'end']);
  expect(await marks('rate-limited')).toContain('wait');
  expect(await marks('wrap-up')).toEqual(['nudge', 'end']);
  expect(await marks('compaction')).toContain('compaction');
  expect(await marks('handoff')).toContain('handoff');
});

test("a trigger's rounds show, also those that the first release stored", async () => {
  const { loop, text } = setUp();
  const driver = driveLoop(loop, { defaultMessage: 'look', delayMs: 1, stopWhen: [maxRounds(2)] });
  await driver.run('night', 'hello');
  await driver.close();
  expect(await text('ls')).toMatch(/^night +completed .* \$1\.25 .* parked \(max_rounds\), 2 rounds$/m);
  expect(steps(await text('show', 'night')).filter((line) => /^\S/.test(line))).toEqual([
    'message posted: hello',
    'Run 1: hello',
    'Round 1: look',
    'Round 2: look',
  ]);

  const old = onFixture('released/files');
  expect(await old.text('ls')).toMatch(/^held +paused +approval .* approval: refund +held \(approval\), 2 rounds$/m);
  expect(await old.text('show', 'held')).toContain('Round 2: refund for round-2');
});

test('a cost without a price is never $0, and a small one is not either', async () => {
  const { store, text } = setUp();
  const reply = (usage) => ({ content: [{ type: 'text', text: 'Hi' }], finish: 'stop', usage });
  const costs = { none: [undefined], some: [1.5, undefined], free: [0], tiny: [0.00002] };
  for (const [sessionId, list] of Object.entries(costs)) {
    for (const costUsd of list) {
      const model = async () => reply({ inputTokens: 5, outputTokens: 1, costUsd });
      await new ExecutionLoop({ model, store }).run('Hello', { sessionId });
    }
  }
  const rows = (await text('ls'))
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => line.split(/ +/));
  expect(Object.fromEntries(rows.map((cells) => [cells[0], cells[3]]))).toEqual({
    none: 'unpriced',
    some: '$1.50+',
    free: '$0',
    tiny: '$0.00002',
  });
  expect(await text('show', 'none')).not.toContain('$');
});

test('retries show, and a key is masked unless --full is given', async () => {
  const { store, text } = setUp();
  const key = `sk-${'a1'.repeat(12)}`;
  const model = scriptedModel([Object.assign(new Error('Overloaded'), { status: 503 }), { call: 'env' }, 'Done']);
  const retry = { model: new RetryPolicy({ minDelayMs: 1, maxDelayMs: 2 }) };
  await new ExecutionLoop({ model, store, retry, tools: { env: tool({ execute: () => key }) } }).run('Go', {
    sessionId: 'a',
  });
  expect(await text('show', 'a')).toMatch(/model call failed.*: Overloaded.*← env ok.*: \[redacted]/s);
  expect(await text('show', 'a', '--full')).toContain(key);
});

test("the end of a long run shows with the whole run's figures", async () => {
  const { loop, text, json, cli } = setUp();
  await loop.run('hello', { sessionId: 'long' });
  await loop.run('look charge look charge', { sessionId: 'long' });
  expect(steps(await text('tail', 'long', '-n', '3', '--exit')).slice(0, -1)).toEqual([
    'Run: look charge look charge',
    '  …',
    '    ← charge ok: charge done',
    '  #5 (1,004 in, 10 out, $0.25): All done',
    '  completed (5 iterations, $1.25)',
  ]);
  expect((await json('show', 'long', '-n', '2')).timeline.map(({ kind }) => kind)).toEqual([
    'run',
    'iteration',
    'mark',
  ]);
  expect(await json('tail', 'long', '-n', '1', '--exit')).toMatchObject({ position: 17, type: 'end' });
  expect(await json('show', 'long', '--entry', '3')).toMatchObject({ type: 'run' });
  expect(await cli('show', 'long', '--entry', '18')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no entry 18'),
  });
});

test('ls filters by need, state, age and number', async () => {
  const { loop, pause, json } = onFixture('journal-v1');
  await pause('order', 'refund');
  await loop.run('hello', { sessionId: 'done' });
  const ids = async (...flags) => (await json('ls', ...flags)).map(({ sessionId }) => sessionId);
  expect(await ids('--since', '10m', '--needs')).toEqual(['order']);
  expect(await ids('--since', '10m', '--state', 'failed,ended')).toEqual(['done']);
  expect(await ids('--since', '10m', '--state', 'Completed', '--state', 'paused')).toEqual(['order', 'done']);
  expect(await ids('-n', '1')).toEqual(['order']);
});

test('a damaged session is flagged, hides no other, and is removed only by force', async () => {
  const { loop, place, text, cli } = setUp();
  for (const sessionId of ['bad', 'good']) await loop.run('hello', { sessionId });
  const path = join(
    place,
    readdirSync(place).find((name) => name.startsWith('bad')),
  );
  writeFileSync(path, readFileSync(path, 'utf8').replace('All done', 'All gone'));

  expect(await text('ls')).toMatch(/^bad +unreadable .*\ngood +completed/m);
  expect(await cli('show', 'bad')).toMatchObject({ code: 1, stdout: expect.stringContaining(path) });
  expect(await cli('rm', 'bad')).toMatchObject({ code: 1, stderr: expect.stringContaining('--force') });
  expect(await text('rm', 'bad', '--force')).toBe('Removed bad\n');
  expect(await text('ls')).not.toContain('bad');
});

test('calls of one tool in one reply are told apart', async () => {
  expect(await onFixture('journal-v2').text('show', 'posts')).toMatch(
    /wipe\[2]: denied.*← wipe\[2] denied.*← wipe\[1] ok/s,
  );
});

test('a session that only a trigger knows is listed, shown and removed', async () => {
  const { store, text } = onFixture('released/files');
  await store.delete('held');
  expect(await text('ls', '--state', 'external')).toMatch(/\nheld +external +held \(approval\), 2 rounds\n$/);
  expect(await text('show', 'held')).toContain('Trigger  held (approval), 2 rounds of main');
  await text('rm', 'held');
  expect(await text('ls', '--state', 'external')).toBe('');
});

test('tail misses no step of a run that writes without a pause', async () => {
  const { store, start } = setUp();
  let tail = null;
  let calls = 0;
  const model = scriptedModel(() => (tail?.output.stdout.includes('← count') ? 'Done' : { call: 'count' }));
  const count = tool({
    async execute() {
      tail ??= start('tail', 'quick', '--exit', '-n', '1000000');
      await new Promise((resolve) => setTimeout(resolve, 5));
      return ++calls;
    },
  });
  await new ExecutionLoop({ model, store, tools: { count }, stopWhen: [maxIterations(100_000)] }).run('Go', {
    sessionId: 'quick',
  });
  const { stdout } = await tail.done;
  expect(stdout.match(/(?<=← count ok.*: )\d+/g)).toEqual(Array.from({ length: calls }, (_, index) => `${index + 1}`));
  expect(stdout).toContain('completed');
});

test('tail tells of a crash', async () => {
  const { crash, text } = setUp();
  await crash('killed', 'charge');
  expect(await text('tail', 'killed', '--exit')).toMatch(
    /→ charge.*\nCrashed.*\n\nMay or may not have happened: charge/,
  );
});
