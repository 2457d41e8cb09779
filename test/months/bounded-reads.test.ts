import {
  AutonomousTrigger,
  driveLoop,
  errorThreshold,
  MemoryCheckpointStore,
  maxIterations,
  maxRounds,
  noProgress,
  openSessions,
  readTriggerSessions,
  roundCondition,
  stopCondition,
  tool,
} from 'loopwright';
import { describe, expect, test, vi } from 'vitest';
import { STORES } from '../night/support.js';
import { history, NO_SNAPSHOTS, viewOf, worker } from './support.js';

const S = { sessionId: 's' };
const all = async (items) => {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
};

describe.for(['memory', 'files'])('a new process, in a long session in %s,', (kind) => {
  test('reads only a few entries for each piece of work', { timeout: 120_000 }, async () => {
    const store = await history(1200, STORES[kind]()());
    const reading = async (work) => {
      const view = viewOf(store);
      const result = await work(worker(view));
      expect(view.read).toBeLessThan(1500);
      return result;
    };
    const { length } = await reading((loop) => loop.sessions.status('s'));
    expect(length).toBeGreaterThan(10_000);
    expect(await reading((loop) => loop.resumeAll())).toEqual([]);
    for (const n of [0, 377, 1198]) {
      const again = await reading((loop) => loop.run(`work${n} 2`, { ...S, messageId: `m${n}` }));
      expect(again).toMatchObject({ output: `Done: work${n}`, iterations: 3 });
    }
    await expect(worker(store).run('other words', { ...S, messageId: 'm5' })).rejects.toThrow('another message');
    await reading((loop) => loop.sessions.send('s', 'work7 2', { messageId: 'm7' }));
    expect((await openSessions(store).status('s')).length).toBe(length);

    const { pending } = await reading((loop) => loop.run('pay 1', S));
    const approvals = { [pending[0].callId]: true };
    expect((await reading((loop) => loop.resume('s', { approvals }))).output).toBe('Done: paid');
  });
});

test('an approval at the end of one long run reads only a few entries', async () => {
  const store = new MemoryCheckpointStore();
  const { pending } = await worker(store).run('pay 3000', S);
  const view = viewOf(store);
  const result = await worker(view).resume('s', { approvals: { [pending[0].callId]: true } });
  expect(result).toMatchObject({ output: 'Done: paid', iterations: 3002 });
  expect(view.read).toBeLessThan(1000);
});

test("a host's own condition is given each step of the run again, once and in order, and none of an earlier run", async () => {
  const store = await history(200);
  const { pending } = await worker(store).run('pay 900', S);
  const lefts = [];
  const noting = stopCondition('noting', {
    initial: () => lefts.splice(0),
    step: (state, { calls }) => void lefts.push(calls[0]?.input.left) ?? state,
    check: () => false,
  });
  const stopWhen = [maxIterations(1e6), noting];
  await worker(store, { stopWhen }).resume('s', { approvals: { [pending[0].callId]: true } });
  expect(lefts).toEqual([...Array.from({ length: 900 }, (_, n) => 899 - n), undefined, undefined]);
});

test('a built-in condition goes on from its saved count', async () => {
  const store = new MemoryCheckpointStore();
  let n = 0;
  const model = async () => ({
    content: [{ type: 'tool-call', name: ++n === 400 ? 'pay' : `missing${n}`, input: {} }],
    finish: 'tool-calls',
  });
  const options = (limit) => ({ model, stopWhen: [maxIterations(1e6), errorThreshold(limit)] });
  const { pending } = await worker(store, options(1000)).run('go', S);
  const view = viewOf(store);
  const result = await worker(view, options(405)).resume('s', { approvals: { [pending[0].callId]: false } });
  expect(result).toMatchObject({ reason: 'error_threshold', iterations: 405 });
  expect(view.read).toBeLessThan(600);
});

test('a call id from long ago is not used again', async () => {
  const store = new MemoryCheckpointStore();
  const idsOf = async (ids) => {
    const left = [...ids];
    const model = async () =>
      left.length > 0
        ? {
            content: [{ type: 'tool-call', id: left.shift(), name: 'step', input: { left: left.length } }],
            finish: 'tool-calls',
          }
        : { content: [{ type: 'text', text: 'Done' }], finish: 'stop' };
    const loop = worker(store, { model });
    const seen = [];
    loop.on('act', ({ callId }) => seen.push(callId));
    await loop.run('go', S);
    return seen;
  };
  const first = Array.from({ length: 1500 }, (_, n) => `abcdefghijklmnop${n}x`);
  expect(await idsOf(first)).toEqual(first);
  const second = await idsOf([...first, 'abcdefghijklmnopnew']);
  expect(new Set([...first, ...second]).size).toBe(3001);
  expect(second.at(-1)).toBe('abcdefghijklmnopnew');
});

test('a journal without snapshots is read in pages, with turns for the event loop, and gains them', async () => {
  const store = new MemoryCheckpointStore();
  await history(1500, viewOf(store, NO_SNAPSHOTS));
  const first = viewOf(store);
  let turns = 0;
  const timer = setInterval(() => turns++);
  const status = await openSessions(first).status('s');
  clearInterval(timer);
  expect(turns).toBeGreaterThan(2);
  expect(first.largest).toBeLessThan(status.length / 4);

  const second = viewOf(store);
  expect(await openSessions(second).status('s')).toEqual(status);
  expect(second.read).toBeLessThan(status.length / 4);
});

test('entries and watch go through a journal in pages, from any position', async () => {
  const store = await history(1000);
  const stored = await store.load('s');
  const view = viewOf(store);
  const sessions = openSessions(view);
  expect(await all(sessions.entries('s'))).toEqual(stored);
  const { runStart, length } = await sessions.status('s');
  expect((await all(sessions.entries('s', { from: runStart })))[0]).toMatchObject({ type: 'run', messageId: 'm999' });
  for (const from of [length, length + 5]) expect(await all(sessions.entries('s', { from }))).toEqual([]);
  expect(await all(sessions.entries('nobody'))).toEqual([]);

  let count = 0;
  for await (const _ of sessions.watch('s', { from: 10 })) if (++count === length - 10) break;
  expect(view.largest).toBeLessThan(length / 3);
});

test('a session that is deleted while it is read is an error, and not a short journal', async () => {
  const store = await history(1000);
  const reading = async () => {
    for await (const { messageId } of openSessions(store).entries('s')) if (messageId === 'm1') await store.delete('s');
  };
  await expect(reading()).rejects.toMatchObject({ code: 'conflict' });
});

test('one session more than the cache holds costs about one session more', async () => {
  const reads = async (sessions) => {
    const view = viewOf(new MemoryCheckpointStore());
    const loop = worker(view, { compaction: false });
    for (let n = 0; n < sessions * 20; n++) await loop.run('hello', { sessionId: `s${n % sessions}` });
    return view.read;
  };
  expect(await reads(129)).toBeLessThan(4 * (await reads(128)));
});

describe("a trigger's records", () => {
  const session = { agentId: 'main', sessionId: 's' };
  const open = (store, stopWhen) =>
    new AutonomousTrigger({
      store,
      defaultMessage: 'Go on',
      delayMs: 1e9,
      send() {},
      stopWhen: [maxRounds(1e6), ...stopWhen],
    });
  async function sameReplies(count) {
    const store = new MemoryCheckpointStore();
    const trigger = open(store, [noProgress(1e6)]);
    for (let n = 0; n < count; n++) await trigger.agentEnded({ ...session, text: 'The same' });
    await trigger.close();
    return store;
  }

  test('are opened from a snapshot, with the counts of their conditions', async () => {
    const view = viewOf(await sameReplies(3000));
    const [listed] = await all(readTriggerSessions(view));
    const trigger = open(view, [noProgress(3000)]);
    await trigger.start();
    expect(await trigger.status(session)).toMatchObject({ phase: 'countdown', dueAt: listed.dueAt });
    await trigger.agentEnded({ ...session, text: 'The same' });
    expect(await trigger.status(session)).toMatchObject({ detail: '3000 rounds in a row made no progress' });
    expect(view.read).toBeLessThan(1200);
    await trigger.close();
  });

  test("give a host's own condition every round", async () => {
    const counting = roundCondition('counting', { initial: () => 0, step: (n) => n + 1, check: (n) => `${n}` });
    const trigger = open(await sameReplies(1000), [noProgress(1e6), counting]);
    await trigger.agentEnded({ ...session, text: 'The same' });
    expect(await trigger.status(session)).toMatchObject({ reason: 'counting', detail: '1001' });
    await trigger.close();
  });
});

test('a restarted script does not send its message again after many rounds', async () => {
  const store = new MemoryCheckpointStore();
  const drive = async () => {
    const defaultMessage = ({ round }) => `round${round} 1`;
    const driver = driveLoop(worker(store), { defaultMessage, delayMs: 0, stopWhen: [maxRounds(200)] });
    await driver.run('s', 'task 1');
    await driver.close();
    return (await openSessions(store).status('s')).length;
  };
  expect(await drive()).toBe(await drive());
});

test('results that are all numbers, and subagents that a tool calls, keep a session as quick to open', async () => {
  const store = new MemoryCheckpointStore();
  const child = worker(undefined).asTool();
  const execute = async (_, call) => {
    await child.execute({ task: 'hello' }, call);
    return Array.from({ length: 60 }, (_, n) => Math.PI / (n + 7) / 1e9);
  };
  const loop = worker(store, { tools: { step: tool({ input: { type: 'object' }, execute }) } });
  const sizes = [];
  for (let n = 1; n <= 1200; n++) {
    await loop.run('work 1', { ...S, unattended: true });
    if (n % 600 === 0) sizes.push((await store.loadSnapshot('s', 'head')).length);
  }
  expect(sizes[1]).toBeLessThan(sizes[0] * 1.5);
  const view = viewOf(store);
  await openSessions(view).status('s');
  expect(view.read).toBeLessThan(1000);
});

test('a reader that lags behind leaves the newer snapshots as they are', async () => {
  const store = await history(600);
  const head = await store.loadSnapshot('s', 'head');
  const early = (await store.load('s')).slice(0, 1500);
  let asked = 0;
  const loadSnapshot = async (id, name) => (asked++ === 0 ? undefined : store.loadSnapshot(id, name));
  await openSessions(viewOf(store, { load: async (_, from) => early.slice(from), loadSnapshot })).status('s');
  expect([asked > 1, await store.loadSnapshot('s', 'head')]).toEqual([true, head]);
});

test('a trigger that catches up with many records of another replica does not send its round again', async () => {
  const store = new MemoryCheckpointStore();
  const session = { agentId: 'main', sessionId: 's' };
  const send = vi.fn();
  const [one, other] = [0, 1].map(() => new AutonomousTrigger({ store, send, defaultMessage: 'Go', delayMs: 0 }));
  await one.resume(session);
  await expect.poll(() => send.mock.calls.length).toBe(1);
  for (let n = 0; n < 400; n++) await other.agentEnded({ ...session, text: 'Aside', aside: true });
  await one.agentEnded({ ...session, text: 'Aside', aside: true });
  await Promise.all([one.close(), other.close()]);
  expect(send).toHaveBeenCalledOnce();
});
