import { maxCost, maxIterations } from 'loopwright';
import { describe, expect, test } from 'vitest';
import { agent, deferred, results, spyTool, statuses } from '../loop/support.js';
import { app, costing, dyingAt, keysOf, notPending, once, reset, S } from './support.js';

const bill = (task = 'Charge') => ({ call: 'bill', input: { task } });
const failing = () => spyTool(() => Promise.reject(reset()));
const inOwnTool = (subagent, options) => spyTool((input, call) => subagent.execute(input, call), options);

test("a child is told of an earlier child's unknown call, and may not repeat it blindly", async () => {
  const charge = failing();
  const child = agent(once({ call: 'charge', input: { cents: 5 } }), { tools: { charge } });
  const script = [bill(), bill('Charge it, please'), bill(), 'Done.', bill(), 'Done.'];
  const { boot, status } = app(script, { tools: { bill: child.loop.asTool() } });
  await boot().run('Go', S);
  expect(charge.inputs).toHaveLength(1);
  expect(JSON.stringify(child.model.requests[2].messages)).toContain('is unknown');
  expect((await status()).unknown).toHaveLength(1);

  await boot().run('I checked. Charge again', S);
  expect(charge.inputs).toHaveLength(2);
});

test.for(['stop', 'message'])("a child's approval lapses with a %s", async (how) => {
  const pay = spyTool(undefined, { needsApproval: true });
  const tools = { look: spyTool(undefined, { idempotent: true }), pay };
  const child = agent(({ messages }) => ({ call: messages.length === 1 ? 'look' : 'pay' }), { tools });
  const { boot, sessions, firstPending } = app(once(bill()), { tools: { bill: child.loop.asTool() } });
  await boot().run('Pay', S);
  const callId = await firstPending();
  if (how === 'stop') {
    await sessions.decide('s', callId, true);
    await sessions.stop('s');
  }
  expect((await boot().run('Where do we stand?', S)).reason).toBe('approval');
  await expect(sessions.decide('s', callId, true)).rejects.toMatchObject(notPending);
  expect(pay.inputs).toEqual([]);
});

test("after a stop, a child's job is unknown, and its result is still taken", async () => {
  const child = agent(once({ call: 'render' }), { tools: { render: spyTool((_, call) => call.wait()) } });
  const { boot, sessions, firstPending, status, prompt } = app([bill(), 'Good.'], {
    tools: { bill: child.loop.asTool() },
  });
  await boot().run('Go', S);
  const callId = await firstPending();
  await sessions.stop('s');
  expect((await status()).unknown).toContainEqual({ callId, name: 'render', input: {} });
  await boot().resume('s');
  await sessions.resolve('s', callId, { output: 'film.mp4' });
  await boot().run('News?', S);
  expect(prompt()).toContain('film.mp4');
});

test('a call whose result comes too late for its child stays unknown in the parent', async () => {
  const script = async ({ messages }) => {
    if (messages.length === 1) return { call: 'charge' };
    await sessions.resolve('s', messages.at(-1).callId, { output: 'Charged' });
    return 'I could not confirm it.';
  };
  const child = agent(script, { tools: { charge: failing() } });
  const { boot, sessions, status } = app(once(bill()), { tools: { bill: child.loop.asTool() } });
  await boot().run('Go', S);
  expect((await status()).unknown).toMatchObject([{ name: 'charge' }]);
});

/** Runs a session to its end, through processes that each die at the child's third result. */
async function throughCrashes(wrap, options) {
  const script = ({ messages }) => ({
    ...(messages.length < 30 ? { call: 'work', input: { n: messages.length } } : { text: 'Finished.' }),
    usage: costing(1),
  });
  const work = spyTool(({ n }) => n, { idempotent: true });
  const child = agent(script, { tools: { work }, stopWhen: [maxIterations(99)] });
  const tools = { bill: wrap(child.loop.asTool()) };
  const { boot, open } = app(once({ ...bill(), usage: costing(0) }), { tools, ...options });
  for (let crashes = 0; ; crashes++) {
    let seen = 0;
    const store = dyingAt(({ type }) => type === 'result' && ++seen === 3, open());
    const result = await boot({ store }).run('Go', { ...S, messageId: 'm' });
    if (result.reason !== 'store_error') return { result, crashes, child };
  }
}

test('a parent whose child makes progress between crashes is in no crash loop', async () => {
  const { result, crashes } = await throughCrashes((subagent) => subagent, { maxCrashes: 2 });
  expect(crashes).toBeGreaterThan(3);
  expect(result.status).toBe('completed');
});

describe("a child that the host's own tool calls", () => {
  test('does not refill the budget in a crash', async () => {
    const wrap = (subagent) => inOwnTool(subagent, { idempotent: true });
    const { result, child } = await throughCrashes(wrap, { stopWhen: [maxCost(6)] });
    expect([result.reason, child.model.requests.length]).toEqual(['max_cost', 6]);
  });

  test("shows its unknown calls in the parent's status", async () => {
    const child = agent(once({ call: 'charge' }), { tools: { charge: failing() } });
    const { boot, status } = app(once(bill()), { tools: { bill: inOwnTool(child.loop.asTool()) } });
    await boot().run('Go', S);
    expect((await status()).unknown).toMatchObject([{ name: 'charge' }]);
  });

  test('finishes when its parent is suspended', async () => {
    const work = spyTool(() => run.suspend());
    const child = agent(once({ call: 'work' }, 'Found.'), { tools: { work } });
    const { boot } = app(once(bill()), { tools: { bill: inOwnTool(child.loop.asTool()) } });
    const run = boot().start('Go', S);
    const result = await run.result;
    expect([result.reason, statuses(result), results(result)[0].output]).toEqual(['suspended', ['ok'], 'Found.']);
  });

  test('does not begin in a session that has been deleted', async () => {
    const child = agent(['Sent.']);
    const over = deferred();
    const late = spyTool(async (input, call) => {
      await sessions.delete('s');
      return child.loop.asTool().execute(input, call).finally(over.resolve);
    });
    const { boot, sessions, open } = app(once(bill()), { tools: { bill: late } });
    expect((await boot().run('Go', S)).reason).toBe('superseded');
    await over;
    expect([child.model.requests, await keysOf(open())]).toEqual([[], []]);
  });
});
