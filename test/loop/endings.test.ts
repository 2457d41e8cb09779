import { MemoryCheckpointStore, maxCost, maxIterations, maxTokens, stopCondition, timeoutMs, tool } from 'loopwright';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import {
  agent,
  deferred,
  dyingBefore,
  endless,
  httpError,
  never,
  results,
  spyTool,
  statuses,
  userTexts,
} from './support.js';

const usage = { inputTokens: 80, outputTokens: 20 };

describe('a budget', () => {
  const spend = async (reply, options) => {
    const work = spyTool();
    const result = await agent(endless('work', reply), { tools: { work }, ...options }).loop.run('go');
    return { ...result, effects: work.calls.length };
  };

  test('is passed by at most one call, whose tools do not start', async () => {
    expect(await spend({ usage }, { stopWhen: [maxTokens(250)] })).toMatchObject({
      reason: 'max_tokens',
      usage: { totalTokens: 300 },
      effects: 2,
    });
    const stopWhen = [maxCost(1), maxIterations(20)];
    expect(await spend({ usage: { costUsd: 0.1 } }, { stopWhen })).toMatchObject({
      reason: 'max_cost',
      iterations: 10,
      effects: 9,
    });
  });

  test('survives a restart', async () => {
    const store = new MemoryCheckpointStore();
    const options = { tools: { work: spyTool() }, stopWhen: [maxTokens(400)] };
    const dying = dyingBefore((entry) => entry.content?.[0].input?.n === 2, store);
    await agent(endless('work', { usage }), { ...options, store: dying }).loop.run('go', { sessionId: 's' });
    const { loop, model } = agent(endless('work', { usage }), { ...options, store });
    expect((await loop.resume('s')).usage.totalTokens).toBe(400);
    expect(model.requests).toHaveLength(2);
  });

  test('prices fresh, cached and written tokens apart, and prefers a reported cost', async () => {
    const price = { input: 3, output: 15, cachedInput: 0.3, cacheWrite: 6 };
    const cached = { inputTokens: 1e6, cachedInputTokens: 6e5, cacheWriteTokens: 3e5, outputTokens: 1e5 };
    const cost = async (reply, prices) =>
      (await agent([{ text: 'hi', ...reply }], { prices }).loop.run('go')).usage.costUsd;
    expect(await cost({ usage: cached }, price)).toBeCloseTo(0.3 + 0.18 + 1.8 + 1.5);
    expect(await cost({ usage: cached, modelId: 'm' }, { m: { input: 3, output: 15 } })).toBeCloseTo(
      0.3 + 1.8 + 1.125 + 1.5,
    );
    expect(await cost({ usage: { ...cached, costUsd: 7 } }, price)).toBe(7);
  });

  test.for([
    [maxTokens(1e6), undefined],
    [maxTokens(1e6), { inputTokens: Number.NaN, outputTokens: 5 }],
    [maxTokens(1e6), { inputTokens: -1, outputTokens: 5 }],
    [maxCost(100), undefined],
    [maxCost(100), usage],
  ])('ends the run at a reply that it cannot measure: case %#', async ([budget, reported]) => {
    const options = { stopWhen: [budget], prices: { other: { input: 1, output: 1 } } };
    expect(await spend({ usage: reported, modelId: 'constructor' }, options)).toMatchObject({
      reason: budget.name,
      detail: expect.stringContaining('cannot be measured'),
      effects: 0,
    });
  });
});

describe('wrapUp', () => {
  const answerWhenTold = (answer) => {
    const step = endless('work', { usage });
    return (request) => (request.toolChoice === 'none' ? answer : step());
  };
  const options = () => ({ tools: { work: spyTool() }, stopWhen: [maxIterations(2)], wrapUp: true });

  test('makes one last call that keeps the prefix and forbids tools', async () => {
    const { loop, model } = agent(answerWhenTold('So far: half'), options());
    const result = await loop.run('go', { sessionId: 's' });
    expect(result).toMatchObject({ status: 'stopped', reason: 'max_iterations', output: 'So far: half' });
    const [, before, last] = model.requests;
    expect([last.tools, last.messages.slice(0, 3)]).toEqual([before.tools, before.messages]);
    expect(await loop.resume('s')).toEqual(result);
  });

  test.for([{ call: 'work' }, httpError(400), { text: '' }])(
    'keeps its reason and runs no tool when that call gives %o',
    async (answer) => {
      const given = options();
      const { loop, model } = agent(answerWhenTold(answer), given);
      expect(await loop.run('go')).toMatchObject({ reason: 'max_iterations', output: '' });
      expect([model.requests.length, given.tools.work.calls.length]).toEqual([3, 2]);
    },
  );

  test('does not spend past a budget, unless it is named', async () => {
    const run = (wrapUp) =>
      agent(answerWhenTold('bye'), { ...options(), stopWhen: [maxTokens(200)], wrapUp }).loop.run('go');
    expect((await run(true)).output).toBe('');
    const named = await run({ on: ['max_tokens'], message: 'Finish.' });
    expect([named.output, statuses(named), userTexts(named)]).toEqual(['bye', ['ok', 'skipped'], ['go', 'Finish.']]);
  });

  test('refuses the name of a condition that the loop lacks', () => {
    const naming = (name) => () => agent([], { wrapUp: { on: ['stuck', 'parent_limit', name] } });
    expect(naming('maxIterations')).toThrow(/wrapUp.on: there is no condition "maxIterations" .*max_iterations/);
    expect(naming('max_iterations')).not.toThrow();
    expect(naming('max_cost')).not.toThrow();
  });

  test('asks once across a crash', async () => {
    const store = new MemoryCheckpointStore();
    await agent(answerWhenTold('lost'), { ...options(), store: dyingBefore((e) => e.type === 'end', store) }).loop.run(
      'go',
      { sessionId: 's' },
    );
    const result = await agent(answerWhenTold('found'), { ...options(), store }).loop.resume('s');
    expect([result.output, userTexts(result).length]).toEqual(['found', 2]);
  });
});

describe('verify', () => {
  test.for([() => 'The tests fail', () => Promise.reject(new Error('The tests fail'))])(
    'sends its feedback to the model, and the loop goes on: case %#',
    async (reject) => {
      const verify = (output) => output === 'really done' || reject();
      const result = await agent(['done', 'really done'], { verify }).loop.run('go');
      expect([result.output, userTexts(result)]).toEqual([
        'really done',
        ['go', expect.stringContaining('The tests fail')],
      ]);
    },
  );

  test('is bounded by the limits', async () => {
    expect((await agent(() => 'done', { verify: () => false }).loop.run('go')).reason).toBe('max_iterations');
  });

  test('runs again after a crash, and the model does not', async () => {
    const store = new MemoryCheckpointStore();
    await agent(['done'], { verify: () => true, store: dyingBefore((e) => e.type === 'end', store) }).loop.run('go', {
      sessionId: 's',
    });
    const seen = [];
    expect((await agent([], { verify: (output) => seen.push(output) > 0, store }).loop.resume('s')).output).toBe(
      'done',
    );
    expect(seen).toEqual(['done']);
  });
});

describe('output', () => {
  const output = z.object({ when: z.iso.date().transform((text) => new Date(text)) });

  test('is shown to the model, corrected, and parsed again for a recorded result', async () => {
    const { loop, model } = agent(['Friday', '{"when":5}', '```json\n{"when":"2030-01-04"}\n```'], { output });
    const result = await loop.run('when?', { sessionId: 's' });
    expect(result.output).toEqual({ when: new Date('2030-01-04') });
    expect(model.requests[0].system).toContain('"when"');
    expect(userTexts(result)[2]).toContain('when: ');
    expect((await loop.resume('s')).output).toEqual(result.output);
  });

  test.for([0, 2])('fails after %i corrections', async (maxCorrections) => {
    const { loop, model } = agent(() => 'Friday', { output, maxCorrections });
    expect(await loop.run('when?')).toMatchObject({ status: 'failed', reason: 'invalid_output' });
    expect(model.requests).toHaveLength(maxCorrections + 1);
  });
});

describe('a loop as a tool', () => {
  const delegate = { call: 'helper', input: { task: 'look it up' }, usage };

  test('gets the task and the context, and its usage counts', async () => {
    const work = tool({ execute: (_, { context }) => context });
    const store = new MemoryCheckpointStore();
    const inner = agent([{ call: 'work', usage }, ({ messages }) => ({ text: messages[2].output, usage })], {
      tools: { work },
      store,
    }).loop;
    const { loop } = agent([delegate, { text: 'done', usage }], { tools: { helper: inner.asTool() } });
    const result = await loop.run('go', { sessionId: 's', context: 'ctx' });
    expect([results(result)[0].output, result.usage.totalTokens]).toEqual(['ctx', 400]);
    expect((await loop.sessions.read('s')).usage).toEqual(result.usage);
    expect(await store.list()[Symbol.asyncIterator]().next()).toMatchObject({ done: true });
  });

  test('stops at the outer budget, two loops down', async () => {
    const innermost = agent(endless('work', { usage }), { tools: { work: spyTool() }, wrapUp: true }).loop;
    const inner = agent([delegate], { tools: { helper: innermost.asTool() } }).loop;
    const result = await agent([delegate], { tools: { helper: inner.asTool() }, stopWhen: [maxTokens(350)] }).loop.run(
      'go',
    );
    expect([result.reason, result.usage.totalTokens, statuses(result)]).toEqual(['max_tokens', 400, ['unknown']]);
  });

  test('ends at the outer deadline', async () => {
    const ended = deferred();
    const inner = agent([never]).loop;
    inner.on('end', ({ result }) => ended.resolve(result.status));
    const result = await agent([delegate], { tools: { helper: inner.asTool() }, stopWhen: [timeoutMs(300)] }).loop.run(
      'go',
    );
    expect([result.reason, statuses(result), await ended]).toEqual(['timeout', ['unknown'], 'stopped']);
  });

  test('says why it did not finish, and is not retried', async () => {
    const inner = agent([], { stopWhen: [stopCondition('closed', () => 'Not today')] });
    const result = await agent([delegate, 'done'], {
      tools: { helper: inner.loop.asTool({ idempotent: true }) },
    }).loop.run('go');
    expect(results(result)[0].output).toMatch(/closed.*Not today/);
    expect(inner.events.filter(({ type }) => type === 'start')).toHaveLength(1);
  });

  test('that ends early after a side effect is unknown, and is not blindly run again', async () => {
    const pay = spyTool();
    const inner = agent(() => ({ call: 'pay' }), { tools: { pay }, stopWhen: [maxIterations(1)] }).loop;
    const result = await agent([delegate, delegate, 'done'], { tools: { helper: inner.asTool() } }).loop.run('go');
    expect([statuses(result), pay.calls.length]).toEqual([['unknown', 'denied'], 1]);
  });

  test('is priced by the outer loop if it has no prices', async () => {
    const inner = agent([{ text: 'found', usage, modelId: 'large' }]).loop;
    const options = { tools: { helper: inner.asTool() }, prices: { large: { input: 1e4, output: 1e4 } } };
    expect((await agent([delegate, 'done'], options).loop.run('go')).usage.costUsd).toBe(1);
  });
});
