import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { ExecutionLoop, fallback, RetryPolicy } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { genaiPrices } from 'loopwright/prices';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { chat, claude, text, wire } from '../support/wire.js';
import { setUp } from './set-up.js';

const PRICE = { input: 3, output: 15 };

async function usageOf(usage, prices, settings) {
  const { options } = wire([claude([text('Done')], 'end_turn', { usage })]);
  const model = aiSdkModel(createAnthropic(options)('claude-sonnet-4-5'), { stream: false, ...settings });
  return (await new ExecutionLoop({ model, prices }).run('Go')).usage;
}

const pass = (type, more) => ({ type, input_tokens: 100, output_tokens: 10, ...more });
const withPasses = (...iterations) => ({ input_tokens: 100, output_tokens: 10, iterations });
const written = (more) => ({ input_tokens: 0, output_tokens: 0, cache_creation_input_tokens: 100_000, ...more });

test('a compaction on the server is counted with its cache', async () => {
  const usage = await usageOf(withPasses(pass('compaction', { cache_creation_input_tokens: 50_000 }), pass('message')));
  expect(usage).toMatchObject({ inputTokens: 50_200, cacheWriteTokens: 50_000, outputTokens: 20 });
});

test('an advisor is counted at its own price, and without one the reply is unpriced', async () => {
  const advised = withPasses(pass('advisor_message', { model: 'opus', input_tokens: 3000 }), pass('message'));
  const usage = await usageOf(advised, { 'claude-sonnet-4-5': PRICE, opus: { input: 5, output: 25 } });
  expect(usage).toMatchObject({ inputTokens: 3100, outputTokens: 20 });
  expect(usage.costUsd).toBeCloseTo((450 + 15_250) / 1e6, 10);
  expect(await usageOf(advised, { 'claude-sonnet-4-5': PRICE })).toMatchObject({ unpricedReplies: 1 });
});

test.for([
  ['five minutes', written(), {}, 0.375],
  ['an hour', written(), { cache: '1h' }, 0.6],
  [
    'an hour, set by the host',
    written(),
    { providerOptions: { anthropic: { cacheControl: { type: 'ephemeral', ttl: '1h' } } } },
    0.6,
  ],
  [
    'both, as the server says',
    written({ cache_creation: { ephemeral_1h_input_tokens: 20_000 } }),
    { cache: '1h' },
    0.42,
  ],
])('a cache write for %s has its own price', async ([, usage, settings, usd]) => {
  for (const prices of [PRICE, { ...PRICE, cacheWrite: 3.75 }, genaiPrices()]) {
    expect((await usageOf(usage, prices, settings)).costUsd).toBeCloseTo(usd, 10);
  }
});

test('the provider’s searches are billed', async () => {
  const usage = { input_tokens: 0, output_tokens: 0, server_tool_use: { web_search_requests: 3 } };
  expect((await usageOf(usage, genaiPrices())).costUsd).toBeCloseTo(0.03, 10);
});

test.for([
  [{ cost: 0.25 }, 0.25],
  [{ cost: 0 }, 0],
  [{ cost: 0.25, cost_details: { upstream_inference_cost: 0.25 } }, 0.25],
  [{ cost: 0.25, is_byok: true, cost_details: { upstream_inference_cost: 5 } }, 5.25],
  [{ cost_in_usd_ticks: 2.5e9 }, 0.25],
])('a reported cost comes before a price: %j', async ([usage, costUsd]) => {
  const { options } = wire([chat({ content: 'Done' }, 'stop', usage)]);
  const model = aiSdkModel(createOpenAICompatible({ ...options, name: 'router' })('m'), { stream: false });
  expect((await new ExecutionLoop({ model, prices: PRICE }).run('Go')).usage).toMatchObject({ costUsd });
});

const usage = { input: 1000, output: 7 };
const overloaded = { error: { type: 'overloaded_error', message: 'Overloaded' } };

test.for([
  ['anthropic', 'carries an error', { breakOff: overloaded }],
  ['anthropic', 'is reset', { breakOff: 'reset' }],
  ['anthropic', 'ends early', { breakOff: 'end' }],
  ['anthropic', 'stalls', { breakOff: 'stall' }],
  ['chat', 'ends for an unknown reason', { finish: 'insufficient_system_resource' }],
])('a stream from %s that %s is counted', async ([provider, , fault]) => {
  const options = { prices: PRICE, ...(fault.breakOff === 'stall' && { idleTimeoutMs: 1000 }) };
  const { loop } = await setUp(
    provider,
    [
      { text: 'Half', usage, ...fault },
      { text: 'Whole', usage },
    ],
    options,
  );
  const result = await loop.run('Go');
  expect(result.usage).toMatchObject({ inputTokens: 2000, outputTokens: 14 });
  expect(result.usage.costUsd).toBeCloseTo(0.00621, 10);
});

test('so is one that the run’s interruption ends', async () => {
  const { loop } = await setUp('anthropic', [{ text: 'Half', usage, breakOff: 'stall' }]);
  const controller = new AbortController();
  loop.on('delta', () => controller.abort());
  const result = await loop.run('Go', { signal: controller.signal });
  expect(result).toMatchObject({ reason: 'user_interrupted', usage: { inputTokens: 1000 } });
});

test('when both sides of a fallback fail, each attempt is counted once', async () => {
  const { model } = await setUp('anthropic', [
    { text: 'Half', usage, breakOff: overloaded },
    { text: 'Whole', usage },
  ]);
  const refusal = Object.assign(new Error('No such model'), {
    status: 404,
    usage: { inputTokens: 1, outputTokens: 0 },
  });
  const retry = { model: new RetryPolicy({ minDelayMs: 0 }) };
  const result = await new ExecutionLoop({ model: fallback(model, scriptedModel([refusal])), retry }).run('Go');
  expect(result).toMatchObject({ output: 'Whole', usage: { inputTokens: 2001 } });
});
