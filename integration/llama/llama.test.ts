// The loop against a real llama-server. Its model has random weights, so this tests the server's side of the protocol
// (streams, usage, the cache, templates, errors) and says nothing of how a trained model behaves.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { ExecutionLoop, maxIterations, RetryPolicy, tool, withFiles } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { afterAll, expect, test } from 'vitest';
import * as z from 'zod';
import { startServer } from './server.js';

const server = await startServer();
afterAll(server.stop);

const session = { sessionId: 's' };
const [END_OF_TEXT, CALL_START] = [2, 3];

/** Fields of a request that make the model say exactly this. */
const says = (text) => ({ grammar: `root ::= ${JSON.stringify(text)}`, tools: undefined, tool_choice: undefined });
/** Has the server build a grammar from the tools' schemas, and keeps the model from padding a call without end. */
const CALLS = {
  tool_choice: 'required',
  parallel_tool_calls: false,
  logit_bias: { [END_OF_TEXT]: 100, [CALL_START]: 50, '}': 20, ']': 20, ',': 20, ' ': -20, '\n': -20, '\t': -20 },
};

/** `steer` gives the fields that decide the reply to each request that the server accepts. */
function setUp(steer, options, settings) {
  const statuses = [];
  const steered = async (url, init) => {
    const accepted = statuses.filter((status) => status === 200).length;
    const response = await fetch(url, {
      ...init,
      body: JSON.stringify({ ...JSON.parse(init.body), ...steer(accepted) }),
    });
    statuses.push(response.status);
    return response;
  };
  const llama = createOpenAICompatible({
    name: 'llama',
    baseURL: `${server.url}/v1`,
    includeUsage: true,
    fetch: steered,
  });
  const model = aiSdkModel(llama('tiny'), { temperature: 0, maxOutputTokens: 200, ...settings });
  const retry = { model: new RetryPolicy({ minDelayMs: 0 }) };
  return { statuses, loop: new ExecutionLoop({ model, retry, ...options }) };
}

test('a reply streams in, with its usage, and the next request is read from the cache', async () => {
  const { loop } = setUp(() => says('Hello there'), { system: 'Be brief. '.repeat(30) });
  const deltas = [];
  loop.on('delta', ({ text }) => deltas.push(text));
  const first = await loop.run('Hi', session);
  expect(first).toMatchObject({ output: 'Hello there', usage: { outputTokens: 12, unmeasuredReplies: 0 } });
  expect(deltas).toEqual([...'Hello there']);
  expect((await loop.run('Again', session)).usage.cachedInputTokens).toBeGreaterThanOrEqual(first.usage.inputTokens);
});

test('the server builds a call from a tool’s schema, tuple and all, and takes its result', async () => {
  const seen = [];
  const input = z.object({ at: z.tuple([z.literal(4), z.literal(4)]), city: z.literal('Oslo') });
  const tools = { look: tool({ input, execute: (given) => seen.push(given) }) };
  const { loop } = setUp((n) => (n === 0 ? CALLS : says('Sunny')), { tools });
  expect(await loop.run('Weather?')).toMatchObject({ status: 'completed', output: 'Sunny' });
  expect(seen).toEqual([{ at: [4, 4], city: 'Oslo' }]);
});

test('a reply that the token limit cuts off is no answer', async () => {
  const { loop } = setUp((n) => says(n === 0 ? 'x'.repeat(99) : 'Short'), {}, { maxOutputTokens: 20 });
  expect(await loop.run('Hi')).toMatchObject({ output: 'Short', iterations: 2 });
});

test('thinking that the server leaves in the text is not part of the answer', async () => {
  const { loop } = setUp(() => says('<think>Count.</think>{"total":3}'), { output: z.object({ total: z.int() }) });
  expect(await loop.run('How many?')).toMatchObject({ output: { total: 3 }, iterations: 1 });
});

test('two user messages in a row pass a template that wants roles to alternate', async () => {
  const { loop, statuses } = setUp((n) => says(n === 0 ? ' ' : 'Hello'));
  expect((await loop.run('Hi')).output).toBe('Hello');
  expect(statuses).toEqual([200, 200]);
});

test('a history that outgrows the window is compacted', async () => {
  const tools = { read: tool({ polling: true, execute: () => 'page '.repeat(60) }) };
  const { loop, statuses } = setUp((n) => (n < 7 ? CALLS : says('Finished')), { tools, stopWhen: [maxIterations(10)] });
  expect(await loop.run('Read the atlas')).toMatchObject({ status: 'completed', output: 'Finished' });
  expect(statuses).toContain(400);
});

test.for([2100, 50_000])(
  'a message of %i characters, too long for the window, does not fail the next',
  async (length) => {
    const { loop } = setUp(() => says('Hello'), { system: 'Be brief. '.repeat(30) });
    expect(await loop.run('x'.repeat(length), session)).toMatchObject({ reason: 'context_overflow' });
    expect(await loop.run('Hi', session)).toMatchObject({ status: 'completed', output: 'Hello' });
  },
);

test.for(['image/png', 'application/pdf'])(
  'a tool’s file of type %s, which the server refuses, is left out',
  async (mediaType) => {
    const tools = { shot: tool({ execute: () => withFiles('Here', [{ mediaType, data: 'AA==' }]) }) };
    const { loop, statuses } = setUp((n) => (n === 0 ? CALLS : says('No picture')), { tools });
    expect(await loop.run('Look')).toMatchObject({ status: 'completed', output: 'No picture' });
    expect(statuses).toHaveLength(3);
  },
);
