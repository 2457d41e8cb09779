import fc from 'fast-check';
import { driveLoop, ExecutionLoop, MemoryCheckpointStore, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { LOOK, setUp } from '../ai-sdk/set-up.js';

describe('arguments', () => {
  /** What the tool is given, or else what the model is told. */
  async function received(schema, input) {
    const given = [];
    const tools = { save: tool({ input: schema, execute: (value) => given.push(value) }) };
    const model = scriptedModel([{ call: 'save', input }, 'Saved']);
    const { messages } = await new ExecutionLoop({ model, tools }).run('Go');
    return given[0] ?? messages[2].output;
  }
  const Tree = z.object({
    size: z.int(),
    get children() {
      return z.array(Tree).optional();
    },
  });
  const Shape = z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('label'), value: z.string() }),
    z.object({ kind: z.literal('count'), value: z.number() }),
  ]);

  test.for([
    [z.array(z.string()), '["a","1"]', ['a', '1']],
    [z.number(), '5', 5],
    [z.boolean(), 'false', false],
    [z.literal([1, 2]), '2', 2],
    [z.int().nullable(), 'null', null],
    [z.string().optional(), null, undefined],
    [z.string().default('x'), null, 'x'],
    [z.tuple([z.string(), z.number()]), ['1', '2'], ['1', 2]],
    [z.record(z.string(), z.number()), { a: '1' }, { a: 1 }],
    [Tree, '{"size":"1","children":[{"size":2,"children":null}]}', { size: 1, children: [{ size: 2 }] }],
    [Shape, { kind: 'count', value: '3' }, { kind: 'count', value: 3 }],
    [z.number().refine(async (n) => n > 1), '5', 5],
  ])('that fail are read plainly, and their valid neighbours are not: case %#', async ([value, sent, expected]) => {
    const schema = z.object({ value, note: z.string(), owner: z.string().nullish(), any: z.unknown() });
    const valid = { note: '["kept"]', owner: null, any: '1' };
    expect(await received(schema, { value: sent, ...valid })).toEqual({ value: expected, ...valid });
  });

  test('are read plainly against a JSON Schema or a union, and when they are encoded twice', async () => {
    expect(await received({ type: 'object', properties: { n: { type: 'integer' } } }, { n: '1' })).toEqual({ n: 1 });
    expect(await received(Shape, { kind: 'count', value: '3' })).toEqual({ kind: 'count', value: 3 });
    expect(await received(z.object({ n: z.int() }), JSON.stringify('{"n":1}'))).toEqual({ n: 1 });
  });

  test.for([
    [z.string(), null],
    [z.string(), 5],
    [z.int(), '1.5'],
    [z.number(), '12345678901234567890'],
    [z.number().max(1), '5'],
    [z.array(z.string()), 'a,b'],
  ])('are refused when no plain reading fits: case %#', async ([value, sent]) => {
    expect(await received(z.object({ value }), { value: sent })).toContain('Invalid arguments');
  });

  test('that are valid are never changed', async () => {
    const schema = z.object({ value: z.union([z.string(), z.array(z.unknown()), z.null()]).optional() });
    const value = fc.oneof(fc.json(), fc.constant(null), fc.array(fc.json()));
    const property = fc.asyncProperty(value, async (value) => {
      expect(await received(schema, { value })).toEqual({ value });
    });
    await fc.assert(property, { seed: 1 });
  });
});

describe('a reply without a call', () => {
  const tools = { save: tool({ execute: () => 'ok' }) };
  const run = (script, options) => new ExecutionLoop({ model: scriptedModel(script), tools, ...options }).run('Go');

  test.for([
    '<tool_call>\n<function=save>\n<parameter=name>a</parameter>\n</function>\n</tool_call>',
    'I will save it.\n<tool_call>{"name":"save","arguments":{}}</tool_call>',
    '<think>Save it.</think><tool_call>{"name":"save","argum',
    '[TOOL_CALLS]save[ARGS]{}',
    '<|python_tag|>{"name":"save"}',
    '<function_calls><invoke name="save"></invoke></function_calls>',
    '{"name":"save","parameters":{}}',
    '```json\n[{"type":"function","function":{"name":"save","arguments":"{}"}}]\n```',
    { text: 'Saving it first.', finish: 'tool-calls' },
  ])('that was meant as one is no answer: %j', async (attempt) => {
    expect(await run([attempt, { call: 'save' }, 'Saved'])).toMatchObject({ status: 'completed', output: 'Saved' });
    expect(await run(() => attempt)).toMatchObject({ status: 'failed', reason: 'model_error', iterations: 3 });
  });

  test.for([
    'Qwen writes `<tool_call>{"name":"save"}</tool_call>`',
    'Like this:\n```xml\n<tool_call>{"name":"save"}</tool_call>\n```',
    'The <tool_call> tag wraps a call to save, and the server parses it.',
    '{"name":"Ada","arguments":["a"]}',
  ])('that only speaks of calls is an answer: %j', async (answer) => {
    expect((await run([answer])).output).toBe(answer);
  });

  test('is forgiven each time that a proper call follows', async () => {
    const steps = [1, 2, 3].flatMap((n) => ['[TOOL_CALLS]save[ARGS]{}', { call: 'save', input: { n } }]);
    expect((await run([...steps, 'Saved'])).output).toBe('Saved');
  });

  test('is an answer if the agent has no tools, or if it fits the output schema', async () => {
    const answer = '{"name":"save","arguments":{}}';
    expect((await run([answer], { tools: {} })).output).toBe(answer);
    expect((await run([answer], { output: z.object({ name: z.string() }) })).output).toEqual({ name: 'save' });
  });
});

describe('text', () => {
  const answerTo = async (script, options) =>
    (await new ExecutionLoop({ model: scriptedModel(script), ...options }).run('Go')).output;

  test.for([
    ['<think>Count them.</think>\n\nThree', 'Three'],
    ['\n<think>\n\n</think>Three', 'Three'],
    ['Count them.\n</think>\n\nThree', 'Three'],
    ['Qwen writes <think>so</think> first.'],
    ['It ends with\n```\n</think>\n```'],
  ])('%j is the answer, without leading thinking', async ([reply, answer = reply]) => {
    expect(await answerTo([reply])).toBe(answer);
  });

  test('that is only thinking is no answer, and a typed answer may follow thinking', async () => {
    const script = ['<think>Still counting', '<think>{"total":2}</think>\n{"total":3}'];
    expect(await answerTo(script, { output: z.object({ total: z.int() }) })).toEqual({ total: 3 });
  });

  test('thinking goes back to the server as the text that it was', async () => {
    const text = '<think>Look first.</think>\n\nLooking';
    const { loop, requests } = await setUp('compatible', [{ text, ...LOOK }, 'Done']);
    await loop.run('Go');
    expect(requests[1].body.messages[1].content).toBe(text);
    expect(requests[1].body.messages[1]).not.toHaveProperty('reasoning_content');
  });

  test('keeps the space between cited passages, and no blank part', async () => {
    const content = ['It opens at ten.', '\n', '\n', 'Fares rise.'].map((text) => ({ type: 'text', text }));
    const loop = new ExecutionLoop({ model: scriptedModel([{ content, finish: 'stop' }, 'Bye']) });
    expect((await loop.run('Go', { sessionId: 's' })).output).toBe('It opens at ten.\n\nFares rise.');
    expect((await loop.run('Thanks', { sessionId: 's' })).output).toBe('Bye');
  });
});

test.for([
  ['Nothing new.\n`HEARTBEAT_OK`', true],
  ['**`HEARTBEAT_OK`**.', true],
  ['<think>Nothing is left.</think>HEARTBEAT_OK', true],
  ['<think>An open fence:\n```\n</think>\nHEARTBEAT_OK', true],
  ['All tests pass. <promise>COMPLETE</promise> Bye.', true],
  ['<think>I could say\nHEARTBEAT_OK', false],
  ['I do not say `HEARTBEAT_OK` yet', false],
  ['<promise>COMPLETE</promise>\nExcept for the docs.', false],
  ['```\n<promise>COMPLETE</promise>', false],
])('the reply %j holds a stop token: %s', async ([reply, stops]) => {
  const model = scriptedModel([reply, 'HEARTBEAT_OK']);
  const stopTokens = ['HEARTBEAT_OK', '<promise>COMPLETE</promise>'];
  const loop = new ExecutionLoop({ model, store: new MemoryCheckpointStore() });
  const driver = driveLoop(loop, { defaultMessage: 'Go on.', delayMs: 0, stopTokens });
  expect(await driver.run('s')).toMatchObject({ reason: 'stop_token' });
  await driver.close();
  expect(model.requests).toHaveLength(stops ? 1 : 2);
});
