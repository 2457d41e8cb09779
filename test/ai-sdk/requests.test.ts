import { ExecutionLoop, maxIterations, tool, withFiles } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { FileCheckpointStore } from 'loopwright/node';
import { describe, expect, test } from 'vitest';
import { providers } from '../support/providers.js';
import { tempDir } from '../support/temp-dir.js';
import { LOOK, setUp } from './set-up.js';

const user = (...content) => ({ role: 'user', content });
const text = (text) => ({ type: 'text', text });
const file = (mediaType, content = 'bytes') => ({
  type: 'file',
  mediaType,
  data: Buffer.from(content).toString('base64'),
});
const turn = (id, name, ...parts) => [
  { role: 'assistant', content: [...parts, { type: 'tool-call', id, name, input: {} }] },
  { role: 'tool', callId: id, name, status: 'ok', output: 'sunny' },
];

/** The body that a provider sends for one request. The server refuses it, so that no reply has to be scripted. */
async function bodyOf(provider, request, settings = {}) {
  const { model, requests, warnings } = await setUp(provider, [{ status: 400 }], { settings });
  const call = { signal: new AbortController().signal, onDelta() {} };
  await expect(model({ tools: [], toolChoice: 'auto', ...request }, call)).rejects.toMatchObject({ statusCode: 400 });
  return Object.assign(requests[0].body, { warnings });
}

describe('signed reasoning', () => {
  test.for([true, false])('comes back unchanged after a restart, with stream: %s', async (stream) => {
    const dir = tempDir();
    const script = [{ reasoning: 'Let me look.', signature: 'c2ln', text: 'Looking', ...LOOK }];
    const first = await setUp('anthropic', script, {
      settings: { stream },
      store: new FileCheckpointStore(dir),
      stopWhen: [maxIterations(1)],
    });
    await first.loop.run('Go', { sessionId: 's' });
    const second = await setUp('anthropic', ['Done'], { store: new FileCheckpointStore(dir) });
    await second.loop.run('Go on', { sessionId: 's' });
    expect(second.requests[0].body.messages[1].content).toEqual([
      { type: 'thinking', thinking: 'Let me look.', signature: 'c2ln' },
      { type: 'text', text: 'Looking' },
      { type: 'tool_use', id: 'call_aBcDeFgHiJkL_0_0', name: 'look', input: { city: 'Oslo' } },
    ]);
  });

  test('goes back to Claude only under the system prompt that signed it, when one loop has several', async () => {
    const script = [{ reasoning: 'Hm.', signature: 'c2ln', text: 'One' }, 'Two', 'Three'];
    const { loop, requests } = await setUp('anthropic', script, { system: (name) => `Serve ${name}.` });
    let messages = [];
    for (const context of ['Ann', 'Bob', 'Ann']) ({ messages } = await loop.run('Go', { context, messages }));
    expect(requests.map(({ body }) => JSON.stringify(body).includes('c2ln'))).toEqual([false, false, true]);
  });

  test.for([{ system: 'Be brief.' }, { tools: {} }])('is left out for Claude once the agent has %j', async (change) => {
    const store = new FileCheckpointStore(tempDir());
    const before = await setUp('anthropic', [{ reasoning: 'Hm', signature: 'old', text: 'Hello' }], { store });
    await before.loop.run('Hi', { sessionId: 's' });
    const after = await setUp('anthropic', [{ reasoning: 'So', signature: 'new', ...LOOK }, 'Done'], {
      store,
      ...change,
    });
    await after.loop.run('Go', { sessionId: 's' });
    const blocks = after.requests[1].body.messages.flatMap(({ content }) => content);
    expect(blocks.flatMap((block) => block.signature ?? [])).toEqual(['new']);
    expect(JSON.stringify(blocks)).not.toContain('loopwright');
  });

  const thought = (providerData) => ({ type: 'reasoning', text: 'Hm', providerData });

  test('from before a compaction is left out for Claude', async () => {
    const [early, late] = ['early', 'late'].map((signature) =>
      turn(signature, 'look', thought({ anthropic: { signature } })),
    );
    const { messages } = await bodyOf('anthropic', {
      messages: [user(text('Go')), ...early, ...late],
      compactedCount: 3,
    });
    expect(messages.flatMap(({ content }) => content).flatMap((block) => block.signature ?? [])).toEqual(['late']);
  });

  test('goes to the Responses API whole, also after a compaction, and nothing is stored there', async () => {
    const reasoning = thought({ openai: { itemId: 'rs_1', reasoningEncryptedContent: 'secret' } });
    const request = { messages: [user(text('Go')), ...turn('a', 'look', reasoning)], compactedCount: 3 };
    const body = await bodyOf('responses', request);
    expect(body).toMatchObject({ store: false, include: ['reasoning.encrypted_content'] });
    expect(body.input[1]).toMatchObject({ type: 'reasoning', encrypted_content: 'secret' });
    expect((await bodyOf('responses', request, { providerOptions: { openai: { store: true } } })).store).toBe(true);
  });

  test('stays on the one call that had it', async () => {
    const tool_calls = ['a', 'b'].map((id) => ({ id, function: { name: 'look', arguments: '{}' } }));
    tool_calls[0].extra_content = { google: { thought_signature: 'c2ln' } };
    const body = { choices: [{ message: { tool_calls }, finish_reason: 'tool_calls' }] };
    const { loop, requests } = await setUp('compatible', [{ status: 200, body }, 'Done'], {
      settings: { stream: false },
    });
    await loop.run('Go');
    const sent = requests[1].body.messages[1].tool_calls;
    expect(sent.map((call) => call.extra_content?.google.thought_signature)).toEqual(['c2ln', undefined]);
  });
});

describe.each(Object.keys(providers))('%s', (provider) => {
  const tools = [{ name: 'look', description: 'Look', inputSchema: { type: 'object', properties: {} } }];

  test('toolChoice none keeps the tools listed, and no tools means no choice', async () => {
    const messages = [user(text('Go')), ...turn('a', 'look')];
    const body = await bodyOf(provider, { messages, tools, toolChoice: 'none' });
    expect(body.tools).toHaveLength(1);
    expect(body.tool_choice.type ?? body.tool_choice).toBe('none');
    expect(await bodyOf(provider, { messages, toolChoice: 'none' })).not.toHaveProperty('tool_choice');
  });

  test('a schema is listed as an object with properties, and is not made strict', async () => {
    const open = [{}, { type: 'object' }].map((inputSchema, n) => ({ name: `t${n}`, description: '', inputSchema }));
    const body = await bodyOf(provider, { messages: [user(text('Go'))], tools: open });
    const schemas = body.tools.map((one) => one.input_schema ?? (one.function ?? one).parameters);
    expect(schemas).toEqual(Array(2).fill({ type: 'object', properties: {} }));
    expect(body.tools[0].strict).toBe(provider === 'responses' ? false : undefined);
  });

  test.for([
    ['text/plain', 'Not base64!'],
    ['image/png', 'data:image/png;base64,AAAA'],
    ['image/png', ''],
  ])('a file of type %s with the data "%s" becomes a note', async ([mediaType, data]) => {
    const body = await bodyOf(provider, { messages: [user({ type: 'file', mediaType, data })] });
    expect(JSON.stringify(body.messages ?? body.input)).toContain('was left out, because its data is');
    expect(body.warnings).toHaveLength(1);
  });

  test('a user’s files go as files, as text or as a note', async () => {
    const files = [
      file('Image/JPG'),
      file('application/pdf'),
      file('text/csv; charset=utf-8', 'é,1'),
      file('application/zip'),
    ];
    const { warnings, ...body } = await bodyOf(provider, { messages: [user(text('Read'), ...files)] });
    const sent = JSON.stringify(body);
    expect(sent.match(/(image\/jpeg|application\/pdf)(;base64,|","data":")Ynl0ZXM=/g)).toHaveLength(2);
    expect(sent).toContain('é,1');
    expect(sent).toContain('application/zip was left out');
    expect(warnings).toEqual([expect.stringContaining('application/zip')]);
  });

  test('an image from a tool arrives as an image, after all of the results', async () => {
    const [reply, result] = turn('b', 'look', { type: 'tool-call', id: 'a', name: 'look', input: {} });
    const messages = [user(text('Go')), reply, { ...result, callId: 'a', files: [file('image/png')] }, result];
    const body = await bodyOf(provider, { messages });
    const url = 'data:image/png;base64,Ynl0ZXM=';
    if (provider === 'anthropic') {
      expect(body.messages[2].content[0].content).toMatchObject([text('sunny'), { source: { data: 'Ynl0ZXM=' } }]);
    } else if (provider === 'responses') {
      expect(body.input[3].output).toMatchObject([{ text: 'sunny' }, { image_url: url }]);
    } else {
      expect(body.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'tool', 'user']);
      expect(body.messages[4].content[1].image_url.url).toBe(url);
    }
  });

  test('another provider’s own items are left out', async () => {
    const part = { type: 'tool-call', toolCallId: 'srv', toolName: 'web_search', input: {}, providerExecuted: true };
    const foreign = {
      role: 'assistant',
      content: [
        { type: 'reasoning', text: 'Hm' },
        { type: 'opaque', providerData: { provider: 'other', part } },
      ],
    };
    const messages = [user(text('Go')), foreign, ...turn('a', 'look', { type: 'opaque', providerData: 'raw' })];
    expect(JSON.stringify(await bodyOf(provider, { messages }))).not.toMatch(/web_search|"content":(\[\]|"")/);
  });
});

test.for(['anthropic', 'chat'])('ids and names from another model are made valid for %s', async (provider) => {
  const ids = ['functions.look:0', 'functions:look.0', `chatcmpl-tool-${'0'.repeat(60)}`];
  const messages = [user(text('Go')), ...ids.flatMap((id) => turn(id, 'multi.parallel'))];
  const sent = JSON.stringify(await bodyOf(provider, { messages }));
  const found = [...sent.matchAll(/id":"(.*?)"/g)].map(([, id]) => id);
  expect(new Set(found).size).toBe(3);
  expect(found).toEqual([...new Set(found)].flatMap((id) => [id, id]));
  expect(found.join(' ')).toMatch(provider === 'chat' ? /^([\w-]{1,40}( |$))+$/ : /^([\w-]{1,64}( |$))+$/);
  expect(sent).not.toContain('multi.parallel');
});

test.for(['anthropic', 'chat'])('a tool’s name that %s would refuse is changed on the wire alone', async (provider) => {
  const listed = ({ body }) => (body.tools[0].function ?? body.tools[0]).name;
  const script = (request, index) => (index === 0 ? { calls: [{ name: listed(request) }] } : 'Done');
  const { loop, requests } = await setUp(provider, script, { tools: { 'fs.read': tool({ execute: () => 'text' }) } });
  expect((await loop.run('Go')).messages[2]).toMatchObject({ name: 'fs.read', status: 'ok' });
  expect(listed(requests[0])).toMatch(/^[\w-]+$/);
  expect(JSON.stringify(requests[1].body.messages)).toContain(listed(requests[0]));
});

test('an image that is too large for Claude becomes a note', async () => {
  const image = (chars) => ({ type: 'file', mediaType: 'image/png', data: 'A'.repeat(chars) });
  const { messages } = await bodyOf('anthropic', { messages: [user(image(10 * 2 ** 20 + 4), image(6 * 2 ** 20))] });
  expect(messages[0].content.map(({ type }) => type)).toEqual(['text', 'image']);
});

test('a model that reads no files is told of each, and the host is warned once', async () => {
  const { loop, requests, warnings } = await setUp('compatible', [LOOK, LOOK, 'Done'], {
    settings: { mediaTypes: [] },
    execute: () => withFiles('A picture', [file('image/png')]),
  });
  await loop.run('Go');
  expect(JSON.stringify(requests[2].body).match(/was left out|Ynl0ZXM=/g)).toEqual(['was left out', 'was left out']);
  expect(warnings).toHaveLength(1);
});

test('a failed call is marked as an error, and a setting that the provider ignores is reported', async () => {
  const { loop, requests, warnings } = await setUp('anthropic', [LOOK, 'Done'], {
    settings: { seed: 1 },
    execute: () => Promise.reject(new Error('No signal')),
  });
  await loop.run('Go');
  expect(requests[1].body.messages[2].content).toMatchObject([{ is_error: true, content: 'look failed: No signal' }]);
  expect(warnings).toEqual([expect.stringContaining('seed is not supported')]);
});

test('a provider’s own tool is listed, never run by the loop, and its result goes back', async () => {
  const found = {
    type: 'web_search_result',
    url: 'https://example.com',
    title: 'A',
    encrypted_content: 'x',
    page_age: null,
  };
  const content = [
    { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'Oslo' } },
    { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [found] },
  ];
  const usage = { input_tokens: 1, output_tokens: 1 };
  const body = { type: 'message', content, stop_reason: 'pause_turn', usage };
  const web_search = { type: 'provider', id: 'anthropic.web_search_20250305', args: { maxUses: 2 } };
  const { loop, requests } = await setUp('anthropic', [{ status: 200, body }, 'Done'], {
    settings: { stream: false, providerTools: { web_search } },
  });
  const { messages } = await loop.run('Go');
  expect(messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'assistant']);
  expect(requests[1].body.tools[1]).toMatchObject({ type: 'web_search_20250305', max_uses: 2 });
  expect(requests[1].body.messages[1].content).toMatchObject(content);
});

test('the loop runs a provider’s tool that is meant for the client, and its result stays JSON', async () => {
  const tool_search = { type: 'provider', id: 'openai.tool_search', args: { execution: 'client' } };
  const [reply, result] = turn('a', 'tool_search');
  const tools = [{ name: 'tool_search', description: 'Search', inputSchema: { type: 'object' } }];
  const messages = [user(text('Go')), reply, { ...result, output: { tools: [] } }];
  const body = await bodyOf('responses', { messages, tools }, { providerTools: { tool_search } });
  expect(body.tools).toMatchObject([{ type: 'tool_search' }]);
  expect(body.input.at(-1)).toMatchObject({ type: 'tool_search_output', call_id: 'a', tools: [] });
});

describe('misuse', () => {
  const model = providers.chat('http://127.0.0.1:1');

  test.for([
    ['maxTokens', 100],
    ['maxRetries', 0],
    ['maxOutputTokens', 0],
    ['temperature', NaN],
    ['topP', -1],
    ['cache', true],
    ['reasoning', 'much'],
    ['mediaTypes', ['png']],
    ['providerTools', { look: {} }],
  ])('%s: %j is refused by name', ([key, value]) => {
    expect(() => aiSdkModel(model, { [key]: value })).toThrow(key);
  });

  test('so is a model name, a provider in place of a model, or an older spec', () => {
    expect(() => aiSdkModel('gpt-4o')).toThrow("expected a provider's language model");
    expect(() => aiSdkModel(() => model)).toThrow("expected a provider's language model");
    expect(() => aiSdkModel({ ...model, specificationVersion: 'v2' })).toThrow('expected v3 or v4');
  });

  test('and an effort that a v3 provider would ignore', () => {
    const v3 = Object.create(model, { specificationVersion: { value: 'v3' } });
    expect(() => aiSdkModel(v3, { reasoning: 'high' })).toThrow('reasoning');
  });

  test('a bare provider model given to the loop is refused', () => {
    expect(() => new ExecutionLoop({ model })).toThrow('model');
  });
});

test.for(['conversation', 'previousResponseId'])(
  '%s is refused, since the model would read the history twice',
  (name) => {
    const make = () =>
      aiSdkModel(providers.responses('http://127.0.0.1'), { providerOptions: { openai: { [name]: 'id' } } });
    expect(make).toThrow(`providerOptions.openai.${name}: the whole history is sent`);
  },
);
