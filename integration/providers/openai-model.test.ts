import { ExecutionLoop, RetryPolicy, tool } from 'loopwright';
import OpenAI from 'openai';
import { expect, test, vi } from 'vitest';
import { openAiModel } from '../../examples/openai-model.js';
import { mockProvider } from '../../test/support/mock-provider.js';

const LOOK = { calls: ['Oslo', 'Rome'].map((city) => ({ id: city, name: 'look', input: { city } })) };

async function setUp(script, options = {}) {
  const { baseURL, requests } = await mockProvider(script);
  const execute = vi.fn(({ city }) => ({ city, sky: 'clear' }));
  const loop = new ExecutionLoop({
    model: openAiModel(new OpenAI({ baseURL, apiKey: 'test-key' }), 'gpt-4o'),
    tools: { look: tool({ description: 'Look', input: { type: 'object' }, execute }) },
    retry: { model: new RetryPolicy({ minDelayMs: 0 }) },
    ...options,
  });
  return { loop, requests, execute };
}

test('it runs parallel calls, streams its answer and is priced', async () => {
  const { loop, requests } = await setUp([{ ...LOOK, usage: { input: 1000, cached: 400, output: 100 } }, 'Clear'], {
    system: 'Be brief.',
    prices: { 'gpt-4o': { input: 2, cachedInput: 1, output: 10 } },
  });
  const deltas = [];
  loop.on('delta', ({ text }) => deltas.push(text));
  const { output, usage } = await loop.run('Weather?');
  expect([output, deltas]).toEqual(['Clear', ['Cl', 'ear']]);
  expect(usage.costUsd).toBeCloseTo((610 * 2 + 400 + 105 * 10) / 1e6, 10);
  expect(requests[1].body.messages).toMatchObject([
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: [{ text: 'Weather?' }] },
    { role: 'assistant', tool_calls: [{ id: 'Oslo', function: { arguments: '{"city":"Oslo"}' } }, { id: 'Rome' }] },
    { role: 'tool', tool_call_id: 'Oslo', content: '{"city":"Oslo","sky":"clear"}' },
    { role: 'tool', tool_call_id: 'Rome' },
  ]);
});

test('it sends a user’s image', async () => {
  const { loop, requests } = await setUp(['A dot']);
  await loop.run([{ type: 'file', mediaType: 'image/png', data: 'AA==' }]);
  expect(requests[0].body.messages[0].content).toEqual([
    { type: 'image_url', image_url: { url: 'data:image/png;base64,AA==' } },
  ]);
});

test.for([{ breakOff: 'end' }, { breakOff: 'reset' }, { breakOff: 'stall' }, { finish: 'length' }])(
  'no call runs after %j',
  async (fault) => {
    const { loop, execute } = await setUp(
      [{ ...LOOK, ...fault }, 'Again'],
      fault.breakOff === 'stall' ? { idleTimeoutMs: 1000 } : {},
    );
    expect(await loop.run('Go')).toMatchObject({ output: 'Again' });
    expect(execute).not.toHaveBeenCalled();
  },
);

test.for([
  [{ status: 500 }, 'model_error', 3],
  [{ status: 429, body: { error: { code: 'insufficient_quota' } } }, 'quota', 1],
  [{ status: 429, headers: { 'retry-after': '3600' } }, 'rate_limited', 1],
  [{ finish: 'content_filter' }, 'refused', 1],
])('%j ends as %s after %i requests, with a client that would retry', async ([response, reason, count]) => {
  const { loop, requests } = await setUp(() => response);
  expect(await loop.run('Go')).toMatchObject({ reason });
  expect(requests).toHaveLength(count);
});

test.for([
  [{ type: 'object', properties: { n: { type: 'number' } } }, { n: 1 }, true],
  [{ type: 'array', items: { type: 'number' } }, [1], false],
])('the output schema %j is a response format only if it is an object’s', async ([output, answer, isSent]) => {
  const { loop, requests } = await setUp([JSON.stringify(answer)], { output });
  expect((await loop.run('Go')).output).toEqual(answer);
  expect(requests[0].body.response_format?.json_schema.schema).toEqual(isSent ? output : undefined);
});
