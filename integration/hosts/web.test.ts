// `SCREENSHOT=docs/web-example.png` also saves the picture for the manual.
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
  const page = await browser.newPage({ viewport: { width: 640, height: 420 } });
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(url);
  const press = (name) => page.getByRole('button', { name }).click();
  const status = (text) => expect.poll(() => page.textContent('#status')).toBe(text);
  const say = async (text) => {
    await page.getByLabel('Message').fill(text);
    await press('Send');
  };
  return { page, press, status, say, lines: () => page.locator('#log p').allTextContents() };
}

async function served(script, tools) {
  const model = scriptedModel(script);
  const loop = new ExecutionLoop({ model, tools });
  const { url, server } = await serveAgent(loop, 0);
  onTestFinished(() => void server.close().closeAllConnections());
  return { url, server, model, loop };
}

test('the example asks for approval, keeps asking after a reload, and obeys each answer', async () => {
  const { output } = startExample('web/main.ts', tempDir(), { PORT: '0' });
  await expect.poll(output).toContain('Open http');
  const { page, press, status, say, lines } = await open(output().match(/http\S+/)[0]);
  await status('Ready');
  await say('Chase the overdue invoices.');
  await status('paused: approval');
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  const before = await lines();
  await page.reload();
  await status('paused: approval');
  expect(await lines()).toEqual(before);
  expect(await page.textContent('#input')).toContain('billing@example.com');

  await press('Approve');
  await status('completed: agent_declares_done');
  expect((await lines()).slice(-2)).toEqual([
    'send_email → ok: Pretended to write to billing@example.com',
    'The reminder is on its way.',
  ]);
  await say('Again.');
  await press('Deny');
  await expect.poll(async () => (await lines()).at(-1)).toBe('I have not sent the reminder.');
  await say('Once more.');
  await status('paused: approval');
  await press('Stop');
  await status('stopped: user_interrupted');
  expect(await page.isHidden('#approval')).toBe(true);
});

test('text streams as text, a message steers, and Stop ends a stalled run', async () => {
  const html = '<img src=x><b>bold</b>';
  let finish = null;
  const tools = { work: tool({ execute: () => new Promise((resolve) => (finish = resolve)) }) };
  const { url, model, loop } = await served(
    [
      { text: html, call: 'work' },
      { stream: [html, ' and'], stall: true },
    ],
    tools,
  );
  const { page, press, status, say, lines } = await open(url);
  await status('Ready');
  await say('Go');
  await expect.poll(() => finish).not.toBeNull();
  await page.reload();
  await status('Working');
  await say('Faster');
  await expect.poll(async () => (await loop.sessions.status('web')).queued).toHaveLength(1);
  finish(html);
  await expect.poll(lines).toEqual(['Go', html, 'Faster', `work → ok: ${html}`, `${html} and`]);
  expect(await page.locator('#log img, #log b').count()).toBe(0);
  expect(model.requests[1].messages.at(-1).content[0].text).toBe('Faster');
  await press('Stop');
  await status('stopped: user_interrupted');
});

test('an approval prompt spells out characters that cannot be seen', async () => {
  const tools = { pay: tool({ input: { type: 'object' }, needsApproval: true, execute() {} }) };
  const { url } = await served([{ call: 'pay', input: { to: 'a\u202e\u{e0100}b' } }], tools);
  const { page, status, say } = await open(url);
  await status('Ready');
  await say('Pay');
  await status('paused: approval');
  expect(await page.textContent('#input')).toContain('a%E2%80%AE%F3%A0%84%80b');
});

test("a subagent's words stay off the page, and a second decision changes nothing", async () => {
  let payments = 0;
  const pay = tool({ needsApproval: true, execute: () => ++payments });
  const inner = scriptedModel([{ stream: ['Inner'], call: 'pay' }, 'Paid']);
  const helper = new ExecutionLoop({ model: inner, tools: { pay } }).asTool();
  const { url, loop } = await served([{ call: 'helper', input: { task: 'Pay' } }, 'Outer'], { helper });
  const { status, say, lines } = await open(url);
  await status('Ready');
  await say('Go');
  await status('paused: approval');
  const [{ callId }] = (await loop.sessions.status('web')).pending;
  for (const approve of [true, true, false]) {
    const body = JSON.stringify({ type: 'decide', callId, approve });
    expect((await fetch(`${url}/command`, { method: 'POST', headers: { origin: url }, body })).status).toBe(204);
  }
  await status('completed: agent_declares_done');
  expect(await lines()).toEqual(['Go', 'helper → ok: Paid', 'Outer']);
  expect(payments).toBe(1);
});

test('a call that waits for a result is not shown as an approval, and a reload keeps a message that waits', async () => {
  const { url, loop } = await served([{ call: 'ask' }], { ask: tool({}) });
  const { page, status, say, lines } = await open(url);
  await status('Ready');
  await say('Go');
  await status('paused: waiting');
  expect(await page.isHidden('#approval')).toBe(true);
  await loop.sessions.send('web', 'Later', { unattended: true });
  await page.reload();
  await expect.poll(lines).toEqual(['Go', 'Later']);
});

test('a page of another origin can neither command nor read', async () => {
  const { url, model } = await served([]);
  const { page } = await open(await serve((_, response) => response.end('Another site')));
  const read = await page.evaluate(async (url) => {
    await fetch(`${url}/command`, { method: 'POST', mode: 'no-cors', body: '{"type":"message","text":"Go"}' });
    return fetch(`${url}/events`).then(
      () => 'read',
      () => 'refused',
    );
  }, url);
  expect(read).toBe('refused');
  expect(model.requests).toEqual([]);
});

test('the server is on loopback, and refuses what its page would not send', async () => {
  const { url, server, model } = await served([]);
  const message = '{"type":"message","text":"Go"}';
  const statusOf = (path, headers, body) =>
    new Promise((resolve, reject) => {
      const options = { method: body ? 'POST' : 'GET', headers, agent: false };
      request(url + path, options, (response) => resolve(response.destroy().statusCode))
        .on('error', reject)
        .end(body);
    });
  expect(server.address().address).toBe('127.0.0.1');
  expect(await statusOf('/events', { host: 'site.example' })).toBe(403);
  expect(await statusOf('/command', { host: 'site.example', origin: 'http://site.example' }, message)).toBe(403);
  expect(await statusOf('/command', { origin: 'null' }, message)).toBe(403);
  expect(await statusOf('/command', {}, message)).toBe(403);
  expect(await statusOf('/server.ts', {})).toBe(404);
  expect(await statusOf('/command', { origin: url }, '{')).toBe(400);
  expect(await statusOf('/command', { origin: url }, '{"type":"message","text":" "}')).toBe(400);
  expect(await statusOf('/command', { origin: url, 'content-length': 200_000 }, message)).toBe(413);
  expect(await statusOf('/command', { origin: url }, '{"type":"decide","callId":"x","approve":true}')).toBe(204);
  expect(model.requests).toEqual([]);
});
