import { ExecutionLoop, maxCost } from 'loopwright';
import { contextWindow, genaiPrices } from 'loopwright/prices';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';

const MILLION = { inputTokens: 1e6, outputTokens: 0 };

async function usageOf(prices, modelId = 'm', usage = MILLION) {
  const model = scriptedModel([{ text: 'Done', usage, modelId }]);
  const result = await new ExecutionLoop({ model, prices }).run('Go');
  expect(result.output).toBe('Done');
  return result.usage;
}

describe('a prices function', () => {
  test('gives a price or a cost, by the model and its usage', async () => {
    expect(await usageOf((id) => ({ input: id.length, output: 0 }), 'four')).toMatchObject({ costUsd: 4 });
    expect(await usageOf((_id, { inputTokens }) => inputTokens / 1e5)).toMatchObject({ costUsd: 10 });
  });

  test.for([
    () => undefined,
    () => null,
    () => -1,
    () => NaN,
    () => ({ input: 1 }),
    async () => 1,
    () => JSON.parse(''),
  ])('leaves the reply unpriced when it is %s', async (prices) =>
    expect(await usageOf(prices)).toMatchObject({ costUsd: 0, unpricedReplies: 1 }),
  );

  test('drives a budget', async () => {
    const model = scriptedModel(() => ({ text: 'More', finish: 'continue', usage: MILLION }));
    const loop = new ExecutionLoop({ model, prices: () => 1, stopWhen: [maxCost(3)] });
    expect(await loop.run('Go')).toMatchObject({ reason: 'max_cost', usage: { costUsd: 3 } });
  });
});

describe('genaiPrices', () => {
  const costOf = async (modelId, usage, options) => (await usageOf(genaiPrices(options), modelId, usage)).costUsd;
  const short = { inputTokens: 100_000, outputTokens: 0 };

  test('knows the tiers for long prompts', async () => {
    expect(await costOf('gemini-2.5-pro', short)).toBeCloseTo(0.125, 10);
    expect(await costOf('gemini-2.5-pro', MILLION)).toBeCloseTo(2.5, 10);
  });

  test.for([
    ['openai.responses', 'gpt-5', 0.125],
    ['amazon-bedrock', 'us.anthropic.claude-sonnet-4-5-20250929-v1:0', 0.33],
    ['groq.chat', 'llama-3.3-70b-versatile', 0.059],
    ['xai.responses', 'grok-4', 0.3],
  ])('takes the list of %s for %s', async ([provider, modelId, usd]) => {
    expect(await costOf(modelId, { ...short, provider })).toBeCloseTo(usd, 10);
  });

  test('does not guess for a server that it does not know, unless it is told whose list to use', async () => {
    const proxied = { ...short, provider: 'proxy.chat' };
    expect(await usageOf(genaiPrices(), 'gpt-5', proxied)).toMatchObject({ unpricedReplies: 1 });
    expect(await costOf('gpt-5', proxied, { provider: 'openai' })).toBeCloseTo(0.125, 10);
    expect(() => genaiPrices({ provider: '' })).toThrow('provider');
  });

  test('comes with context windows', () => {
    expect(['gpt-5', 'no-such-model'].map((id) => contextWindow(id))).toEqual([400_000, undefined]);
  });
});
