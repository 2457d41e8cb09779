import { MemoryCheckpointStore, maxIterations } from 'loopwright';
import { describe, expect, test } from 'vitest';
import {
  agent,
  deferred,
  dyingBefore,
  httpError,
  interceptedStore,
  never,
  quick,
  results,
  spyTool,
  statuses,
} from './support.js';

const charge = { call: 'charge', input: { cents: 500, to: 'shop' } };
const reset = () =>
  new TypeError('fetch failed', { cause: Object.assign(new Error('read ECONNRESET'), { code: 'ECONNRESET' }) });

/** A store that holds a run which crashed after its first tools took effect, before their results were saved. */
async function crashed(script, options) {
  const store = new MemoryCheckpointStore();
  await agent(script, { ...options, store: dyingBefore((entry) => entry.type === 'result', store) }).loop.run('pay', {
    sessionId: 's',
  });
  return store;
}

test('an iteration with one tool takes two writes, and the intent is stored first', async () => {
  const writes = [];
  const store = interceptedStore((write, entries) =>
    write().then(() => writes.push(entries.map(({ type }) => type).join('+'))),
  );
  await agent([charge, 'done'], { tools: { charge: spyTool(() => writes.push('effect')) }, store }).loop.run('pay');
  expect(writes).toEqual(['run', 'reply+intent', 'effect', 'result', 'reply+end']);
});

describe('after a crash', () => {
  test('a started call is unknown, and one that waited for its turn runs', async () => {
    const tools = { charge: spyTool(), mail: spyTool() };
    const store = await crashed([{ calls: [charge, { call: 'mail' }] }], { tools, concurrency: 1 });
    const result = await agent(['done'], { tools, store }).loop.resume('s');
    expect(results(result)).toMatchObject([
      { status: 'unknown', output: expect.stringContaining('may have happened') },
      { status: 'ok' },
    ]);
    expect([tools.charge.calls.length, tools.mail.calls.length]).toEqual([1, 1]);
  });

  test('an idempotent call runs again with the same key', async () => {
    const tools = { charge: spyTool(() => 'ok', { idempotent: true }) };
    const store = await crashed([charge], { tools });
    expect(statuses(await agent(['done'], { tools, store }).loop.resume('s'))).toEqual(['ok']);
    const [first, second] = tools.charge.calls;
    expect([second.idempotencyKey, second.attempt]).toEqual([first.idempotencyKey, 2]);
  });

  test('an equal call is denied until the model has made another', async () => {
    const tools = { charge: spyTool(), check: spyTool() };
    const store = await crashed([charge], { tools });
    const reordered = { call: 'charge', input: { to: 'shop', cents: 500 } };
    const script = [reordered, charge, { calls: [{ call: 'check' }, charge] }, charge, 'done'];
    const result = await agent(script, { tools, store }).loop.resume('s');
    expect(statuses(result)).toEqual(['unknown', 'denied', 'denied', 'ok', 'denied', 'ok']);
    expect(tools.charge.calls).toHaveLength(2);
  });

  test.for([
    [false, 'ok'],
    [true, 'denied'],
  ])('a new message closes the open calls; with unattended %s, a repeat is %s', async ([unattended, status]) => {
    const tools = { charge: spyTool() };
    const store = await crashed([charge], { tools });
    const result = await agent([charge, 'done'], { tools, store }).loop.run('go on', { sessionId: 's', unattended });
    expect(statuses(result)).toEqual(['unknown', status]);
  });

  test("a cached call's twin shares its unknown outcome", async () => {
    const tools = { charge: spyTool(() => 'ok', { cache: true }) };
    const store = await crashed([{ calls: [charge, charge, charge] }], { tools, concurrency: 1 });
    const result = await agent(['done'], { tools, store, concurrency: 1 }).loop.resume('s');
    expect([statuses(result), tools.charge.calls.length]).toEqual([['unknown', 'unknown', 'unknown'], 1]);
  });

  test('resumes without progress end as crash_loop, and those with progress do not count', async () => {
    const tools = { charge: spyTool(() => 'ok', { idempotent: true }) };
    const store = await crashed([charge], { tools });
    const resume = (dies) =>
      agent(() => charge, { tools, maxCrashes: 2, store: dyingBefore(dies, store) }).loop.resume('s');
    for (let n = 0; n < 2; n++) {
      await resume((entry) => entry.type === 'result');
      expect((await resume((entry) => entry.type === 'reply')).reason).toBe('store_error');
      await resume((entry) => entry.type === 'result');
    }
    const reasons = [];
    for (let n = 0; n < 4; n++) reasons.push((await resume((entry) => entry.status === 'ok')).reason);
    expect(reasons).toEqual(['store_error', 'store_error', 'crash_loop', 'crash_loop']);
  });
});

describe('retries of a tool', () => {
  const attempts = async (error, options, loopOptions) => {
    const spy = spyTool(() => (error ? Promise.reject(error) : never()), options);
    const result = await agent([charge, 'done'], { tools: { charge: spy }, ...loopOptions }).loop.run('pay');
    expect(result.status).toBe('completed');
    expect(new Set(spy.calls.map((call) => call.idempotencyKey)).size).toBe(1);
    return [spy.calls.length, ...statuses(result)];
  };
  const asked = { retry: { tools: quick() } };

  test('are none by default, and two for an idempotent one', async () => {
    expect(await attempts(new Error('no'))).toEqual([1, 'error']);
    expect(await attempts(new Error('no'), { idempotent: true })).toEqual([3, 'error']);
  });

  test('happen when the host asks', async () => {
    expect(await attempts(httpError(503), {}, asked)).toEqual([3, 'error']);
    expect(await attempts(Object.assign(new Error('no'), { code: 'ECONNREFUSED' }), {}, asked)).toEqual([3, 'error']);
    expect(await attempts(new Error('no'), { retry: quick({ maxRetries: 1 }) }, asked)).toEqual([2, 'error']);
    expect(await attempts(httpError(404), {}, asked)).toEqual([1, 'error']);
    expect(await attempts(httpError(429, { headers: { 'retry-after': '9999' } }), {}, asked)).toEqual([1, 'error']);
  });

  test('under a policy for all tools, need an error which shows that nothing happened', async () => {
    expect(await attempts(new Error('no'), {}, asked)).toEqual([1, 'error']);
    expect(await attempts(new Error('connect ECONNREFUSED'), {}, asked)).toEqual([1, 'error']);
    expect(await attempts(httpError(500), {}, asked)).toEqual([1, 'unknown']);
    const sure = { retry: { tools: quick({ classify: () => ({ outcomeUnknown: false }) }) } };
    expect(await attempts(httpError(500), {}, sure)).toEqual([3, 'error']);
  });

  test('never follow an unknown outcome, unless the tool is idempotent', async () => {
    expect(await attempts(reset(), {}, asked)).toEqual([1, 'unknown']);
    expect(await attempts(undefined, { timeoutMs: 5 }, asked)).toEqual([1, 'unknown']);
    expect(await attempts(reset(), { retry: quick({ classify: () => ({ kind: 'transient' }) }) })).toEqual([
      1,
      'unknown',
    ]);
    expect(await attempts(undefined, { timeoutMs: 5, idempotent: true }, asked)).toEqual([3, 'unknown']);
  });
});

test('an idempotent call that was aborted keeps its key when the model repeats it, and only then', async () => {
  const abort = new AbortController();
  const spy = spyTool(() => (spy.calls.length === 1 ? (abort.abort() ?? never()) : 'ok'), { idempotent: true });
  const { loop } = agent([charge, charge, charge, 'done'], { tools: { charge: spy } });
  await loop.run('pay', { sessionId: 's', signal: abort.signal });
  await loop.run('go on, and then pay once more', { sessionId: 's' });
  const [first, repeat, fresh] = spy.calls.map((call) => call.idempotencyKey);
  expect(repeat).toBe(first);
  expect(fresh).not.toBe(first);
});

test.for([
  ['act', 'denied'],
  ['observe', 'unknown'],
])('steering permits a repeat only if it follows the doubt: at %s, the repeat is %s', async ([moment, status]) => {
  const run = agent([charge, charge, 'done'], { tools: { charge: spyTool(() => Promise.reject(reset())) } }).loop.start(
    'pay',
  );
  const off = run.on(moment, () => off() ?? run.steer('go on'));
  expect(statuses(await run.result)).toEqual(['unknown', status]);
});

test("a store is given plain JSON, and a host's own keys do not enter the history", async () => {
  const given = [];
  const store = interceptedStore((write, entries) => given.push(...entries) && write());
  const { loop } = agent([charge, 'done'], { tools: { charge: spyTool() }, store });
  const messages = [{ role: 'user', content: [{ type: 'text', text: 'earlier' }], sentAt: 1 }];
  const result = await loop.run('pay', { sessionId: 's', messages });
  expect(given).toStrictEqual(await store.load('s'));
  expect(result.messages).toStrictEqual((await loop.sessions.read('s')).messages);
});

describe('one writer', () => {
  /** A run that is in the first of its two tools, which returns when `release` resolves. */
  async function frozen(store) {
    const [entered, release] = [deferred(), deferred()];
    const tools = { charge: spyTool(() => entered.resolve() ?? release), mail: spyTool() };
    const script = [{ calls: [charge, { call: 'mail' }] }];
    const result = agent(script, { tools, store, concurrency: 1 }).loop.run('pay', { sessionId: 's' });
    await entered;
    return { tools, release, result };
  }

  test('a run that was taken over starts nothing more', async () => {
    const store = new MemoryCheckpointStore();
    const { tools, release, result } = await frozen(store);
    expect((await agent(['done'], { tools, store }).loop.resume('s', { takeOver: true })).status).toBe('completed');
    release.resolve();
    expect(await result).toMatchObject({ status: 'failed', reason: 'superseded' });
    expect(tools.mail.calls).toHaveLength(1);
  });

  test('a writer whose session was deleted creates nothing', async () => {
    const store = new MemoryCheckpointStore();
    const { release, result } = await frozen(store);
    await store.delete('s');
    release.resolve();
    expect((await result).reason).toBe('superseded');
    expect(await store.load('s')).toEqual([]);
  });

  test('nor does it write into a new session of the same name and length', async () => {
    const store = new MemoryCheckpointStore();
    const { release, result } = await frozen(store);
    const { length } = await store.load('s');
    await store.delete('s');
    await agent(['hello'], { store }).loop.run('hi', { sessionId: 's' });
    const fresh = await store.load('s');
    expect(fresh).toHaveLength(length);
    release.resolve();
    expect((await result).reason).toBe('superseded');
    expect(await store.load('s')).toEqual(fresh);
  });

  test.for([0, 1, 2, 3, 4, 5])(
    'a store that fails at write %i ends the run, with no tool started unrecorded',
    async (failAt) => {
      let writes = 0;
      const store = interceptedStore((write) =>
        writes++ === failAt ? Promise.reject(new Error('disk full')) : write(),
      );
      const spy = spyTool();
      const result = await agent(() => charge, {
        tools: { charge: spy },
        store,
        stopWhen: [maxIterations(2)],
      }).loop.run('pay', { sessionId: 's' });
      expect(result).toMatchObject({ status: 'failed', reason: 'store_error', error: { message: 'disk full' } });
      expect(spy.calls).toHaveLength((await store.load('s')).filter(({ type }) => type === 'intent').length);
      expect(writes).toBe(failAt + 1);
    },
  );
});

test('different calls that are each interrupted do not look stuck', async () => {
  const script = [1, 2, 3, 4].map((n) => ({ call: 'charge', input: { n } }));
  const { loop, events } = agent([...script, 'done'], { tools: { charge: spyTool(() => Promise.reject(reset())) } });
  expect((await loop.run('pay')).status).toBe('completed');
  expect(events.filter(({ type }) => type === 'nudge')).toEqual([]);
});
