// `loopwright ui` in Chromium. `SCREENSHOT=docs/page.png` also saves the picture for the manual. It is part of the
// package, so shrink it then with `pngquant --nofs 64`.
import * as library from 'loopwright';
import * as testing from 'loopwright/testing';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { writeLongRun } from '../../test/cli/long-run.mjs';
import { writeNight } from '../../test/cli/night-store.mjs';
import { writeOutage, writeSleep, writeTwins } from '../../test/cli/odd-sessions.js';
import { setUp } from '../../test/cli/set-up.js';
import { startUi } from '../../test/cli/start-ui.js';
import { launchChromium } from './support/browser.js';

let browser = null;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

/** The page over a store. The test fails if it throws, breaks its own policy or asks another origin for anything. */
async function open(shop, { session = undefined, ...options } = {}) {
  const ui = await startUi(shop);
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  const faults = [];
  page.on('pageerror', (error) => faults.push(error));
  page.on('console', (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => new URL(request.url()).origin !== ui.origin && faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(session ? `${ui.url}&session=${session}` : ui.url);
  const button = (name, within = page) => within.getByRole('button', { name, exact: typeof name === 'string' });
  const sees = (text, within = page.locator('body')) => expect.poll(() => within.innerText()).toContain(text);
  return { ui, page, button, sees, card: (name) => page.getByRole('article').filter({ hasText: new RegExp(name) }) };
}

async function night() {
  const shop = setUp();
  await writeNight(library, testing, shop.store);
  return shop;
}

test('a person approves, edits, denies, answers and settles calls, and no card moves meanwhile', async () => {
  const shop = setUp();
  for (const id of ['approved', 'edited', 'denied']) await shop.pause(id, 'refund');
  await shop.pause('asked', 'ask');
  await shop.crash('killed', 'charge');
  const { page, button, sees, card } = await open(shop);
  await expect.poll(() => page.title()).toBe('(5) Sessions · loopwright');
  const places = () => page.getByRole('article').evaluateAll((cards) => cards.map(({ offsetTop }) => offsetTop));
  const before = await places();

  await button('Approve', card('approved')).dblclick();
  await sees('Approved.', card('approved'));
  await card('denied').getByLabel('Reason to deny').fill('Too much');
  await button('Deny', card('denied')).click();
  await card('asked').getByLabel('Your answer').fill('Blue');
  await button('Answer', card('asked')).click();
  await button('It happened', card('killed')).click();
  await expect.poll(() => page.title()).toBe('(1) Sessions · loopwright');
  expect(await places()).toEqual(before);

  await button('Edit', card('edited')).click();
  for (const [input, reply] of [
    ['{cents', 'That JSON cannot be used'],
    ['{"cents":9007199254740993}', 'would lose digits'],
    ['{"cents":"half"}', 'input: cents'],
    ['{"cents":4950}', 'Approved with your input'],
  ]) {
    await page.getByLabel('Input, as JSON').fill(input);
    await button('Approve this input').click();
    await sees(reply, card('edited'));
  }
  await sees('Nothing needs you');
  await sees('Waits only for the agent', page.getByRole('row', { name: /edited/ }));
  await button('Clear answered').click();
  await expect.poll(places).toEqual([]);

  await shop.loop.resumeAll();
  expect(shop.effects.map(([, { cents }]) => cents).sort()).toEqual([4950, 9900]);
  const resultOf = async (id) => (await shop.store.load(id)).find(({ type }) => type === 'result');
  expect(await resultOf('denied')).toMatchObject({ status: 'denied', detail: 'Too much' });
  expect(await resultOf('asked')).toMatchObject({ status: 'ok', output: 'Blue' });
  expect(await resultOf('killed')).toMatchObject({ status: 'ok', cause: 'resolved' });
});

test('a click that comes too late says so, and changes nothing', async () => {
  const shop = setUp();
  const callId = await shop.pause('order', 'refund');
  const { page, button, sees } = await open(shop);
  await page.route('**/api/decide', async (route) => {
    await shop.sessions.decide('order', callId, false);
    await route.continue();
  });
  await button('Approve').click();
  await sees('Already answered');
  await shop.loop.resume('order');
  expect(shop.effects).toEqual([]);
});

test('a click approves the input on its card, even if two subagents use one call id', async () => {
  const shop = setUp();
  const { loop, paid } = await writeTwins(shop.store);
  const { button, sees, card } = await open(shop);
  await button('Approve', card('first')).click();
  await sees('Approved.', card('first'));
  await button('Deny', card('second')).click();
  await sees('Denied.', card('second'));
  await loop.resume('twins');
  expect(paid).toEqual(['first']);
});

test('a sleep and an outage need nobody, and say what they wait for', async () => {
  const shop = setUp();
  await writeSleep(shop.store);
  await writeOutage(shop.store);
  const { page, button, sees } = await open(shop);
  await sees('Nothing needs you');
  await sees('Sleeps, due in');
  await expect
    .poll(() => page.getByRole('row', { name: /down/ }).innerText())
    .toMatch(/provider that is down, due .*Service unavailable/);
  await page.locator('td a', { hasText: 'nap' }).click();
  await sees('Goes on by itself');
  await page.getByLabel('Your answer').fill('Wake up');
  await button('Answer').click();
  await sees('Waits only for the agent');
});

test('a call is unknown in the timeline only while the status says so, and editing keeps the focus', async () => {
  const shop = setUp();
  await shop.pause('parent', 'delegate');
  await shop.crash('killed', 'charge');
  const { ui, page, button, sees } = await open(shop, { session: 'parent' });
  await sees('waiting', button(/^delegate/));
  await button('Edit').press('Enter');
  await expect.poll(() => page.locator('textarea:focus').inputValue()).toContain('9900');
  await button('Cancel').press('Enter');
  await sees('Edit', page.locator(':focus'));

  await page.goto(`${ui.origin}/#session=killed`);
  await sees('unknown', button(/^charge/));
  await button('It happened').click();
  await sees('waiting', button(/^charge/));
});

test('the charts claim no more than was reported', async () => {
  const shop = setUp();
  for (const usage of [{ costUsd: 1.5 }, {}]) {
    const model = async () => ({ content: [{ type: 'text', text: 'Hi' }], finish: 'stop', usage });
    await new library.ExecutionLoop({ model, store: shop.store }).run('Hello', { sessionId: 'some' });
  }
  const { page } = await open(shop, { session: 'some' });
  await expect.poll(() => page.locator('figcaption b').allInnerTexts()).toEqual(['$1.50+']);
});

test('stored text stays text, and an input shows whole, with its hidden characters', async () => {
  const shop = setUp();
  const markup = '<img src="/marker.png"><b>bold</b>';
  const sessionId = `${markup} #&%\ud800`;
  const input = { [markup]: `pay\u202Egnp.exe\u200B\u{E0041}\r 👩‍💻`, body: `${'line\n'.repeat(3000)}the end` };
  const tools = { pay: library.tool({ input: { type: 'object' }, needsApproval: true, execute: () => 'Paid' }) };
  const model = testing.scriptedModel([{ call: 'pay', input, text: markup }]);
  await new library.ExecutionLoop({ name: markup, model, tools, store: shop.store }).run(markup, { sessionId });
  const { page, button, sees, card } = await open(shop);
  await sees('pay‹U+202E›gnp.exe‹U+200B›‹U+E0041›‹U+000D› 👩‍💻', card('pay'));
  await sees(input.body, card('pay'));
  expect(await page.locator('.value').evaluate((box) => box.scrollHeight - box.clientHeight)).toBe(0);

  await page.locator('td a').click();
  await sees(`${markup} #&%‹U+D800›`, page.locator('h1'));
  await button(/Iteration 1/).click();
  await sees(markup, page.locator('.opened'));
  expect(await page.locator('main img, main bdi b').count()).toBe(0);
  await button('Edit').click();
  const editable = await page.getByLabel('Input, as JSON').inputValue();
  expect([JSON.parse(editable), editable]).toEqual([input, expect.stringContaining('pay\\u202egnp')]);
});

test('a session shows its marks, charts, images and subagents, and is searched', async () => {
  const { page, button, sees } = await open(await night());
  await page.locator('td a', { hasText: 'reconcile-payouts' }).click();
  const timeline = page.getByRole('region', { name: 'Timeline' });
  for (const mark of ['model call failed', 'compacted', 'crashed', 'attempt 2', 'paused (approval)']) {
    await sees(mark, timeline);
  }
  const cost = await page.locator('.facts dd', { hasText: '$' }).innerText();
  await sees(cost, page.locator('figcaption').first());
  await page.mouse.move(0, 0);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });

  await button(/^plot/).click();
  await expect.poll(() => timeline.getByRole('img').evaluate((image) => image.naturalWidth)).toBe(360);
  await button(/Subagent/).click();
  await button(/^read_ledger/).click();
  await sees('"cents": 12900', timeline);

  await page.getByLabel('Search this session').fill('charged twice on');
  await sees('1 step found', timeline);
  expect(await timeline.locator('em').allInnerTexts()).toEqual(['Charged twice on']);
  await page.getByLabel('Search this session').fill('no such words');
  await sees('No step fits', timeline);
});

test('it follows a live run, steers it and stops it', async () => {
  const shop = setUp();
  await shop.loop.run('look '.repeat(2), { sessionId: 'live' });
  const { page, button, sees } = await open(shop, { session: 'live', viewport: { width: 1280, height: 300 } });
  await sees('All done');
  const running = shop.loop.run('look charge hang', { sessionId: 'live' });
  await expect.poll(() => button(/^hang/).innerText()).toContain('running');
  const gap = () => page.locator('.scroller').evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight);
  expect(await gap()).toBeLessThan(2);

  await page.getByLabel('Message to the agent').fill('Hurry');
  await button('Send').click();
  await sees('Sent.');
  await button('Stop the run…').click();
  await button('Stop it').click();
  expect(await running).toMatchObject({ reason: 'user_interrupted' });
  await sees('stopped (user_interrupted)');
  expect((await shop.store.load('live')).filter(({ type }) => type === 'message')).toHaveLength(1);
});

test('it stops a driver between two rounds', async () => {
  const shop = setUp();
  const driver = library.driveLoop(shop.loop, { defaultMessage: 'hello', delayMs: 1e9 });
  onTestFinished(() => driver.close());
  await driver.start();
  await shop.loop.run('hello', { sessionId: 'night' });
  const { button, sees } = await open(shop, { session: 'night' });
  await button('Stop the rounds…').click();
  await button('Stop it').click();
  await sees('Stopped.');
  expect(await driver.status('night')).toMatchObject({ phase: 'idle', reason: 'aborted' });
});

test('a long session keeps few rows, and the keyboard alone gets around it', async () => {
  const shop = setUp();
  await writeLongRun(shop.store, 'long', 3000);
  await shop.loop.run('hello', { sessionId: 'short' });
  const { page, button, sees } = await open(shop);
  const focused = page.locator(':focus');
  await sees('in all');
  await page.keyboard.press('/');
  await page.keyboard.type('long');
  await expect.poll(() => page.locator('td a').count()).toBe(1);
  for (const key of ['ArrowDown', 'Enter']) await page.keyboard.press(key);
  await sees('5,803–6,002 of 6,002');
  expect(await page.locator('.step').count()).toBe(201);

  await page.getByRole('slider', { name: 'Prompt size' }).focus();
  for (const key of ['Home', 'Enter']) await page.keyboard.press(key);
  await sees('Iteration 7', focused);
  for (const key of ['j', 'Enter']) await page.keyboard.press(key);
  await sees('needle-7.', page.locator('.opened'));
  await button('Later').press('Enter');
  await sees('201–400 of 6,002');
  await button('Follow latest').press('Enter');
  await sees('Iteration 3000');
});

test('it fits a phone, in light and in dark', async () => {
  const { page, button, sees } = await open(await night(), { viewport: { width: 360, height: 740 }, hasTouch: true });
  const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  const brightness = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
  await sees('in all');
  expect([await overflow(), (await brightness()) > 200]).toEqual([0, true]);
  await page.emulateMedia({ colorScheme: 'dark' });
  await page.locator('td a', { hasText: 'reconcile-payouts' }).tap();
  await button(/^plot/).tap();
  await page.locator('.opened img').waitFor();
  expect([await overflow(), (await brightness()) < 50]).toEqual([0, true]);
});

test('the token leaves the address, and each empty or failed state says what to do', async () => {
  const shop = setUp();
  await shop.loop.run('hello', { sessionId: 'last' });
  const { ui, page, sees } = await open(shop);
  await shop.sessions.delete('last');
  await sees('Run an agent on this store');
  expect(page.url()).toBe(`${ui.origin}/`);
  await page.reload();
  await sees('No sessions yet');
  await page.goto(`${ui.origin}/#session=typo`);
  await sees('There is no such session');

  await page.goto(`${ui.origin}/#token=wrong`);
  await sees('Open the whole address that "loopwright ui" printed');
  await page.goto(ui.url);
  await sees('No sessions yet');
  ui.child.kill('SIGINT');
  expect((await ui.done).code).toBe(0);
  await sees('Run "loopwright ui" again');
});
