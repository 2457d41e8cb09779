import {
  describeError,
  ExecutionLoop,
  fallback,
  MemoryCheckpointStore,
  type ModelCall,
  maxIterations,
  RetryPolicy,
  timeoutMs,
} from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { agent, dyingBefore, endless, httpError, never, quick, spyTool, statuses, userTexts } from './support.js';

afterEach(() => vi.useRealTimers());

const empty = { content: [], finish: 'stop' };
const deltas = (events) =>
  events.filter(({ type }) => type === 'delta' || type === 'retry').map((event) => event.text ?? event.type);

describe('a broken reply', () => {
  test.for([empty, { text: ' \n' }, { content: [{ type: 'reasoning', text: 'hm' }], finish: 'stop' }])(
    'that is empty gets one nudge: case %#',
    async (blank) => {
      const result = await agent([{ call: 'work' }, blank, 'done'], { tools: { work: spyTool() } }).loop.run('go');
      expect(result).toMatchObject({ status: 'completed', output: 'done' });
      expect(userTexts(result)).toEqual(['go', expect.stringContaining('empty')]);

      const silent = agent(() => blank);
      expect(await silent.loop.run('go')).toMatchObject({ status: 'failed', reason: 'empty_reply' });
      expect(silent.model.requests).toHaveLength(2);
    },
  );

  test('is silence that the host may allow', async () => {
    const { loop } = agent([empty, 'hello'], { allowEmptyReply: true });
    expect(await loop.run('psst', { sessionId: 's' })).toMatchObject({ status: 'completed', output: '' });
    expect((await loop.run('hi', { sessionId: 's' })).output).toBe('hello');
  });

  test('that is a refusal is not retried, and its calls do not run', async () => {
    for (const step of [
      { content: [], finish: 'refusal' },
      { call: 'work', finish: 'refusal' },
    ]) {
      const work = spyTool();
      expect(await agent([step], { tools: { work } }).loop.run('go')).toMatchObject({
        status: 'failed',
        reason: 'refused',
      });
      expect(work.calls).toEqual([]);
    }
  });

  test('that is cut off is not the answer', async () => {
    const cut = { text: 'The answer is', finish: 'length' };
    expect((await agent([cut, '42']).loop.run('go')).output).toBe('42');
    expect(await agent([cut, cut, cut]).loop.run('go')).toMatchObject({ status: 'failed', reason: 'model_error' });
  });

  test.for([
    { content: [{ type: 'tool-call', name: 'work', input: {} }] },
    { content: [{ type: 'text' }], finish: 'stop' },
    { content: [null], finish: 'stop' },
    { content: 'hi', finish: 'stop' },
    undefined,
  ])('with no finish reason, or malformed, is retried and leaves nothing: case %#', async (reply) => {
    const replies = [reply, { content: [{ type: 'text', text: 'done' }], finish: 'stop' }];
    const result = await new ExecutionLoop({ model: async () => replies.shift(), retry: { model: quick() } }).run('go');
    expect(result).toMatchObject({
      status: 'completed',
      iterations: 1,
      messages: [{ role: 'user' }, { role: 'assistant' }],
    });
  });
});

test('a reply that says continue is sent back as it is', async () => {
  const paused = { content: [{ type: 'opaque', providerData: { search: 1 } }], finish: 'continue' };
  const { loop, model } = agent([paused, 'done']);
  expect((await loop.run('go')).output).toBe('done');
  expect(model.requests[1].messages.at(-1)).toEqual({ role: 'assistant', content: paused.content });
});

test('provider data returns unchanged and in order after a restart', async () => {
  const content = [
    { type: 'reasoning', text: '', providerData: { redacted: 'abc' } },
    { type: 'opaque', providerData: [1, null] },
    { type: 'text', text: '', providerData: { signature: 'on-empty-text' } },
    { type: 'tool-call', id: 'a', name: 'work', input: {}, providerData: { signature: 'first-only' } },
    { type: 'tool-call', id: 'b', name: 'work', input: { n: 2 } },
  ];
  const store = new MemoryCheckpointStore();
  const tools = { work: spyTool() };
  await agent([{ content, finish: 'tool-calls' }, 'lost'], {
    tools,
    store: dyingBefore((e) => e.type === 'end', store),
  }).loop.run('go', { sessionId: 's' });
  const { loop, model } = agent(['done'], { tools, store });
  await loop.resume('s');
  expect(model.requests[0].messages[1].content).toStrictEqual(content);
});

test('a request that a model keeps does not change afterwards', async () => {
  const kept = [];
  const step = endless();
  await agent((request) => kept.push(request.messages) && step(), {
    tools: { work: spyTool() },
    stopWhen: [maxIterations(3)],
  }).loop.run('go');
  expect(kept.map((messages) => messages.length)).toEqual([1, 3, 5]);
});

describe('a failing model', () => {
  test('repeats only the failed request', async () => {
    const charge = spyTool();
    const { loop, events } = agent(
      [{ call: 'charge' }, { stream: ['half'], error: httpError(500) }, { stream: ['do', 'ne'] }],
      { tools: { charge } },
    );
    const result = await loop.run('go');
    expect(result).toMatchObject({ output: 'done', iterations: 2 });
    expect(charge.calls).toHaveLength(1);
    expect(deltas(events)).toEqual(['half', 'retry', 'do', 'ne']);
    expect(JSON.stringify(result.messages)).not.toContain('half');
  });

  test.for([
    [httpError(500), 'model_error', 3],
    [httpError(401), 'model_error', 1],
    [httpError(429, { code: 'credit_balance_exhausted' }), 'quota', 1],
    [httpError(400, { code: 'context_length_exceeded' }), 'context_overflow', 1],
  ])('%s ends as %s after %i requests', async ([error, reason, requests]) => {
    const { loop, model } = agent(() => error);
    expect(await loop.run('go')).toMatchObject({ status: 'failed', reason, error });
    expect(model.requests).toHaveLength(requests);
  });

  test('is resumed only when asked', async () => {
    const { loop } = agent([httpError(401), 'done']);
    await loop.run('go', { sessionId: 's' });
    expect(await loop.resume('s')).toMatchObject({
      status: 'failed',
      reason: 'model_error',
      error: { message: 'HTTP 401' },
    });
    expect(await loop.resume('s', { retryFailed: true })).toMatchObject({ status: 'completed' });
  });

  test.for([
    ['above the cap', 277_403, []],
    ['past the deadline', 30, [timeoutMs(20_000)]],
  ])('pauses for a wait %s, and can be resumed', async ([, seconds, stopWhen]) => {
    const { loop } = agent([httpError(429, { headers: { 'retry-after': String(seconds) } }), 'done'], { stopWhen });
    const paused = await loop.run('go', { sessionId: 's' });
    expect(paused).toMatchObject({ status: 'paused', reason: 'rate_limited' });
    expect((paused.resumeAt - Date.now()) / 1000).toBeCloseTo(seconds, -1);
    expect(await loop.resumeAll()).toEqual([]);
    expect((await loop.resume(paused.sessionId)).output).toBe('done');
  });

  test('can be resumed after an endless wait', async () => {
    const retry = { model: quick({ classify: () => ({ retryAfterMs: Infinity }) }) };
    const { loop } = agent([httpError(429), 'done'], { retry });
    await loop.run('go', { sessionId: 's' });
    expect((await loop.resume('s')).output).toBe('done');
  });

  test('leaves no key in the journal', async () => {
    const store = new MemoryCheckpointStore();
    const leak = (status) =>
      Object.assign(
        new Error(
          'GET https://me:pw123@x.test/?key=AbC123&q=1 Bearer abcdef123456 sk-proj-abcdef1234567890 hf_abcdef1234567890 &X-Amz-Signature=AbC123 Cookie: id=pw123',
        ),
        { status },
      );
    const work = spyTool(() => Promise.reject(leak(400)));
    await agent([{ call: 'work' }, leak(401)], { tools: { work }, store }).loop.run('go', { sessionId: 's' });
    const journal = JSON.stringify(await store.load('s'));
    expect(journal).toContain('q=1');
    expect(journal).not.toMatch(/pw123|AbC123|abcdef123456/);
  });
});

describe('the idle timeout', () => {
  const run = async (script) => {
    vi.useFakeTimers();
    const { loop, events } = agent(script, { idleTimeoutMs: 1000 });
    const running = loop.run('go');
    await vi.advanceTimersByTimeAsync(20_000);
    expect(vi.getTimerCount()).toBe(0);
    return { result: await running, events };
  };

  test('aborts and retries a stalled stream, and drops what it says later', async () => {
    let first: ModelCall;
    const stall = (_, call) => {
      first = call;
      call.onDelta({ type: 'text', text: 'one' });
      return never();
    };
    const next = () => {
      first.onDelta({ type: 'text', text: 'late' });
      return { stream: ['done'] };
    };
    const { result, events } = await run([stall, next]);
    expect(result.output).toBe('done');
    expect(first.signal.aborted).toBe(true);
    expect(deltas(events)).toEqual(['one', 'retry', 'done']);
  });

  test('spares a slow, steady stream and a model that does not stream', async () => {
    expect((await run([{ stream: [...'steady'], delayMs: 990 }])).result.output).toBe('steady');
    expect((await run([{ text: 'slow', delayMs: 9000 }])).result.output).toBe('slow');
  });
});

describe('fallback', () => {
  const loopOn = (model, options) => new ExecutionLoop({ model, retry: { model: quick() }, ...options });

  test('turns to the backup, rests the primary, and returns to it', async () => {
    vi.useFakeTimers();
    const primary = scriptedModel([{ stream: ['a'], error: httpError(503) }, 'primary']);
    const loop = loopOn(fallback(primary, scriptedModel([{ stream: ['backup'] }, 'backup']), { restMs: 5000 }));
    const events = [];
    loop.on('*', (event) => events.push(event));
    expect((await loop.run('1')).output).toBe('backup');
    expect(deltas(events)).toEqual(['a', 'retry', 'backup']);
    vi.advanceTimersByTime(4999);
    expect((await loop.run('2')).output).toBe('backup');
    vi.advanceTimersByTime(1);
    expect((await loop.run('3')).output).toBe('primary');
  });

  test('rests a primary that hangs', async () => {
    const model = fallback(never, scriptedModel(['backup']));
    const retry = { model: new RetryPolicy({ attemptTimeoutMs: 200, minDelayMs: 0 }) };
    expect((await loopOn(model, { retry }).run('go')).output).toBe('backup');
  });

  test('does not take an abort for a failure', async () => {
    const abort = new AbortController();
    const primary = scriptedModel([() => abort.abort() ?? { stall: true }, 'primary']);
    const loop = loopOn(fallback(primary, scriptedModel([])));
    expect((await loop.run('1', { signal: abort.signal })).reason).toBe('user_interrupted');
    expect((await loop.run('2')).output).toBe('primary');
  });

  test("keeps to the primary's wait even when the backup fails", async () => {
    const primary = scriptedModel([httpError(429, { headers: { 'retry-after': '9999' } })]);
    expect((await loopOn(fallback(primary, scriptedModel([httpError(503), 'backup']))).run('go')).output).toBe(
      'backup',
    );
    primary.assertDone();
  });

  test('tries the primary again when both fail', async () => {
    const model = fallback(
      scriptedModel([httpError(500), { call: 'work' }, 'primary']),
      scriptedModel([httpError(500)]),
    );
    const result = await loopOn(model, { tools: { work: spyTool() } }).run('go');
    expect([result.output, statuses(result)]).toEqual(['primary', ['ok']]);
  });
});

test('an error whose message lacks its status is described with it', () => {
  const failure = (message) => describeError(Object.assign(new Error(message), { statusCode: 404 }));
  expect([failure('Not Found'), failure('404 Not Found')]).toEqual(['Not Found (HTTP 404)', '404 Not Found']);
});
