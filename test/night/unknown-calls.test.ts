import { maxIterations, maxRounds, summaryCompaction, windowCompaction } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { httpError, quick, spyTool, statuses } from '../loop/support.js';
import { app, drive, dyingAt, once, reset, S } from './support.js';

const charge = { call: 'charge', input: { cents: 500 } };
const failingOnce = (options) => {
  const spy = spyTool(() => (spy.calls.length === 1 ? Promise.reject(reset()) : 'Charged'), options);
  return spy;
};

test('every fresh round is told of an unknown call, and none repeats it blindly, whatever an earlier one checked', async () => {
  const tools = { charge: failingOnce(), check: spyTool() };
  const script = [charge, { call: 'check' }, 'One.', 'Two.', charge, 'Three.'];
  const { boot, model } = app(script, { tools });
  await drive(boot(), { freshContext: true, stopWhen: [maxRounds(3)] }).run('s');
  for (const { messages } of model.requests.slice(3)) {
    expect(messages[0].content[0].text).toMatch(/may still be running[\s\S]*charge {"cents":500}/);
  }
  expect(tools.charge.calls).toHaveLength(1);
});

test.for([
  windowCompaction({ keepIterations: 1 }),
  summaryCompaction({ keepIterations: 1, afterIterations: 2, model: scriptedModel(() => 'Work.') }),
])('a compaction does not hide an unknown call', async (compaction) => {
  const steps = [1, 2, 3, 4, 5, 6].map((n) => ({ call: 'work', input: { n } }));
  const tools = { charge: failingOnce(), work: spyTool() };
  const { boot, model, sessions } = app([charge, ...steps, 'Done.'], {
    tools,
    compaction,
    stopWhen: [maxIterations(20)],
  });
  const result = await boot().run('Go', S);
  expect(result.messages.length).toBeLessThan(10);
  for (const { messages } of model.requests.slice(1)) expect(JSON.stringify(messages)).toMatch(/charge.*cents/);
  expect((await sessions.read('s')).messages).toEqual(result.messages);
});

test.for([
  ['names no tool', { call: 'no_such_tool' }],
  ['has bad arguments', { call: 'check', input: '{' }],
  ['is denied', { call: 'guarded' }],
  ['comes from the cache', { call: 'cached' }],
])('a call that %s is no check before a repeat', async ([, check]) => {
  const tools = {
    charge: failingOnce(),
    check: spyTool(),
    guarded: spyTool(() => 1, { needsApproval: true }),
    cached: spyTool(() => 1, { cache: true }),
  };
  const { boot } = app([{ call: 'cached' }, charge, check, charge, 'Done.'], { tools });
  const { pending } = await boot().run('Pay', S);
  const result = await boot().resume('s', { approvals: pending && { [pending[0].callId]: false } });
  expect([statuses(result).at(-1), tools.charge.calls.length]).toEqual(['denied', 1]);
});

test('an unknown call is remembered through a crash, in the middle of its reply or after it', async () => {
  for (const dies of [({ status }) => status === 'ok', ({ type, finish }) => type === 'reply' && finish === 'stop']) {
    const tools = { charge: failingOnce(), mail: spyTool(() => new Promise(setImmediate), { idempotent: true }) };
    const { boot, open } = app(once({ calls: [charge, { call: 'mail' }] }), { tools });
    await boot({ store: dyingAt(dies, open()) }).run('Pay', S);
    const result = await boot({ model: scriptedModel([charge, 'Done.']) }).resume('s');
    expect([statuses(result), tools.charge.calls.length]).toEqual([['unknown', 'ok', 'denied'], 1]);
  }
});

test('an unattended message permits no repeat, even as steering', async () => {
  const tools = { charge: failingOnce() };
  const remind = () => sessions.send('s', 'Reminder', { unattended: true }).then(() => 'Hm.');
  const { boot, sessions } = app([charge, remind, charge, 'Done.'], { tools });
  expect(statuses(await boot().run('Pay', S))).toEqual(['unknown', 'denied']);
});

test('the true outcome ends the doubt, and the model hears of it once', async () => {
  const tools = { charge: failingOnce() };
  const { boot, sessions, status, prompt } = app([charge, 'Unsure.', charge, 'Done.'], { tools });
  await boot().run('Pay', S);
  await sessions.resolve('s', (await status()).unknown[0].callId, { error: 'The card was declined' });
  expect(statuses(await boot().run('Go on', { ...S, unattended: true, messages: [] }))).toEqual(['ok']);
  expect([prompt().split('declined').length, prompt().includes('unknown')]).toEqual([2, false]);
});

test("an idempotent call's key is kept until its task is done, and a later task gets a new one", async () => {
  const spy = spyTool(() => Promise.reject(reset()), { idempotent: true, retry: quick({ maxRetries: 0 }) });
  const { boot } = app([charge, charge, 'Gave up.', charge, 'Gave up.'], { tools: { charge: spy } });
  await boot().run('Pay for January', S);
  await boot().run('Pay for February', S);
  const [first, retry, nextMonth] = spy.calls.map((call) => call.idempotencyKey);
  expect([retry === first, nextMonth === first]).toEqual([true, false]);
});

test('the retry of a request whose outcome is unknown says that it may be a repeat', async () => {
  const { boot, model } = app([httpError(429), reset(), 'Fine.']);
  await boot().run('Go', S);
  expect(model.requests.map(({ mayBeRepeat }) => mayBeRepeat)).toEqual([undefined, undefined, true]);
});
