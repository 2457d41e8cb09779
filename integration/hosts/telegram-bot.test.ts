import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { ExecutionLoop, MemoryCheckpointStore, RetryPolicy, textOf, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { agentBot } from '../../examples/telegram-bot/bot.js';
import { tempDir } from '../../test/support/temp-dir.js';
import { botApi, TOKEN } from './support/bot-api.js';
import { startExample } from './support/program.js';
import { serve } from './support/serve.js';

const [ONE, TWO, GROUP, STRANGER] = [1, 2, -100, 9];
const userTexts = ({ messages }) =>
  messages.filter(({ role }) => role === 'user').map(({ content }) => textOf(content));
const question = (api, chat) =>
  expect
    .poll(() => api.screen(chat).at(-1)?.reply_markup)
    .toBeDefined()
    .then(() => api.screen(chat).at(-1));

function gate() {
  let open = () => {};
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}

async function running(
  script,
  { api, store = new MemoryCheckpointStore(), folder = tempDir(), writeIntervalMs = 0, tools: more, ...options } = {},
) {
  api ??= await botApi();
  const model = scriptedModel(script);
  const work = gate();
  const paid = [];
  const tools = {
    work: tool({ execute: () => work }),
    pay: tool({ input: { type: 'object' }, needsApproval: true, execute: (input) => paid.push(input) }),
    ...more,
  };
  const retry = { model: new RetryPolicy({ minDelayMs: 1, maxDelayMs: 50 }) };
  const loop = new ExecutionLoop({ model, tools, store, retry, ...options });
  const logs = [];
  const log = (line) => logs.push(line);
  const bot = agentBot(loop, {
    token: TOKEN,
    folder,
    apiRoot: api.root,
    allowedIds: [ONE, TWO, GROUP],
    writeIntervalMs,
    log,
  });
  const started = bot.start();
  const stop = () => Promise.all([bot.stop(), started]);
  onTestFinished(async () => {
    work.open();
    await stop();
    expect(api.refused).toEqual([]);
  });
  const acting = new Promise((resolve) => loop.on('act', resolve));
  return { api, model, loop, store, folder, work, acting, paid, logs, stop };
}

test('each chat has its own session, and only listed users in listed chats are served', async () => {
  const { api, logs } = await running((request) => userTexts(request).join('+'));
  api.write(STRANGER, 'x');
  api.write(GROUP, 'x', STRANGER);
  api.write(-200, 'x', ONE);
  api.write(ONE, 'a');
  api.write(TWO, 'b');
  api.write(GROUP, 'c', ONE);
  await expect.poll(() => api.texts(ONE)).toEqual(['a']);
  api.write(ONE, 'd');
  api.write(TWO, { photo: [{ file_id: 'a' }] });
  await expect
    .poll(() => [ONE, TWO, GROUP].map(api.texts))
    .toEqual([['a', 'a+d'], ['b', 'I can only read text.'], ['c']]);
  expect(api.writes).toHaveLength(5);
  expect(logs.filter((line) => line.startsWith('Ignored'))).toHaveLength(3);
});

test('a reply grows in one message, as plain text and no faster than the limit', async () => {
  const rest = gate();
  const reply = async (_, { onDelta }) => {
    onDelta({ type: 'reasoning', text: 'Hidden' });
    onDelta({ type: 'text', text: '<b>*One*' });
    await rest;
    return { stream: Array(100).fill(' more'), delayMs: 3, text: '<b>*One* and all' };
  };
  const { api } = await running([reply], { writeIntervalMs: 150 });
  api.write(ONE, 'Go');
  await expect.poll(() => api.texts(ONE)).toEqual(['<b>*One*']);
  rest.open();
  await expect.poll(() => api.texts(ONE)).toEqual(['<b>*One* and all']);
  for (const [index, { at, parse_mode, link_preview_options }] of api.writes.entries()) {
    expect([parse_mode, link_preview_options]).toEqual([undefined, { is_disabled: true }]);
    expect(at - (api.writes[index - 1]?.at ?? -Infinity)).toBeGreaterThan(140);
  }
});

test('a long reply is split between characters, and a retry takes back what it voids', async () => {
  const long = `a${'😀'.repeat(5000)}`;
  const { api } = await running([
    { stream: [' \n', long.slice(0, 2), long.slice(2)] },
    { stream: [long], error: new Error('Overloaded') },
    'Short',
  ]);
  api.write(ONE, 'Go');
  await expect.poll(() => api.texts(ONE).join('')).toBe(long);
  api.write(TWO, 'Go');
  await expect.poll(() => api.texts(TWO)).toEqual(['Short']);
});

test('a reply that someone deletes as it grows is sent afresh, with its pages in order', async () => {
  const rest = gate();
  const [first, second] = ['a'.repeat(4096), 'b'.repeat(10)];
  const reply = async (_, { onDelta }) => {
    onDelta({ type: 'text', text: first + second });
    await rest;
    return `c${first.slice(1)}${second}`;
  };
  const { api, logs } = await running([reply]);
  api.write(ONE, 'Go');
  await expect.poll(() => api.texts(ONE)).toEqual([first, second]);
  api.remove(api.screen(ONE)[0]);
  rest.open();
  await expect.poll(() => api.texts(ONE)).toEqual([`c${first.slice(1)}`, second]);
  expect(logs).toEqual(['Serving as @test_bot']);
});

test('each forum topic has its own session, and all that is said stays in it, also after a restart', async () => {
  const inTopic = (id, text) => ({ text, message_thread_id: id, is_topic_message: true });
  const script = (request) =>
    request.messages.length === 1 && userTexts(request)[0] !== 'Hi' ? { call: userTexts(request)[0] } : 'Done';
  const { api, store, folder, acting, stop } = await running(script);
  const said = () => api.screen(GROUP).map(({ message_thread_id, text }) => [message_thread_id, text]);
  api.write(GROUP, inTopic(7, 'work'), ONE);
  await acting;
  api.write(GROUP, inTopic(8, 'pay'), ONE);
  const asked = await question(api, GROUP);
  // Outside a forum, a reply to a message has a thread too, and Telegram refuses to send to it.
  api.write(GROUP, { text: 'Hi', message_thread_id: 9 }, ONE);
  await expect.poll(said).toHaveLength(2);
  api.write(GROUP, inTopic(7, '/stop'), ONE);
  await expect.poll(said).toHaveLength(3);
  await stop();

  const { paid } = await running(script, { api, store, folder });
  await expect.poll(said).toHaveLength(4);
  api.press(asked, 'Approve', { from: ONE });
  await expect.poll(said).toEqual([
    [8, 'May I run pay?\n{}'],
    [undefined, 'Done'],
    [7, 'Stopped (user_interrupted).'],
    [8, 'May I run pay?\n{}'],
    [8, 'Done'],
  ]);
  expect(paid).toEqual([{}]);
});

test("Telegram's service messages get no answer, and what a person sends does", async () => {
  const { api, model } = await running([]);
  api.write(GROUP, { new_chat_members: [{ id: TWO }] }, ONE);
  api.write(GROUP, { pinned_message: { message_id: 1, text: 'Go' } }, ONE);
  api.write(GROUP, { new_chat_photo: [{ file_id: 'a' }] }, ONE);
  api.write(GROUP, { forum_topic_created: { name: 'New' }, message_thread_id: 7, is_topic_message: true }, ONE);
  for (const kind of ['voice', 'sticker', 'location', 'poll']) api.write(GROUP, { [kind]: {} }, ONE);
  api.write(GROUP, '/start', ONE);
  await expect.poll(() => api.texts(GROUP).at(-1)).toContain('Tell me what to do');
  expect(api.texts(GROUP).slice(0, -1)).toEqual(Array(4).fill('I can only read text.'));
  expect(model.requests).toEqual([]);
});

test("a subagent's words stay out of the chat, and its approval is asked there", async () => {
  const pay = tool({ needsApproval: true, execute: () => 'paid' });
  const model = scriptedModel([{ stream: ['Inner'], call: 'pay' }, { stream: ['Inner answer'] }]);
  const tools = { helper: new ExecutionLoop({ model, tools: { pay } }).asTool() };
  const { api } = await running([{ call: 'helper', input: { task: 'Pay' } }, 'Outer'], { tools });
  api.write(ONE, 'Go');
  api.press(await question(api, ONE), 'Approve');
  await expect.poll(() => api.texts(ONE)).toEqual(['May I run pay?\n{}', 'Outer']);
  expect(api.writes).toHaveLength(2);
  expect(model.requests[1].messages.at(-1).output).toBe('paid');
});

test('"too many requests" is waited out, and a failed write is retried, and logged without the token', async () => {
  const { api, logs } = await running(['Hello', 'Again']);
  api.faults.push({ ok: false, error_code: 429, description: 'Too Many Requests', parameters: { retry_after: 1 } });
  api.write(ONE, 'Go');
  await expect.poll(() => api.texts(ONE)).toEqual(['Hello']);
  expect(api.writes[1].at - api.writes[0].at).toBeGreaterThan(990);
  api.faults.push('reset', 'reset');
  api.write(ONE, 'Go');
  await expect.poll(() => api.texts(ONE)).toEqual(['Hello', 'Again']);
  expect(logs.join()).toContain('sendMessage');
  expect(logs.join()).not.toContain(TOKEN.split(':')[1]);
});

test('a message in mid-run steers, and no redelivery counts twice', async () => {
  const { api, model, work, acting } = await running([{ call: 'work' }, 'Done']);
  const first = api.write(ONE, 'Go');
  await acting;
  const second = api.write(ONE, 'And this');
  for (const update of [first, second]) api.deliver(update);
  await expect.poll(api.confirmed).toBe(true);
  work.open();
  await expect.poll(() => api.texts(ONE)).toEqual(['Done']);
  for (const update of [first, second]) api.deliver(update);
  await expect.poll(api.confirmed).toBe(true);
  expect(model.requests.map(userTexts)).toEqual([['Go'], ['Go', 'And this']]);
});

test('a message that is too late to steer begins a new run', async () => {
  const store = new MemoryCheckpointStore();
  const [closing, closed] = [gate(), gate()];
  const append = store.append.bind(store);
  store.append = async (id, length, entries) => {
    if (entries.some(({ type }) => type === 'end')) {
      closing.open();
      await closed;
    }
    return append(id, length, entries);
  };
  const { api, loop } = await running(['First', 'Second'], { store });
  api.write(ONE, 'a');
  await closing;
  api.write(ONE, 'b');
  await expect.poll(api.confirmed).toBe(true);
  closed.open();
  await expect.poll(() => api.texts(ONE)).toEqual(['First', 'Second']);
  expect((await loop.sessions.read('1')).entries.filter(({ type }) => type === 'run')).toHaveLength(2);
});

test('/stop ends a hanging run, cancels a waiting call, and otherwise says so', async () => {
  const { api, acting, paid } = await running([{ call: 'work' }, { call: 'pay' }]);
  api.write(ONE, '/stop');
  api.write(ONE, 'Go');
  await acting;
  api.write(ONE, 'And this');
  api.write(ONE, '/stop@test_bot');
  await expect.poll(() => api.texts(ONE)).toEqual(['Nothing is running.', 'Stopped (user_interrupted).']);
  api.write(TWO, 'Pay');
  const asked = await question(api, TWO);
  api.write(TWO, '/stop');
  await expect.poll(() => api.texts(TWO).at(-1)).toBe('Stopped (user_interrupted).');
  api.press(asked, 'Approve');
  await expect.poll(() => api.toasts).toEqual(['That is no longer waiting for a decision.']);
  expect(paid).toEqual([]);
  expect(api.texts(ONE)).toHaveLength(2);
});

test('/stop also ends the messages that no run has taken up yet', async () => {
  const store = new MemoryCheckpointStore();
  const mayBegin = gate();
  const append = store.append.bind(store);
  store.append = async (id, length, entries) => {
    if (entries.some(({ type }) => type === 'run')) await mayBegin;
    return append(id, length, entries);
  };
  const { api, model } = await running([], { store });
  for (const text of ['a', 'b', '/stop']) api.write(ONE, text);
  await expect.poll(api.confirmed).toBe(true);
  mayBegin.open();
  await expect.poll(() => api.texts(ONE)).toEqual(Array(2).fill('Stopped (user_interrupted).'));
  expect(model.requests).toEqual([]);
});

test('the chat hears of a message that cannot be stored, and not of a failure that the runner gets over', async () => {
  const store = new MemoryCheckpointStore();
  const failing = ['message', 'run'];
  const append = store.append.bind(store);
  store.append = async (id, length, entries) => {
    if (entries[0].type === failing[0]) throw Object.assign(new Error(`No ${failing.shift()}`), { code: 'ENOSPC' });
    return append(id, length, entries);
  };
  const { api, logs } = await running(['Done'], { store });
  api.write(ONE, 'a');
  api.write(ONE, 'b');
  await expect.poll(() => api.texts(ONE)).toEqual(["I could not store that. The bot's log has the details.", 'Done']);
  expect(logs.join()).toMatch(/No message.*No run/);
});

test('a redelivered /stop does not end the task that came after it', async () => {
  const { api, work, acting } = await running([{ call: 'work' }, 'Done']);
  const updates = [api.write(ONE, '/stop'), api.write(ONE, 'Go')];
  await acting;
  for (const update of updates) api.deliver(update);
  await expect.poll(api.confirmed).toBe(true);
  work.open();
  await expect.poll(() => api.texts(ONE)).toEqual(['Nothing is running.', 'Done']);
});

test("with a new bot's token, messages are not taken for the old bot's", async () => {
  const { api: old, store, stop } = await running(['First']);
  old.write(ONE, 'a');
  await expect.poll(() => old.texts(ONE)).toEqual(['First']);
  await stop();
  const { api } = await running(['Second'], { store, api: await botApi(654321) });
  api.write(ONE, 'b');
  await expect.poll(() => api.texts(ONE)).toEqual(['Second']);
});

test('only a listed user in the same chat can approve, once, and sees the whole input', async () => {
  const input = { to: 'a\u202e\u{e0100}\u3164\u2028b', memo: 'x'.repeat(5000) };
  const calls = [
    { call: 'pay', id: 'long'.repeat(30), input },
    { call: 'pay', input: { to: 'c' } },
  ];
  const { api, paid } = await running(({ messages }) => (messages.length === 1 ? { calls } : 'Done'));
  api.write(GROUP, 'Pay', ONE);
  api.write(TWO, 'Pay');
  const asked = await question(api, GROUP);
  await question(api, TWO);
  expect(api.texts(GROUP).join('')).toContain(
    `"to": "a%E2%80%AE%F3%A0%84%80%E3%85%A4%E2%80%A8b",\n  "memo": "${input.memo}"`,
  );

  api.press(asked, 'Approve', { from: STRANGER });
  api.press(asked, 'Approve', { chat: TWO });
  await expect.poll(() => api.toasts).toEqual(['That is no longer waiting for a decision.']);
  expect(paid).toEqual([]);

  api.press(asked, 'Approve', { from: ONE });
  api.press(asked, 'Approve', { from: ONE });
  await expect.poll(() => api.texts(GROUP).at(-1)).toContain('"to": "c"');
  api.press(await question(api, GROUP), 'Deny', { from: TWO });
  await expect.poll(() => api.texts(GROUP).at(-1)).toBe('Done');
  expect(paid).toEqual([input]);
  await expect.poll(() => api.toasts.filter((text) => text.includes('no longer'))).toHaveLength(2);
  await expect.poll(() => api.screen(GROUP).filter(({ reply_markup }) => reply_markup)).toEqual([]);
});

test('a rate limit is waited out, and a failure shows its details only in the log', async () => {
  const busy = Object.assign(new Error('Rate limit'), { status: 429, headers: { 'retry-after': '1' } });
  const { api, logs } = await running([busy, 'Done', Object.assign(new Error('Secret detail'), { status: 400 })]);
  api.write(ONE, 'Go');
  await expect.poll(() => api.texts(ONE)).toEqual([expect.stringContaining('The model is busy'), 'Done']);
  api.write(TWO, 'Go');
  await expect.poll(() => api.texts(TWO)).toEqual(["Failed (model_error). The bot's log has the details."]);
  expect(logs).toContain('Secret detail');
});

test('a clean stop lets the tool finish, and the next start goes on', async () => {
  const { api, store, work, acting, stop } = await running([{ call: 'work' }]);
  api.write(ONE, 'Go');
  await acting;
  const stopped = stop();
  work.open('worked');
  await stopped;
  await running([({ messages }) => messages.at(-1).output], { api, store });
  await expect.poll(() => api.texts(ONE)).toEqual(['worked']);
});

test('the answers that Telegram never got are sent at the next start, and only then', async () => {
  const { api, loop, store, folder, logs, stop } = await running(['Arrived', 'The answer', 'Another']);
  const write = (text) => new Promise((resolve) => loop.on('end', resolve) && api.write(ONE, text));
  await write('First');
  await expect.poll(() => api.texts(ONE)).toEqual(['Arrived']);
  api.faults.push(...Array(9).fill({ ok: false, error_code: 403, description: 'Forbidden' }));
  await write('Go');
  await write('Go on');
  await expect.poll(() => logs.join()).toContain('Forbidden');
  await stop();
  expect(api.texts(ONE)).toEqual(['Arrived']);
  api.faults.length = 0;
  for (let boots = 0; boots < 2; boots++) {
    const next = await running([], { api, store, folder });
    await expect.poll(() => next.logs).toContain('Serving as @test_bot');
    await next.stop();
    expect(api.texts(ONE)).toEqual(['Arrived', 'The answer', 'Another']);
  }
});

describe('as a process', () => {
  const settings = (api) => ({
    TELEGRAM_TOKEN: TOKEN,
    TELEGRAM_API_ROOT: api.root,
    ALLOWED_IDS: ' 1, 2 ',
    MODEL_ID: 'm',
  });

  test('after kill -9 it resumes, repeats nothing, and old buttons still work', { timeout: 180_000 }, async () => {
    const call = (name, input) => ({
      tool_calls: [{ index: 0, id: name, type: 'function', function: { name, arguments: JSON.stringify(input) } }],
    });
    const replies = [
      call('add_note', { text: 'milk' }),
      'hang',
      call('delete_notes', {}),
      call('read_notes', {}),
      { content: 'Kept' },
    ];
    const requests = [];
    const MODEL_URL = await serve(async (request, response) => {
      const delta = replies[requests.push(await json(request)) - 1];
      if (delta === 'hang') return;
      const choices = [{ index: 0, delta, finish_reason: delta.content ? 'stop' : 'tool_calls' }];
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.end(`data: ${JSON.stringify({ choices })}\n\ndata: [DONE]\n\n`);
    });
    const api = await botApi();
    const cwd = tempDir();
    const programs = [];
    const boot = async () => {
      programs.at(-1)?.child.kill('SIGKILL');
      await programs.at(-1)?.exited;
      programs.push(
        startExample('telegram-bot/main.ts', cwd, { ...settings(api), MODEL_URL, MODEL_KEY: 'made-up-key' }),
      );
      await expect.poll(programs.at(-1).output, { timeout: 50_000 }).toContain('Serving as @test_bot');
    };

    await boot();
    const update = api.write(ONE, 'Note milk');
    await expect.poll(() => requests).toHaveLength(2);
    await boot();
    api.deliver(update);
    const asked = await question(api, ONE);
    await boot();
    api.press(asked, 'Deny');
    await expect.poll(() => api.texts(ONE).at(-1)).toBe('Kept');
    expect(requests.at(-1).messages.at(-1).content).toBe('milk\n');
    expect(requests.at(-1).messages.filter(({ role }) => role === 'user')).toHaveLength(1);

    programs.at(-1).child.kill('SIGTERM');
    expect(await programs.at(-1).exited).toEqual([0, null]);
    const sessions = join(cwd, '.loops/sessions');
    const journals = readdirSync(sessions).map((name) => readFileSync(join(sessions, name), 'utf8'));
    expect(journals.join()).toContain('Note milk');
    expect([...journals, ...programs.map(({ output }) => output())].join()).not.toContain('made-up');
  });

  test('one Ctrl-C that arrives twice, as under npm, suspends; a later signal of either kind ends it', async () => {
    const api = await botApi();
    const thinking = gate();
    const MODEL_URL = await serve(() => thinking.open());
    const { child, exited, output } = startExample('telegram-bot/main.ts', tempDir(), { ...settings(api), MODEL_URL });
    api.write(ONE, 'Go');
    await thinking;
    // Signals that are pending together merge, so the echo is sent the moment the first has been handled.
    child.stderr.once('data', () => child.kill('SIGINT'));
    child.kill('SIGINT');
    await expect.poll(output).toContain('Stopping');
    const insist = setInterval(() => child.kill('SIGTERM'), 1500);
    onTestFinished(() => clearInterval(insist));
    expect(await exited).toEqual([1, null]);
  });

  test.for([
    [{ TELEGRAM_TOKEN: '1:made-up-and-wrong' }, '401: Unauthorized'],
    [{ ALLOWED_IDS: '@someone' }, 'ALLOWED_IDS'],
  ])('it refuses to start with %o, and says why', async ([wrong, message]) => {
    const api = await botApi();
    const { exited, output } = startExample('telegram-bot/main.ts', tempDir(), {
      ...settings(api),
      MODEL_URL: api.root,
      ...wrong,
    });
    expect((await exited)[0]).toBeGreaterThan(0);
    expect(output()).toContain(message);
    expect(output()).not.toContain('made-up');
  });
});
