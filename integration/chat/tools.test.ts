import * as seven from 'ai';
import { ExecutionLoop, MemoryCheckpointStore } from 'loopwright';
import { fromAiSdkTools } from 'loopwright/ai-sdk';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import * as z3 from 'zod/v3';
import { MAJORS } from './support.js';

const inputSchema = z.object({ n: z.int().default(1) });

async function call(given, input, context) {
  const model = scriptedModel([{ call: 'it', input }, 'Done']);
  const loop = new ExecutionLoop({ model, tools: fromAiSdkTools({ it: given }) });
  const progress = [];
  loop.on('progress', ({ value }) => progress.push(value));
  const result = await loop.run('Go', { sessionId: 's', context });
  return { ...result.messages[2], result, progress, loop, spec: model.requests[0].tools[0] };
}

describe.for(MAJORS)('AI SDK $major', ({ ai }) => {
  const json = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] };
  const validate = async (value) =>
    Number.isInteger(value.n) ? { success: true, value } : { success: false, error: new Error('No') };

  test.for(
    Object.entries({
      zod: inputSchema,
      zodSchema: ai.zodSchema(inputSchema),
      'zodSchema of zod 3': ai.zodSchema(z3.object({ n: z3.number().int() })),
      jsonSchema: ai.jsonSchema(json),
      'jsonSchema with validate': ai.jsonSchema(json, { validate }),
      lazy: () => ai.jsonSchema(json),
    }),
  )('%s describes and validates', async ([, inputSchema]) => {
    const given = ai.tool({ description: 'Doubles', inputSchema, execute: ({ n }) => n * 2 });
    const spec = { description: 'Doubles', inputSchema: { properties: { n: { type: 'integer' } } } };
    expect(await call(given, { n: 2 })).toMatchObject({ status: 'ok', output: 4, spec });
    expect(await call(given, { n: 'x' })).toMatchObject({
      status: 'error',
      output: expect.stringContaining('Invalid'),
    });
  });

  test('execute gets the parsed input, its id, the signal and the context', async () => {
    const execute = vi.fn((_, options) => Object.keys({ ...options }).length);
    const { callId, status } = await call(ai.dynamicTool({ inputSchema, execute }), {}, { user: 1 });
    const options = { toolCallId: callId, context: { user: 1 }, experimental_context: { user: 1 } };
    expect(execute.mock.calls).toMatchObject([[{ n: 1 }, { ...options, abortSignal: expect.any(AbortSignal) }]]);
    expect(status).toBe('ok');
  });

  test('needsApproval pauses the run, and sees the messages before the call', async () => {
    const needsApproval = vi.fn(async ({ n }, { messages }) => n > messages.length);
    const given = ai.tool({ inputSchema, needsApproval, execute: () => 'ran' });
    expect((await call(given, { n: 1 })).output).toBe('ran');
    const { result, loop, callId } = await call(given, { n: 2 });
    expect(result.reason).toBe('approval');
    expect((await loop.resume('s', { approvals: { [callId]: true } })).messages[2].output).toBe('ran');
    expect((await call(ai.tool({ inputSchema }), {})).result.reason).toBe('waiting');
  });

  test('any async iterable gives progress, and toModelOutput gets its last value', async () => {
    const given = ai.tool({
      inputSchema,
      execute: () => ReadableStream.from(['half', 'all']),
      toModelOutput: ({ input, output }) => ({
        type: 'content',
        value: [
          { type: 'text', text: `${output} of ${input.n}` },
          { type: 'image-data', mediaType: 'image/png', data: 'AAAA' },
        ],
      }),
    });
    const files = [{ mediaType: 'image/png', data: 'AAAA' }];
    expect(await call(given, {})).toMatchObject({ output: 'all of 1', files, progress: ['half', 'all'] });
  });

  test.for([
    [() => ({ type: 'error-text', value: 'Sold out' }), 'it failed: Sold out'],
    [() => ({ type: 'content', value: [{ type: 'image-url', url: 'https://example.com/a' }] }), 'It ran, so do not'],
  ])('an error of toModelOutput is an error, %#', async ([toModelOutput, text]) => {
    const { status, output } = await call(ai.tool({ inputSchema, execute: () => 'RAW', toModelOutput }), {});
    expect([status, output]).toEqual(['error', expect.stringContaining(text)]);
  });
});

test.for([
  ['safe', 2, 'ok'],
  ['never', 1, 'unknown'],
  [undefined, 1, 'unknown'],
])('with replay %s, a call whose process was lost runs %i times', async ([replay, runs, status]) => {
  const execute = vi.fn(() => 'ran').mockImplementationOnce(() => new Promise(() => {}));
  const tools = fromAiSdkTools({ it: seven.tool({ inputSchema, replay, execute }) });
  const options = { model: scriptedModel([{ call: 'it' }, 'Done']), tools, store: new MemoryCheckpointStore() };
  const first = new ExecutionLoop(options).run('Go', { sessionId: 's' });
  await expect.poll(() => execute.mock.calls).toHaveLength(1);
  const { messages } = await new ExecutionLoop(options).resume('s', { takeOver: true });
  await first;
  expect([execute.mock.calls.length, messages[2].status]).toEqual([runs, status]);
});

test('a context is checked by contextSchema, and a tool is given the history and the id of its call', async () => {
  const given = seven.tool({
    inputSchema,
    contextSchema: z.object({ key: z.string() }),
    execute: (_, { context }) => context,
  });
  expect((await call(given, {}, { key: 'k', other: 1 })).output).toEqual({ key: 'k' });
  expect((await call(given, {}, {})).output).toContain('contextSchema: key');
  const reads = seven.tool({ inputSchema, execute: (_, { messages }) => messages.length });
  expect((await call(reads, {})).output).toBe(1);
  const needsApproval = vi.fn((_, { toolCallId }) => toolCallId === undefined);
  expect((await call(seven.tool({ inputSchema, needsApproval, execute: () => 'Ran' }), {})).output).toBe('Ran');
  expect(needsApproval).toHaveBeenCalledOnce();
});

test.for([
  [{ type: 'provider', id: 'openai.web_search', inputSchema, isProviderExecuted: true }, 'providerTools'],
  [{ inputSchema, description: () => 'Varies' }, 'description'],
  [{ inputSchema, toModelOutput() {} }, 'afterCall'],
  [{ inputSchema: seven.jsonSchema(Promise.resolve({})) }, 'promise'],
  [{ inputSchema: z3.object({}) }, 'zod'],
  [{ parameters: inputSchema }, 'inputSchema'],
])('a tool that cannot be converted is refused, %#', ([it, cause]) => {
  expect(() => fromAiSdkTools({ it })).toThrow(new RegExp(`^fromAiSdkTools: it.*${cause}`));
});
