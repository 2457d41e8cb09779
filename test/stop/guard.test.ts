import { execFileSync } from 'node:child_process';
import { getEventListeners } from 'node:events';
import {
  createGuard,
  judge,
  maxCost,
  maxIterations,
  maxRounds,
  maxTokens,
  stopCondition,
  stuck,
  timeoutMs,
} from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const usage = { inputTokens: 900_000, outputTokens: 100_000 };
const prices = { input: 1, output: 1 };
const search = { calls: [{ name: 'search', input: { q: 'x' }, output: [] }], usage };
const throughJson = (guard) => JSON.parse(JSON.stringify(guard.save()));

function spy() {
  const views = [];
  return { views, condition: stopCondition('spy', (view) => void views.push({ ...view, messages: view.messages })) };
}

describe('a guard', () => {
  test('has no condition but those it is given', async () => {
    const guard = createGuard([]);
    for (let n = 0; n < 50; n++) expect(await guard.step(search)).toEqual({ stop: undefined, nudges: [] });
  });

  test('prices usage, stays stopped, and goes on counting', async () => {
    const guard = createGuard(maxCost(2), { prices: { small: prices } });
    const step = { ...search, modelId: 'small' };
    expect((await guard.step(step)).stop).toBeUndefined();
    const stop = { reason: 'max_cost', detail: 'Spent $2 of $2' };
    expect(await guard.step(step)).toEqual({ stop, nudges: [] });
    expect(await guard.step(step)).toEqual({ stop, nudges: [] });
    expect(guard).toMatchObject({ stop, iterations: 3, usage: { costUsd: 3 } });
  });

  test.each([
    ['no price', { ...search, modelId: 'large' }, 'an entry for "large"'],
    ['no usage', { calls: search.calls }, 'neither its cost nor its token usage'],
    ["a provider's own names", { usage: { input_tokens: 1, output_tokens: 1 } }, 'input_tokens'],
  ])('stops a budget on a reply with %s', async (_, step, detail) => {
    const { stop } = await createGuard(maxCost(9), { prices: { small: prices } }).step(step);
    expect(stop).toEqual({ reason: 'max_cost', detail: expect.stringContaining(detail) });
  });

  test('counts a reply once when it is checked before its tools, and also when its step never comes', async () => {
    const guard = createGuard(maxTokens(3_000_000));
    await guard.beforeTools(search);
    await guard.step(search);
    expect((await guard.beforeTools(search)).stop).toBeUndefined();
    expect((await guard.beforeTools(search)).stop?.reason).toBe('max_tokens');
    expect(guard).toMatchObject({ iterations: 3, usage: { totalTokens: 3_000_000 } });
  });

  test('does not check a final step, and refuses a second run', async () => {
    const guard = createGuard(maxIterations(1));
    expect((await guard.step({ text: 'Done', usage, final: true })).stop).toBeUndefined();
    expect(guard.usage.totalTokens).toBe(1_000_000);
    await expect(guard.step(search)).rejects.toThrow('Make a guard for each run');
  });

  test('counts earlier steps without checking them, and usage that is no step', async () => {
    const { views, condition } = spy();
    const guard = createGuard([condition, maxCost(3)], { prices, steps: [search, search] });
    guard.addUsage(usage);
    expect((await guard.check()).stop?.detail).toBe('Spent $3 of $3');
    expect(views).toMatchObject([{ iterations: 2 }]);
  });

  test('lets a polling tool repeat', async () => {
    const guard = createGuard(stuck(), { polling: ['search'] });
    for (let n = 0; n < 20; n++) expect(await guard.step(search)).toEqual({ stop: undefined, nudges: [] });
  });

  test('shows a sendable history of its own copies, whatever the host gives it', async () => {
    const { views, condition } = spy();
    const guard = createGuard([condition, stopCondition('tip', () => ({ nudge: 'Hurry' }))], {
      task: 'Go',
      context: 7,
      sessionId: 's',
    });
    const [output, cycle] = [{ rows: [1n] }, {}];
    cycle.self = cycle;
    await guard.step({
      text: ' ',
      calls: [
        { name: 'a', callId: '0', input: 'raw', output },
        { name: 'b', callId: '0', output: cycle },
      ],
    });
    output.rows.push(2);
    await guard.beforeTools({ user: 'Wait', text: '\ud800', calls: [{ name: 'a', callId: '0' }] });
    const { messages, last, ...view } = views.at(-1);
    expect(historyProblem(messages)).toBeUndefined();
    expect(messages.map(({ role, content, status }) => content?.[0].text ?? status ?? role)).toEqual([
      'Go',
      'assistant',
      'ok',
      'ok',
      'Wait',
      'Hurry',
      '\ufffd',
      'skipped',
    ]);
    expect(last.calls).toMatchObject([
      { input: { input: 'raw' }, output: { rows: ['1'] } },
      { input: {}, output: expect.stringContaining('circular') },
    ]);
    expect(view).toMatchObject({ context: 7, sessionId: 's', iterations: 1 });
  });

  test('names mistakes', async () => {
    expect(() => createGuard([stuck])).toThrow('expected a StopCondition');
    expect(() => createGuard(maxRounds(1))).toThrow('counts rounds');
    expect(() => createGuard([], { price: prices })).toThrow('unknown key price');
    await expect(createGuard([]).step({ toolCalls: [] })).rejects.toThrow(/guard.step: unknown key toolCalls/);
    await expect(createGuard([]).step({ calls: [{ name: 'a', status: 'failed' }] })).rejects.toThrow('calls.0.status');
  });
});

describe('time', () => {
  test('the deadline aborts the signal, and ends a check that hangs', async () => {
    const guard = createGuard([stopCondition('slow', () => new Promise(() => {})), timeoutMs(100)]);
    const { signal } = guard;
    const checking = guard.step(search);
    await vi.advanceTimersByTimeAsync(100);
    expect((await checking).stop).toEqual({ reason: 'timeout', detail: 'Reached 100 ms of working time' });
    expect(signal.reason.name).toBe('TimeoutError');
    expect(vi.getTimerCount()).toBe(0);
  });

  test('a run that has ended is not stopped later, and leaves nothing behind', async () => {
    const host = new AbortController();
    const guard = createGuard(timeoutMs(100), { signal: host.signal });
    const { signal } = guard;
    await guard.step({ text: 'Done', final: true });
    expect([vi.getTimerCount(), getEventListeners(host.signal, 'abort')]).toEqual([0, []]);
    vi.advanceTimersByTime(200);
    host.abort();
    expect([guard.stop, signal.aborted, guard.save().elapsedMs]).toEqual([undefined, false, 0]);
  });

  test('a condition that reads its signal sets no timer that would stop a dropped guard later', async () => {
    const guard = createGuard([stopCondition('asks', async ({ signal }) => signal.aborted), timeoutMs(100)]);
    await guard.step(search);
    expect(vi.getTimerCount()).toBe(0);
  });

  test("the host's abort ends a check", async () => {
    const host = new AbortController();
    const checking = createGuard(
      stopCondition('slow', () => new Promise(() => {})),
      { signal: host.signal },
    ).check();
    host.abort();
    expect((await checking).stop?.reason).toBe('user_interrupted');
  });

  test('a guard that is dropped does not hold the process', () => {
    const program = `import { createGuard, timeoutMs } from 'loopwright';
      console.log(createGuard(timeoutMs(3e9)).signal.aborted, createGuard(timeoutMs(1e6)).signal.aborted);`;
    expect(
      execFileSync(process.execPath, ['--input-type=module', '-e', program], { timeout: 50_000 }).toString(),
    ).toMatch(/false.*false/);
  });
});

describe('saved state', () => {
  test('keeps working time, and not the time between', async () => {
    const first = createGuard(timeoutMs(100));
    vi.advanceTimersByTime(60);
    const state = throughJson(first);
    vi.advanceTimersByTime(5000);
    const guard = createGuard(timeoutMs(100), { state });
    expect((await guard.check()).stop).toBeUndefined();
    vi.advanceTimersByTime(40);
    expect((await guard.check()).stop?.reason).toBe('timeout');
  });

  test("keeps a judge's finding and its cost, and tells no nudge twice", async () => {
    const model = vi.fn(async () => ({
      content: [{ type: 'text', text: '{"advancing":false,"advice":"Try the index."}' }],
      finish: 'stop',
      usage,
    }));
    const conditions = [judge({ model, every: 1 })];
    const first = createGuard(conditions, { prices, task: 'Find the report' });
    expect((await first.step(search)).nudges).toEqual([expect.stringContaining('Try the index.')]);
    const guard = createGuard(conditions, { prices, state: throughJson(first) });
    expect(await guard.check()).toEqual({ stop: undefined, nudges: [] });
    expect([model.mock.calls.length, guard.usage.costUsd]).toEqual([1, 2]);
    expect((await guard.step(search)).stop?.reason).toBe('judge');
    expect(model.mock.calls[1][0].messages[0].content[0].text).toContain('Find the report');
  });

  test('a stop before the tools is found again, unless the limit was raised', async () => {
    const first = createGuard(maxTokens(10));
    await first.beforeTools(search);
    const state = throughJson(first);
    expect(first.save()).toEqual(state);
    expect((await createGuard(maxTokens(10), { state }).check()).stop?.reason).toBe('max_tokens');
    const raised = createGuard(maxTokens(2_000_000), { state });
    expect((await raised.step(search)).stop).toBeUndefined();
    expect(raised.iterations).toBe(1);
  });

  test('is refused if it is damaged, or of a later release', () => {
    const state = createGuard([]).save();
    const restoring = (given) => () => createGuard([], { state: given });
    for (const given of [null, JSON.stringify(state)])
      expect(restoring(given)).toThrow('the object that guard.save() gave');
    expect(restoring({ ...state, usage: { costUsd: 0 } })).toThrow('state: usage.inputTokens');
    expect(restoring({ ...state, steps: [{}] })).toThrow('steps.0');
    expect(restoring({ ...state, version: 2 })).toThrow(expect.objectContaining({ code: 'unsupported_version' }));
  });
});
