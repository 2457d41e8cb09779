import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { ExecutionLoop, tool } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { chat, claude, responses, said, text, wire } from '../support/wire.js';

const ANSWER = '{"city":"Oslo"}';
const city = z.object({ city: z.string().min(2) });
const STRICT = {
  type: 'object',
  properties: { city: { type: 'string' } },
  required: ['city'],
  additionalProperties: false,
};
const tools = { look: tool({ execute: () => 'sunny' }) };
const local = (more) => (options) => createOpenAICompatible({ ...options, name: 'local', ...more });
const APIS = {
  anthropic: [createAnthropic, claude([text(ANSWER)])],
  responses: [createOpenAI, responses([said(ANSWER)])],
  chat: [(options) => createOpenAI(options).chat, chat({ content: ANSWER })],
  local: [local(), chat({ content: ANSWER })],
  declared: [local({ supportsStructuredOutputs: true }), chat({ content: ANSWER })],
};
const formatOf = (body) =>
  body.output_config?.format ?? body.text?.format ?? body.response_format?.json_schema ?? body.response_format;

function setUp(api, id, { settings, replies, ...options } = {}) {
  const [create, reply] = APIS[api];
  const { sent, options: connection } = wire(replies ?? (() => reply));
  const warnings = [];
  const model = aiSdkModel(create(connection)(id), {
    stream: false,
    onWarning: (line) => warnings.push(line),
    ...settings,
  });
  return { sent, warnings, model, loop: new ExecutionLoop({ model, tools, output: city, ...options }) };
}

describe('the output schema as a response format', () => {
  test.for([
    ['anthropic', 'claude-sonnet-4-5', {}, true],
    ['anthropic', 'claude-opus-5', {}, true],
    ['anthropic', 'claude-sonnet-4-20250514', {}, false],
    ['anthropic', 'claude-3-5-haiku-latest', {}, false],
    ['responses', 'gpt-5', {}, true],
    ['responses', 'gpt-5', { settings: { nativeOutput: false } }, false],
    ['chat', 'gpt-4o', {}, true],
    ['chat', 'gpt-4o-2024-05-13', {}, false],
    ['chat', 'gpt-4-turbo', {}, false],
    ['chat', 'qwen3', {}, false],
    ['chat', 'my-deployment', { settings: { nativeOutput: true } }, true],
    ['local', 'qwen3', { tools: {} }, false],
    ['declared', 'qwen3', {}, false],
    ['declared', 'qwen3', { tools: {} }, true],
  ])('%s %s %j: %s', async ([api, id, options, isSent]) => {
    const { loop, sent } = setUp(api, id, options);
    expect((await loop.run('Go')).output).toEqual({ city: 'Oslo' });
    expect(isSent ? formatOf(sent[0]).schema : formatOf(sent[0])).toEqual(isSent ? STRICT : undefined);
    // No package has put a forced tool in the format's place.
    expect(sent[0].tools?.length ?? 0).toBe(options.tools ? 0 : 1);
  });

  const tree = z.object({ children: z.array(z.lazy(() => tree)) });
  const named = city.meta({ id: 'Place' });
  test.for([
    ['a list', z.array(city), false, false],
    ['a union', z.union([city, z.object({ n: z.number() })]), false, false],
    ['a record', z.object({ a: z.record(z.string(), z.number()) }), false, false],
    ['an open object', city.loose(), false, false],
    ['a tuple', z.object({ a: z.tuple([z.string()]) }), false, false],
    ['any value', z.object({ a: z.unknown() }), false, false],
    ['recursion', tree, false, false],
    ['an optional property', city.partial(), false, true],
    ['definitions and unions inside', z.object({ a: named, b: named.nullable(), c: z.literal('c') }), true, true],
  ])('with %s', async ([, output, ...expected]) => {
    const both = [setUp('responses', 'gpt-5', { output }), setUp('anthropic', 'claude-sonnet-4-5', { output })];
    for (const { loop } of both) await loop.run('Go');
    const formats = both.map(({ sent }) => formatOf(sent[0]));
    expect(formats.map(Boolean)).toEqual(expected);
    expect(JSON.stringify(formats)).not.toMatch(/\$ref|const/);
  });

  const refusal = () => Response.json({ error: { message: 'No' } }, { status: 400 });

  test('a server that refuses it is asked without, from then on', async () => {
    const replies = (body) => (body.response_format ? refusal() : chat({ content: ANSWER }));
    const { loop, sent, warnings } = setUp('chat', 'gpt-4o', { replies });
    for (const task of ['One', 'Two']) expect((await loop.run(task)).output).toEqual({ city: 'Oslo' });
    expect(sent.map((body) => 'response_format' in body)).toEqual([true, false, false]);
    expect(warnings).toEqual([expect.stringContaining('refused as a response format')]);
  });

  test('a refusal for another reason does not turn it off', async () => {
    const { loop, sent } = setUp('chat', 'gpt-4o', { replies: [refusal(), refusal(), chat({ content: ANSWER })] });
    expect((await loop.run('One')).reason).toBe('model_error');
    await loop.run('Two');
    expect(sent.map((body) => 'response_format' in body)).toEqual([true, false, true]);
  });
});

test.for([
  ['required', () => 'required'],
  [{ tool: 'sky.look' }, ({ name }) => ({ type: 'function', function: { name } })],
])('the tool choice %j is sent, without a format', async ([toolChoice, expected]) => {
  const { model, sent } = setUp('chat', 'gpt-4o');
  const messages = [{ role: 'user', content: [text('Go')] }];
  const listed = [{ name: 'sky.look', description: '', inputSchema: {} }];
  await model({ messages, tools: listed, toolChoice, output: STRICT }, { signal: new AbortController().signal });
  expect(sent[0].tool_choice).toEqual(expected(sent[0].tools[0].function));
  expect(formatOf(sent[0])).toBeUndefined();
});

test.for([
  [
    'anthropic',
    'claude-sonnet-4-5',
    createAnthropic({ apiKey: 'test-key' }).tools.webSearch_20250305(),
    claude([
      text('Let me search.'),
      { type: 'server_tool_use', id: 's', name: 'web_search', input: { query: 'q' } },
      {
        type: 'web_search_tool_result',
        tool_use_id: 's',
        content: [{ type: 'web_search_result', url: 'https://example.com', title: 'T', encrypted_content: 'e' }],
      },
      text(ANSWER),
    ]),
    [true, true, undefined],
  ],
  [
    'responses',
    'gpt-5',
    createOpenAI({ apiKey: 'test-key' }).tools.webSearch(),
    responses([
      said('Let me search.'),
      { type: 'web_search_call', id: 'ws_1', status: 'completed', action: { type: 'search', query: 'q' } },
      said(ANSWER, 'msg_2'),
    ]),
    [true, true],
  ],
])("on %s, the answer is the text after the provider's own tool", async ([api, id, web_search, reply, marks]) => {
  const { loop, sent } = setUp(api, id, { replies: [reply], settings: { providerTools: { web_search } } });
  const { output, messages } = await loop.run('Go');
  expect(output).toEqual({ city: 'Oslo' });
  expect(messages[1].content.filter(({ type }) => type === 'opaque').map(({ toolUse }) => toolUse)).toEqual(marks);
  expect(Boolean(formatOf(sent[0]))).toBe(api === 'responses');
});
