import { atMostOnce, ConflictError, deleteEffect, MemoryCheckpointStore, resolveEffect } from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';
import { describe, expect, test, vi } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { testAcrossProcesses } from './across-processes.js';

describe('on files', () =>
  testAcrossProcesses(new URL('open-files.mjs', import.meta.url), () => {
    const place = tempDir();
    return { place, store: new FileCheckpointStore(place) };
  }));

const KEY = '$loopwright/effect/pay';

/** A store with only the four required methods. Two of them on one `inner` are like two processes. */
function plain(inner = new MemoryCheckpointStore()) {
  return Object.fromEntries(['load', 'append', 'list', 'delete'].map((name) => [name, vi.fn(inner[name].bind(inner))]));
}

/** Starts work that ends when it is told to. */
function begun(store) {
  return new Promise((started) => {
    const outcome = atMostOnce(store, 'pay', () => new Promise((finish) => started({ finish, outcome })));
  });
}

test('callers at once share one outcome, which is JSON, and its intent is stored first', async () => {
  const store = plain();
  const work = vi.fn(async () => ({ stored: (await store.load(KEY)).length, on: new Date(0) }));
  const outcomes = await Promise.all(Array.from({ length: 20 }, () => atMostOnce(store, 'pay', work)));
  expect(outcomes).toEqual(Array(20).fill({ status: 'ok', output: { stored: 1, on: '1970-01-01T00:00:00.000Z' } }));
  expect(work).toHaveBeenCalledOnce();
  expect(await atMostOnce(store, 'nothing', () => {})).toEqual({ status: 'ok', output: null });
});

test("a caller that changes its output does not change another's", async () => {
  const store = plain();
  (await atMostOnce(store, 'pay', () => [1])).output.push(2);
  expect((await atMostOnce(store, 'pay', () => [3])).output).toEqual([1]);
});

test('an error is final, and is stored masked', async () => {
  const store = plain();
  const secret = `sk-ant-api03-${'a1B2'.repeat(10)}`;
  const outcome = await atMostOnce(store, 'pay', () => {
    throw new Error(`Bad key ${secret}`);
  });
  expect(outcome).toEqual({ status: 'error', error: expect.stringContaining('Bad key') });
  expect(await atMostOnce(store, 'pay', () => 'again')).toEqual(outcome);
  expect(JSON.stringify(await store.load(KEY))).not.toContain(secret);
});

test.each([{ code: 'ECONNRESET' }, { name: 'TimeoutError' }, { status: 502 }])(
  'an error with %o may have taken effect',
  async (fields) => {
    const store = plain();
    const outcome = await atMostOnce(store, 'pay', () => Promise.reject(Object.assign(new Error('Lost'), fields)));
    expect(outcome).toEqual({ status: 'unknown', detail: 'Lost', attempt: 1 });
    expect((await atMostOnce(store, 'pay', () => 'again')).status).toBe('unknown');
    expect(await resolveEffect(store, 'pay', { error: 'Declined' })).toBe(true);
    expect(await atMostOnce(store, 'pay', () => 'again')).toEqual({ status: 'error', error: 'Declined' });
  },
);

describe('what cannot be stored does not hide the effect', () => {
  test('an output that is not JSON', async () => {
    const [store, cycle] = [plain(), {}];
    cycle.self = cycle;
    const expected = { status: 'ok', output: null, notStored: expect.stringContaining('circular') };
    for (const _ of [1, 2]) expect(await atMostOnce(store, 'pay', () => cycle)).toEqual(expected);
  });

  test('a write that fails once', async () => {
    const store = plain();
    const first = await begun(store);
    store.append.mockRejectedValueOnce(new Error('Busy'));
    first.finish('receipt');
    await first.outcome;
    expect(await atMostOnce(store, 'pay', () => 'again')).toEqual({ status: 'ok', output: 'receipt' });
  });

  test.each([
    ['refuses the output', (text) => text.includes('receipt'), { status: 'ok', output: null, notStored: 'Full' }],
    ['is down after the intent', (text) => !text.includes('intent'), { status: 'unknown' }],
  ])('a store that %s', async (_, refuses, later) => {
    const inner = new MemoryCheckpointStore();
    const store = plain(inner);
    store.append.mockImplementation((...args) =>
      refuses(JSON.stringify(args)) ? Promise.reject(new Error('Full')) : inner.append(...args),
    );
    expect(await atMostOnce(store, 'pay', () => 'receipt')).toEqual({
      status: 'ok',
      output: 'receipt',
      notStored: 'Full',
    });
    expect(await atMostOnce(store, 'pay', () => 'again')).toMatchObject(later);
  });
});

test.each([
  ['an error', new Error('Lost'), 'Lost'],
  ['a conflict', new ConflictError(), { status: 'ok', output: 'paid' }],
])('an intent that lands and is answered with %s leaves the work to run once', async (_, error, first) => {
  const inner = new MemoryCheckpointStore();
  const [store, work] = [plain(inner), vi.fn(() => 'paid')];
  store.append.mockImplementationOnce((...args) => inner.append(...args).then(() => Promise.reject(error)));
  expect(await atMostOnce(store, 'pay', work).catch(({ message }) => message)).toEqual(first);
  expect(await atMostOnce(store, 'pay', work)).toEqual({ status: 'ok', output: 'paid' });
  expect(work).toHaveBeenCalledOnce();
});

test("on a store without holds, another process's work is unknown until it ends", async () => {
  const inner = new MemoryCheckpointStore();
  const first = await begun(plain(inner));
  expect((await atMostOnce(plain(inner), 'pay', () => 'again')).status).toBe('unknown');
  first.finish('paid');
  await first.outcome;
  expect(await atMostOnce(plain(inner), 'pay', () => 'again')).toEqual({ status: 'ok', output: 'paid' });
});

test('an outcome that is recorded while the work runs stands', async () => {
  const store = plain();
  const first = await begun(store);
  expect(await resolveEffect(store, 'pay', { output: 'by webhook' })).toBe(true);
  first.finish('paid');
  expect(await first.outcome).toEqual({ status: 'ok', output: 'by webhook' });
});

test('work whose record was deleted gives its outcome, and does not bring the record back', async () => {
  const store = plain();
  const first = await begun(store);
  await deleteEffect(store, 'pay');
  first.finish('paid');
  expect([await first.outcome, await store.load(KEY)]).toEqual([{ status: 'ok', output: 'paid' }, []]);
  expect(await resolveEffect(store, 'pay', { output: 1 })).toBe(false);
});

test('an abort ends a wait, and starts no work', async () => {
  const [store, host, work] = [plain(), new AbortController(), vi.fn()];
  const first = await begun(store);
  const waiting = atMostOnce(store, 'pay', work, { signal: host.signal });
  host.abort(new Error('Left'));
  await expect(waiting).rejects.toThrow('Left');
  await expect(atMostOnce(store, 'other', work, { signal: host.signal })).rejects.toThrow('Left');
  expect(work).not.toHaveBeenCalled();
  first.finish();
});

test.each([
  [{ v: 1, type: 'effect-intent' }, 'damaged_journal'],
  [{ v: 2, type: 'later' }, 'unsupported_version'],
])('a record that cannot be read starts no work', async (entry, code) => {
  const [store, work] = [plain(), vi.fn()];
  await store.append(KEY, 0, [{ epoch: 'e', ...entry }]);
  await expect(atMostOnce(store, 'pay', work)).rejects.toMatchObject({ code });
  expect(work).not.toHaveBeenCalled();
});

test('mistakes are named', async () => {
  await expect(atMostOnce(plain(), undefined, () => {})).rejects.toThrow('atMostOnce: key');
  await expect(atMostOnce(plain(), 'pay', Promise.resolve())).rejects.toThrow('work: expected a function');
  await expect(atMostOnce('.loops', 'pay', () => {})).rejects.toThrow('expected a CheckpointStore');
  await expect(resolveEffect(plain(), 'pay', { happened: false })).rejects.toThrow('attempt');
  await expect(resolveEffect(plain(), 'pay', 'paid')).rejects.toThrow('expected { output }');
});
