// What the packages beyond Anthropic's and OpenAI's report, and how the adapter reads it.
import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createGroq } from '@ai-sdk/groq';
import { createXai } from '@ai-sdk/xai';
import { createOpenRouter } from '@openrouter/ai-sdk-provider';
import { ExecutionLoop, maxIterations, RetryPolicy, tool } from 'loopwright';
import { aiSdkModel, sourcesOf } from 'loopwright/ai-sdk';
import { describe, expect, test } from 'vitest';
import { sse } from '../../test/support/mock-provider.js';
import { chat, converse, gemini, responses, said, wire } from '../../test/support/wire.js';

const CLAUDE = 'us.anthropic.claude-sonnet-4-5-20250929-v1:0';
const tools = { look: tool({ execute: () => 'the code is 4711' }) };
const retry = { model: new RetryPolicy({ minDelayMs: 0 }) };

async function run(create, id, replies, { settings, ...options } = {}) {
  const { sent, options: connection } = wire(replies);
  const model = aiSdkModel(create(connection)(id), { stream: false, ...settings });
  return { sent, result: await new ExecutionLoop({ model, tools, retry, ...options }).run('Go') };
}

describe('Bedrock', () => {
  const script = [
    converse([{ toolUse: { toolUseId: 't', name: 'look', input: {} } }], 'tool_use'),
    converse([{ text: 'Done' }]),
  ];
  const points = (body) => JSON.stringify(body).match(/"cachePoint":\{.*?\}/g) ?? [];

  test.for([
    [CLAUDE, {}, Array(3).fill('"cachePoint":{"type":"default"}')],
    [CLAUDE, { cache: '1h' }, Array(3).fill('"cachePoint":{"type":"default","ttl":"1h"}')],
    [CLAUDE, { cache: false }, []],
    ['anthropic.claude-3-haiku-20240307-v1:0', {}, []],
    ['us.amazon.nova-pro-v1:0', { cache: '1h' }, ['"cachePoint":{"type":"default"}']],
  ])('sets cache points for %s with %j', async ([id, settings, expected]) => {
    const { sent } = await run(createAmazonBedrock, id, script, { settings, system: 'Be brief.' });
    expect(points(sent[1])).toEqual(expected);
  });

  test('prices the tokens that it cached for an hour', async () => {
    const usage = {
      inputTokens: 0,
      outputTokens: 0,
      cacheWriteInputTokens: 1e6,
      cacheDetails: [{ ttl: '1h', inputTokens: 1e6 }],
    };
    const replies = [converse([{ text: 'Done' }], 'end_turn', usage)];
    expect(
      (await run(createAmazonBedrock, CLAUDE, replies, { prices: { input: 3, output: 15 } })).result.usage.costUsd,
    ).toBe(6);
  });

  test('is shown the run’s results in a wrap-up, and no tool to call', async () => {
    const { sent } = await run(createAmazonBedrock, CLAUDE, script, { wrapUp: true, stopWhen: [maxIterations(1)] });
    expect(JSON.stringify(sent[1].messages)).toContain('4711');
    expect(sent[1].toolConfig).toBeUndefined();
  });

  test('a reply that filled the context window was cut off, and is not sent for again', async () => {
    const replies = [converse([{ text: 'Half' }], 'model_context_window_exceeded'), script[1]];
    const { result } = await run(createAmazonBedrock, CLAUDE, replies);
    expect(result).toMatchObject({ output: 'Done', iterations: 2 });
  });
});

describe('Gemini', () => {
  test.for(['SAFETY', 'MODEL_ARMOR', 'IMAGE_PROHIBITED_CONTENT', 'IMAGE_RECITATION', 'LANGUAGE', 'ESCALATION'])(
    '%s is a refusal, and is counted',
    async (reason) => {
      const { result } = await run(createGoogleGenerativeAI, 'gemini-2.5-pro', [gemini([], reason)]);
      expect(result).toMatchObject({ reason: 'refused', usage: { inputTokens: 10 } });
    },
  );

  test('a malformed call is tried again, and is counted', async () => {
    const replies = [gemini([], 'MALFORMED_FUNCTION_CALL'), gemini([{ text: 'Done' }])];
    const { result } = await run(createGoogleGenerativeAI, 'gemini-2.5-pro', replies);
    expect(result).toMatchObject({ output: 'Done', usage: { inputTokens: 20 } });
  });

  test.for([false, true])('a grounded answer keeps its sources, with stream: %s', async (stream) => {
    const groundingChunks = [{ web: { uri: 'https://example.com/weather', title: 'Weather' } }];
    const reply = gemini([{ text: 'Sunny' }], 'STOP', { groundingMetadata: { groundingChunks } });
    const replies = [stream ? new Response(sse([reply])) : reply];
    const { result } = await run(createGoogleGenerativeAI, 'gemini-2.5-pro', replies, { settings: { stream } });
    expect(sourcesOf(result.messages[1].content)).toMatchObject([{ url: 'https://example.com/weather' }]);
  });
});

test('Groq’s refusal of the model’s own call does not end the run', async () => {
  const error = { message: 'The arguments do not fit', type: 'invalid_request_error', code: 'tool_use_failed' };
  const { result } = await run(createGroq, 'm', [Response.json({ error }, { status: 400 }), chat({ content: 'Done' })]);
  expect(result.output).toBe('Done');
});

test.for([
  ['OpenRouter', createOpenRouter, chat({ content: 'Done' }, 'stop', { cost: 0.25 })],
  ['xAI', createXai, responses([said('Done')], { cost_in_usd_ticks: 2.5e9 })],
])('the cost that %s reports needs no price', async ([, create, reply]) => {
  expect((await run(create, 'a/b', [reply])).result.usage).toMatchObject({ costUsd: 0.25, unpricedReplies: 0 });
});
