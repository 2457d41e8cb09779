import { maxCost, maxRounds, tool } from 'loopwright';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { httpError, spyTool, userTexts } from '../loop/support.js';
import { app, costing, drive, notPending, once, S } from './support.js';

const DAY = 86_400_000;

async function paused() {
  const pay = spyTool(undefined, { needsApproval: true });
  const night = app(({ messages }) => (messages.length === 1 ? { call: 'pay' } : 'Noted.'), { tools: { pay } });
  await night.boot().run('Pay', S);
  return { ...night, pay, callId: await night.firstPending() };
}

describe('a stop', () => {
  test('leaves the message after it a run of its own', async () => {
    const { boot, sessions, prompt, status } = await paused();
    await sessions.stop('s');
    await sessions.send('s', 'Roll back');
    await boot().resume('s');
    expect(prompt()).toContain('Roll back');
    expect((await status()).ending.status).toBe('completed');
  });

  test('leaves a reminder that came during the run', async () => {
    const work = spyTool(async () => {
      await sessions.send('s', 'Pay the rent', { unattended: true });
      await sessions.stop('s');
    });
    const { boot, sessions, prompt } = app([{ call: 'work' }, 'Paid.'], { tools: { work } });
    expect((await boot().run('Go', S)).reason).toBe('user_interrupted');
    expect((await boot().resume('s')).output).toBe('Paid.');
    expect(prompt()).toContain('Pay the rent');
  });

  test.for([{}, { at: Date.now() + DAY }])('keeps a message that never ran from the model (%o)', async (options) => {
    const { boot, sessions, status } = app(() => 'Fine.');
    await boot().run('Hello', S);
    await sessions.stop('s', await sessions.send('s', 'Sell all', { ...options, messageId: 'm' }));
    await sessions.send('s', 'Sell all', { ...options, messageId: 'm' });
    expect(userTexts(await boot().run('Go on', S))).toEqual(['Hello', 'Go on']);
    expect((await status()).queued).toEqual([]);
  });

  test('of a scheduled message does not disturb a driver', async () => {
    let step = 0;
    const { boot, sessions } = app(async () => {
      if (step === 1) await sessions.stop('s', await sessions.send('s', 'Later', { at: Date.now() + DAY }));
      return `Step ${step++}`;
    });
    expect(await drive(boot(), { stopWhen: [maxRounds(4)] }).run('s')).toMatchObject({ reason: 'max_rounds' });
  });
});

test("a person's stored message wins over a later approval", async () => {
  const { boot, sessions, status, pay, callId } = await paused();
  await sessions.send('s', 'No, do not pay');
  expect((await status()).pending).toEqual([]);
  await expect(sessions.decide('s', callId, true)).rejects.toMatchObject(notPending);
  await boot().resume('s');
  expect(pay.inputs).toEqual([]);
});

test('an edited approval is asked again if a new schema would change the input', async () => {
  const paid = [];
  const tools = (n) => ({ pay: tool({ input: z.object({ n }), needsApproval: true, execute: (i) => paid.push(i) }) });
  const { boot, sessions, firstPending } = app(once({ call: 'pay', input: { n: 5 } }));
  await boot({ tools: tools(z.number()) }).run('Pay', S);
  await sessions.decide('s', await firstPending(), { input: { n: 7 } });
  const result = await boot({ tools: tools(z.number().transform((n) => n * 1000)) }).resume('s');
  expect([result.reason, paid]).toEqual(['approval', []]);
});

test('a message that comes during the last reply that a limit allows gets a run of its own', async () => {
  const script = async ({ messages }) => {
    if (messages.length === 1) await sessions.send('s', 'Cancel my flight');
    return { text: 'Done.', usage: costing(1) };
  };
  const { boot, sessions, prompt } = app(script, { stopWhen: [maxCost(1)] });
  expect((await boot().run('Hello', S)).status).toBe('completed');
  await boot().resume('s');
  expect(prompt()).toContain('Cancel my flight');
});

test("a fresh context keeps a person's message until the model has replied to it", async () => {
  const { boot, model } = app([httpError(401), httpError(401), 'Paid one.', 'DONE']);
  await drive(boot(), { freshContext: true }).run('s', 'Pay the invoices');
  expect(model.requests.map((request) => userTexts(request)[0])).toEqual([
    ...Array(3).fill('Pay the invoices'),
    'Go on.',
  ]);
});

test.for([
  ['refused without a word', { content: [], finish: 'refusal' }],
  ['found too long', Object.assign(new Error('Too long'), { status: 400, code: 'context_length_exceeded' })],
])("a fresh context drops a person's message that the model has %s", async ([, reply]) => {
  const { boot } = app((request) => (JSON.stringify(request.messages).includes('invoices') ? reply : 'DONE'));
  expect(await drive(boot(), { freshContext: true }).run('s', 'Pay the invoices')).toMatchObject({
    reason: 'stop_token',
    rounds: 1,
  });
});

test('an interrupt in a countdown spends nothing of the budget', async () => {
  const { boot, sessions, until } = app(() => ({ text: 'A step', usage: costing(0.01) }));
  const driver = drive(boot(), { delayMs: DAY, stopWhen: [maxCost(100)] });
  const running = driver.run('s', 'Go');
  await expect.poll(() => driver.status('s')).toMatchObject({ phase: 'countdown' });
  driver.interrupt('s');
  expect((await running).usage).toMatchObject({ costUsd: 0.01, unmeasuredReplies: 0 });
  await sessions.send('s', 'Reminder', { unattended: true });
  await until({ ending: { status: 'completed' }, usage: { costUsd: 0.02 } });
});

test.for([
  [true, 2],
  [false, 3],
])("a driver's budget holds for a message that another process runs (unattended: %s)", async ([unattended, calls]) => {
  let n = 0;
  const script = () => ({ ...(n++ === 0 ? { text: 'DONE' } : { call: 'work', input: { n } }), usage: costing(1) });
  const { boot, sessions } = app(script, { tools: { work: spyTool(({ n }) => n) } });
  const driver = drive(boot(), { stopWhen: [maxCost(3)] });
  await driver.run('s', 'Go');
  await driver.close();
  await sessions.send('s', 'More', { unattended });
  expect(await boot().resumeAll()).toMatchObject([{ reason: 'max_cost', usage: { costUsd: calls } }]);
});
