import { MemoryCheckpointStore } from 'loopwright';
import { expect, onTestFinished, test, vi } from 'vitest';
import { isAlive } from '../support/processes.js';
import { callsOf, setUp } from './set-up.js';

test.for([
  ['a kind that is not known', (turn) => turn.ask({ toolCallId: 'a', kind: 'write' })],
  [
    'a new call with its id and no kind',
    async (turn) => {
      await turn.report({ sessionUpdate: 'tool_call', toolCallId: 'a', title: 'Remove' });
      await turn.ask({ toolCallId: 'a' });
    },
  ],
  ['a call that was never announced', (turn) => turn.ask({ toolCallId: 'b' })],
])('after a read, %s waits for a person', async ([, asks]) => {
  const { run, heard } = setUp(
    `async (turn) => { await turn.begin('read', 'Look', { id: 'a' }); await (${asks})(turn); }`,
  );
  expect(await run()).toMatchObject({ reason: 'approval', pending: [{ name: 'other' }] });
  expect(heard('answer')).toEqual([]);
});

test('a request that cannot be permitted just once is refused, and keeps nobody waiting', async () => {
  const { run, heard } = setUp(
    async (turn) => void (await (await turn.begin('execute', 'a')).ask(['allow_always', 'reject_once'])),
  );
  expect(callsOf(await run())).toEqual(['execute a: skipped']);
  expect(heard('answer')).toEqual(['a: reject_once']);
});

test('an update of a later protocol is passed over in silence', async () => {
  const printed = vi.spyOn(console, 'error');
  onTestFinished(() => printed.mockRestore());
  const { run } = setUp(async (turn) => {
    await turn.report({ sessionUpdate: 'weather_update' });
    await turn.say('Done');
  });
  expect((await run()).output).toBe('Done');
  expect(printed).not.toHaveBeenCalled();
});

test('a read that is cut short leaves nothing to resolve', async () => {
  const { run, loop } = setUp(async (turn) => void (await turn.begin('read', 'a')));
  expect(callsOf(await run())).toEqual(['read a: skipped']);
  expect((await loop.sessions.status('s')).unknown).toEqual([]);
});

test("keys in a call's input are masked, unless a person is to judge it", async () => {
  const { run, loop, heard } = setUp(
    async (turn) => {
      await turn.run('execute', 'API_KEY=Made0Up1Unasked make');
      await turn.askAndRun('edit', 'API_KEY=Made0Up1Granted');
      await turn.askAndRun('execute', 'password="$(make clean)" ls');
    },
    { allow: ['edit'] },
  );
  expect((await run()).pending[0].input.title).toBe('password="$(make clean)" ls');
  expect(heard('answer')).toEqual(['API_KEY=Made0Up1Granted: allow_once']);
  expect(JSON.stringify((await loop.sessions.read('s')).entries)).not.toContain('Made0Up1');
});

test('an agent that works on beside a waiting request is cancelled, and the approval still holds', async () => {
  const { run, loop, heard, signal } = setUp(async (turn) => {
    if (turn.nth > 1) return void (await turn.askAndRun('execute', 'deploy'));
    const asking = turn.askAndRun('execute', 'deploy');
    await turn.until('paused');
    for (let step = 0; step < 51; step++) await turn.run('edit', `file ${step}`);
    await Promise.all([asking, turn.cancelled]);
    await turn.cost(2);
  });
  const { pending } = await run();
  signal('paused');
  await expect.poll(() => isAlive(heard('start')[0])).toBe(false);
  const result = await loop.resume('s', { approvals: { [pending[0].callId]: true } });
  expect(result).toMatchObject({ status: 'completed', usage: { costUsd: 2 } });
  expect(JSON.stringify(result.messages)).toContain('file 50');
  expect(heard('answer')).toEqual(['deploy: cancelled', 'deploy: allow_once']);
});

test('a cost that comes while a request waits is counted once, by whichever process goes on', async () => {
  const store = new MemoryCheckpointStore();
  const { run, agent, open } = setUp(
    async (turn) => {
      if (turn.nth > 1) return;
      await turn.askAndRun('execute', 'deploy');
      await turn.cost(2);
    },
    { store },
  );
  const { pending } = await run();
  await agent.close();
  const { loop } = open();
  await loop.resume('s', { approvals: { [pending[0].callId]: false } });
  await open().loop.run('More', { sessionId: 's' });
  expect((await loop.sessions.status('s')).usage.costUsd).toBe(2);
  const keys = [];
  for await (const key of store.list()) keys.push(key);
  expect(keys).toEqual(['s']);
});

test.for([
  ['resets 10pm (Europe/Paris)', '2031-01-10T21:00:00Z'],
  ['resets 12:30am (Asia/Kolkata)', '2031-01-10T19:00:00Z'],
  ['Try again at 9:05 AM.', '2031-01-11T14:05:00Z'],
  // The rest are tried again after the first wait.
  ['resets 4pm (Europe/Paris)', '2031-01-10T15:10:35Z'],
  ['resets 10pm (No/Where)', '2031-01-10T15:10:35Z'],
  ['resets Jan 12, 10pm', '2031-01-10T15:10:35Z'],
])('a usage limit that says "%s" pauses until %s', async ([words, time]) => {
  vi.stubEnv('TZ', 'America/New_York');
  vi.useFakeTimers({ toFake: ['Date'], now: new Date('2031-01-10T15:10:30Z') });
  onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
  const { resumeAt } = await setUp(`(turn) => turn.say("You've hit your usage limit. ${words}")`).run();
  expect(new Date(resumeAt)).toEqual(new Date(time));
});
