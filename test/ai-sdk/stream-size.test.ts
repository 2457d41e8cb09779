import { ExecutionLoop, fallback, RetryPolicy } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';

const MILLION = 'x'.repeat(1e6);
const TOO_LONG = "The model's reply has more than 100000000 characters of text and files";
const TOO_MANY = "The model's reply has more than 10000 parts";
const FINISH = {
  type: 'finish',
  finishReason: { unified: 'stop' },
  usage: { inputTokens: { total: 7 }, outputTokens: { total: 1 } },
};
const run = (model, maxRetries = 0) =>
  new ExecutionLoop({ model, retry: { model: new RetryPolicy({ maxRetries, minDelayMs: 0 }) } }).run('Go');

/** A provider that reports its prompt's usage, and then streams `partAt(n)` until that gives nothing. */
function streaming(partAt) {
  const seen = { parts: 0, isCancelled: false };
  const source = {
    start: (stream) => stream.enqueue({ type: 'raw', rawValue: { usage: { input_tokens: 7 } } }),
    pull(stream) {
      const part = partAt(seen.parts++);
      return part ? stream.enqueue(part) : stream.close();
    },
    cancel() {
      seen.isCancelled = true;
    },
  };
  const doStream = async () => ({ stream: new ReadableStream(source, { highWaterMark: 0 }) });
  const provider = { specificationVersion: 'v3', provider: 'test', modelId: 'm', doStream, doGenerate: doStream };
  return { model: aiSdkModel(provider), seen };
}

const file = (data) => () => ({ type: 'file', mediaType: 'image/png', data });

test.for([
  ['text', () => ({ type: 'text-delta', id: 't', delta: MILLION }), 101, TOO_LONG],
  ['reasoning', () => ({ type: 'reasoning-delta', id: 't', delta: MILLION }), 101, TOO_LONG],
  ['a call’s input', () => ({ type: 'tool-input-delta', id: 'c', delta: MILLION }), 101, TOO_LONG],
  ['whole calls', (n) => ({ type: 'tool-call', toolCallId: `c${n}`, toolName: 'a', input: MILLION }), 101, TOO_LONG],
  ['hosted results', () => ({ type: 'tool-result', toolCallId: 'c', result: MILLION }), 101, TOO_LONG],
  ['files', file(MILLION), 101, TOO_LONG],
  ['files as bytes', file({ type: 'data', data: new Uint8Array(750_000) }), 101, TOO_LONG],
  ['empty blocks', () => ({ type: 'text-start', id: 't' }), 10_001, TOO_MANY],
  ['open calls', (n) => ({ type: 'tool-input-start', id: `c${n}`, toolName: 'a' }), 10_001, TOO_MANY],
])('an endless stream of %s is cancelled at the limit, and its usage counted', async ([, partAt, parts, message]) => {
  const { model, seen } = streaming(partAt);
  expect(await run(model)).toMatchObject({
    reason: 'model_error',
    error: { code: 'invalid_reply', message },
    usage: { inputTokens: 7 },
  });
  expect(seen).toEqual({ parts, isCancelled: true });
});

test('an input that comes as deltas and then whole counts once', async () => {
  const input = 'x'.repeat(6e7);
  const parts = [
    { type: 'tool-input-delta', id: 'c', delta: input },
    { type: 'tool-call', toolCallId: 'c', toolName: 'a', input },
    FINISH,
  ];
  const call = { signal: new AbortController().signal, onDelta() {} };
  const reply = await streaming((n) => parts[n]).model({ messages: [], tools: [], toolChoice: 'auto' }, call);
  expect(reply.content.map((part) => part.input.length)).toEqual([6e7]);
});

test('thousands of deltas keep their order', async () => {
  const pieces = Array.from({ length: 2500 }, (_, n) => `${n},`);
  const parts = [...pieces.map((delta) => ({ type: 'text-delta', id: 't', delta })), FINISH];
  expect((await run(streaming((n) => parts[n]).model)).output).toBe(pieces.join(''));
});

/** A model of the host's own, which streams until it is aborted and then never settles. */
function endless() {
  const counts = [];
  const model = (_, { signal, onDelta, onUsage }) => {
    onUsage({ inputTokens: 7, outputTokens: 3 });
    let count = 0;
    for (; !signal.aborted; count++) onDelta({ type: 'text', text: MILLION });
    counts.push(count);
    return new Promise(() => {});
  };
  return { model, counts };
}

test('any model’s deltas are held to the limit, afresh in each attempt', async () => {
  const { model, counts } = endless();
  expect(await run(model, 1)).toMatchObject({ error: { message: TOO_LONG }, usage: { inputTokens: 14 } });
  expect(counts).toEqual([101, 101]);
});

test('a fallback turns to its backup after an endless stream', async () => {
  expect((await run(fallback(endless().model, scriptedModel(['Backup'])), 1)).output).toBe('Backup');
});
