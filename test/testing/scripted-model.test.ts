import assert from 'node:assert';
import { getEventListeners } from 'node:events';
import { ExecutionLoop } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { afterEach, expect, test, vi } from 'vitest';

afterEach(() => void vi.useRealTimers());

const user = { role: 'user', content: [{ type: 'text', text: 'Hi' }] };
const ask = (model, { messages = [user], signal = new AbortController().signal, onDelta = () => {} } = {}) =>
  model({ messages, tools: [], toolChoice: 'auto' }, { signal, onDelta });

test('each short form gives a whole reply', async () => {
  const whole = { content: [{ type: 'opaque' }], finish: 'continue' };
  const model = scriptedModel([
    'Hello',
    { text: 'Both', call: 'a', id: 'x', calls: [{ call: 'b', input: { n: 1 } }], usage: { costUsd: 1 }, modelId: 'm' },
    whole,
    async ({ messages }) => ({ text: `${messages.length}`, finish: 'length' }),
  ]);
  expect(await ask(model)).toEqual({ content: [{ type: 'text', text: 'Hello' }], finish: 'stop' });
  expect(await ask(model)).toEqual({
    content: [
      { type: 'text', text: 'Both' },
      { type: 'tool-call', id: 'x', name: 'a', input: {} },
      { type: 'tool-call', name: 'b', input: { n: 1 } },
    ],
    finish: 'tool-calls',
    usage: { costUsd: 1 },
    modelId: 'm',
  });
  expect(await ask(model)).toBe(whole);
  expect(await ask(model)).toEqual({ content: [{ type: 'text', text: '1' }], finish: 'length' });
  expect(() => model.assertDone()).not.toThrow();
});

test('it streams at its own pace, and can fail after a stream', async () => {
  vi.useFakeTimers();
  const pieces = [];
  const onDelta = ({ text }) => pieces.push(text);
  const model = scriptedModel([
    { stream: ['a', 'b'], delayMs: 100 },
    { stream: ['c'], error: 'cut' },
    new Error('down'),
  ]);
  const reply = ask(model, { onDelta });
  await vi.advanceTimersByTimeAsync(150);
  expect(pieces).toEqual(['a']);
  await vi.advanceTimersByTimeAsync(50);
  expect((await reply).content).toEqual([{ type: 'text', text: 'ab' }]);
  await expect(ask(model, { onDelta })).rejects.toBe('cut');
  expect(pieces).toEqual(['a', 'b', 'c']);
  await expect(ask(model)).rejects.toThrow('down');
});

test.each([{ stall: true }, { text: 'Late', delayMs: 1000 }])('%o ends on abort, leaving no timer', async (step) => {
  vi.useFakeTimers();
  const controller = new AbortController();
  const reply = ask(scriptedModel([step]), controller);
  controller.abort('enough');
  await expect(reply).rejects.toBe('enough');
  expect(vi.getTimerCount()).toBe(0);
});

test('a long stream leaves no listener on the signal', async () => {
  const { signal } = new AbortController();
  await ask(scriptedModel([{ stream: [...'a long stream'], delayMs: 1 }]), { signal });
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

test('it refuses a history that a provider would', async () => {
  const model = scriptedModel(() => 'Fine');
  const unanswered = { role: 'assistant', content: [{ type: 'tool-call', id: 'x', name: 'a', input: {} }] };
  await expect(ask(model, { messages: [user, unanswered, user] })).rejects.toThrow('cannot be sent');
  expect(() => model.assertDone()).toThrow('request 1 has a history that cannot be sent');
});

test('an unexpected request fails the run at once, and shows the last message', async () => {
  const model = scriptedModel([{ call: 'missing' }]);
  const result = await new ExecutionLoop({ model }).run('Hi');
  expect(result.error.message).toMatch(/request 2 is unexpected.*Unknown tool/);
  expect(model.requests.map(({ messages }) => messages.length)).toEqual([1, 3]);
  expect(() => model.assertDone()).toThrow('unexpected');
});

test('unused steps and misspelt keys are named', () => {
  expect(() => scriptedModel(['a', 'b']).assertDone()).toThrow('only 0 of 2 steps');
  expect(() => scriptedModel(['a', { tool: 'b' }])).toThrow(/step 2.*tool/);
});

test.each([
  ['Hello', 'expected a list of steps'],
  [{ call: 'a' }, 'expected a list of steps'],
  [['a', undefined], 'step 2'],
  [[{ input: { n: 1 } }], 'need a `call`'],
  [[{ text: 'Late', delayMs: 2 ** 31 }], 'delayMs'],
])('the script %j is refused', (script, message) => {
  expect(() => scriptedModel(script)).toThrow(message);
});

test.each([
  ['a failed expect', () => expect(1).toBe(2), 'expected 1 to be 2'],
  ['a failed assert', async () => assert.fail('No system prompt'), 'No system prompt'],
  ['a misspelt key', () => ({ tool: 'a' }), 'tool'],
  ['no step', () => {}, 'request 1'],
])('%s in a function fails the test, where a retry would hide it', async (_, step, message) => {
  const model = scriptedModel([step, 'Done']);
  expect(await new ExecutionLoop({ model }).run('Hi')).toMatchObject({ reason: 'model_error' });
  expect(() => model.assertDone()).toThrow(message);
});

test('it refuses a fault in the new part of a history that it has seen', async () => {
  const freeze = (...messages) => messages.map(Object.freeze);
  const step = (id) =>
    freeze(
      { role: 'assistant', content: [{ type: 'tool-call', id, name: 'work', input: {} }] },
      { role: 'tool', callId: id, name: 'work', output: 1, status: 'ok' },
    );
  const seen = [...freeze({ role: 'user', content: [{ type: 'text', text: 'go' }] }), ...step('a')];
  for (const [added, problem] of [
    [step('a'), /message 3 has a blank or repeated call id/],
    [step('b').slice(0, 1), /has no result/],
    [step('b').slice(1), /message 3 is the result/],
  ]) {
    const model = scriptedModel(() => 'ok');
    const ask = (messages) => model({ messages, tools: [], toolChoice: 'auto' }, { onDelta() {} });
    await ask(seen);
    await expect(ask([...seen, ...added])).rejects.toThrow(problem);
  }
});

test('each recorded request stays as it was sent, while its list grows, is changed or is cut', async () => {
  const said = (text) => Object.freeze({ role: 'user', content: [{ type: 'text', text }] });
  const model = scriptedModel(() => 'ok');
  const messages = [];
  const sent = [];
  for (const change of [
    () => messages.push(said('a')),
    () => messages.push(said('b'), said('c')),
    () => messages.splice(1, 1, said('changed')),
    () => messages.pop(),
    () => messages.push(said('d')),
  ]) {
    change();
    sent.push({ messages: [...messages], tools: [], toolChoice: 'auto' });
    await ask(model, { messages });
  }
  messages.length = 0;
  expect(model.requests).toStrictEqual(sent);
  assert.deepStrictEqual(JSON.parse(JSON.stringify(model.requests)), sent);
});
