import { once } from 'node:events';
import { textOf } from 'loopwright';
import { describe, expect, test, vi } from 'vitest';
import { sse } from '../support/mock-provider.js';
import { LOOK, setUp } from './set-up.js';

const REQUEST = {
  messages: [{ role: 'user', content: [{ type: 'text', text: 'Hi' }] }],
  tools: [],
  toolChoice: 'auto',
};

describe.each(['anthropic', 'chat', 'compatible'])('%s', (provider) => {
  const word = (anthropic, openAi) => (provider === 'anthropic' ? anthropic : openAi);

  test.for([true, false])('runs a tool and answers, with stream: %s', async (stream) => {
    const usage = { input: 100, cached: 60, output: 7 };
    const { loop, look, requests, warnings } = await setUp(provider, [{ ...LOOK, usage }, 'It is sunny ☀️'], {
      settings: { stream, temperature: 0, headers: { 'x-team': 'a' } },
      system: 'Be brief.',
    });
    const deltas = [];
    loop.on('delta', ({ text }) => deltas.push(text));
    const result = await loop.run('Weather?');
    expect(result).toMatchObject({ status: 'completed', output: 'It is sunny ☀️' });
    expect(result.usage).toMatchObject({ inputTokens: 110, cachedInputTokens: 60, outputTokens: 12 });
    expect(look.mock.calls.map(([input]) => input)).toEqual([{ city: 'Oslo' }]);
    expect(deltas).toEqual(stream ? ['It is s', 'unny ☀️'] : []);
    expect(requests[1]).toMatchObject({ headers: { 'x-team': 'a' }, body: { temperature: 0 } });
    expect(JSON.stringify(requests[1].body)).toContain('Be brief.');
    expect(JSON.stringify(requests[1].body.messages.at(-1))).toMatch(/call_aBcDeFgHiJkL_0_0.*sunny/);
    expect(warnings).toEqual([]);
  });

  test.for(['end', 'reset', 'stall', { error: { type: 'overloaded_error', message: 'Overloaded' } }])(
    'a stream that breaks off (%j) runs nothing, leaves nothing and is retried',
    async (breakOff) => {
      const script = [{ text: 'Half', ...LOOK, breakOff }, 'Whole'];
      const { loop, look } = await setUp(provider, script, breakOff === 'stall' ? { idleTimeoutMs: 1000 } : {});
      const { output, messages } = await loop.run('Go');
      expect(output).toBe('Whole');
      expect(messages.map(({ content }) => textOf(content))).toEqual(['Go', 'Whole']);
      expect(look).not.toHaveBeenCalled();
    },
  );

  test.for(['{"city":"Os', '{"city":"Os"}', ''])(
    'a call cut off by the token limit at %j never runs',
    async (input) => {
      const cut = { calls: [{ name: 'look', input }], finish: word('max_tokens', 'length') };
      const { loop, look } = await setUp(provider, [cut, 'Sorry']);
      const { messages } = await loop.run('Go');
      expect(messages[2]).toMatchObject({ status: 'error', output: expect.stringContaining('cut off') });
      expect(look).not.toHaveBeenCalled();
    },
  );

  test('arguments that are not JSON become an error result', async () => {
    const { loop, look } = await setUp(provider, [{ calls: [{ name: 'look', input: '{"city":' }] }, 'Sorry']);
    const { messages } = await loop.run('Go');
    expect(messages[2]).toMatchObject({ status: 'error', output: expect.stringContaining('not valid JSON') });
    expect(look).not.toHaveBeenCalled();
  });

  test('a filtered reply is refused after one request', async () => {
    const { loop, requests } = await setUp(provider, [{ finish: word('refusal', 'content_filter') }]);
    expect(await loop.run('Go')).toMatchObject({ status: 'failed', reason: 'refused' });
    expect(requests).toHaveLength(1);
  });

  test('replies with nothing in them end as empty_reply', async () => {
    const { loop } = await setUp(provider, () => ({}));
    expect(await loop.run('Go')).toMatchObject({ reason: 'empty_reply' });
  });

  test('an unknown finish reason is not taken for a normal end', async () => {
    const script = [
      { ...LOOK, finish: 'insufficient_system_resource' },
      { text: 'Whole', finish: 'eos' },
    ];
    const { loop, look } = await setUp(provider, script);
    expect(await loop.run('Go')).toMatchObject({ output: 'Whole', iterations: 1 });
    expect(look).not.toHaveBeenCalled();
  });

  test('there is one layer of retries', async () => {
    const { loop, requests } = await setUp(provider, () => ({ status: 503 }));
    expect(await loop.run('Go')).toMatchObject({ status: 'failed', reason: 'model_error' });
    expect(requests).toHaveLength(3);
  });

  test('a long Retry-After pauses the run', async () => {
    const { loop, requests } = await setUp(provider, [{ status: 429, headers: { 'retry-after': '3600' } }]);
    expect(await loop.run('Go')).toMatchObject({ status: 'paused', reason: 'rate_limited' });
    expect(requests).toHaveLength(1);
  });

  test('an abort in mid-stream rejects', async () => {
    const { model } = await setUp(provider, [{ text: 'Half', breakOff: 'stall' }]);
    const controller = new AbortController();
    const onDelta = ({ text }) => text && controller.abort();
    await expect(model(REQUEST, { signal: controller.signal, onDelta })).rejects.toThrow(/abort/i);
  });

  test('tool input counts as a sign of life, and the model id is the one that the host wrote', async () => {
    const { model } = await setUp(provider, [LOOK]);
    const deltas = [];
    const reply = await model(REQUEST, {
      signal: new AbortController().signal,
      onDelta: ({ text }) => deltas.push(text),
    });
    expect(deltas.length).toBeGreaterThan(3);
    expect(deltas.join('')).toBe('');
    expect(reply.modelId).toBe({ anthropic: 'claude-sonnet-4-5', chat: 'gpt-4o', compatible: 'qwen3' }[provider]);
  });
});

describe('Anthropic', () => {
  const START = { type: 'message_start', message: { id: 'msg_1', model: 'claude', usage: { input_tokens: 1 } } };
  const CALL = {
    type: 'content_block_start',
    index: 0,
    content_block: { type: 'tool_use', id: 'a', name: 'look', input: {} },
  };
  const end = (stop_reason) => [
    { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: 1 } },
    { type: 'message_stop' },
  ];
  const streamed = (...events) => ({ raw: (response) => response.end(sse(events)) });

  test('pause_turn sends the reply back as it is', async () => {
    const { loop, requests } = await setUp('anthropic', [{ text: 'Searching', finish: 'pause_turn' }, 'Found']);
    expect(await loop.run('Go')).toMatchObject({ status: 'completed', iterations: 2 });
    expect(requests[1].body.messages.at(-1)).toMatchObject({ role: 'assistant', content: [{ text: 'Searching' }] });
  });

  test.for(['tool_use', 'model_context_window_exceeded'])(
    'a call whose block never ends before %s never runs',
    async (reason) => {
      const { loop, look } = await setUp('anthropic', [streamed(START, CALL, ...end(reason)), 'Again']);
      expect(await loop.run('Go')).toMatchObject({ output: 'Again' });
      expect(look).not.toHaveBeenCalled();
    },
  );

  test('a ping is a sign of life, and an error closes the connection', async () => {
    const raw = vi.fn((response) => response.write(sse([START, CALL])));
    const { model } = await setUp('anthropic', [{ raw }]);
    let deltas = 0;
    const failure = model(REQUEST, { signal: new AbortController().signal, onDelta: () => deltas++ }).catch(
      (error) => error,
    );
    await expect.poll(() => deltas).toBeGreaterThan(0);
    const [response] = raw.mock.lastCall;
    const before = deltas;
    response.write(sse(Array(20).fill({ type: 'ping' })));
    await expect.poll(() => deltas).toBeGreaterThanOrEqual(before + 20);
    const closed = once(response, 'close');
    response.write(sse([{ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } }]));
    const { message, cause } = await failure;
    // Only the newest provider gives an error in mid-stream a status.
    expect(message).toBe(cause.statusCode ? 'Overloaded (HTTP 529)' : 'Overloaded');
    await closed;
  });
});

test('thinking that is counted only in the total is output', async () => {
  const choices = [{ message: { content: 'Noon' }, finish_reason: 'stop' }];
  const body = { choices, usage: { prompt_tokens: 35, completion_tokens: 12, total_tokens: 109 } };
  const { loop } = await setUp('compatible', [{ status: 200, body }], { settings: { stream: false } });
  expect((await loop.run('Go')).usage).toMatchObject({ inputTokens: 35, outputTokens: 74 });
});
