import fc from 'fast-check';
import {
  ExecutionLoop,
  MemoryCheckpointStore,
  maxIterations,
  openSessions,
  RetryPolicy,
  tool,
  windowCompaction,
  withFiles,
} from 'loopwright';
import { afterEach, expect, test, vi } from 'vitest';
import { bareCopy, history, viewOf, worker } from './support.js';

afterEach(() => vi.useRealTimers());

const LARGE = 'x'.repeat(20_000);
const input = { type: 'object' };
const TOOLS = {
  // The journal keeps all of this result and the prompt little, so snapshots are soon worth taking.
  read: tool({ input, execute: () => LARGE }),
  look: tool({ input, execute: () => withFiles('Seen', [{ mediaType: 'image/png', data: 'AAAA' }]) }),
  pay: tool({ input, needsApproval: true, execute: () => 'Paid' }),
  job: tool({ input, execute: (_, call) => call.wait() }),
  lose: tool({ input, execute: () => Promise.reject(Object.assign(new Error('Reset'), { code: 'ECONNRESET' })) }),
};
const NAMES = ['read', 'read', 'read', ...Object.keys(TOOLS)];

const replies = fc.array(fc.array(fc.constantFrom(...NAMES), { minLength: 1, maxLength: 3 }), { maxLength: 4 });
const action = fc.record({
  kind: fc.constantFrom('run', 'run', 'run', 'send', 'later', 'stop', 'decide', 'resolve', 'resume', 'resume', 'crash'),
  n: fc.nat(12),
  replies,
  snapshots: fc.constantFrom('sound', 'sound', 'sound', 'sound', 'missing', 'torn', 'stale', 'changed', 'failing'),
});

/** Does one thing in a new process, and gives all that a host could see of it. */
async function perform(store, { kind, n, replies }) {
  const requests = [];
  const left = [...replies];
  const model = async (request) => {
    requests.push(structuredClone(request));
    const names = left.shift();
    const content = names?.map((name) => ({ type: 'tool-call', name, input: { n: n % 3 } }));
    const usage = { inputTokens: 10, outputTokens: n, costUsd: 1 };
    return { content: content ?? [{ type: 'text', text: 'Done' }], finish: names ? 'tool-calls' : 'stop', usage };
  };
  const dies = (entries) => kind === 'crash' && entries.some(({ type }) => type === (n % 2 ? 'result' : 'end'));
  const append = (id, at, entries) =>
    dies(entries) ? Promise.reject(new Error('Killed')) : store.append(id, at, entries);
  const loop = new ExecutionLoop({
    model,
    tools: TOOLS,
    store: { ...store, append },
    maxResultChars: 100,
    compaction: windowCompaction({ keepIterations: 2 }),
    retry: { model: new RetryPolicy({ maxRetries: 0 }) },
    stopWhen: [maxIterations(20)],
  });
  const { sessions } = loop;
  const message = { messageId: `m${n}`, unattended: n % 4 === 0 };
  const open = async () => {
    const { pending = [], unknown = [] } = (await sessions.status('s')) ?? {};
    return [...pending, ...unknown].at(n % 2 ? 0 : -1)?.callId ?? 'none';
  };
  const run = () => loop.run(`Task ${n}`, { sessionId: 's', ...message });
  const outcome = await {
    run,
    crash: run,
    send: () => sessions.send('s', `Task ${n}`, message),
    later: () => sessions.send('s', `Task ${n}`, { ...message, at: 9e12 }),
    stop: () => sessions.stop('s', n % 2 ? {} : { messageId: `m${n}` }),
    decide: async () => sessions.decide('s', await open(), n % 3 ? n % 3 === 1 : { input: { n: 9 } }),
    resolve: async () => sessions.resolve('s', await open(), { output: n }),
    resume: () => loop.resume('s'),
  }
    [kind]()
    .catch((error) => error);
  const entries = (await store.load('s')).map((entry) => ({ ...entry, owner: undefined }));
  return { outcome, requests, entries, status: await openSessions(store).status('s') };
}

test('a snapshot and the entries after it are the same session as all the entries', { timeout: 240_000 }, async () => {
  vi.useFakeTimers({ toFake: ['Date', 'performance'] });
  let restored = 0;
  const property = fc.asyncProperty(fc.array(action, { minLength: 10, maxLength: 25 }), async (actions) => {
    const store = new MemoryCheckpointStore();
    await perform(viewOf(store), { kind: 'run', n: 99, replies: [['read', 'read'], ['read']] });
    const first = await store.loadSnapshot('s', 'head');
    for (const one of actions) {
      const loadSnapshot = async (id, name) => {
        const text = await store.loadSnapshot(id, name);
        restored += Number(text !== undefined && one.snapshots === 'sound');
        if (one.snapshots === 'failing') throw new Error('No disk');
        const changed = text?.replace('"iterations":', '"iterations":1');
        return { sound: text, missing: undefined, torn: text?.slice(0, -9), stale: first, changed }[one.snapshots];
      };
      const expected = await perform(await bareCopy(store), one);
      expect(await perform(viewOf(store, { loadSnapshot }), one)).toEqual(expected);
    }
  });
  await fc.assert(property, { seed: 20270104, numRuns: 25 });
  expect(restored).toBeGreaterThan(200);
});

test('a snapshot of a journal that was restored from a backup, or begun again, is passed over', async () => {
  const old = await history(300);
  const entries = await old.load('s');
  const backup = entries.slice(
    0,
    entries.findIndex(({ messageId }) => messageId === 'm100'),
  );
  for (const start of [backup, []]) {
    const store = new MemoryCheckpointStore();
    await store.append('s', 0, start);
    const loop = worker(store);
    for (let n = 0; n < 400; n++) await loop.run('other 2', { sessionId: 's' });
    const view = viewOf(store, { loadSnapshot: (id, name) => old.loadSnapshot(id, name), saveSnapshot: undefined });
    expect(await openSessions(view).status('s')).toEqual(await openSessions(store).status('s'));
    expect((await worker(view).run('new 0', { sessionId: 's', messageId: 'm200' })).output).toBe('Done: new');
  }
});

test.for(['ids-', 'kept-'])('without its %s parts, an old message still runs only once', async (prefix) => {
  const store = await history(600);
  const loadSnapshot = async (id, name) => (name.startsWith(prefix) ? undefined : store.loadSnapshot(id, name));
  const { length } = await store.load('s');
  const again = await worker(viewOf(store, { loadSnapshot })).run('work300 2', { sessionId: 's', messageId: 'm300' });
  expect([again.output, (await store.load('s')).length]).toEqual(['Done: work300', length]);
});

test('a store that cannot save a snapshot stops no run', async () => {
  const saveSnapshot = vi.fn(() => Promise.reject(new Error('The disk is full')));
  const result = await worker(viewOf(new MemoryCheckpointStore(), { saveSnapshot })).run('work 300', {
    sessionId: 's',
  });
  expect(result.status).toBe('completed');
  expect(saveSnapshot).toHaveBeenCalled();
});

test('what a snapshot gives to the host is frozen', async () => {
  const { messages } = await worker(await history(300)).run('work0 2', { sessionId: 's', messageId: 'm0' });
  const latest = await worker(await history(300)).resume('s');
  for (const message of [...messages, ...latest.messages])
    expect(Object.isFrozen(message.content ?? message)).toBe(true);
});
