import { consoleReporter, ExecutionLoop, maxIterations, timeoutMs, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import { agent, deferred, httpError, interceptedStore, never, results, spyTool, statuses } from '../loop/support.js';
import { app, costing, drive, dyingAt, keysOf, notPending, once, S, STORES, slowDown } from './support.js';

const delegate = { call: 'bill', input: { task: 'Charge' } };

/** A parent that hands one task to a child with these tools. */
function family(script, tools, open = undefined, parentScript = once(delegate)) {
  const child = agent(script, { tools });
  return { child, ...app(parentScript, { tools: { bill: child.loop.asTool() } }, open) };
}

test.for([false, true])(
  'a kill at any write repeats no effect, and loses no usage (idempotent: %s)',
  async (idempotent) => {
    for (let at = 0, survived = false; !survived; at++) {
      for (const landed of [false, true]) {
        const charge = spyTool(() => 'Charged', { idempotent });
        const script = (request) => ({
          text: 'Charged.',
          ...(request.messages.length === 1 && { call: 'charge' }),
          usage: costing(1),
        });
        const { boot, open, status, child } = family(script, { charge });
        let writes = 0;
        const mortal = interceptedStore(async (write) => {
          if (writes < at || (writes === at && landed)) await write();
          if (writes++ >= at) throw new Error('killed');
        }, open());
        const options = { ...S, messageId: 'm' };
        survived = (await boot({ store: mortal }).run('Go', options)).status === 'completed';
        const result = await boot().run('Go', options);

        expect([result.status, statuses(result)], `write ${at}`).toEqual(['completed', ['ok']]);
        expect(new Set(charge.calls.map((call) => call.idempotencyKey)).size).toBeLessThanOrEqual(1);
        if (!idempotent) expect(charge.calls.length).toBeLessThanOrEqual(1);
        expect(result.usage.costUsd).toBeGreaterThanOrEqual(2);
        expect(result.usage.costUsd).toBeLessThanOrEqual(child.model.requests.length);
        expect((await status()).usage).toEqual(result.usage);
      }
    }
  },
);

test("a child's unknown call is its parent's, to see and to resolve", async () => {
  const charge = spyTool();
  const { boot, open, status, sessions } = family(once({ call: 'charge' }), { charge });
  await boot({ store: dyingAt(({ type }) => type === 'result', open()) }).run('Go', S);
  const unknown = [{ callId: charge.calls[0].callId, name: 'charge', input: {} }];
  expect(await status()).toMatchObject({ state: 'crashed', unknown });
  expect(results(await boot().resume('s'))[0].output).toMatch(/^Finished\.[\s\S]*unknown[\s\S]*charge/);
  expect(await status()).toMatchObject({ state: 'ended', unknown });
  await sessions.resolve(charge.calls[0].sessionId, unknown[0].callId, { output: 'Charged' });
  expect((await status()).unknown).toEqual([]);
});

describe.each(Object.keys(STORES))('in %s', (kind) => {
  test("a grandchild's approval and wait pause the outermost run, and are answered there", async () => {
    const pay = spyTool((_, call) => call.wait(), { needsApproval: true });
    const grandchild = agent(once({ call: 'pay', input: { usd: 5 } }), { tools: { pay } });
    const script = once({ call: 'clerk', input: { task: 'Pay' } });
    const { boot, sessions, status, firstPending } = family(
      script,
      { clerk: grandchild.loop.asTool() },
      STORES[kind](),
    );
    const paused = await boot().run('Go', S);
    expect(paused).toMatchObject({ reason: 'approval', pending: [{ name: 'pay', input: { usd: 5 } }] });
    expect((await status()).pending).toEqual(paused.pending);
    await sessions.decide('s', await firstPending(), { input: { usd: 4 } });
    expect(await boot().resumeAll()).toMatchObject([{ sessionId: 's', reason: 'waiting', pending: [{ name: 'pay' }] }]);
    await sessions.resolve(pay.calls[0].sessionId, pay.calls[0].callId, { output: 'Paid' });
    await expect(sessions.resolve('s', pay.calls[0].callId, { output: 'Twice' })).rejects.toMatchObject(notPending);
    expect([(await boot().resume('s')).status, pay.inputs]).toEqual(['completed', [{ usd: 4 }]]);
  });

  test("deleting a session deletes its children and its trigger's records, and nobody else's", async () => {
    const { boot, open, sessions } = family(['One.', 'Two.'], {}, STORES[kind](), once(delegate, 'DONE'));
    const driver = drive(boot());
    await driver.run('s2');
    const others = await keysOf(open());
    await driver.run('s');
    await driver.close();
    expect([others.length, (await keysOf(open())).length, (await keysOf(sessions)).sort()]).toEqual([
      3,
      6,
      ['s', 's2'],
    ]);
    await sessions.delete('s');
    expect((await keysOf(open())).sort()).toEqual(others.sort());
  });
});

test('a rate limit in a child pauses the parent, and the child goes on where it was', async () => {
  const charge = spyTool(() => 'ok', { idempotent: true });
  const { boot } = family([{ call: 'charge' }, slowDown(120), 'Charged.'], { charge });
  const paused = await boot().run('Go', S);
  expect([paused.reason, paused.resumeAt > Date.now() + 100_000]).toEqual(['rate_limited', true]);
  expect([results(await boot().resume('s'))[0].output, charge.calls.length]).toEqual(['Charged.', 1]);
});

test('a parent that repeats a failed call gets the same child, which does not charge again', async () => {
  const charge = spyTool(() => 'ok', { idempotent: true });
  const { boot } = family([{ call: 'charge' }, httpError(401), 'Charged.'], { charge }, undefined, [
    delegate,
    delegate,
    'Done.',
  ]);
  expect([statuses(await boot().run('Go', S)), charge.calls.length]).toEqual([['error', 'ok'], 1]);
});

test('equal calls that succeed are separate children', async () => {
  const { boot, child } = family(() => 'Ok.', {}, undefined, [{ calls: [delegate, delegate] }, delegate, 'Done.']);
  await boot().run('Go', S);
  expect(child.model.requests.map(({ messages }) => messages.length)).toEqual([1, 1, 1]);
});

test("a child's events reach its own loop as they are, and its parent's with a path", async () => {
  const { boot, child } = family(once({ call: 'look' }), { look: spyTool() });
  const run = boot().start('Go', S);
  const [events, lines] = [[], []];
  run.on('*', consoleReporter({ write: (line) => lines.push(line) }));
  for await (const event of run) events.push(event);
  const { callId } = events.find(({ type }) => type === 'act');
  expect(events.filter(({ path }) => path)).toEqual(
    child.events.map((event) => ({ ...event, path: [{ callId, name: 'bill' }] })),
  );
  expect(events.at(-1)).toMatchObject({ type: 'end', sessionId: 's' });
  expect(lines).toContain('[bill] [Act] look {}');
});

test("a person's message denies a child's approval", async () => {
  const pay = spyTool(() => 1, { needsApproval: true });
  const { boot, sessions, firstPending } = family(once({ call: 'pay' }), { pay }, undefined, [delegate, 'Cancelled.']);
  await boot().run('Go', S);
  const callId = await firstPending();
  expect(statuses(await boot().run('No', S))).toEqual(['denied']);
  await expect(sessions.decide('s', callId, true)).rejects.toMatchObject(notPending);
});

test("a person's message leaves a child's job under way, and the child finishes later", async () => {
  const tools = { render: spyTool((_, call) => call.wait()), pay: spyTool(() => 1, { needsApproval: true }) };
  const script = [{ calls: [{ call: 'render' }, { call: 'pay' }] }, 'The film is ready.'];
  const { boot, sessions, status, prompt } = family(script, tools, undefined, [delegate, 'Soon.', 'Here.']);
  await boot().run('Go', S);
  await boot().run('Well?', S);
  expect((await status()).pending).toMatchObject([{ name: 'render' }]);
  await sessions.resolve('s', tools.render.calls[0].callId, { output: 'film.mp4' });
  expect(await boot().resumeAll()).toMatchObject([{ output: 'Here.' }]);
  expect(prompt()).toContain('The film is ready.');
  expect([tools.pay.calls, await status()]).toMatchObject([[], { pending: [], unknown: [] }]);
});

test.for([
  ['a stop', ({ sessions }) => sessions.stop('s'), 'user_interrupted'],
  ['the deadline', () => {}, 'timeout'],
])('%s reaches into a child', async ([, interrupt, reason]) => {
  const entered = deferred();
  const work = spyTool(() => entered.resolve() ?? never());
  const parts = family([{ call: 'work' }], { work });
  const running = parts.boot({ stopWhen: [timeoutMs(reason === 'timeout' ? 500 : 60_000)] }).run('Go', S);
  await entered;
  await interrupt(parts);
  expect([(await running).reason, work.calls[0].signal.aborted]).toEqual([reason, true]);
  expect((await parts.status()).unknown.map(({ name }) => name)).toEqual(['bill', 'work']);
});

test('a child is suspended with its parent, and goes on with it', async () => {
  const work = spyTool(() => run.suspend());
  const { boot, child } = family(once({ call: 'work' }), { work });
  const run = boot().start('Go', S);
  expect([(await run.result).reason, child.model.requests.length]).toEqual(['suspended', 1]);
  expect([await boot().resumeAll(), work.calls.length]).toMatchObject([[{ status: 'completed' }], 1]);
});

test('with no store, the children of a run are kept only while it is paused', async () => {
  const pay = spyTool(() => 1, { needsApproval: ({ ask }) => ask });
  const child = agent(
    ({ messages }) => (messages.length > 1 ? 'Paid.' : { call: 'pay', input: JSON.parse(messages[0].content[0].text) }),
    { tools: { pay } },
  );
  const script = ({ messages }) =>
    messages.length > 1 ? 'Done.' : { call: 'bill', input: { task: messages[0].content[0].text } };
  const loop = new ExecutionLoop({ model: scriptedModel(script), tools: { bill: child.loop.asTool() } });
  await loop.run('{"ask":false}');
  expect(await loop.sessions.read(pay.calls[0].sessionId)).toBeUndefined();
  const { sessionId, pending } = await loop.run('{"ask":true}');
  expect((await loop.resume(sessionId, { approvals: { [pending[0].callId]: true } })).output).toBe('Done.');
});

test("a tool of the host's may call subagents itself, but they cannot pause", async () => {
  const inner = (script, tools) => agent(script, { tools, stopWhen: [maxIterations(3)] }).loop.asTool();
  const quickly = inner(({ messages }) => ({ text: `re: ${messages[0].content[0].text}`, usage: costing(1) }));
  const asking = inner([{ call: 'pay' }], { pay: spyTool(() => 1, { needsApproval: true }) });
  const tools = {
    both: tool({ execute: (_, call) => Promise.all(['a', 'b'].map((task) => quickly.execute({ task }, call))) }),
    ask: tool({ execute: (_, call) => asking.execute({ task: 'Pay' }, call) }),
  };
  const result = await app([{ call: 'both' }, { call: 'ask' }, 'Done.'], { tools })
    .boot()
    .run('Go', S);
  expect(results(result)).toMatchObject([{ output: ['re: a', 're: b'] }, { status: 'unknown' }]);
  expect(result.usage.costUsd).toBe(2);
});

test("a child's session takes no message, and is not run or deleted by itself", async () => {
  const work = spyTool();
  const { boot, sessions } = family(once({ call: 'work' }), { work });
  await boot().run('Go', S);
  const [{ sessionId }] = work.calls;
  expect(await sessions.status(sessionId)).toMatchObject({ state: 'ended' });
  for (const misuse of [
    sessions.send(sessionId, 'Hi'),
    sessions.delete(sessionId),
    boot().resume(sessionId),
    boot().run('Hi', { sessionId }),
  ]) {
    await expect(misuse).rejects.toThrow(`Use its parent's, "s"`);
  }
});
