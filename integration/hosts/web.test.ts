// `SCREENSHOT=examples/web/screenshot.png` also saves the picture for its README.
import { request } from 'node:http';
import { ExecutionLoop, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { serveAgent } from '../../examples/web/server.js';
import { tempDir } from '../../test/support/temp-dir.js';
import { launchChromium } from './support/browser.js';
import { startExample } from './support/program.js';
import { serve } from './support/serve.js';

let browser = null;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

async function open(url) {
  const page = await browser.newPage({ viewport: { width: 640, height: 440 }, timezoneId: 'Europe/Lisbon' });
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(url);
  const press = (name) => page.getByRole('button', { name }).click();
  const status = (text) => expect.poll(() => page.textContent('output')).toBe(text);
  const say = async (text) => {
    await page.getByLabel('Message').fill(text);
    await press('Send');
  };
  return { page, press, status, say, lines: () => page.locator('main p').allTextContents() };
}

async function served(script, tools) {
  const model = scriptedModel(script);
  const loop = new ExecutionLoop({ model, tools });
  const { url, server } = await serveAgent(loop, 0);
  onTestFinished(() => void server.close().closeAllConnections());
  return { url, server, model, loop };
}

/** The example as a process, which can be killed and started again on its store and port. */
async function example() {
  const folder = tempDir();
  const programs = [];
  const start = async (port) => {
    programs.push(startExample('web/main.ts', folder, { PORT: port }));
    await expect.poll(programs.at(-1).output).toContain('Open http');
    return programs
      .at(-1)
      .output()
      .match(/http\S+/)[0];
  };
  const url = await start('0');
  return {
    url,
    start: () => start(new URL(url).port),
    kill: () => programs.at(-1).child.kill('SIGKILL') && programs.at(-1).exited,
    emails: () => programs.flatMap(({ output }) => output().match(/send an email/g) ?? []).length,
  };
}

const UNTIL_APPROVAL = [
  'Chase the overdue invoices.',
  'I will look for overdue invoices first.',
  'list_overdue → [{"invoice":1042,"daysOverdue":12}]',
  'time_zone → "Europe/Lisbon"',
  'One invoice is overdue. I have drafted a reminder.',
];
const WHOLE = [
  ...UNTIL_APPROVAL,
  'send_email → "Sent to billing@example.com"',
  'The reminder is on its way. No other invoice is due before the end of the month.',
];

test('the example keeps its place through reloads, and obeys each answer', async () => {
  const { url, emails } = await example();
  const { page, press, status, say, lines } = await open(url);
  await say(WHOLE[0]);
  await page.getByText('I will look').waitFor();
  await page.reload();
  await status('paused: approval');
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  await page.reload();
  await status('paused: approval');
  expect(await lines()).toEqual(UNTIL_APPROVAL);
  expect(await page.textContent('pre')).toContain('billing@example.com');

  await press('Approve');
  await status('completed: agent_declares_done');
  expect(await lines()).toEqual(WHOLE);
  await say('Again.');
  await press('Deny');
  await expect.poll(async () => (await lines()).at(-1)).toMatch(/^I have not sent.*month\.$/);
  await say('Once more.');
  await status('paused: approval');
  await say('No, start over.');
  await expect.poll(async () => (await lines()).filter((line) => line === 'send_email → denied')).toHaveLength(2);
  await status('paused: approval');
  expect(await page.getByLabel('Approval').count()).toBe(1);
  await press('Stop');
  await status('stopped: user_interrupted');
  expect(await page.getByLabel('Approval').count()).toBe(0);
  expect(emails()).toBe(1);
});

test('the page goes on by itself when the server is killed: before a message, at an approval and in a reply', async () => {
  const { url, start, kill, emails } = await example();
  const { page, press, status, say, lines } = await open(url);
  await page.waitForLoadState('networkidle');
  await kill();
  await say(WHOLE[0]);
  await start();
  await status('paused: approval');

  await kill();
  await start();
  await press('Approve');
  await page.getByText('The reminder is').waitFor();
  await kill();
  await start();
  await status('completed: agent_declares_done');
  expect(await lines()).toEqual(WHOLE);
  await page.reload();
  await expect.poll(lines).toEqual(WHOLE);
  expect(emails()).toBe(1);
});

test('text streams as text, a message steers, and Stop ends a stalled run', async () => {
  const html = '<img src=x><b>bold</b>';
  let finish = null;
  const tools = { work: tool({ execute: () => new Promise((resolve) => (finish = resolve)) }) };
  const script = [
    { text: html, call: 'work' },
    { stream: [html, ' and'], stall: true },
  ];
  const { url, model, loop } = await served(script, tools);
  const { page, press, status, say, lines } = await open(url);
  await say('Go');
  await expect.poll(() => finish).not.toBeNull();
  await page.reload();
  await status('Working');
  await say('Faster');
  await expect.poll(async () => (await loop.sessions.status('web')).queued).toHaveLength(1);
  finish(html);
  const shown = ['Go', html, `work → "${html}"`, 'Faster', `${html} and`];
  await expect.poll(lines).toEqual(shown);
  await page.reload();
  await expect.poll(lines).toEqual(shown);
  expect(await page.locator('main img, main b').count()).toBe(0);
  expect(model.requests[1].messages.at(-1).content[0].text).toBe('Faster');
  await press('Stop');
  await status('stopped: user_interrupted');
});

test('a message from another process appears, with its answer', async () => {
  let finish = null;
  const tools = { work: tool({ execute: () => new Promise((resolve) => (finish = resolve)) }) };
  const { url, loop } = await served([{ call: 'work' }, 'Faster it is'], tools);
  const { say, lines } = await open(url);
  await say('Go');
  await expect.poll(() => finish).not.toBeNull();
  await loop.sessions.send('web', 'Faster');
  finish(1);
  await expect.poll(lines).toEqual(['Go', 'work → 1', 'Faster', 'Faster it is']);
});

test('an approval prompt spells out characters that cannot be seen', async () => {
  const tools = { pay: tool({ input: { type: 'object' }, needsApproval: true, execute() {} }) };
  const { url } = await served([{ call: 'pay', input: { to: 'a\u202e\u{e0100}b' } }], tools);
  const { page, status, say } = await open(url);
  await say('Pay');
  await status('paused: approval');
  expect(await page.textContent('pre')).toContain('a%E2%80%AE%F3%A0%84%80b');
});

test("a subagent's words stay off the page, and a decision in a second tab changes nothing", async () => {
  let payments = 0;
  const pay = tool({ needsApproval: true, execute: () => ++payments });
  const inner = scriptedModel([{ stream: ['Inner'], call: 'pay' }, 'Paid']);
  const helper = new ExecutionLoop({ model: inner, tools: { pay } }).asTool();
  const { url } = await served([{ call: 'helper', input: { task: 'Pay' } }, 'Outer'], { helper });
  const first = await open(url);
  await first.say('Go');
  await first.status('paused: approval');
  const second = await open(url);
  await second.status('paused: approval');
  for (const [{ press, status, lines }, button] of [
    [first, 'Approve'],
    [second, 'Deny'],
  ]) {
    await press(button);
    await status('completed: agent_declares_done');
    expect(await lines()).toEqual(['Go', 'helper → "Paid"', 'pay → null', 'Outer']);
  }
  expect(payments).toBe(1);
});

test('a page of another origin can neither send nor read', async () => {
  const { url, loop } = await served([]);
  const { page } = await open(await serve((_, response) => response.end('Another site')));
  const outcomes = await page.evaluate(async (api) => {
    const body = JSON.stringify({
      id: 'web',
      message: { id: 'm', role: 'user', parts: [{ type: 'text', text: 'Go' }] },
    });
    await fetch(api, { method: 'POST', mode: 'no-cors', body }).catch(() => {});
    const json = { method: 'POST', headers: { 'content-type': 'application/json' }, body };
    return (await Promise.allSettled([fetch(api, json), fetch(`${api}/web/messages`)])).map(({ status }) => status);
  }, `${url}/api/chat`);
  expect(outcomes).toEqual(['rejected', 'rejected']);
  expect(await loop.sessions.status('web')).toBeUndefined();
});

test('the server is on loopback, and serves one session under its own name', async () => {
  const { url, server } = await served([]);
  const statusOf = (path, headers, body) =>
    new Promise((resolve, reject) => {
      const options = { method: body ? 'POST' : 'GET', headers, agent: false };
      request(url + path, options, (response) => resolve(response.destroy().statusCode))
        .on('error', reject)
        .end(body);
    });
  expect(server.address().address).toBe('127.0.0.1');
  expect(await statusOf('/api/chat/web/messages', {})).toBe(200);
  expect(await statusOf('/api/chat/web/messages', { host: 'site.example' })).toBe(403);
  expect(await statusOf('/api/chat/other/messages', {})).toBe(403);
  expect(await statusOf('/server.ts', {})).toBe(404);
  const json = { 'content-type': 'application/json', connection: 'keep-alive' };
  expect(await statusOf('/api/chat', json, ' '.repeat(10_000_001))).toBe(413);
});
