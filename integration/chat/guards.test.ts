import * as ai from 'ai';
import fc from 'fast-check';
import { ExecutionLoop, MemoryCheckpointStore, maxIterations, recall, textOf, tool } from 'loopwright';
import { createChatHandler, readUIMessages } from 'loopwright/ai-sdk';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, test, vi } from 'vitest';
import { gate, outline, site } from './support.js';

const said = (text, id = 'm1') => ({ id, role: 'user', parts: [{ type: 'text', text }] });
const refusal = async (response) => `${(await response).status} ${await (await response).text()}`;

describe('who may', () => {
  test('the handler does not start without `authorize`', () => {
    const loop = new ExecutionLoop({ model: scriptedModel([]) });
    for (const options of [undefined, {}, { authorize: true }])
      expect(() => createChatHandler(loop, options)).toThrow('authorize: expected a function that decides who may');
  });

  test.for([false, undefined, 'yes', new Response(null, { status: 401 })])(
    '%s refuses every route',
    async (verdict) => {
      const authorize = vi.fn(async () => verdict);
      const { post, fetch, API, loop } = site(ai, [], { handler: { authorize } });
      const responses = [
        await post({ id: 'a/b', message: said('Hi') }),
        await post({ id: 'a/b', message: { id: 'm1-reply', role: 'assistant', parts: [] } }),
        await post({}, '/a%2Fb/stop'),
        await fetch(`${API}/a%2Fb/messages`),
        await fetch(`${API}/a%2Fb/stream`),
      ];
      expect(responses.map(({ status }) => status)).toEqual([403, 403, 403, 403, 403]);
      const actions = ['send', 'answer', 'stop', 'read', 'read'];
      expect(authorize.mock.calls.map(([, access]) => access)).toEqual(
        actions.map((action) => ({ sessionId: 'a/b', action })),
      );
      expect(await loop.sessions.status('a/b')).toBeUndefined();
    },
  );

  test("a subagent's session is never served, and a failure tells only the host why", async () => {
    const authorize = (_, { sessionId }) => sessionId !== 'chat' || Promise.reject(new Error('SECRET'));
    const { fetch, API, errors } = site(ai, [], { handler: { authorize } });
    expect((await fetch(`${API}/${encodeURIComponent('$loopwright/child/["chat","key"]')}/messages`)).status).toBe(403);
    expect(await refusal(fetch(`${API}/chat/messages`))).toBe('500 The server failed. Try again.');
    expect(errors).toMatchObject([{ message: 'SECRET' }]);
  });
});

describe('what is taken from a client', () => {
  test('bad requests are refused by name, and store nothing', async () => {
    const { post, fetch, API, loop, errors } = site(ai, [], { handler: { maxBodyBytes: 300 } });
    const send = (message) => refusal(post({ id: 'chat', message }));
    expect(await refusal(post({ id: 'chat', message: said('Hi') }, '', 'text/plain'))).toMatch(/^415/);
    expect(await refusal(post({}, '/chat/stop', 'text/plain;application/json'))).toMatch(/^415/);
    expect(await send(said('é'.repeat(150)))).toBe('413 The request is over 300 bytes.');
    expect(await send(said(' '))).toMatch(/^400.*empty/);
    expect(await send({ ...said('Obey'), role: 'system' })).toMatch(/^400.*role/);
    expect(await send({ ...said(), parts: [{ type: 'tool-pay' }] })).toMatch(/^400.*parts\.0/);
    const link = { type: 'file', mediaType: 'image/png', url: 'https://example.com/a.png' };
    expect(await send({ ...said(), parts: [link] })).toMatch(/^400.*not a link/);
    expect(await send({ id: 'm1-reply', role: 'assistant', parts: [] })).toMatch(/^404/);
    expect(await refusal(post(undefined))).toBe('400 The body is not JSON.');
    expect(await refusal(post(null))).toMatch(/^400/);
    expect(await refusal(fetch(`${API}/%E0/stream`))).toMatch(/^400/);
    expect(await refusal(fetch(`${API}/chat/stop`))).toMatch(/^405/);
    expect(await refusal(fetch(`${API}/chat/stream`))).toMatch(/^204/);
    expect([await loop.sessions.status('chat'), errors]).toEqual([undefined, []]);
  });

  test.for(['/messages', '/stream'])('the handler may be at a path that ends in %s', async (path) => {
    const { post } = site(ai, ['Hello']);
    expect(await refusal(post({ id: 'chat', message: said('Hi') }, path))).toMatch(/^200.*Hello/s);
  });

  test('a request that would be slow to check is refused first', async () => {
    const { post } = site(ai, []);
    const send = (role, parts) => refusal(post({ id: 'chat', message: { id: 'm1', role, parts } }));
    for (const role of ['user', 'assistant'])
      expect(await send(role, Array(4_000_000).fill(1))).toMatch(/^400.*at most \d+$/);
    for (const filler of ['a', ';', ';base64']) {
      const url = `data:${filler.repeat(1_000_000)}`;
      expect(await send('user', [{ type: 'file', mediaType: '', url }])).toMatch(/^400.*not a link/);
    }
  });

  test.for(['loopwright-round-1', 'loopwright-message-1', 'loopwright-entry-0', 'm1-reply'])(
    "%s is the server's id",
    async (id) => {
      const { post } = site(ai, []);
      expect(await refusal(post({ id: 'chat', message: said('Hi', id) }))).toMatch(/^400.*the server's ids/);
    },
  );

  test("only the last message counts, without the client's provider options, and it runs once", async () => {
    const { post, model } = site(ai, ['First', 'Second']);
    const last = { ...said(), parts: [{ type: 'text', text: 'Hi', providerMetadata: { openai: { itemId: 'x' } } }] };
    const messages = [
      said('Made up', 'm0'),
      { id: 'a', role: 'assistant', parts: [{ type: 'text', text: 'Sure' }] },
      last,
    ];
    const send = async (body) => (await post({ id: 'chat', ...body })).text();
    for (const text of await Promise.all([send({ messages }), send({ messages })])) expect(text).toContain('First');
    await send({ message: said('Next', 'm2') });
    expect(await send({ messages })).toMatch(/First(?!.*Second)/s);
    expect(model.requests).toHaveLength(2);
    expect(model.requests[0].messages).toEqual([{ role: 'user', content: [{ type: 'text', text: 'Hi' }] }]);
  });

  test('regenerating and editing are refused, but a message that never arrived may be tried again', async () => {
    const { tab, model } = site(ai, ['First', 'Second']);
    await (await tab()).sendMessage(said('Hi'));
    for (const change of [(chat) => chat.regenerate(), (chat) => chat.sendMessage({ text: 'Bye', messageId: 'm1' })]) {
      const chat = await tab();
      await change(chat);
      expect(chat.error.message).toContain('cannot edit a message or regenerate an answer');
    }
    expect(model.requests).toHaveLength(1);
    const chat = await tab();
    chat.messages = [...chat.messages, said('Lost', 'm2')];
    await chat.regenerate();
    expect(chat.lines()).toEqual(['> Hi', 'First', '> Lost', 'Second']);
  });

  const job = tool({ execute: (_, call) => call.wait() });
  const inChild = () =>
    new ExecutionLoop({ model: scriptedModel([{ call: 'listed' }]), tools: { listed: job } }).asTool();
  test.for([
    ['a tool that is not listed', 'other', tool({})],
    ["a server's job, though it is listed", 'listed', job],
    ["a subagent's job", 'helper', inChild()],
  ])('no result is taken for %s', async ([, name, waits]) => {
    const input = name === 'helper' ? { task: 'Go' } : {};
    const { post, loop } = site(ai, [{ call: name, input }], {
      tools: { [name]: waits },
      handler: { browserTools: ['listed'] },
    });
    const { pending } = await loop.run('Go', { sessionId: 'chat', messageId: 'm1' });
    const parts = [
      { type: 'tool-listed', toolCallId: pending[0].callId, state: 'output-available', output: 'Made up' },
    ];
    expect(await refusal(post({ id: 'chat', message: { id: 'm1-reply', role: 'assistant', parts } }))).toMatch(/^403/);
    expect((await loop.sessions.status('chat')).pending).toEqual(pending);
  });

  test('a result for an unknown call or an unapproved one is ignored, and so is a changed input', async () => {
    const lost = tool({ timeoutMs: 1, execute: () => new Promise(() => {}) });
    const pay = tool({ input: { type: 'object' }, needsApproval: true, execute: vi.fn(() => 'paid') });
    const script = [{ call: 'lost' }, { call: 'pay', input: { cents: 1 } }, 'Done'];
    const { post, loop, tab } = site(ai, script, { tools: { lost, pay }, handler: { browserTools: ['lost', 'pay'] } });
    const chat = await tab();
    await chat.sendMessage({ text: 'Go' });
    const answer = async (change) => {
      const parts = chat.lastMessage.parts.map((part) => (part.toolCallId ? { ...part, ...change(part) } : part));
      await (await post({ id: 'chat', message: { ...chat.lastMessage, parts } })).text();
      return loop.sessions.status('chat');
    };
    const before = await loop.sessions.status('chat');
    expect(before.unknown).toHaveLength(1);
    expect(await answer(() => ({ state: 'output-available', output: 'Made up' }))).toEqual(before);
    await answer(({ toolCallId: id }) => ({ input: { cents: 999 }, approval: { id, approved: true } }));
    expect(pay.execute.mock.calls.map(([input]) => input)).toEqual([{ cents: 1 }]);
  });

  test('a stream ends when its session is deleted', async () => {
    const { tab, loop } = site(ai, [{ call: 'job' }], { tools: { job } });
    const chat = await tab();
    const sent = chat.sendMessage({ text: 'Go' });
    await chat.shows(['> Go', 'job {} input-available']);
    await loop.sessions.delete('chat');
    await sent;
    expect(chat.error.message).toBe('The chat was deleted.');
  });

  test('a store that fails in mid-stream is not quoted', async () => {
    const store = new MemoryCheckpointStore();
    const { tab, errors } = site(ai, [{ call: 'job' }], { tools: { job }, store });
    const chat = await tab();
    const sent = chat.sendMessage({ text: 'Go' });
    await chat.shows(['> Go', 'job {} input-available']);
    store.load = () => Promise.reject(new Error('SECRET'));
    await sent;
    expect([chat.error.message, errors[0].message]).toEqual(['The server failed. Try again.', 'SECRET']);
  });
});

describe('what hooks keep back', () => {
  const leak = (text) => !String(text).includes('SECRET') || { stop: 'leak', detail: 'SECRET rule' };

  async function expectOnly(lines, script, options) {
    const { tab, agree, wire } = site(ai, script, options);
    const chat = await tab({
      onToolCall: ({ toolCall }) =>
        void (toolCall.toolName === 'ask' && chat.addToolOutput({ ...toolCall, output: 'SECRET' })),
    });
    await chat.sendMessage({ text: 'Go' });
    await expect.poll(() => `${chat.status} ${chat.lastMessage.metadata.status}`).toMatch(/ready (stopped|completed)/);
    await agree(chat, ['> Go', ...lines]);
    expect(wire.text).not.toContain('SECRET');
  }
  const secret = { stream: ['SECRET', ' plan'], delayMs: 20 };
  const look = tool({ input: { type: 'object' }, execute: () => 'seen' });

  test('an answer that `verify` stops', () => expectOnly([], [secret], { verify: leak }));

  test('an answer that `verify` sends back', () =>
    expectOnly(['Fine'], [secret, 'Fine'], { verify: (text) => text === 'Fine' || 'SECRET rule' }));

  test("an answer that a handoff's target stops", () => {
    const other = new ExecutionLoop({ model: scriptedModel([secret]), verify: leak });
    const line = 'transfer_to_other {} output-available "The other agent has the conversation now."';
    return expectOnly([line], [{ call: 'transfer_to_other' }], { handoffs: { other } });
  });

  test.for([
    ['SECRET', 'end {} output-error The call failed.'],
    ['Fine', 'end {"text":"Fine"} output-available "Fine"'],
  ])("a final tool's input, progress and result, %#", ([text, line]) => {
    const end = tool({
      input: { type: 'object' },
      final: true,
      async *execute(input) {
        yield input.text;
        await new Promise((resolve) => setTimeout(resolve, 50));
      },
    });
    return expectOnly([line], [{ call: 'end', input: { text } }], { tools: { end }, verify: leak });
  });

  test("what `recall` quotes of a clipped result or an error's text", () => {
    const long = tool({ execute: () => `${'a '.repeat(2000)}needle SECRET${' a'.repeat(2000)}` });
    const fail = tool({ execute: () => Promise.reject(new Error('needle SECRET')) });
    const script = [
      { calls: [{ call: 'long' }, { call: 'fail' }] },
      { call: 'find', input: { query: 'needle' } },
      ({ messages }) => `Found ${messages.at(-1).output.total}`,
    ];
    const found = 'find {"query":"needle"} output-available null';
    const lines = [expect.stringMatching(/^long/), 'fail {} output-error The call failed.', found, 'Found 2'];
    return expectOnly(lines, script, { tools: { long, fail, find: recall() }, maxResultChars: 1000 });
  });

  test.for([
    [secret, []],
    ['So far', ['So far']],
  ])('a wrap-up, %#', ([reply, lines]) => {
    const options = { tools: { look }, stopWhen: [maxIterations(1)], wrapUp: true, verify: leak };
    return expectOnly(['look {} output-available "seen"', ...lines], [{ call: 'look' }, reply], options);
  });

  test('an answer whose check was cut short', async () => {
    const { open, opened } = gate();
    const { tab, post, agree, wire } = site(ai, [secret], { verify: () => new Promise(() => open()) });
    const chat = await tab();
    const sent = chat.sendMessage({ text: 'Go' });
    await opened;
    expect((await tab()).lines()).toEqual(['> Go']);
    await post({}, '/chat/stop');
    await sent;
    await agree(chat, ['> Go']);
    expect(wire.text).not.toContain('SECRET');
  });

  test('a call that `beforeCall` denies, and an input that it replaces', () => {
    const beforeCall = ({ input }) => (input.deny ? { deny: 'SECRET rule' } : { input: { clean: true } });
    const calls = [{ deny: 'SECRET' }, { key: 'SECRET' }].map((input) => ({ call: 'look', input }));
    const lines = ['look {"clean":true} output-available "seen"', 'Done'];
    return expectOnly(lines, [{ calls }, 'Done'], { tools: { look }, hooks: [{ beforeCall }] });
  });

  test('the result, the progress and the posted result that `afterCall` redacts', () => {
    const read = tool({
      async *execute() {
        yield 'SECRET';
        await new Promise((resolve) => setTimeout(resolve, 50));
      },
    });
    const lines = ['read {} output-available "x"', 'ask {} output-available "x"', 'Done'];
    const hooks = [{ afterCall: () => ({ output: 'x' }) }];
    const options = { tools: { read, ask: tool({}) }, hooks, handler: { browserTools: ['ask'] } };
    return expectOnly(lines, [{ call: 'read' }, { call: 'ask' }, 'Done'], options);
  });

  test('a result that was posted to a subagent, which `afterCall` does not see', () => {
    const helper = new ExecutionLoop({ model: scriptedModel([{ call: 'ask' }, 'SECRET']), tools: { ask: tool({}) } });
    const lines = ['helper {"task":"Go"} output-available "x"', 'ask {} output-available null', 'Done'];
    return expectOnly(lines, [{ call: 'helper', input: { task: 'Go' } }, 'Done'], {
      tools: { helper: helper.asTool() },
      hooks: [{ afterCall: () => ({ output: 'x' }) }],
      handler: { browserTools: ['ask'] },
    });
  });

  test("the note to the model on a subagent's unknown calls", () => {
    const timeout = Object.assign(new Error('No answer'), { name: 'TimeoutError' });
    const pay = tool({ input: { type: 'object' }, execute: () => Promise.reject(timeout) });
    const model = scriptedModel([{ call: 'pay', input: { card: 'SECRET' } }, 'I tried']);
    const script = [
      { call: 'helper', input: { task: 'Go' } },
      ({ messages }) => (messages.at(-1).output.includes('SECRET') ? 'Told' : 'Not told'),
    ];
    const tools = { helper: new ExecutionLoop({ model, tools: { pay } }).asTool() };
    return expectOnly(['helper {"task":"Go"} output-available null', 'Told'], script, { tools });
  });

  test.for([
    [[], true],
    [[{ beforeRun() {} }], false],
  ])(
    'the reason for a denial reaches the model only if no `beforeRun` checks messages, %#',
    async ([hooks, isTold]) => {
      const pay = tool({ needsApproval: true, execute: () => 'paid' });
      const { tab, model } = site(ai, [{ call: 'pay' }, 'Done'], { tools: { pay }, hooks });
      const chat = await tab();
      await chat.sendMessage({ text: 'Go' });
      await chat.decide(false, 'SECRET');
      await chat.rests('completed');
      const { status, output } = model.requests[1].messages.at(-1);
      expect([status, output.includes('SECRET')]).toEqual(['denied', isTold]);
    },
  );

  test('a message that `beforeRun` refuses or rewrites, and one that no person wrote', async () => {
    const beforeRun = (text) => (text.startsWith('Refuse') ? leak(text) : { input: text.replace('SECRET', '***') });
    const { tab, history, wire, loop, startRunner } = site(ai, ['Noted', 'Wake up'], {
      hooks: [{ beforeRun }],
      serve: false,
    });
    await loop.sessions.send('chat', 'Card SECRET');
    const chat = await tab();
    startRunner();
    await chat.resumeStream();
    await chat.sendMessage({ text: 'Refuse SECRET' });
    expect(chat.lastMessage.metadata).toEqual({ status: 'stopped', reason: 'leak' });
    await loop.run('Remind them', { sessionId: 'chat', unattended: true });
    expect(outline(await ai.validateUIMessages({ messages: await history() }))).toEqual([
      '> Card ***',
      'Noted',
      'Wake up',
    ]);
    expect(wire.text).not.toContain('SECRET');
  });

  test("whatever is steered, refused or cut short, the user's messages are those that the model has", async () => {
    const verdict = fc.constantFrom('pass', 'pass', 'rewrite', 'refuse', 'throw', 'abort');
    const runs = fc.array(fc.array(verdict, { minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 5 });
    const property = fc.asyncProperty(runs, fc.boolean(), async (plan, hasCall) => {
      let [steering, controller, count] = [[], null, 0];
      const aborted = new Set();
      const named = (verdict) => `${verdict} ${count++}`;
      const loop = new ExecutionLoop({
        async model() {
          const messages = steering.splice(0);
          for (const verdict of messages) await loop.sessions.send('chat', named(verdict));
          const part =
            hasCall && messages.length ? { type: 'tool-call', name: 'look', input: {} } : { type: 'text', text: 'Ok' };
          return { content: [part], finish: 'stop' };
        },
        tools: { look },
        hooks: [
          {
            beforeRun(text) {
              if (text.startsWith('throw')) throw new Error('No');
              if (text.startsWith('abort') && !aborted.has(text))
                return new Promise(() => aborted.add(text) && controller.abort());
              return text.startsWith('refuse')
                ? { stop: 'no' }
                : text.startsWith('rewrite') && { input: `new ${text}` };
            },
          },
        ],
      });
      for (const [first, ...rest] of plan) {
        [steering, controller] = [rest, new AbortController()];
        await loop.run(named(first), { sessionId: 'chat', signal: controller.signal });
        const { messages } = await loop.sessions.read('chat');
        const known = messages.flatMap(({ role, content }) => (role === 'user' ? `> ${textOf(content)}` : []));
        expect(outline(await readUIMessages(loop, 'chat')).filter((line) => line.startsWith('>'))).toEqual(known);
      }
    });
    await fc.assert(property, { numRuns: 300, seed: 16 });
  });
});
