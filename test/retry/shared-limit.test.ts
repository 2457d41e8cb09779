import { fallback, judge, MemoryCheckpointStore, maxTokens, RetryPolicy, timeoutMs } from 'loopwright';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { LIMITS, leastMs, limitedModel, loopOn } from './limited-model.js';

beforeEach(() => {
  vi.useFakeTimers();
  let seed = 1;
  vi.spyOn(Math, 'random').mockImplementation(() => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  });
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

const { bucket, fixed, sliding } = LIMITS;
const closed = () => 1000;
const batch = (loop, count, prefix = 's') => Array.from({ length: count }, (_, n) => loop.run(`${prefix}${n}`));
const acceptedOf = ({ log }) => log.filter(({ waitMs }) => waitMs === 0);

/** Lets time pass until the runs are over, and checks that they leave no timer. */
async function finish(runs) {
  const startedAt = performance.now();
  let results: unknown[] | undefined;
  let ms = 0;
  void Promise.all(runs).then((all) => {
    [results, ms] = [all, performance.now() - startedAt];
    expect(vi.getTimerCount()).toBe(0);
  });
  while (!results) await vi.advanceTimersByTimeAsync(1000);
  return { results, ms, reasons: [...new Set(results.map(({ reason, status }) => reason ?? status))] };
}

async function completed(runs) {
  const { results, ms } = await finish(runs);
  expect(results.filter(({ status }) => status !== 'completed')).toEqual([]);
  return ms;
}

describe('a batch finishes within twice the least time, in at most 2.4 requests a step', () => {
  const shapes = (count, perMs) => [
    ['a bucket of one', () => bucket(count, perMs, 1)],
    ['a full bucket', () => bucket(count, perMs)],
    ['a fixed window', () => fixed(count, perMs)],
    ['a sliding window', () => sliding(count, perMs)],
  ];
  const cases = (sessions, count, perMs, ways) =>
    shapes(count, perMs).flatMap(([shape, limit]) => ways.map((way) => ({ sessions, shape, limit, way })));
  const [bare, hinted] = [{ hint: 'none' }, { hint: 'seconds', latencyMs: 2000, refusalMs: 100 }];

  test.for([
    ...cases(500, 50, 1000, [bare, hinted, { hint: 'seconds' }]),
    ...cases(100, 50, 1000, [{ steps: 5, hint: 'exact', latencyMs: 300, refusalMs: 30 }]),
    ...cases(50, 1, 1000, [bare, hinted]),
    ...cases(130, 60, 60_000, [hinted]),
    { sessions: 130, shape: '60 a minute', limit: () => sliding(60, 60_000), way: bare },
    { sessions: 2000, shape: '200 a second', limit: () => bucket(200, 1000), way: hinted },
  ])('$sessions sessions, $shape, $way', async ({ sessions, limit, way }) => {
    const { steps = 1, latencyMs = 0 } = way;
    const model = limitedModel(limit(), way);
    const ms = await completed(batch(loopOn(model), sessions));
    expect(ms).toBeLessThanOrEqual(2 * leastMs(limit(), sessions, steps, latencyMs));
    expect(model.log.length).toBeLessThanOrEqual(2.4 * sessions * steps);
  });
});

describe('turns', () => {
  test('are shared by loops, use no retry, and come in order of arrival', async () => {
    const model = limitedModel(bucket(10, 1000), { latencyMs: 2000 });
    const retry = { model: new RetryPolicy({ maxRetries: 0 }) };
    const early = Array.from({ length: 100 }, (_, n) => loopOn(model, { retry }).run(`early${n}`));
    await vi.advanceTimersByTimeAsync(1000);
    await completed([...early, ...batch(loopOn(model, { retry }), 20, 'late')]);
    const late = model.log.filter(({ who }) => who.startsWith('late'));
    expect([...new Set(late.map(({ who }) => who))]).toEqual(Array.from({ length: 20 }, (_, n) => `late${n}`));
    expect(acceptedOf(model).filter(({ at }) => at < late[0].at).length).toBeGreaterThan(95);
  });

  test('keep to the hint that each request was given', async () => {
    const model = limitedModel(sliding(20, 5000), { hint: 'exact' });
    await completed(batch(loopOn(model), 100));
    const notBefore = new Map();
    for (const { at, who, waitMs } of model.log) {
      expect(at).toBeGreaterThanOrEqual(notBefore.get(who) ?? 0);
      notBefore.set(who, at + waitMs);
    }
  });

  test('speed up when the limit is lifted, and end with the last call', async () => {
    const slow = bucket(2, 1000);
    const model = limitedModel((now) => (now < 20_000 ? slow(now) : 0));
    expect(await completed(batch(loopOn(model), 500))).toBeLessThan(40_000);
    expect(await completed(batch(loopOn(model), 100))).toBe(0);
  });

  test('outlast a minute of refusals', async () => {
    const usual = bucket(50, 1000);
    const model = limitedModel((now) => (now > 2000 && now < 62_000 ? 1 : usual(now)));
    expect(await completed(batch(loopOn(model), 500))).toBeLessThan(90_000);
    expect(model.log.length).toBeLessThan(2.4 * 500);
  });

  test('are kept for the one session that a minute’s allowance leaves out', async () => {
    expect(await completed(batch(loopOn(limitedModel(fixed(60, 60_000))), 61))).toBeLessThan(80_000);
  });

  test('are not moved by a clock that is set back', async () => {
    const runs = batch(loopOn(limitedModel(bucket(10, 1000), { hint: 'seconds' })), 50);
    await vi.advanceTimersByTimeAsync(500);
    vi.setSystemTime(Date.now() - 3_600_000);
    expect(await completed(runs)).toBeLessThan(8000);
  });

  test('do not count towards an attempt’s time limit or the idle timeout', async () => {
    const retry = { model: new RetryPolicy({ attemptTimeoutMs: 200 }) };
    const loop = loopOn(limitedModel(bucket(1, 1000), { latencyMs: 100 }), { retry, idleTimeoutMs: 200 });
    const statuses = new Set();
    loop.on('retry', ({ error }) => statuses.add(error.status));
    await completed(batch(loop, 20));
    expect([...statuses]).toEqual([429]);
  });

  test('are taken by a judge', async () => {
    const model = limitedModel(bucket(5, 1000));
    const crowd = batch(loopOn(model), 50);
    await vi.advanceTimersByTimeAsync(1000);
    const judged = loopOn(
      limitedModel(() => 0, { steps: 2 }),
      { stopWhen: [judge({ model, every: 1 })] },
    );
    await completed([...crowd, judged.run('Go')]);
    const { at } = model.log.find(({ who }) => who.startsWith('The goal'));
    expect(acceptedOf(model).filter((request) => request.at < at).length).toBeGreaterThan(45);
  });

  test('are shared by fallbacks of the same models, at the rate of both', async () => {
    const [primary, backup] = [limitedModel(bucket(25, 1000)), limitedModel(bucket(25, 1000))];
    const runs = Array.from({ length: 500 }, (_, n) => loopOn(fallback(primary, backup)).run(`s${n}`));
    expect(await completed(runs)).toBeLessThan(18_000);
    expect(acceptedOf(backup).length).toBeGreaterThan(200);
  });
});

describe('a model that takes nothing', () => {
  test.for([1, 300])('ends each of %i runs after its retries', async (sessions) => {
    const model = limitedModel(closed, { refusalMs: 50 });
    const { reasons, ms } = await finish(batch(loopOn(model), sessions));
    expect([reasons, model.log.length]).toEqual([['model_error'], 3 * sessions]);
    expect(ms).toBeLessThan(2500);
  });

  test('does so too if its refusals take uneven times', async () => {
    const model = limitedModel(closed, { refusalMs: () => 20 + 400 * Math.random() ** 4 });
    const { reasons, ms } = await finish(batch(loopOn(model), 300));
    expect(reasons).toEqual(['model_error']);
    expect(model.log.length).toBeLessThan(4 * 300);
    expect(ms).toBeLessThan(10_000);
  });

  test('pauses every run if it asks for a long wait', async () => {
    const model = limitedModel(() => 3_600_000, { hint: 'seconds' });
    const { reasons, ms } = await finish(batch(loopOn(model), 50));
    expect([reasons, ms, model.log.length]).toEqual([['rate_limited'], 0, 50]);
  });

  test('gives a lone run no more retries for its own earlier steps', async () => {
    const model = limitedModel(fixed(2, 3_600_000), { steps: 5 });
    expect([(await finish(batch(loopOn(model), 1))).reasons, model.log.length]).toEqual([['model_error'], 2 + 3]);
  });

  test('ends the runs that wait, 90 seconds after its last answer', async () => {
    const { results, ms } = await finish(batch(loopOn(limitedModel(fixed(10, 3_600_000))), 50));
    expect(results.filter(({ reason }) => reason === 'model_error')).toHaveLength(40);
    expect(Math.floor(ms / 10_000)).toBe(9);
  });

  test('from one run ends that run, though others get through', async () => {
    const model = limitedModel((_, who) => (who === 'huge' ? 1 : 0), { latencyMs: 5000, steps: 99 });
    const loop = loopOn(model);
    let endedAfterMs = Infinity;
    const startedAt = performance.now();
    const huge = loop.run('huge').finally(() => (endedAfterMs = performance.now() - startedAt));
    const { results, ms } = await finish([huge, ...batch(loop, 5)]);
    expect(results.map(({ status }) => status)).toEqual(['failed', ...Array(5).fill('completed')]);
    expect(endedAfterMs).toBeLessThan(99 * 5000);
    expect(ms).toBeLessThan(1.25 * 99 * 5000);
  });
});

describe('a wait ends', () => {
  /** A model at which a new call waits for a minute and more. */
  async function crowded() {
    const model = limitedModel(bucket(1, 1000));
    const crowd = batch(loopOn(model), 60);
    await vi.advanceTimersByTimeAsync(2000);
    return { model, crowd };
  }

  test.for([
    ['on the signal', ({ abort }) => abort.abort(), 'user_interrupted'],
    ['on stop()', ({ run }) => run.stop(), 'user_interrupted'],
    ['on suspend()', ({ run }) => run.suspend(), 'suspended'],
    ['at the deadline', () => vi.advanceTimersByTimeAsync(4000), 'timeout'],
  ])('%s, with no request', async ([, end, reason]) => {
    const { model, crowd } = await crowded();
    const abort = new AbortController();
    const run = loopOn(model, { stopWhen: [timeoutMs(5000)] }).start('mine', { signal: abort.signal });
    const ended = vi.fn();
    void run.result.then(ended);
    await vi.advanceTimersByTimeAsync(1000);
    await end({ run, abort });
    await vi.advanceTimersByTimeAsync(250);
    expect(ended).toHaveBeenCalledWith(expect.objectContaining({ reason }));
    await completed(crowd);
    expect(model.log.filter(({ who }) => who === 'mine')).toEqual([]);
  });

  test('when a runner closes, and the run can go on later', async () => {
    const { model, crowd } = await crowded();
    const loop = loopOn(model, { store: new MemoryCheckpointStore() });
    await loop.sessions.send('s', 'mine');
    const runner = loop.serve();
    await vi.advanceTimersByTimeAsync(2000);
    const hasClosed = vi.fn();
    void runner.close().then(hasClosed);
    await vi.advanceTimersByTimeAsync(250);
    expect(hasClosed).toHaveBeenCalled();
    expect((await loop.sessions.status('s')).ending.reason).toBe('suspended');
    await completed([...crowd, loop.resume('s')]);
  });

  test('when the budget is spent meanwhile', async () => {
    const { model, crowd } = await crowded();
    const beforeModel = vi.fn();
    const run = loopOn(model, { hooks: [{ beforeModel }], stopWhen: [maxTokens(10)] }).run('mine');
    await vi.advanceTimersByTimeAsync(1000);
    await beforeModel.mock.calls[0][0].reportUsage({ inputTokens: 20, outputTokens: 0 });
    expect((await finish([run, ...crowd])).results[0].reason).toBe('max_tokens');
    expect(model.log.filter(({ who }) => who === 'mine')).toEqual([]);
  });

  test('and gives its turn to the next call', async () => {
    const model = limitedModel(bucket(1, 1000));
    const abort = new AbortController();
    const loop = loopOn(model);
    const given = Array.from({ length: 200 }, (_, n) => loop.run(`s${n}`, { signal: abort.signal }));
    const last = loop.run('last');
    await vi.advanceTimersByTimeAsync(5000);
    abort.abort();
    const { results, ms } = await finish([last, ...given]);
    expect(results[0].status).toBe('completed');
    expect(ms).toBeLessThan(3000);
  });
});
