import { readdirSync } from 'node:fs';
import { driveLoop } from 'loopwright';
import { expect, onTestFinished, test } from 'vitest';
import { runCommand } from './run-command.js';
import { setUp } from './set-up.js';

const refusal = (code, message) => ({ code, stdout: '', stderr: expect.stringContaining(message) });

test('a mistyped session is an error for every command, and only send --new begins one', async () => {
  const { loop, place, sessions, cli, text } = setUp();
  await loop.run('hello', { sessionId: 'order' });
  const files = readdirSync(place);
  for (const [name, ...rest] of [
    ['show'],
    ['tail'],
    ['approve', 'c'],
    ['deny', 'c'],
    ['resolve', 'c', 'x'],
    ['send', 'Hi'],
    ['stop'],
    ['rm'],
  ]) {
    expect(await cli(name, 'ordr', ...rest)).toEqual(refusal(1, 'There is no session ordr'));
  }
  expect(readdirSync(place)).toEqual(files);
  for (const name of ['ls', 'show'])
    expect((await cli(name, 'postgres://me:hunter2@127.0.0.1/db')).stderr).toContain(':[redacted]@');
  await text('send', 'second', 'Hi', '--new', '--no-wait');
  expect((await sessions.status('second')).queued).toMatchObject([{ text: 'Hi' }]);
  expect(await text('ls')).toMatch(/^second +queued/m);
});

test('a wrong call or input leaves the approval waiting, and the error says what waits', async () => {
  const { sessions, pause, cli } = setUp();
  const callId = await pause('order', 'refund');
  expect(await cli('approve', 'order', 'call_0')).toEqual(refusal(3, `${callId}: refund, to approve or deny`));
  expect(await cli('resolve', 'order', callId, 'Yes')).toEqual(refusal(3, 'is not waiting for a result'));
  expect(await cli('approve', 'order', callId, '--input', '{"cents":"all"}')).toEqual(refusal(2, 'cents'));
  for (const input of ['null', '[]', '', '{cents:1}']) {
    expect(await cli('approve', 'order', callId, '--input', input)).toEqual(refusal(2, '--input: expected'));
  }
  expect((await sessions.status('order')).pending).toHaveLength(1);
});

test('a post says whether an agent has it', async () => {
  const { pause, hang, json, text } = setUp();
  const callId = await pause('order', 'refund');
  expect(await json('approve', 'order', callId)).toEqual({ sessionId: 'order', callId, takenUp: false });
  expect(await text('ls')).toMatch(/^order +paused +approval, ready to resume /m);
  await hang('busy');
  expect(await text('send', 'busy', 'Hurry')).toBe('Sent to busy.\nA live agent has the session.\n');
});

test('of two answers at once, one wins', async () => {
  const { pause, cli } = setUp();
  const callId = await pause('order', 'refund');
  const results = await Promise.all(['approve', 'deny'].map((name) => cli(name, 'order', callId, '--no-wait')));
  expect(results.map(({ code }) => code).sort()).toEqual([0, 3]);
});

test('send says when a message waits, repeats another or denies a call', async () => {
  const { sessions, pause, text, cli } = setUp();
  await pause('order', 'refund');
  expect(await text('send', 'order', 'Later', '--at', '2999-01-31 09:00+01:00', '--message-id', 'm')).toContain(
    'due at 2999-01-31 08:00:00',
  );
  expect(await text('send', 'order', 'Later', '--message-id', 'm')).toContain('had this message already');
  expect(await cli('send', 'order', 'Other words', '--message-id', 'm')).toEqual(refusal(2, 'another message'));
  expect(await text('send', 'order', 'Ping', '--unattended')).toContain(
    "waits until the session's pause (approval) is over",
  );
  await text('stop', 'order', '--message-id', 'm');
  expect(await sessions.status('order')).toMatchObject({ pending: [{ name: 'refund' }], queued: [{ text: 'Ping' }] });
  expect(await text('send', 'order', 'Never mind', '--no-wait')).toContain('That denies refund.');
});

test.each([
  [['42'], '', { output: '42' }],
  [['{"a":1}'], '', { output: '{"a":1}' }],
  [['-'], '\ufeffBlå\r\nand red\r\n', { output: 'Blå\r\nand red' }],
  [['--output', 'null'], '', { output: null }],
  [['--output', '-'], '\ufeff{\r\n "a": [1.5]\r\n}\r\n', { output: { a: [1.5] } }],
  [['--error', 'No answer'], '', { error: 'No answer' }],
  [['--output', 'Blue'], '', 'expected JSON'],
  [['--output', '{"id":12345678901234567890}'], '', 'would lose digits'],
  [['--output', '1e999'], '', 'would lose digits'],
  [['-'], Buffer.from('Blå', 'latin1'), 'not UTF-8'],
  [['-'], Buffer.from('Blue', 'utf16le'), 'not UTF-8'],
  [['-'], '', 'is empty'],
  [['Blue', '--error', 'No'], '', 'only one of'],
  [[], '', 'Give the result'],
])('resolve %j with the input %j gives %j', async (words, input, expected) => {
  const { store, pause, settings } = setUp();
  const callId = await pause('shed', 'ask');
  const result = await runCommand(['resolve', 'shed', callId, '--no-wait', ...words], { ...settings, input });
  const { outcome } = (await store.load('shed')).at(-1);
  if (typeof expected === 'string') expect([result, outcome]).toEqual([refusal(2, expected), undefined]);
  else expect(outcome).toEqual(expected);
});

test('durations and times are read as people type them, or refused', async () => {
  const { loop, json, cli } = setUp();
  await loop.run('hello', { sessionId: 'a' });
  const hours = { '90m': 1.5, '1h30m': 1.5, '1h 30min': 1.5, '1.5H': 1.5, ' 2 days ': 48, '1w': 168, '3600s': 1 };
  for (const [text, expected] of Object.entries(hours)) {
    const before = Date.now();
    const sentAt = (await json('send', 'a', 'Hi', '--in', text)).at - expected * 3_600_000;
    expect([text, sentAt >= before && sentAt <= Date.now()]).toEqual([text, true]);
  }
  for (const text of ['30', '', '6M', '6mo', '1y', '1,5h', '-1d', '1h30', '1e3s', `${'9'.repeat(20)}d`]) {
    expect(await cli('prune', `--older-than=${text}`)).toEqual(refusal(2, 'expected a duration'));
  }
  for (const text of ['2999-02-30 09:00', '2999-01-31', '01/02/2999 09:00', '2999-01-31 25:00', '9am']) {
    expect(await cli('send', 'a', 'Hi', '--at', text)).toEqual(refusal(2, 'expected a time'));
  }
});

test('stop ends the wait for the next round, and a folder that has been emptied is still a store', async () => {
  const { loop, sessions, text, cli } = setUp();
  const driver = driveLoop(loop, { defaultMessage: 'hello', delayMs: 1e9 });
  onTestFinished(() => driver.close());
  await driver.start();
  await loop.run('hello', { sessionId: 'night' });
  await expect.poll(async () => (await driver.status('night')).phase).toBe('countdown');
  expect(await text('stop', 'night')).toContain('Stopped the rounds of night');
  expect(await driver.status('night')).toMatchObject({ phase: 'idle', reason: 'aborted' });
  expect((await cli('stop', 'night')).code).toBe(3);

  await sessions.send('night', 'hello');
  await expect.poll(async () => (await driver.status('night')).phase).toBe('countdown');
  await text('rm', 'night');
  expect(JSON.parse(await text('ls', '--json'))).toEqual([]);
});
