import { getEventListeners } from 'node:events';
import { MemoryCheckpointStore, maxIterations, RetryPolicy, stopCondition, timeoutMs } from 'loopwright';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import {
  agent,
  deferred,
  dyingBefore,
  endless,
  httpError,
  interceptedStore,
  never,
  sleep,
  spyTool,
  statuses,
} from './support.js';

describe('with fake timers', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => vi.useRealTimers());

  /** The result, which must have come by `ms` from now and left no timer. */
  async function by(ms, running) {
    let result: unknown;
    running.then((settled) => (result = settled));
    await vi.advanceTimersByTimeAsync(ms);
    expect(vi.getTimerCount()).toBe(0);
    return result;
  }

  const work = [{ call: 'work' }];
  const hangs = {
    model: () => agent([never]),
    tool: () => agent(work, { tools: { work: spyTool(never) } }),
    validator: () => agent(work, { tools: { work: spyTool(() => 1, { input: z.object({}).refine(never) }) } }),
    needsApproval: () => agent(work, { tools: { work: spyTool(() => 1, { needsApproval: never }) } }),
    condition: () => agent([], { stopWhen: [stopCondition('slow', never)] }),
    verify: () => agent(['done'], { verify: never }),
    backoff: () => agent([httpError(500)], { retry: { model: new RetryPolicy({ minDelayMs: 1e6, maxDelayMs: 1e6 }) } }),
  };

  test.for(Object.keys(hangs))('a hanging %s yields to the default deadline, and to the signal', async (name) => {
    expect(await by(300_000, hangs[name]().loop.run('go'))).toMatchObject({ status: 'stopped', reason: 'timeout' });

    const abort = new AbortController();
    const { loop } = hangs[name]();
    const running = loop.run('go', { sessionId: 's', signal: abort.signal });
    await vi.advanceTimersByTimeAsync(10);
    abort.abort();
    expect(await by(0, running)).toMatchObject({ status: 'stopped', reason: 'user_interrupted' });
    expect((await loop.resume('s')).reason).toBe('user_interrupted');
  });

  test('a hanging store yields too, after two seconds for the closing write', async () => {
    const stopWhen = [timeoutMs(1000)];
    const writing = agent([], { store: interceptedStore(never), stopWhen }).loop.run('go');
    expect(await by(3000, writing)).toMatchObject({
      reason: 'timeout',
      detail: expect.stringContaining('may not be recorded'),
    });

    const reading = agent([], { store: { ...interceptedStore(never), load: never }, stopWhen }).loop.run('go', {
      sessionId: 's',
    });
    expect((await by(1250, reading)).reason).toBe('timeout');

    const closing = interceptedStore((write, entries) => (entries.at(-1).type === 'end' ? never() : write()));
    expect((await by(3000, agent(['done'], { store: closing, stopWhen }).loop.run('go'))).reason).toBe('store_error');
  });

  test('a run that is stopped while its store is slow stays stopped', async () => {
    const store = interceptedStore((write) => sleep(900).then(write));
    const spy = spyTool();
    const abort = new AbortController();
    const { loop } = agent(work, { tools: { work: spy }, store });
    const running = loop.run('go', { sessionId: 's', signal: abort.signal });
    await vi.advanceTimersByTimeAsync(1000);
    abort.abort();
    expect(statuses(await by(2000, running))).toEqual(['skipped']);
    expect(await loop.resumeAll()).toEqual([]);
    expect(spy.calls).toEqual([]);
  });

  test('stop() during the write that ends an iteration starts no other', async () => {
    const store = interceptedStore((write) => sleep(30).then(write));
    const run = agent(work, { tools: { work: spyTool() }, store }).loop.start('go');
    run.on('observe', () => setTimeout(() => run.stop(), 10));
    expect(await by(500, run.result)).toMatchObject({ reason: 'user_interrupted', iterations: 1 });
  });

  test("a slow store does not use up a tool's time", async () => {
    const store = interceptedStore((write) => sleep(500).then(write));
    const { loop } = agent([...work, 'done'], { tools: { work: spyTool(() => 1, { timeoutMs: 100 }) }, store });
    expect(statuses(await by(5000, loop.run('go')))).toEqual(['ok']);
  });

  test('a result that comes after the deadline changes nothing, and the session is free', async () => {
    const late = deferred();
    const { loop } = agent([...work, 'next'], { tools: { work: spyTool(() => late) }, stopWhen: [timeoutMs(50)] });
    expect(statuses(await by(50, loop.run('go', { sessionId: 's' })))).toEqual(['unknown']);
    late.reject(new Error('late'));
    const next = await loop.run('again', { sessionId: 's' });
    expect([next.output, statuses(next)]).toEqual(['next', ['unknown']]);
  });

  test('a deadline beyond the range of a timer does not fire early', async () => {
    const { loop } = agent([{ text: 'done', delayMs: 5000 }], { stopWhen: [timeoutMs(2 ** 33)] });
    expect((await by(5000, loop.run('go'))).status).toBe('completed');
  });

  test("a condition's own deadline interrupts under its name", async () => {
    const { loop } = agent([never], { stopWhen: [stopCondition('closing_time', () => false, { deadlineMs: 70 })] });
    expect((await by(70, loop.run('go'))).reason).toBe('closing_time');
  });

  test('working time survives a restart, and time spent dead is not counted', async () => {
    const store = new MemoryCheckpointStore();
    const options = { tools: { work: spyTool(() => sleep(400)) }, stopWhen: [timeoutMs(1000)] };
    const dying = dyingBefore((entry) => entry.type === 'reply' && entry.ms >= 800, store);
    await by(86_400_000, agent(endless(), { ...options, store: dying }).loop.run('go', { sessionId: 's' }));
    const result = await by(
      200,
      agent(endless(), { ...options, tools: { work: spyTool(never) }, store }).loop.resume('s'),
    );
    expect([result.reason, statuses(result)]).toEqual(['timeout', ['ok', 'ok', 'unknown']]);
  });
});

test('a signal that is already aborted starts nothing', async () => {
  const { loop, model } = agent([]);
  const result = await loop.run('go', { sessionId: 's', signal: AbortSignal.abort() });
  expect(result).toMatchObject({ reason: 'user_interrupted', iterations: 0, messages: [{ role: 'user' }] });
  expect(model.requests).toEqual([]);
});

test('stop() lets the current iteration finish', async () => {
  const { loop } = agent([() => run.stop() ?? { call: 'work' }], { tools: { work: spyTool() }, wrapUp: true });
  const run = loop.start('go');
  const result = await run.result;
  expect([result.reason, statuses(result)]).toEqual(['user_interrupted', ['ok']]);
});

test('suspend() leaves the run for the next boot', async () => {
  const options = { tools: { work: spyTool() }, store: new MemoryCheckpointStore() };
  const run = agent([{ call: 'work' }], options).loop.start('go');
  run.on('act', () => run.suspend());
  expect(await run.result).toMatchObject({ status: 'paused', reason: 'suspended' });
  expect(await agent(['done'], options).loop.resumeAll()).toMatchObject([{ output: 'done', iterations: 2 }]);
});

test('a run that never waits can still be aborted by a timer', async () => {
  const step = endless();
  const model = async () => ({
    content: [{ type: 'tool-call', name: 'work', input: step().input }],
    finish: 'tool-calls',
  });
  const { loop } = agent([], {
    model,
    tools: { work: spyTool() },
    stopWhen: [maxIterations(Infinity), timeoutMs(Infinity)],
  });
  expect((await loop.run('go', { signal: AbortSignal.timeout(20) })).reason).toBe('user_interrupted');
});

test('many steps and many runs on one signal leave no listener and raise no warning', async () => {
  const warned = vi.fn();
  process.on('warning', warned);
  const { signal } = new AbortController();
  const work = spyTool((_, call) => call.signal.addEventListener('abort', () => {}));
  const { loop } = agent(endless(), { tools: { work }, stopWhen: [maxIterations(40)] });
  await Promise.all(Array.from({ length: 25 }, () => loop.run('go', { signal })));
  await sleep(1);
  process.off('warning', warned);
  expect(work.calls).toHaveLength(1000);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
  expect(warned).not.toHaveBeenCalled();
});
