import { maxCost, maxIterations, tool, withFiles } from 'loopwright';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { agent, deferred, never, results, spyTool, statuses } from '../loop/support.js';
import { app, costing, dyingAt, once, S } from '../night/support.js';

const pay = (amount) => ({ call: 'pay', input: { amount } });
const payTool = (options) => spyTool(({ amount }) => amount, { input: z.object({ amount: z.number() }), ...options });
const before = (...hooks) => hooks.map((beforeCall) => ({ beforeCall }));
const approving = ({ pending }, decision = true) => ({ approvals: { [pending[0].callId]: decision } });
const outputs = (result) => results(result).map(({ output }) => output);

describe('beforeCall', () => {
  test.for([
    [{ deny: 'Too much' }, 'denied', 'Not allowed by policy. Too much', []],
    [{ output: { id: 1 } }, 'ok', { id: 1 }, []],
    [{ input: { amount: 1 } }, 'ok', 1, [{ amount: 1 }]],
    [undefined, 'ok', 9, [{ amount: 9 }]],
  ])('%j', async ([decision, status, output, inputs]) => {
    const tools = { pay: payTool() };
    const result = await agent(once(pay(9)), { tools, hooks: before(() => decision) }).loop.run('Go');
    expect([results(result), tools.pay.inputs]).toMatchObject([[{ status, output }], inputs]);
  });

  test.for([
    true,
    'deny',
    {},
    { deny: true },
    { allow: false },
    { input: { amount: 'x' } },
    { stop: '' },
    new Error('x'),
  ])('fails closed on %o', async (decision) => {
    const tools = { pay: payTool() };
    const hooks = before(() => (decision instanceof Error ? Promise.reject(decision) : decision));
    const result = await agent(once(pay(9)), { tools, hooks }).loop.run('Go');
    expect([statuses(result), tools.pay.inputs]).toEqual([['error'], []]);
  });

  test('a later set sees the changed input, and its denial beats a request for approval', async () => {
    const hooks = before(
      () => ({ input: { amount: 1 } }),
      () => 'ask',
      ({ input }) => ({ deny: `Saw ${input.amount}` }),
    );
    const result = await agent(once(pay(9)), { tools: { pay: payTool() }, hooks }).loop.run('Go');
    expect(outputs(result)).toEqual(['Not allowed by policy. Saw 1']);
  });

  test('a person approves the changed input, in a process that does not ask the hook again', async () => {
    let asked = 0;
    const tools = { pay: payTool() };
    const hooks = before(
      () => ({ input: { amount: ++asked } }),
      () => 'ask',
    );
    const { boot } = app(once(pay(9)), { tools, hooks });
    const paused = await boot().run('Go', S);
    expect(paused.pending).toMatchObject([{ input: { amount: 1 } }]);
    await boot().resume('s', approving(paused));
    expect([asked, tools.pay.inputs]).toEqual([1, [{ amount: 1 }]]);
  });

  test("a person's edit cannot pass the policy", async () => {
    const tools = { pay: payTool() };
    const { loop } = agent(once(pay(9)), {
      tools,
      hooks: before(({ input }) => (input.amount > 10 ? { deny: '' } : 'ask')),
    });
    const result = await loop.resume('s', approving(await loop.run('Go', S), { input: { amount: 99 } }));
    expect([statuses(result), tools.pay.inputs]).toEqual([['denied'], []]);
  });

  test('an edit that the hook changes is shown to the person again', async () => {
    const tools = { pay: payTool({ needsApproval: true }) };
    const hooks = before(({ input }) => input.amount > 10 && { input: { amount: 10 } });
    const { loop } = agent(once(pay(9)), { tools, hooks });
    const again = await loop.resume('s', approving(await loop.run('Go', S), { input: { amount: 99 } }));
    expect(again.pending).toMatchObject([{ input: { amount: 10 } }]);
    await loop.resume('s', approving(again));
    expect(tools.pay.inputs).toEqual([{ amount: 10 }]);
  });

  test.for([{ deny: 'No' }, { input: { amount: 5 } }])('%j is stored while the next call is judged', async (first) => {
    const entered = deferred();
    const hooks = before(({ input }) => (input.amount === 1 ? first : (entered.resolve() ?? never())));
    const { boot, sessions } = app([{ calls: [pay(1), pay(2)] }, 'Done'], { tools: { pay: payTool() } });
    const stalled = boot({ hooks }).run('Go', S);
    await entered;
    await expect.poll(async () => (await sessions.read('s')).entries.length, { timeout: 3000 }).toBe(3);
    const asked = [];
    await boot({ hooks: before(({ input }) => asked.push(input.amount)) }).resume('s', { takeOver: true });
    expect([asked, (await stalled).reason]).toEqual([[2], 'superseded']);
  });

  test('the cache does not pass the policy', async () => {
    const hooks = before((_, { iterations }) => iterations > 0 && { deny: '' });
    const { loop } = agent([pay(1), pay(1), 'Done'], { tools: { pay: payTool({ cache: true }) }, hooks });
    expect(statuses(await loop.run('Go'))).toEqual(['ok', 'denied']);
  });

  test.for([[[pay(0), pay(0), pay(0)]], [[{ calls: [pay(0), pay(0), pay(0)] }]]])(
    'the cache goes by the input that the tool gets',
    async ([script]) => {
      const amounts = [1, 2, 1];
      const tools = { pay: payTool({ cache: true }) };
      const { loop } = agent([...script, 'Done'], {
        tools,
        hooks: before(() => ({ input: { amount: amounts.shift() } })),
      });
      expect(outputs(await loop.run('Go'))).toEqual([1, 2, 1]);
      expect(tools.pay.inputs).toHaveLength(2);
    },
  );

  test('equal cached calls and an exclusive one wait behind an approval, and each is judged once', async () => {
    const asked = [];
    const tools = { pay: payTool({ cache: true }), close: spyTool(undefined, { exclusive: true }) };
    const hooks = before(({ name }) => asked.push(name) === 1 && 'ask');
    const { loop } = agent(once({ calls: [pay(1), pay(1), { call: 'close' }] }), { tools, hooks });
    const paused = await loop.run('Go', S);
    expect([paused.pending.length, tools.pay.inputs, tools.close.inputs]).toEqual([1, [], []]);
    expect(statuses(await loop.resume('s', approving(paused)))).toEqual(['ok', 'ok', 'ok']);
    expect([asked, tools.pay.inputs.length]).toEqual([['pay', 'pay', 'close'], 1]);
  });

  test('a check that reports usage does not keep a waiting run busy', async () => {
    let checks = 0;
    const needsApproval = async (_, run) => ++checks > 20 || !(await run.reportUsage(costing(0)));
    const tools = {
      pay: payTool({ cache: true, needsApproval: true }),
      close: spyTool(undefined, { exclusive: true, needsApproval }),
    };
    const paused = await agent(once({ calls: [pay(1), pay(1), { call: 'close' }] }), { tools }).loop.run('Go');
    expect([paused.pending.length, checks]).toEqual([1, 1]);
  });

  test.for([false, { on: ['max_cost'] }])('is not asked once the budget is spent, with wrapUp %j', async (wrapUp) => {
    let asked = 0;
    const tools = { pay: payTool() };
    const hooks = before(async (_, run) => void (await run.reportUsage(costing(++asked))));
    const script = [
      { calls: [pay(1), pay(2), pay(3)], usage: costing(0) },
      { text: 'So far', usage: costing(0) },
    ];
    const result = await agent(script, { tools, hooks, wrapUp, stopWhen: [maxCost(1)] }).loop.run('Go');
    expect([result.reason, asked, tools.pay.inputs]).toEqual(['max_cost', 1, []]);
    expect(statuses(result)).toEqual(['skipped', 'skipped', 'skipped']);
  });

  test("a subagent's hooks guard its own calls, and spend the parent's budget", async () => {
    const tools = { pay: payTool() };
    const hooks = before(async (_, run) => (await run.reportUsage(costing(3))) && 'ask');
    const helper = agent(once(pay(1)), { tools, hooks }).loop.asTool();
    const seen = [];
    const { loop } = agent(once({ call: 'helper', input: { task: 'Pay' } }), {
      tools: { helper },
      hooks: before(({ name }) => seen.push(name)),
    });
    const paused = await loop.run('Go', S);
    expect(paused).toMatchObject({ pending: [{ name: 'pay' }], usage: { costUsd: 3 } });
    expect(await loop.resume('s', approving(paused))).toMatchObject({ status: 'completed', usage: { costUsd: 3 } });
    expect([seen, tools.pay.inputs.length]).toEqual([['helper'], 1]);
  });

  test('a subagent gets the changed task, and its own guard can refuse that', async () => {
    const inner = agent([], { hooks: [{ beforeRun: (text) => ({ stop: 'refused', detail: text }) }] });
    const { loop, events } = agent(once({ call: 'helper', input: { task: 'Old' } }), {
      tools: { helper: inner.loop.asTool() },
      hooks: before(() => ({ input: { task: 'New' } })),
    });
    expect(results(await loop.run('Go'))).toMatchObject([{ status: 'error', output: expect.stringContaining('New') }]);
    expect(events.find(({ type }) => type === 'act').input).toEqual({ task: 'New' });
  });
});

describe('afterCall', () => {
  const redact = { afterCall: ({ output }) => ({ output: JSON.stringify(output).replaceAll('SECRET', '***') }) };
  const read = once({ call: 'read' });
  /** What the runs wrote. A post is stored as it was sent. */
  const written = async (sessions) =>
    JSON.stringify((await sessions.read('s')).entries.filter(({ type }) => type !== 'outcome'));

  test.for([
    ['returns', () => ({ key: 'SECRET' })],
    ['throws', () => Promise.reject(new Error('SECRET'))],
    ['may have done', () => Promise.reject(Object.assign(new Error('SECRET'), { status: 502 }))],
    ['attaches', () => withFiles('SECRET', [{ mediaType: 'text/plain', data: 'SECRETAA' }])],
  ])('redacts what a tool %s before it is stored or shown', async ([, execute]) => {
    const { loop, events } = agent(read, { tools: { read: spyTool(execute) }, hooks: [redact] });
    expect(outputs(await loop.run('Go', S))[0]).toContain('***');
    expect((await written(loop.sessions)) + JSON.stringify(events)).not.toContain('SECRET');
  });

  test.for([
    ['throws', ({ output }) => Promise.reject(new Error(output))],
    ['is mistyped', () => ({ result: 'x' })],
    ['stops the run', () => ({ stop: 'leak' })],
    ['gives an undefined output', ({ output }) => ({ output: output.safePart })],
  ])('one that %s lets nothing through', async ([, afterCall]) => {
    const { loop } = agent(read, { tools: { read: spyTool(() => 'SECRET') }, hooks: [{ afterCall }] });
    await loop.run('Go', S);
    expect(await written(loop.sessions)).not.toContain('SECRET');
  });

  test('sets run in order, and an error goes to listeners', async () => {
    const hooks = [redact, { afterCall: ({ output }) => Promise.reject(new Error(output)) }];
    const { loop, events } = agent(read, { tools: { read: spyTool(() => 'SECRET') }, hooks });
    expect(statuses(await loop.run('Go'))).toEqual(['error']);
    expect(events.find(({ type }) => type === 'hook-error').error.message).toBe('"***"');
  });

  test.for(['in time', 'late'])('redacts a result that is posted %s', async (when) => {
    const { boot, sessions, model, prompt } = app([{ call: 'read' }, 'One', 'Two'], {
      tools: { read: tool({}) },
      hooks: [redact],
    });
    const { pending } = await boot().run('Go', S);
    if (when === 'late') await boot().run('Meanwhile', S);
    await sessions.resolve('s', pending[0].callId, { output: 'SECRET' });
    await boot().resume('s');
    expect(prompt()).toContain('***');
    expect((await written(sessions)) + JSON.stringify(model.requests)).not.toContain('SECRET');
  });

  test('a posted result outlives a run that is aborted while the hook looks at it', async () => {
    const controller = new AbortController();
    const { boot, sessions, prompt } = app([{ call: 'read' }, 'One', 'Two'], {
      tools: { read: tool({}) },
      hooks: [redact],
    });
    const { pending } = await boot().run('Go', S);
    await sessions.resolve('s', pending[0].callId, { output: 'SECRET' });
    await boot({ hooks: [{ afterCall: () => controller.abort() ?? never() }] }).resume('s', {
      signal: controller.signal,
    });
    await boot().run('Next', S);
    expect(prompt()).toContain('***');
  });

  test("redacts a subagent's answer", async () => {
    const helper = agent(['SECRET']).loop.asTool();
    const { loop } = agent(once({ call: 'helper', input: { task: 'Read' } }), { tools: { helper }, hooks: [redact] });
    expect(outputs(await loop.run('Go', S))).toEqual(['"***"']);
    expect(await written(loop.sessions)).not.toContain('SECRET');
  });

  test('its stop holds through a crash, and keeps the later calls from starting', async () => {
    const tools = { pay: payTool({ exclusive: true }) };
    const { boot, open } = app([{ calls: [pay(1), pay(2)] }], { tools });
    const store = dyingAt(({ type }) => type === 'end', open());
    await boot({ store, hooks: [{ afterCall: () => ({ stop: 'enough' }) }] }).run('Go', S);
    expect([(await boot().resume('s')).reason, tools.pay.inputs]).toEqual(['enough', [{ amount: 1 }]]);
  });
});

test("a hook's `once` does not give one call the verdict on another", async () => {
  const hooks = before(async (call, run) => (await run.once('big', () => call.input.amount > 5)) && { deny: 'No' });
  const { loop } = agent([{ calls: [pay(1), pay(9)] }, 'Done.'], { tools: { pay: payTool() }, hooks });
  expect(statuses(await loop.run('Go'))).toEqual(['ok', 'denied']);
});

test.for([
  [{ stop: 'leak' }, 'leak', ''],
  ['Not done yet', 'max_iterations', 'SECRET'],
])('verify sees a wrap-up answer, and says %j', async ([verdict, reason, output]) => {
  const options = { tools: { pay: payTool() }, stopWhen: [maxIterations(1)], wrapUp: true, verify: () => verdict };
  const result = await agent([pay(1), 'SECRET'], options).loop.run('Go');
  expect(result).toMatchObject({ status: 'stopped', reason, output });
  expect(JSON.stringify(result.messages).includes('SECRET')).toBe(output !== '');
});
