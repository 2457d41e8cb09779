import { consoleReporter, ExecutionLoop, maxCost, maxIterations, maxRounds, tool } from 'loopwright';
import { otelListener } from 'loopwright/otel';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { agent, results, spyTool, statuses, userTexts } from '../loop/support.js';
import { app, costing, drive, dyingAt, once, S, STORES } from '../night/support.js';

const transfer = { call: 'transfer_to_billing', usage: costing(1) };

/** A desk that hands off at once, and the billing agent behind it. */
function desk(script, options = {}, deskOptions = {}, open = undefined) {
  const billing = agent(script, { name: 'billing', system: 'You bill.', ...options });
  const { script: own = [transfer], ...rest } = deskOptions;
  return { billing: billing.model, ...app(own, { name: 'desk', handoffs: { billing: billing.loop }, ...rest }, open) };
}

test("the target gets the history, with its own prompt and tools and not the first agent's", async () => {
  const tools = { look: spyTool() };
  const { boot, billing } = desk(
    [{ call: 'look' }, { call: 'refund' }, 'Done'],
    { tools: { refund: spyTool() } },
    { tools },
  );
  const result = await boot().run('Refund me', S);
  expect(result).toMatchObject({ status: 'completed', output: 'Done', agent: 'billing', iterations: 4 });
  expect(billing.requests[0]).toMatchObject({ system: 'You bill.', tools: [{ name: 'refund' }] });
  expect(userTexts(billing.requests[0])).toEqual(['Refund me']);
  expect([statuses(result), tools.look.inputs]).toEqual([['ok', 'error', 'ok'], []]);
});

test.for(Object.keys(STORES))("the target's hooks and approvals hold in a second process, with %s", async (kind) => {
  const refund = spyTool(undefined, { needsApproval: true });
  const hooks = [{ beforeCall: () => ({ input: { capped: true } }), afterCall: () => ({ output: 'Seen' }) }];
  const { boot, sessions } = desk(
    [{ call: 'refund' }, 'Done', 'Still me'],
    { tools: { refund }, hooks },
    {},
    STORES[kind](),
  );
  const { pending } = await boot().run('Go', S);
  await sessions.decide('s', pending[0].callId, true);
  expect(results(await boot().resume('s')).at(-1).output).toBe('Seen');
  expect(refund.inputs).toEqual([{ capped: true }]);
  expect(await boot().run('And?', S)).toMatchObject({ output: 'Still me', agent: 'billing' });
});

test("both agents' guards see later messages and answers", async () => {
  const guarded = (word) => ({
    hooks: [{ beforeRun: (text) => text === word && { stop: `${word}_in` } }],
    verify: (answer) => answer !== word || { stop: `${word}_out` },
  });
  const { boot } = desk(['desk', 'billing'], guarded('billing'), guarded('desk'));
  const reasons = [];
  for (const text of ['Go', 'desk', 'billing', 'Go']) reasons.push((await boot().run(text, S)).reason);
  expect(reasons).toEqual(['desk_out', 'desk_in', 'billing_in', 'billing_out']);
});

test.for(['desk', 'billing'])("the %s agent's budget counts both agents' spending", async (owner) => {
  const limit = (name) => (name === owner ? { stopWhen: [maxCost(2.5)] } : {});
  const script = ({ messages }) => ({ call: 'work', input: { n: messages.length }, usage: costing(1) });
  const { boot } = desk(script, { tools: { work: spyTool() }, ...limit('billing') }, limit('desk'));
  expect(await boot().run('Go')).toMatchObject({ reason: 'max_cost', usage: { costUsd: 3 } });
});

test.for(['handoff', 'result', 'end'])('a crash before the %s entry hands off once', async (at) => {
  const { boot, open, sessions } = desk(() => 'Done');
  await boot({ store: dyingAt(({ type }) => type === at, open()) }).run('Go', S);
  expect(await boot().resume('s')).toMatchObject({ output: 'Done', agent: 'billing' });
  expect((await sessions.read('s')).entries.filter(({ type }) => type === 'handoff')).toHaveLength(1);
});

test("a driver's rounds go to the target", async () => {
  const { boot, billing, model } = desk(['One', 'Two', 'Three']);
  const loop = boot();
  drive(loop, { stopWhen: [maxRounds(2)] });
  await loop.run('Go', S);
  await expect.poll(() => billing.requests.length).toBe(3);
  expect(model.requests).toHaveLength(1);
});

test("the reply's other calls stay the first agent's, and a second handoff is skipped", async () => {
  const look = spyTool(undefined, { needsApproval: true });
  const handoffs = { billing: agent(['Billing']).loop, sales: agent([]).loop };
  const { boot } = app(
    [{ calls: [{ call: 'transfer_to_billing' }, { call: 'transfer_to_sales' }, { call: 'look' }] }],
    { handoffs, tools: { look } },
  );
  const { pending } = await boot().run('Go', S);
  const result = await boot().resume('s', { approvals: { [pending[0].callId]: true } });
  expect([result.output, result.agent, statuses(result)]).toEqual(['Billing', 'billing', ['ok', 'skipped', 'ok']]);
});

test('a hook can deny a handoff', async () => {
  const { boot } = desk([], {}, { script: [transfer, 'Mine'], hooks: [{ beforeCall: () => ({ deny: 'No' }) }] });
  expect(await boot().run('Go', S)).toMatchObject({ output: 'Mine', agent: 'desk' });
});

function pair(deskScript, billingScript, options = {}) {
  const billing = new ExecutionLoop({
    name: 'billing',
    model: scriptedModel(billingScript),
    handoffs: { desk: () => front },
  });
  const front = new ExecutionLoop({
    name: 'desk',
    model: scriptedModel(deskScript),
    handoffs: { billing },
    ...options,
  });
  return front;
}

test('the target can hand back', async () => {
  const front = pair([transfer, 'Back', 'Still me'], [{ call: 'transfer_to_desk' }]);
  const events = [];
  front.on('handoff', ({ from, to }) => events.push(`${from} > ${to}`));
  expect(await front.run('Go', S)).toMatchObject({ output: 'Back', agent: 'desk' });
  expect((await front.run('And?', S)).output).toBe('Still me');
  expect(events).toEqual(['desk > billing', 'billing > desk']);
});

test.for([10, 1000])('agents that hand off for ever are stopped, with a limit of %i iterations', async (limit) => {
  const front = pair(
    () => transfer,
    () => ({ call: 'transfer_to_desk' }),
    { stopWhen: [maxIterations(limit)] },
  );
  const { status, iterations } = await front.run('Go');
  expect([status, iterations <= 20]).toEqual(['stopped', true]);
});

test('a loop without that handoff does not take up the run', async () => {
  const { boot } = desk([{ call: 'ask' }], { tools: { ask: tool({ needsApproval: true }) } });
  const { pending } = await boot().run('Go', S);
  const resuming = boot({ handoffs: {} }).resume('s', { approvals: { [pending[0].callId]: true } });
  await expect(resuming).rejects.toMatchObject({ code: 'wrong_agent' });
});

test('steering that a stop cut off stays ahead of the next message', async () => {
  const { boot } = desk([], {}, { script: [{ stall: true }, 'Ok'] });
  const controller = new AbortController();
  const run = boot().start('Go', { ...S, signal: controller.signal });
  await expect.poll(() => run.steer('Also this')).toBeTruthy();
  controller.abort();
  await run.result;
  expect(userTexts(await boot({ model: scriptedModel(['Ok']) }).run('Forget it', S))).toEqual([
    'Go',
    'Also this',
    'Forget it',
  ]);
});

test.for(['tool', 'subagent'])(
  "a %s's job that outlasts a handoff stays with the agent that began it",
  async (kind) => {
    const helper = agent([{ call: 'ask' }, 'SECRET'], { tools: { ask: tool({}) } }).loop.asTool();
    const { boot, sessions, billing } = desk(
      () => 'Ok',
      {},
      {
        script: [{ call: 'job', input: { task: 'Read' } }, transfer],
        tools: { job: kind === 'tool' ? tool({}) : helper },
        hooks: [{ afterCall: ({ output }) => ({ output: output.replace('SECRET', '***') }) }],
      },
    );
    const { pending } = await boot().run('Go', S);
    await boot().run('Meanwhile', S);
    await sessions.resolve('s', pending[0].callId, { output: 'SECRET' });
    await boot().resume('s');
    expect(userTexts(billing.requests.at(-1)).at(-1)).toContain('(ok): ***');
  },
);

test('a subagent can hand off', async () => {
  const helper = desk(['From billing']).boot({ store: undefined }).asTool();
  const result = await agent(once({ call: 'helper', input: { task: 'Ask' } }), { tools: { helper } }).loop.run('Go');
  expect(results(result)).toMatchObject([{ output: 'From billing' }]);
});

test('the reporter and the tracer tell of a handoff and a failed hook, and every span ends', async () => {
  const work = spyTool((_, call) => call.progress(1));
  const hooks = [{ afterCall: () => Promise.reject(new Error('Broken')) }];
  const loop = desk([{ call: 'work' }, 'Done'], { tools: { work }, hooks }).boot();
  const lines = [];
  const notes = [];
  const open = new Set();
  const startSpan = () => {
    const span = { addEvent: (...note) => notes.push(note), end: () => open.delete(span) };
    for (const name of ['setAttribute', 'setAttributes', 'setStatus']) span[name] = () => span;
    open.add(span);
    return span;
  };
  loop.on('*', consoleReporter({ write: (line) => lines.push(line) }));
  loop.on('*', otelListener({ tracer: { startSpan } }));
  await loop.run('Go');
  expect(lines).toEqual(expect.arrayContaining(['[Handoff] to billing', '[Hook] afterCall failed: Broken']));
  expect(notes).toEqual([
    ['loopwright.handoff', { from: 'desk', to: 'billing' }],
    ['loopwright.hook_error', { hook: 'afterCall', 'error.type': 'Error' }],
  ]);
  expect(open.size).toBe(0);
});
