import * as seven from 'ai';
import { ExecutionLoop, maxIterations, RetryPolicy, tool } from 'loopwright';
import { toUIMessageStream } from 'loopwright/ai-sdk';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import { gate, MAJORS, outline, site } from './support.js';

const look = tool({ execute: () => 'seen' });
const LOOKED = 'look {} output-available "seen"';
const paying = () =>
  tool({ input: z.object({ cents: z.int().default(5) }), needsApproval: true, execute: vi.fn(() => 'paid') });
const opaque = (providerData) => ({ type: 'opaque', providerData: { provider: 'p', ...providerData } });

describe.for(MAJORS)('AI SDK $major', ({ ai }) => {
  test('text, reasoning, sources, files and calls arrive, and no provider data does', async () => {
    const hosted = { toolCallId: 'search', toolName: 'search' };
    const content = [
      { type: 'reasoning', text: 'Hm', providerData: { p: { signature: 'SIGNED' } } },
      opaque({ part: { type: 'tool-call', ...hosted, input: { q: 1 }, providerExecuted: true } }),
      opaque({ part: { type: 'tool-result', ...hosted, output: { type: 'json', value: [1] } } }),
      { type: 'text', text: 'Found' },
      { type: 'file', mediaType: 'image/png', data: 'AAAA' },
      opaque({ source: { id: 's', url: 'https://example.com/' } }),
      opaque({ source: { id: 't', url: 'javascript:alert(1)' } }),
      opaque({ source: { id: 'u', mediaType: 'application/pdf', title: 'Guide' } }),
    ];
    const script = [{ stream: ['Let me ', 'look'], call: 'look' }, { content, finish: 'stop' }, 'Again'];
    const { tab, agree, wire } = site(ai, script, { tools: { look } });
    const chat = await tab();
    await chat.sendMessage({ text: 'Hi' });
    await chat.sendMessage({
      text: 'More',
      files: [{ type: 'file', mediaType: 'text/plain', url: 'data:text/plain;base64,aGk=' }],
    });
    await chat.rests('completed');
    await agree(chat, [
      ...['> Hi', 'Let me look', LOOKED, 'reasoning Hm', 'search {"q":1} output-available [1]', 'Found'],
      ...['file data:image/png;base64,AAAA', 'source-url https://example.com/', 'source-document Guide'],
      ...['file data:text/plain;base64,aGk=', '> More', 'Again'],
    ]);
    expect(wire.text).not.toContain('SIGNED');
  });

  test('an approval shows the input that will run, and survives a reload', async () => {
    const pay = paying();
    const script = [
      { text: 'Paying', calls: [{ call: 'pay' }, { call: 'look' }, { call: 'pay', input: { cents: 9 } }] },
      'Done',
    ];
    const { tab, agree, model } = site(ai, script, { tools: { pay, look } });
    const first = await tab();
    await first.sendMessage({ text: 'Pay' });
    const start = ['> Pay', 'Paying', LOOKED];
    await agree(first, [...start, 'pay {"cents":5} approval-requested', 'pay {"cents":9} approval-requested']);

    const chat = await tab();
    await chat.resumeStream();
    await chat.decide(true);
    await chat.decide(false, 'Too much');
    await chat.rests('completed');
    await agree(chat, [...start, 'pay {"cents":5} output-available "paid"', 'pay {"cents":9} output-denied', 'Done']);
    expect(pay.execute).toHaveBeenCalledOnce();
    expect(model.requests[1].messages.at(-1).output).toContain('Too much');
  });

  test('a tab that decides late is shown what was decided elsewhere', async () => {
    const pay = paying();
    const { tab, agree, loop } = site(ai, [{ call: 'pay' }, 'Done'], { tools: { pay } });
    const chat = await tab();
    await chat.sendMessage({ text: 'Pay' });
    const [{ callId }] = (await loop.sessions.status('chat')).pending;
    await loop.sessions.decide('chat', callId, { input: { cents: 2 } });
    await chat.decide(false);
    await chat.rests('completed');
    await agree(chat, ['> Pay', 'pay {"cents":2} output-available "paid"', 'Done']);
  });

  test('a new message denies what was asked, and a click on the old question is refused', async () => {
    const pay = paying();
    const { tab } = site(ai, [{ call: 'pay' }, 'Very well'], { tools: { pay } });
    const chat = await tab({ sendAutomaticallyWhen: undefined });
    await chat.sendMessage({ text: 'Pay' });
    const { approval } = chat.lastMessage.parts.at(-1);
    await chat.sendMessage({ text: 'Wait' });
    await chat.addToolApprovalResponse({ id: approval.id, approved: true });
    await chat.sendMessage();
    expect(chat.error.message).toContain('no longer waits');
    expect((await tab()).lines()).toEqual(['> Pay', 'pay {"cents":5} output-denied', '> Wait', 'Very well']);
    expect(pay.execute).not.toHaveBeenCalled();
  });

  test('a browser runs its tool once, after the checks and the approval, and never again on a reload', async () => {
    const locate = tool({ input: z.object({ exact: z.boolean() }), needsApproval: true });
    const script = [{ call: 'locate', input: { exact: 1 } }, { call: 'locate', input: { exact: true } }, 'Here'];
    const { tab, agree } = site(ai, script, { tools: { locate }, handler: { browserTools: ['locate'] } });
    const onToolCall = vi.fn(({ toolCall }) => void chat.addToolOutput({ ...toolCall, output: 'Porto' }));
    const chat = await tab({ onToolCall });
    await chat.sendMessage({ text: 'Where?' });
    expect(onToolCall).not.toHaveBeenCalled();
    await chat.decide(true);
    await chat.rests('completed');
    await agree(chat, ['> Where?', 'locate {"exact":true} output-available "Porto"', 'Here']);
    await (await tab({ onToolCall })).resumeStream();
    expect(onToolCall).toHaveBeenCalledOnce();
  });

  test("a reload offers an unanswered call again, and the browser's error reaches the model", async () => {
    const { tab, model } = site(ai, [{ call: 'locate' }, 'Pity'], {
      tools: { locate: tool({}) },
      handler: { browserTools: ['locate'] },
    });
    await (await tab()).sendMessage({ text: 'Where?' });
    const chat = await tab({
      onToolCall: ({ toolCall }) =>
        void chat.addToolOutput({ ...toolCall, state: 'output-error', errorText: 'No GPS' }),
    });
    await chat.resumeStream();
    await chat.rests('completed');
    expect(model.requests[1].messages.at(-1)).toMatchObject({ status: 'error', output: 'locate failed: No GPS' });
  });

  test("a subagent's questions are asked at any depth, and its words and results stay on the server", async () => {
    const pay = paying();
    const task = { task: 'Go' };
    const inner = scriptedModel([
      { text: 'INNER', call: 'pay' },
      { call: 'locate' },
      { call: 'pay', input: { cents: 7 } },
      'INNER',
    ]);
    const deep = new ExecutionLoop({ model: inner, tools: { pay, locate: tool({}) } }).asTool();
    const helper = new ExecutionLoop({
      model: scriptedModel([{ call: 'deep', input: task }, 'Helped']),
      tools: { deep },
    }).asTool();
    const { tab, agree, wire } = site(ai, [{ call: 'helper', input: task }, 'Done'], {
      tools: { helper },
      handler: { browserTools: ['locate'] },
    });
    const chat = await tab({
      onToolCall: ({ toolCall }) =>
        void (toolCall.toolName === 'locate' && chat.addToolOutput({ ...toolCall, output: 'Porto' })),
    });
    await chat.sendMessage({ text: 'Pay' });
    await chat.decide(true);
    await expect.poll(chat.lines).toContain('pay {"cents":7} approval-requested');
    await chat.decide(false);
    await chat.rests('completed');
    await agree(chat, [
      ...['> Pay', 'helper {"task":"Go"} output-available "Helped"', 'pay {"cents":5} output-available null'],
      ...['locate {} output-available "Porto"', 'pay {"cents":7} output-denied', 'Done'],
    ]);
    expect(wire.text).not.toMatch(/INNER|paid/);
  });

  test('an approval can be sent while a job runs, and the stream then waits for the job', async () => {
    const render = tool({ execute: (_, call) => call.wait() });
    const { tab, agree, loop } = site(ai, [{ calls: [{ call: 'pay' }, { call: 'render' }] }, 'Done'], {
      tools: { pay: paying(), render },
    });
    const chat = await tab();
    await chat.sendMessage({ text: 'Go' });
    await chat.decide(true);
    const paid = 'pay {"cents":5} output-available "paid"';
    await chat.shows(['> Go', 'render {} input-available', paid]);
    await loop.sessions.resolve('chat', (await loop.sessions.status('chat')).waiting[0], { output: 'film' });
    await chat.rests('completed');
    await agree(chat, ['> Go', 'render {} output-available "film"', paid, 'Done']);
  });

  test('a disconnect stops nothing, progress is shown, and a reload picks the run up', async () => {
    const { open, opened } = gate();
    const slow = tool({
      async *execute() {
        yield 'half';
        yield await opened;
      },
    });
    const { tab, agree } = site(ai, [{ text: 'Working', call: 'slow' }, 'Done'], { tools: { slow } });
    const first = await tab();
    void first.sendMessage({ text: 'Go' });
    await first.shows(['> Go', 'Working', 'slow {} output-available "half"']);
    await first.stop();
    const chat = await tab();
    void chat.resumeStream();
    await chat.shows(first.lines());
    open('all');
    await chat.rests('completed');
    await agree(chat, ['> Go', 'Working', 'slow {} output-available "all"', 'Done']);
  });

  test('stop ends a run in a call, and the tab does not go on posting', async () => {
    const hang = tool({ execute: () => new Promise(() => {}) });
    const { tab, agree, post, wire } = site(ai, [{ call: 'hang' }], { tools: { hang } });
    const chat = await tab();
    const sent = chat.sendMessage({ text: 'Go' });
    await chat.shows(['> Go', 'hang {} input-available']);
    expect((await post({}, '/chat/stop')).status).toBe(204);
    await sent;
    expect(chat.lastMessage.metadata).toEqual({ status: 'stopped', reason: 'user_interrupted' });
    await agree(chat, ['> Go', 'hang {} output-error The call was cut short, and may or may not have taken effect.']);
    expect(wire.posts).toBe(2);
  });

  test('a limit that ends a run after its calls leaves nothing to send', async () => {
    const { tab, wire } = site(ai, [{ call: 'look' }], { tools: { look }, stopWhen: [maxIterations(1)] });
    const chat = await tab();
    await chat.sendMessage({ text: 'Go' });
    expect(chat.lastMessage.metadata).toEqual({ status: 'stopped', reason: 'max_iterations' });
    expect(wire.posts).toBe(1);
  });

  test('a message steers a run, and a reload while it waits shows both answers', async () => {
    const { open, opened } = gate();
    const { tab, agree, loop } = site(ai, [{ call: 'slow' }, 'Faster it is'], {
      tools: { slow: tool({ execute: () => opened }) },
    });
    const chat = await tab();
    const sent = [chat.sendMessage({ text: 'Go' })];
    await chat.shows(['> Go', 'slow {} input-available']);
    sent.push(chat.sendMessage({ text: 'Faster' }));
    await expect.poll(async () => (await loop.sessions.status('chat')).queued).toHaveLength(1);
    const reloaded = await tab();
    sent.push(reloaded.resumeStream());
    await expect.poll(() => reloaded.status).toBe('streaming');
    open(1);
    await Promise.all(sent);
    await agree(chat, ['> Go', 'slow {} output-available 1', '> Faster', 'Faster it is']);
    expect(reloaded.lines()).toEqual(chat.lines());
  });

  test('a process that runs nothing serves the chat from the journal', async () => {
    const script = [{ stream: ['One ', 'moment'], call: 'pay' }, 'Done'];
    const { tab, agree, options } = site(ai, script, { tools: { pay: paying() }, serve: false });
    const chat = await tab();
    const sent = chat.sendMessage({ text: 'Pay' });
    await expect.poll(async () => (await tab()).lines()).toEqual(['> Pay']);
    const runner = new ExecutionLoop(options).serve();
    await sent;
    await chat.decide(true);
    await chat.rests('completed');
    await runner.close();
    await agree(chat, ['> Pay', 'One moment', 'pay {"cents":5} output-available "paid"', 'Done']);
  });

  test('the text of a model call that is retried does not stay', async () => {
    const broken = {
      stream: ['Wrong ', 'start'],
      delayMs: 30,
      error: Object.assign(new Error('Overloaded'), { status: 503 }),
    };
    const retry = { model: new RetryPolicy({ maxRetries: 1 }) };
    const { tab, agree, wire } = site(ai, [{ call: 'look' }, broken, { stream: ['Right'] }], {
      tools: { look },
      retry,
    });
    const chat = await tab();
    await chat.sendMessage({ text: 'Go' });
    await chat.rests('completed');
    await agree(chat, ['> Go', LOOKED, 'Right']);
    expect(wire.text).not.toContain('Overloaded');
  });

  test('errors reach the browser without their text', async () => {
    const fail = tool({ execute: () => Promise.reject(new Error('SECRET table')) });
    const { tab, agree, wire } = site(
      ai,
      [{ call: 'fail' }, Object.assign(new Error('SECRET host'), { status: 400 })],
      { tools: { fail } },
    );
    const chat = await tab();
    await chat.sendMessage({ text: 'Go' });
    expect(chat.error.message).toBe('The run failed: model_error.');
    await agree(chat, ['> Go', 'fail {} output-error The call failed.']);
    expect(wire.text).not.toContain('SECRET');
  });
});

test('a reload in the middle of a reply gets the text so far, which a retry then takes back', async () => {
  const { open, opened } = gate();
  const breaks = async (_, { onDelta }) => {
    onDelta({ type: 'reasoning', text: 'Hm' });
    onDelta({ type: 'text', text: 'Wrong' });
    await opened;
    throw Object.assign(new Error('Overloaded'), { status: 503 });
  };
  const { tab } = site(seven, [breaks, { stream: ['Ri', 'ght'] }]);
  const [chat, sent] = [await tab(), []];
  sent.push(chat.sendMessage({ text: 'Go' }));
  await chat.shows(['> Go', 'reasoning Hm', 'Wrong']);
  const reloaded = await tab();
  sent.push(reloaded.resumeStream());
  await reloaded.shows(chat.lines());
  open();
  await Promise.all(sent);
  for (const { lines } of [chat, reloaded]) expect(lines()).toEqual(['> Go', 'Right']);
});

test("toUIMessageStream feeds the SDK's own reader, for any message of a session", async () => {
  const { loop } = site(seven, [{ call: 'look' }, 'First', 'Second'], { tools: { look } });
  const read = async (options) => {
    const stream = toUIMessageStream(loop, 'chat', options);
    return outline((await Array.fromAsync(seven.readUIMessageStream({ stream, terminateOnError: true }))).slice(-1));
  };
  const first = await loop.sessions.send('chat', 'One');
  expect(await read(first)).toEqual([LOOKED, 'First']);
  expect(await read(await loop.sessions.send('chat', 'Two'))).toEqual(['Second']);
  expect(await read(first)).toEqual([LOOKED, 'First']);
  expect(await read()).toEqual(['Second']);

  const onError = vi.fn();
  await expect(read({ messageId: 'none', onError })).rejects.toThrow('The server failed');
  expect(onError.mock.calls[0][0].message).toContain('has no message "none"');
  const withdrawn = await loop.sessions.send('chat', 'Later', { at: Date.now() + 3_600_000 });
  await loop.sessions.stop('chat', withdrawn);
  expect(await read(withdrawn)).toEqual([]);
});

test('a message reads nothing of the runs before it', async () => {
  const { loop, post, options } = site(seven, () => 'Ok', { serve: false });
  for (let count = 0; count < 50; count++) await loop.run('Go', { sessionId: 'chat' });
  const { length } = await loop.sessions.status('chat');
  const load = vi.spyOn(options.store, 'load');
  const response = await post({
    id: 'chat',
    message: { id: 'm', role: 'user', parts: [{ type: 'text', text: 'Go' }] },
  });
  expect((await Promise.all([response.text(), loop.resume('chat')]))[0]).toContain('"completed"');
  expect(Math.min(...load.mock.calls.map(([, from]) => from ?? 0))).toBeGreaterThanOrEqual(length - 1);
});
