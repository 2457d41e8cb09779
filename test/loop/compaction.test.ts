import { MemoryCheckpointStore, maxIterations, maxTokens, summaryCompaction, windowCompaction } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import { agent, dyingBefore, endless, httpError, results, spyTool, userTexts } from './support.js';

const overflow = httpError(400, { code: 'context_length_exceeded' });
const tools = { work: spyTool(({ n }) => `result ${n}`) };
const steps = (count) => Array.from({ length: count }, (_, n) => ({ call: 'work', input: { n } }));
const outputs = (request) => results(request).map(({ output }) => output);

test('a window keeps the task and whole iterations, with their reasoning', async () => {
  const script = steps(5).map(({ input }) => ({
    content: [
      { type: 'reasoning', text: `why ${input.n}`, providerData: 'signed' },
      { type: 'tool-call', name: 'work', input },
    ],
    finish: 'tool-calls',
  }));
  const compaction = windowCompaction({ keepIterations: 2, afterIterations: 2 });
  const { loop, model } = agent([...script, 'done'], { tools, compaction });
  await loop.run('the task');
  const last = model.requests.at(-1);
  expect(userTexts(last)).toEqual(['the task', expect.stringContaining('removed')]);
  expect(outputs(last)).toEqual(['result 3', 'result 4']);
  expect(JSON.stringify(last.messages).match(/why \d/g)).toEqual(['why 3', 'why 4']);
  expect(model.requests.map((request) => request.compactedCount)).toEqual([undefined, undefined, undefined, 6, 6, 6]);
});

test('between cuts the prompt only grows', async () => {
  const { loop, model } = agent([...steps(9), 'done'], { tools, compaction: windowCompaction({ keepIterations: 2 }) });
  await loop.run('go');
  expect(model.requests.map((request) => outputs(request).length)).toEqual([0, 1, 2, 3, 4, 2, 3, 4, 2, 3]);
});

test('a long chat stays short, and keeps what the user wrote in the present run', async () => {
  const { loop, model } = agent(() => 'ok', { compaction: windowCompaction({ keepIterations: 2 }) });
  for (let n = 0; n < 50; n++) await loop.run(`message ${n}`, { sessionId: 's' });
  expect(Math.max(...model.requests.map(({ messages }) => messages.length))).toBe(10);
  expect(model.requests.map((request) => userTexts(request).at(-1))).toEqual(
    Array.from({ length: 50 }, (_, n) => `message ${n}`),
  );

  const run = agent([...steps(6), 'done'], { tools, compaction: windowCompaction({ keepIterations: 1 }) }).loop.start(
    'go',
  );
  await run.steer('in French');
  expect(userTexts(await run.result).slice(0, 2)).toEqual(['go', 'in French']);
});

test.for([
  ['reported', (request) => ({ inputTokens: 1200 * outputs(request).length, outputTokens: 1 }), 'x'],
  ['guessed', () => undefined, 'x'.repeat(3000)],
])('tokens, %s, set off a cut', async ([, usageOf, output]) => {
  const compaction = windowCompaction({ afterTokens: 2000 });
  const step = endless();
  const { loop, model } = agent((request) => ({ ...step(), usage: usageOf(request) }), {
    tools: { work: spyTool(() => output) },
    compaction,
  });
  await loop.run('go');
  expect(Math.max(...model.requests.map((request) => outputs(request).length))).toBeLessThan(3);
});

test("a trigger's rounds keep the task that a person gave", async () => {
  const { loop, model } = agent(() => 'ok', { compaction: windowCompaction({ keepIterations: 1 }) });
  await loop.run('the task', { sessionId: 's' });
  for (let n = 0; n < 7; n++) await loop.run(`round ${n}`, { sessionId: 's', unattended: true });
  expect(userTexts(model.requests.at(-1))).toEqual([
    'the task',
    expect.stringContaining('removed'),
    'round 5',
    'round 6',
  ]);
});

describe('a summary', () => {
  const usage = { inputTokens: 500, outputTokens: 10 };

  test('is written once, counted, and is the same prompt after a restart', async () => {
    const store = new MemoryCheckpointStore();
    const writer = scriptedModel([{ stream: ['We did 0 to 2'], usage }]);
    const options = { tools, compaction: summaryCompaction({ keepIterations: 1, afterIterations: 3, model: writer }) };
    const first = agent([...steps(4), 'lost'], { ...options, store: dyingBefore((e) => e.type === 'end', store) });
    await first.loop.run('the task', { sessionId: 's' });
    const second = agent(['done'], { ...options, store });
    const result = await second.loop.resume('s');

    expect(userTexts(writer.requests[0])[0]).toMatch(/the task.*result 0.*result 2$/s);
    expect(second.model.requests[0]).toEqual({ ...first.model.requests.at(-1), mayBeRepeat: true });
    expect(userTexts(result)).toEqual(['the task', expect.stringContaining('We did 0 to 2')]);
    expect(result.usage.totalTokens).toBe(510);
    expect(first.events.filter(({ type }) => type === 'delta')).toEqual([]);
  });

  test('is a call that the budget is checked after', async () => {
    const compaction = summaryCompaction({
      keepIterations: 1,
      afterIterations: 1,
      model: scriptedModel([{ text: 'So far', usage }]),
    });
    const { loop, model } = agent(endless('work', { usage: { inputTokens: 1, outputTokens: 1 } }), {
      tools,
      compaction,
      stopWhen: [maxTokens(100)],
    });
    expect((await loop.run('go')).reason).toBe('max_tokens');
    expect(model.requests).toHaveLength(2);
  });

  test.for([httpError(401), ''])('that fails (%o) cuts nothing', async (step) => {
    const compaction = summaryCompaction({ keepIterations: 1, afterIterations: 1, model: scriptedModel([step]) });
    const result = await agent(steps(2), { tools, compaction }).loop.run('go');
    expect([result.reason, outputs(result)]).toEqual(['model_error', ['result 0', 'result 1']]);
  });
});

describe('an overflow', () => {
  test('gets one compaction, each time that it follows a reply', async () => {
    const step = endless();
    const { loop, events } = agent((request) => (outputs(request).length > 3 ? overflow : step()), {
      tools,
      stopWhen: [maxIterations(9)],
    });
    expect((await loop.run('go')).reason).toBe('max_iterations');
    expect(events.filter(({ type }) => type === 'compact')).toHaveLength(3);
  });

  test('that comes again ends the run, and no request is repeated', async () => {
    const { loop, model } = agent([...steps(4), overflow, overflow], { tools });
    expect(await loop.run('go')).toMatchObject({ status: 'failed', reason: 'context_overflow' });
    expect(model.requests.slice(-2).map((request) => outputs(request).length)).toEqual([4, 2]);
  });

  test('ends the run at once when there is nothing to cut, or cutting is off', async () => {
    for (const [count, compaction] of [
      [1, undefined],
      [4, false],
    ]) {
      const { loop, model } = agent([...steps(count), overflow], { tools, compaction });
      expect((await loop.run('go')).reason).toBe('context_overflow');
      model.assertDone();
    }
  });

  test('from one huge message fails only its own run', async () => {
    const { loop } = agent((request) => (JSON.stringify(request).length > 10_000 ? overflow : 'ok'));
    const say = (text) => loop.run(text, { sessionId: 's' });
    for (const text of ['a', 'b']) await say(text);
    expect((await say('x'.repeat(20_000))).reason).toBe('context_overflow');
    const next = await say('hi');
    expect(next.output).toBe('ok');
    expect(userTexts(next).slice(1)).toEqual(['b', expect.stringContaining('truncated'), 'hi']);
    expect((await loop.sessions.read('s')).messages).toEqual(next.messages);
  });

  test('does not trap the session', async () => {
    const { loop } = agent([...steps(1), overflow, overflow, 'fine'], { tools });
    await loop.run('go', { sessionId: 's' });
    expect((await loop.run('something else', { sessionId: 's' })).output).toBe('fine');
  });
});

test('a task that was shortened after an overflow is still kept through a compaction', async () => {
  const overflow = Object.assign(new Error('prompt is too long'), { status: 400 });
  const work = [1, 2, 3].map((n) => ({ call: 'work', input: { n } }));
  const compaction = windowCompaction({ keepIterations: 1, afterIterations: 1 });
  const { loop, model } = agent([overflow, ...work, 'Done'], { tools: { work: spyTool() }, compaction });
  await loop.run(`The task ${'x'.repeat(3000)}`, { sessionId: 's' });
  await loop.run('Go on', { sessionId: 's', unattended: true });
  expect(userTexts(model.requests.at(-1))[0]).toMatch(/^The task.*truncated/s);
});
