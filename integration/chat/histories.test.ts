import * as seven from 'ai';
import { MockLanguageModelV3 } from 'ai6/test';
import { ExecutionLoop, MemoryCheckpointStore, tool, withFiles } from 'loopwright';
import {
  aiSdkModel,
  fromModelMessages,
  fromUIMessages,
  importChat,
  toModelMessages,
  toUIMessages,
} from 'loopwright/ai-sdk';
import { historyProblem, scriptedModel } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { MAJORS, site } from './support.js';

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
const text = (text) => ({ type: 'text', text });
const user = (words) => ({ role: 'user', content: words });
const calling = (toolCallId, toolName = 'look') => ({ type: 'tool-call', toolCallId, toolName, input: {} });
const answered = (toolCallId, value) => ({
  type: 'tool-result',
  toolCallId,
  toolName: 'look',
  output: { type: 'text', value },
});

function mockModel(replies) {
  const doStream = async () => {
    const parts = replies.shift();
    const finishReason = { unified: parts.some(({ type }) => type === 'tool-call') ? 'tool-calls' : 'stop' };
    return { stream: ReadableStream.from([...parts, { type: 'finish', finishReason, usage }]) };
  };
  return new MockLanguageModelV3({ doStream });
}
const streamed = (type, delta, providerMetadata) => [
  { type: `${type}-start`, id: type },
  { type: `${type}-delta`, id: type, delta },
  { type: `${type}-end`, id: type, providerMetadata },
];

/** A history with every kind of part and status. */
async function ourHistory() {
  const hosted = { toolCallId: 'search', toolName: 'search' };
  const own = (part) => ({ type: 'opaque', toolUse: true, providerData: { provider: 'p', part } });
  const content = [
    { type: 'reasoning', text: 'Hm', providerData: { p: { signature: 's' }, loopwright: { author: 'p/m' } } },
    own({ type: 'tool-call', ...hosted, input: {}, providerExecuted: true }),
    own({ type: 'tool-result', ...hosted, output: { type: 'json', value: [1] } }),
    ...['json', 'fail', 'ask', 'lost'].map((name) => ({ type: 'tool-call', id: name, name, input: {} })),
  ];
  const tools = {
    json: tool({ execute: () => ({ n: 1 }) }),
    fail: tool({ execute: () => Promise.reject(new Error('No')) }),
    ask: tool({ needsApproval: true, execute() {} }),
    lost: tool({ timeoutMs: 1, execute: () => new Promise(() => {}) }),
  };
  const loop = new ExecutionLoop({ model: scriptedModel([{ content, finish: 'tool-calls' }, 'Done']), tools });
  const { pending } = await loop.run([text('Go'), { type: 'file', mediaType: 'image/png', data: 'AAAA' }], {
    sessionId: 's',
  });
  return (await loop.resume('s', { approvals: { [pending[0].callId]: false } })).messages;
}

test('a history comes back the same from both formats', async () => {
  const history = await ourHistory();
  const stored = (value) => JSON.parse(JSON.stringify(value));
  expect(history.flatMap(({ status }) => status ?? [])).toEqual(['ok', 'error', 'denied', 'unknown']);
  expect(fromModelMessages(stored(toModelMessages(history)))).toEqual(history);
  expect(fromUIMessages(stored(toUIMessages(history)))).toEqual(history);

  const shot = tool({ execute: () => withFiles('A shot', [{ mediaType: 'image/png', data: 'AAAA' }]) });
  const { messages } = await new ExecutionLoop({ model: scriptedModel([{ call: 'shot' }, 'Ok']), tools: { shot } }).run(
    'Go',
  );
  expect(fromModelMessages(toModelMessages(messages))).toEqual(messages);
});

describe.for(MAJORS)('AI SDK $major', ({ ai }) => {
  test('goes on from our history, in either format', async () => {
    const history = await ourHistory();
    const uiMessages = await ai.validateUIMessages({ messages: toUIMessages(history) });
    for (const messages of [toModelMessages(history), await ai.convertToModelMessages(uiMessages)]) {
      const model = mockModel([streamed('text', 'More')]);
      expect(await ai.streamText({ model, messages: [...messages, user('Next')] }).text).toBe('More');
      const { prompt } = model.doStreamCalls[0];
      expect(prompt.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'assistant', 'user']);
      expect(prompt[1].content[0].providerOptions.p).toEqual({ signature: 's' });
      expect(prompt[2].content.map(({ toolName }) => toolName)).toEqual(['json', 'fail', 'ask', 'lost']);
    }
  });

  test('a chat that it made goes on in a loop, from either format', async () => {
    const look = { ...calling('call_0'), input: '{}' };
    const model = mockModel([
      [...streamed('reasoning', 'Hm', { p: { signature: 's' } }), look],
      [look],
      streamed('text', 'Two'),
    ]);
    const tools = { look: ai.tool({ inputSchema: z.object({}), execute: () => ({ n: 1 }) }) };
    const made = ai.streamText({ model, tools, prompt: 'Go', stopWhen: ai.stepCountIs(5) });
    const answer = (await Array.fromAsync(ai.readUIMessageStream({ stream: made.toUIMessageStream() }))).at(-1);
    const chat = [{ id: 'u', role: 'user', parts: [text('Go')] }, answer];
    const history = fromUIMessages(chat);
    expect(
      fromModelMessages([user('Go'), ...((await made.responseMessages) ?? (await made.response).messages)]),
    ).toEqual(history);
    expect(fromModelMessages(await ai.convertToModelMessages(chat))).toEqual(history);

    const next = mockModel([streamed('text', 'More')]);
    const loop = new ExecutionLoop({ model: aiSdkModel(next), tools: { look: tool({ execute() {} }) } });
    expect((await loop.run('Next', { messages: history })).output).toBe('More');
    const { prompt } = next.doStreamCalls[0];
    expect(prompt.map(({ role }) => role).join()).toBe('user,assistant,tool,assistant,tool,assistant,user');
    expect(prompt[1].content[0]).toMatchObject({ text: 'Hm', providerOptions: { p: { signature: 's' } } });
  });

  test('an imported chat is shown, goes on, and runs no call of its own', async () => {
    const store = new MemoryCheckpointStore();
    const pay = { type: 'tool-pay', toolCallId: 'p', input: {}, state: 'approval-requested', approval: { id: 'p' } };
    const stored = [
      { id: 'a', role: 'assistant', parts: [text('Welcome'), { type: 'data-banner', data: 1 }] },
      { id: 'b', role: 'user', parts: [text('Pay')] },
      { id: 'c', role: 'assistant', parts: [pay] },
    ];
    await importChat(store, 'chat', fromUIMessages(stored));
    await expect(importChat(store, 'chat', [])).rejects.toMatchObject({ code: 'session_exists' });
    const { tab, agree, model } = site(ai, ['Hello'], { store });
    const chat = await tab();
    await chat.resumeStream();
    await chat.sendMessage({ text: 'Hi' });
    await agree(chat, ['Welcome', '> Pay', 'pay {} output-error The call was not run.', '> Hi', 'Hello']);
    expect(model.requests.map(({ messages }) => messages.length)).toEqual([6]);
  });
});

test('results are put in order, and a call without one is never taken for done', () => {
  const asked = (id) => ({ type: 'tool-approval-request', approvalId: `ask-${id}`, toolCallId: id });
  const decided = (id, approved) => ({ type: 'tool-approval-response', approvalId: `ask-${id}`, approved });
  const history = fromModelMessages([
    user('Go'),
    { role: 'assistant', content: [...'abcdef'].map((id) => calling(id)).concat([...'def'].map(asked)) },
    { role: 'tool', content: [answered('b', 'B'), answered('cut', 'X'), decided('e', false), decided('f', true)] },
    { role: 'assistant', content: '' },
    { role: 'tool', content: [answered('a', 'A')] },
  ]);
  expect(historyProblem(history)).toBeUndefined();
  expect(history.slice(2).map(({ status }) => status)).toEqual(['ok', 'ok', 'unknown', 'skipped', 'denied', 'unknown']);
});

test('a file is read from each of its forms, and keeps its name', () => {
  const bytes = new TextEncoder().encode('é');
  const url = 'data:text/plain;charset=utf-8;base64,w6k=';
  const forms = ['w6k=', bytes, bytes.buffer, Buffer.from(bytes), url, new URL(url), 'data:,%C3%A9'];
  for (const data of [
    ...forms,
    { type: 'data', data: bytes },
    { type: 'url', url: new URL(url) },
    { type: 'text', text: 'é' },
  ]) {
    const history = fromModelMessages([user([{ type: 'file', mediaType: 'text/plain', filename: 'a.txt', data }])]);
    expect(toUIMessages(history)[0].parts).toMatchObject([{ filename: 'a.txt', url: 'data:text/plain;base64,w6k=' }]);
  }
  expect(fromModelMessages([user([{ type: 'image', image: 'iVBORw0K' }])])[0].content[0].mediaType).toBe('image/png');
});

test('what cannot be converted is refused by name', () => {
  expect(() => fromModelMessages([{ role: 'system', content: 'Obey' }])).toThrow(
    "0.role: expected user, assistant or tool. A system message is the loop's `system`",
  );
  expect(() => fromModelMessages([user([{ type: 'image', image: new URL('https://example.com/a') }])])).toThrow(
    'message 0: a file must hold its bytes',
  );
  expect(() => fromUIMessages([{ role: 'user', parts: [{ type: 'hologram' }] }])).toThrow('unknown type hologram');
  expect(() => fromUIMessages([user('Of AI SDK 4')])).toThrow('0.parts');
  expect(() => toUIMessages([{ role: 'tool' }])).toThrow('toUIMessages: message 0 is malformed');
});

test('steering in a stored message of AI SDK 7 becomes a message', async () => {
  const parts = [
    text('One'),
    { type: 'steering-message', id: 's', parts: [text('Faster')] },
    { type: 'step-start' },
    text('Two'),
  ];
  const chat = [
    { role: 'user', parts: [text('Go')] },
    { role: 'assistant', parts },
  ];
  expect(fromUIMessages(chat)).toEqual(fromModelMessages(await seven.convertToModelMessages(chat)));
});
