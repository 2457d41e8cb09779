import { getEventListeners } from 'node:events';
import { RetryLaterError, RetryPolicy } from 'loopwright';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';

const failure = (fields, message = 'It failed') => Object.assign(new Error(message), fields);
const never = () => new Promise(() => {});

/** Starts work that throws each of `errors` in turn and then succeeds. */
function start(options, errors, signal) {
  const policy = new RetryPolicy(options);
  const began = Date.now();
  const times = [];
  const events = [];
  policy.on('retry', (event) => events.push(event));
  const work = ({ attempt }) => {
    times.push(Date.now() - began);
    if (attempt <= errors.length) throw errors[attempt - 1];
    return 'ok';
  };
  const settled = policy.execute(work, { signal }).then(
    (value) => ({ value }),
    (error) => ({ error }),
  );
  return { times, events, settled };
}

async function finish(options, errors) {
  const { settled, ...seen } = start(options, errors);
  await vi.runAllTimersAsync();
  return { ...seen, ...(await settled) };
}

beforeEach(() => void vi.useFakeTimers());
afterEach(() => {
  const timers = vi.getTimerCount();
  vi.useRealTimers();
  expect(timers).toBe(0);
});

describe('backoff', () => {
  test('doubles, with jitter, up to the cap', async () => {
    const errors = Array.from({ length: 4 }, () => failure({ status: 503 }));
    const { value, events, times } = await finish({ maxRetries: 4, minDelayMs: 100, maxDelayMs: 700 }, errors);
    expect(value).toBe('ok');
    expect(events.map(({ attempt }) => attempt)).toEqual([1, 2, 3, 4]);
    for (const [index, least] of [100, 200, 400, 700].entries()) {
      expect(events[index].delayMs).toBeGreaterThanOrEqual(least);
      expect(events[index].delayMs).toBeLessThanOrEqual(Math.min(least * 1.5, 700));
      expect(times[index + 1] - times[index]).toBe(events[index].delayMs);
    }
  });

  test.for([new Error('last'), new TypeError('fetch failed'), 'text', { status: 500 }, null, undefined])(
    'retries a thrown %o twice, then rejects with it unchanged',
    async (thrown) => {
      const outcome = await finish({}, [thrown, thrown, thrown]);
      expect(outcome.times).toHaveLength(3);
      expect(outcome).toHaveProperty('error');
      expect(outcome.error).toBe(thrown);
    },
  );

  test.for([{ status: 400 }, { status: 429, code: 'insufficient_quota' }, { code: 'context_length_exceeded' }])(
    'makes one attempt for %j',
    async (fields) => {
      const error = failure(fields);
      expect(await finish({}, [error])).toEqual({ error, times: [0], events: [] });
    },
  );
});

describe('a wait hint', () => {
  test('above the cap ends the retries at once, with the time to come back', async () => {
    const cause = failure({ status: 429, headers: { 'retry-after': '277403' } });
    const { settled, times } = start({}, [cause]);
    const { error } = await settled;
    expect(error).toBeInstanceOf(RetryLaterError);
    expect(error).toMatchObject({ code: 'retry_later', cause, resumeAt: Date.now() + 277_403_000 });
    expect(times).toEqual([0]);
  });

  test('in the body is waited out', async () => {
    const error = failure({ status: 429 }, 'Please retry in 45.8s.');
    expect(await finish({}, [error])).toMatchObject({ value: 'ok', times: [0, 45_800] });
  });

  test('loses to a daily quota', async () => {
    vi.setSystemTime(new Date('2027-01-02T12:00:00Z'));
    const details = [{ violations: [{ quotaId: 'RequestsPerDay' }] }, { retryDelay: '36s' }];
    const { error, times } = await finish({}, [failure({ status: 429 }, JSON.stringify({ error: { details } }))]);
    expect(error.resumeAt).toBe(Date.parse('2027-01-03T08:00:00Z'));
    expect(times).toEqual([0]);
  });
});

describe('an abort', () => {
  const reason = new Error('stop');

  test('before the start makes no attempt', async () => {
    const { settled, times } = start({}, [], AbortSignal.abort(reason));
    expect(await settled).toEqual({ error: reason });
    expect(times).toEqual([]);
  });

  test('in an attempt that ignores it settles at once', async () => {
    const controller = new AbortController();
    const work = vi.fn(never);
    const result = new RetryPolicy({ minDelayMs: 10_000, attemptTimeoutMs: 5000 }).execute(work, {
      signal: controller.signal,
    });
    controller.abort(reason);
    await expect(result).rejects.toBe(reason);
    expect(work.mock.calls.map(([{ signal }]) => signal.reason)).toEqual([reason]);
  });

  test('in the wait settles at once, and leaves no listener', async () => {
    const controller = new AbortController();
    const { settled, times, events } = start({ minDelayMs: 10_000 }, [new Error('once')], controller.signal);
    await vi.advanceTimersByTimeAsync(5000);
    expect(events).toHaveLength(1);
    controller.abort(reason);
    expect(await settled).toEqual({ error: reason });
    expect(times).toEqual([0]);
    expect(getEventListeners(controller.signal, 'abort')).toEqual([]);
  });
});

test('an attempt that times out is aborted and retried', async () => {
  const work = vi.fn(never);
  const result = new RetryPolicy({ maxRetries: 1, attemptTimeoutMs: 1000 }).execute(work).catch((error) => error);
  await vi.runAllTimersAsync();
  expect(await result).toMatchObject({ code: 'timeout' });
  expect(work.mock.calls.map(([{ signal }]) => signal.reason.code)).toEqual(['timeout', 'timeout']);
});

test('a classifier overrides only what it returns, and one that throws is passed over', async () => {
  const errors = [failure({ status: 404, headers: { 'retry-after': '2' } })];
  expect(await finish({ classify: () => ({ kind: 'transient', retryAfterMs: 7 }) }, errors)).toMatchObject({
    times: [0, 7],
  });
  expect(await finish({ classify: () => undefined }, errors)).toMatchObject({ error: errors[0] });
  expect(await finish({ classify: () => JSON.parse('{') }, errors)).toMatchObject({ error: errors[0] });
});

test('a field that a classifier leaves undefined keeps its standard value', () => {
  const policy = new RetryPolicy({ classify: () => ({ kind: undefined, outcomeUnknown: undefined }) });
  expect(policy.classify(failure({ code: 'ECONNRESET' }))).toEqual({ kind: 'transient', outcomeUnknown: true });
});

describe('options', () => {
  test.for([
    ['maxRetrys', 1],
    ['maxRetries', '3'],
    ['maxRetries', 1.5],
    ['minDelayMs', 60_001],
    ['minDelayMs', Infinity],
    ['attemptTimeoutMs', 0],
    ['classify', 'yes'],
    ...['maxRetries', 'minDelayMs', 'maxDelayMs', 'attemptTimeoutMs'].flatMap((key) => [
      [key, NaN],
      [key, -1],
    ]),
  ])('%s: %s is refused by name', ([key, value]) => {
    expect(() => new RetryPolicy({ [key]: value })).toThrow(
      expect.objectContaining({ code: 'invalid_option', message: expect.stringContaining(key) }),
    );
  });

  test('zero is literal', async () => {
    const errors = [new Error('once')];
    expect(await finish({ maxRetries: 0 }, errors)).toMatchObject({ error: errors[0], times: [0] });
    expect(await finish({ minDelayMs: 0 }, errors)).toMatchObject({ value: 'ok', events: [{ delayMs: 0 }] });
    expect(await finish({ maxDelayMs: 0 }, errors)).toMatchObject({ value: 'ok', events: [{ delayMs: 0 }] });
  });

  test('execute refuses what is not a function or a signal', async () => {
    await expect(new RetryPolicy().execute('work')).rejects.toThrow('expected a function');
    await expect(new RetryPolicy().execute(never, { signal: {} })).rejects.toThrow('signal');
  });
});
