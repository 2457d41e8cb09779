import { MemoryCheckpointStore, maxRounds, openSessions, tool } from 'loopwright';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { deferred, sleep, spyTool } from '../loop/support.js';
import { app, drive, dyingAt, keysOf, once, reset, STORES } from '../night/support.js';
import { viewOf } from './support.js';

const NOW = { olderThanMs: 0 };
/** Calls the tool that the message names. */
const obey = (request) => once({ call: request.messages.at(-1).content?.[0].text, input: { task: 'Help' } })(request);

describe.for(Object.keys(STORES))('prune, in %s,', (kind) => {
  test('removes what is over, with all that belongs to it, and nothing that runs or waits', async () => {
    const [entered, release] = [deferred(), deferred()];
    const tools = {
      fine: spyTool(),
      child: app(() => 'Helped')
        .boot()
        .asTool(),
      ask: spyTool(undefined, { needsApproval: true }),
      job: spyTool((_, call) => call.wait()),
      lose: spyTool(() => Promise.reject(reset())),
      slow: spyTool(() => entered.resolve() ?? release),
    };
    const { boot, sessions, open } = app(obey, { tools }, STORES[kind]());
    for (const name of ['fine', 'child', 'ask', 'job', 'lose']) await boot().run(name, { sessionId: name });
    await boot().run('job', { sessionId: 'outlived' });
    await boot().run('fine', { sessionId: 'outlived' });
    await boot().run('fine', { sessionId: 'scheduled' });
    await sessions.send('scheduled', 'fine', { at: Date.now() + 1e9 });
    await boot({ store: dyingAt(({ type }) => type === 'end', open()) }).run('fine', { sessionId: 'crashed' });
    for (const [sessionId, options] of [
      ['parked', { stopWhen: [maxRounds(0)] }],
      ['counting', { delayMs: 1e9 }],
    ]) {
      const loop = boot();
      const driver = drive(loop, { ...options, agentId: (id) => (id === sessionId ? 'main' : undefined) });
      await loop.run('fine', { sessionId });
      await expect.poll(async () => (await driver.status(sessionId)).phase).toMatch(/parked|countdown/);
      await driver.close();
    }
    const running = boot().run('slow', { sessionId: 'running' });
    await entered;

    const before = await keysOf(open());
    expect(await sessions.prune({ olderThanMs: 60_000 })).toEqual([]);
    expect((await sessions.prune({ ...NOW, dryRun: true })).sort()).toEqual(['child', 'fine', 'parked']);
    expect(await keysOf(open())).toHaveLength(before.length);
    expect((await sessions.prune(NOW)).sort()).toEqual(['child', 'fine', 'parked']);
    expect((await keysOf(open())).sort()).toEqual(before.filter((key) => !/child|fine|parked/.test(key)).sort());
    release.resolve();
    expect((await running).status).toBe('completed');
  });

  test('loses no message that comes while it works', async () => {
    const { boot, open } = app(() => 'Hello', {}, STORES[kind]());
    for (const moment of ['append', 'delete']) {
      await boot().run('Old', { sessionId: 's' });
      const store = open();
      let running = null;
      const view = viewOf(store, {
        async [moment](...given) {
          running ??= boot().run('New', { sessionId: 's' });
          await (moment === 'append' ? running : sleep(30));
          return store[moment](...given);
        },
      });
      expect(await openSessions(view).prune(NOW)).toEqual(moment === 'append' ? [] : ['s']);
      expect((await running).status).toBe('completed');
      const { messages } = await openSessions(store).read('s');
      expect(messages.at(-2).content[0].text).toBe('New');
    }
  });
});

test('a removal that a crash cut short is finished by whoever comes next', async () => {
  for (const next of [(sessions) => sessions.send('s', 'New'), (sessions) => sessions.prune(NOW)]) {
    const { boot, open, sessions } = app(() => 'Hello');
    await boot().run('Old', { sessionId: 's' });
    const dying = viewOf(open(), { delete: () => Promise.reject(new Error('Killed')) });
    await expect(openSessions(dying).prune(NOW)).rejects.toThrow('Killed');
    await next(sessions);
    expect(JSON.stringify(await open().load('s'))).not.toContain('Old');
  }
});

test('an unreadable session is kept by prune, and hides no other from statuses', async () => {
  const { boot, open, sessions } = app(once({ call: 'ask' }), { tools: { ask: tool({}) } });
  await open().append('broken', 0, [{ v: 2, epoch: 'e', type: 'nonsense' }]);
  for (let n = 0; n < 20; n++) await boot().run('Go', { sessionId: `s${n}` });
  expect(await sessions.prune(NOW)).toEqual([]);

  const [failed, states] = [[], []];
  for await (const { state } of sessions.statuses({ onError: (_, id) => failed.push(id) })) states.push(state);
  expect([failed, states]).toEqual([['broken'], Array(20).fill('paused')]);
  await expect(sessions.statuses()[Symbol.asyncIterator]().next()).rejects.toMatchObject({ code: 'damaged_journal' });
});

test('prune has no default age', async () => {
  const sessions = openSessions(new MemoryCheckpointStore());
  for (const options of [undefined, {}, { olderThanMs: -1 }, { olderThanMs: Number.NaN }, { olderThan: 5 }])
    await expect(sessions.prune(options)).rejects.toMatchObject({ code: 'invalid_option' });
});

test('prune keeps a new fork of an old session, and a session whose trigger it cannot see or is behind', async () => {
  const { boot, sessions, open } = app(() => 'Hello');
  const driven = async (sessionId, options) => {
    const driver = drive(boot(), {
      stopWhen: [maxRounds(0)],
      agentId: (id) => (id === sessionId ? 'main' : undefined),
      ...options,
    });
    await driver.run(sessionId, 'Hi');
    await driver.close();
  };
  await driven('apart', { store: new MemoryCheckpointStore() });
  await driven('behind');
  await boot().run('More', { sessionId: 'behind' });
  await boot().run('Hi', { sessionId: 'old' });
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 1e9 });
  onTestFinished(() => void vi.useRealTimers());
  await sessions.fork('old', { sessionId: 'fork' });
  expect(await openSessions(open()).prune({ olderThanMs: 1e6 })).toEqual(['old']);
});
