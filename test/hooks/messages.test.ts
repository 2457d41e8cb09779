import { maxCost, maxRounds, timeoutMs } from 'loopwright';
import { replay } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import { agent, deferred, never, spyTool, userTexts } from '../loop/support.js';
import { app, costing, drive, dyingAt, once, S, STORES } from '../night/support.js';

const guard = { beforeRun: (text) => text.includes('BAD') && { stop: 'off_topic', detail: 'Not here' } };
const sent = (model) => JSON.stringify(model.requests);

/** Starts a run, and steers it with `texts` while its tool works. */
function steered(loop, texts) {
  const run = loop.start('Go', S);
  run.once('act', () => {
    for (const text of texts) run.steer(text);
  });
  return run.result;
}

describe('beforeRun', () => {
  test.for(Object.keys(STORES))('a refused message reaches the model in no run, with %s', async (kind) => {
    const { boot, model } = app(() => 'Hello', { hooks: [guard] }, STORES[kind]());
    const refused = await boot().run('BAD', { ...S, messageId: 'm' });
    expect(refused).toMatchObject({ status: 'stopped', reason: 'off_topic', detail: 'Not here', messages: [] });
    expect(await boot({ hooks: [] }).run('BAD', { ...S, messageId: 'm' })).toMatchObject({ reason: 'off_topic' });
    expect(userTexts(await boot({ hooks: [] }).run('Hi', S))).toEqual(['Hi']);
    expect(sent(model)).not.toContain('BAD');
  });

  test('each set sees what the one before it wrote, and the files stay', async () => {
    const file = { type: 'file', mediaType: 'image/png', data: 'AAAA' };
    const hooks = [
      { beforeRun: (text, { files }) => ({ input: `${text} ${files.length}` }) },
      { beforeRun: (text, { messages }) => ({ input: `${text} ${messages.length}` }) },
    ];
    const { loop, model } = agent(['Ok'], { hooks });
    await loop.run([{ type: 'text', text: 'Look' }, file]);
    expect(model.requests[0].messages).toEqual([{ role: 'user', content: [{ type: 'text', text: 'Look 1 0' }, file] }]);
  });

  test.for([
    ['throws', () => Promise.reject(new Error('down'))],
    ['returns true', () => true],
    ['returns a string', () => 'stop'],
    ['has an unknown key', () => ({ deny: 'no' })],
    ['rewrites to nothing', () => ({ input: undefined })],
  ])('one that %s fails closed', async ([, decide]) => {
    const { loop, model } = agent(['Ok'], { hooks: [{ beforeRun: (text) => text === 'BAD' && decide() }] });
    expect(await loop.run('BAD', S)).toMatchObject({ status: 'failed', reason: 'hook_error', messages: [] });
    expect(await loop.run('Hi', S)).toMatchObject({ status: 'completed' });
    expect(sent(model)).not.toContain('BAD');
  });

  test('a message whose check failed is checked again when the run is retried', async () => {
    const failures = [false, true, false];
    const beforeRun = () => failures.shift() && Promise.reject(new Error('down'));
    const { loop } = agent(['One', 'Two'], { hooks: [{ beforeRun }] });
    await loop.run('First', S);
    await loop.run('Second', S);
    expect(userTexts(await loop.resume('s', { retryFailed: true }))).toEqual(['First', 'Second']);
  });

  test('refused steering stops the run, and stays out of the next', async () => {
    const { loop, model } = agent(once({ call: 'work' }), { hooks: [guard], tools: { work: spyTool() } });
    expect(await steered(loop, ['Fine', 'BAD'])).toMatchObject({ reason: 'off_topic' });
    expect(userTexts(await loop.run('Next', S))).toEqual(['Go', 'Fine', 'Next']);
    expect(sent(model)).not.toContain('BAD');
  });

  test('steering that its run never checked keeps its place, and cannot stop the next run', async () => {
    const { loop, model } = agent(once({ call: 'work' }), { hooks: [guard], tools: { work: spyTool() } });
    await steered(loop, ['BAD 1', 'BAD 2', 'Fine']);
    const next = await loop.run('Next', S);
    expect(next.status).toBe('completed');
    expect(userTexts(next)).toEqual(['Go', 'Fine', 'Next']);
    await replay(await loop.sessions.read('s'), { hooks: [guard], tools: { work: spyTool() } });
    expect(sent(model)).not.toContain('BAD');
  });

  test('steering that makes the hook throw does not fail every later run', async () => {
    const beforeRun = (text) => text === 'BAD' && Promise.reject(new Error('Cannot read it'));
    const { loop } = agent(once({ call: 'work' }), { hooks: [{ beforeRun }], tools: { work: spyTool() } });
    expect(await steered(loop, ['BAD'])).toMatchObject({ reason: 'hook_error' });
    const next = await loop.run('Next', S);
    expect([next.status, userTexts(next)]).toEqual(['completed', ['Go', 'Next']]);
  });

  test('steering is kept when it is beforeModel that fails', async () => {
    const beforeModel = async ({ messages }) => {
      if (messages.length === 1) await run.steer('Also');
      if (messages.length < 3) throw new Error('down');
    };
    const { loop } = agent(['Ok'], { hooks: [guard, { beforeModel }] });
    const run = loop.start('Go', S);
    expect((await run.result).reason).toBe('hook_error');
    expect(userTexts(await loop.run('Next', S))).toEqual(['Go', 'Also', 'Next']);
  });

  test('a message that a crash left unchecked is not lost to the next', async () => {
    const { boot, open } = app(() => 'Ok', { hooks: [guard] });
    await boot({ store: dyingAt(({ type }) => type === 'hook', open()) }).run('First', S);
    expect(userTexts(await boot().run('Second', S))).toEqual(['First', 'Second']);
  });

  test('a posted message is checked, as its own run or as steering', async () => {
    const tools = { work: spyTool(() => sessions.send('s', 'BAD steering')) };
    const { boot, sessions, model } = app(once({ call: 'work' }), { hooks: [guard], tools });
    await sessions.send('s', 'BAD post');
    expect(await boot().resume('s')).toMatchObject({ reason: 'off_topic' });
    expect(await boot().run('Go', S)).toMatchObject({ reason: 'off_topic' });
    expect(userTexts(await boot({ tools: {} }).run('Next', S))).toEqual(['Go', 'Next']);
    expect(sent(model)).not.toContain('BAD');
  });

  test("under a driver, a refused message is in no round's prompt", async () => {
    const seen = [];
    const watch = { beforeRun: (text, { unattended }) => void seen.push([text, unattended]) };
    const { boot, model } = app(['One', 'Two', 'Three'], { hooks: [watch, guard] });
    const driver = drive(boot(), { stopWhen: [maxRounds(2)] });
    expect(await driver.run('s', 'BAD')).toMatchObject({ phase: 'parked', reason: 'off_topic' });
    expect(await driver.run('s', 'Work')).toMatchObject({ reason: 'max_rounds' });
    expect(seen.map(([, unattended]) => unattended)).toEqual([false, false, true, true]);
    expect(sent(model)).not.toContain('BAD');
  });

  test('its rewrite holds through a crash', async () => {
    let asked = 0;
    const { boot, open } = app(() => 'Ok', { hooks: [{ beforeRun: () => ({ input: `Take ${++asked}` }) }] });
    await boot({ store: dyingAt(({ type }) => type === 'reply', open()) }).run('Go', S);
    expect(userTexts(await boot().resume('s'))).toEqual(['Take 1']);
  });
});

describe('beforeModel and system', () => {
  test('a later set replaces a choice, and cannot bring a tool back', async () => {
    const other = agent(['From the other']).model;
    const hooks = [
      { beforeModel: () => ({ system: 'One', tools: ['a', 'b'], toolChoice: { tool: 'b' } }) },
      { beforeModel: () => ({ system: 'Two', tools: ['b', 'c'], model: other }) },
    ];
    const { loop } = agent([], { hooks, tools: { a: spyTool(), b: spyTool(), c: spyTool() } });
    expect((await loop.run('Go')).output).toBe('From the other');
    expect(other.requests).toMatchObject([{ system: 'Two', tools: [{ name: 'b' }], toolChoice: { tool: 'b' } }]);
  });

  test.for([{ tools: [] }, { toolChoice: 'none' }])(
    'a tool hidden by %j cannot run, even after a crash',
    async (hide) => {
      const wipe = spyTool();
      const { boot, open } = app([{ calls: [{ call: 'wipe' }] }, { call: 'wipe' }, 'Done'], { tools: { wipe } });
      const store = open();
      const hooks = [{ beforeModel: ({ iterations }) => iterations === 0 && hide }];
      await boot({ hooks, store: dyingAt(({ type }) => type === 'intent', store) }).run('Go', S);
      const { messages } = await boot().resume('s');
      expect(messages[2]).toMatchObject({ status: 'denied', output: expect.stringContaining('policy') });
      expect(wipe.inputs).toEqual([]);
    },
  );

  test.for([{ tools: ['typo'] }, { toolChoice: { tool: 'typo' } }, { tool: [] }, { model: 'gpt' }, 'ask'])(
    '%j fails the run before any request',
    async (decision) => {
      const { loop, model } = agent([], { hooks: [{ beforeModel: () => decision }] });
      const { reason, error } = await loop.run('Go');
      expect([reason, model.requests]).toEqual(['hook_error', []]);
      expect(error.message).toContain('beforeModel');
    },
  );

  test('its decision holds through a crash', async () => {
    let asked = 0;
    const { boot, open, model } = app(() => 'Ok', { hooks: [{ beforeModel: () => ({ system: `Take ${++asked}` }) }] });
    await boot({ store: dyingAt(({ type }) => type === 'reply', open()) }).run('Go', S);
    await boot().resume('s');
    expect([asked, model.requests.map(({ system }) => system)]).toEqual([1, ['Take 1', 'Take 1']]);
  });

  test('a stop that comes while it decides prevents the request', async () => {
    const { loop, model } = agent([], { hooks: [{ beforeModel: () => void run.stop() }] });
    const run = loop.start('Go');
    expect([(await run.result).reason, model.requests]).toEqual(['user_interrupted', []]);
  });

  test('a system function gets the context once a run, and its secrets are not stored', async () => {
    const key = `sk-ant-api03-${'a1B2'.repeat(10)}`;
    let asked = 0;
    const system = async ({ user }) => `${user} ${++asked} ${key}`;
    const { loop, model } = agent(once({ call: 'work' }), { system, tools: { work: spyTool() } });
    await loop.run('Go', { ...S, context: { user: 'A' } });
    await loop.run('Go', { ...S, context: { user: 'B' } });
    expect(model.requests.map((one) => one.system)).toEqual(['A 1', 'A 1', 'B 2', 'B 2'].map((it) => `${it} ${key}`));
    expect(JSON.stringify((await loop.sessions.read('s')).entries)).not.toContain(key);
  });

  test('a system function that gives no text fails the run', async () => {
    expect(await agent([], { system: () => undefined }).loop.run('Go')).toMatchObject({ reason: 'hook_error' });
  });
});

describe('verify', () => {
  const verify = (answer) => (answer.includes('LEAK') ? { stop: 'leak' } : true);

  test('an answer that it stops leaves the history', async () => {
    const { boot, prompt } = app(['LEAK', 'Fine'], { verify });
    const result = await boot().run('Go', S);
    expect(result).toMatchObject({ status: 'stopped', reason: 'leak', output: '' });
    await boot().run('Again', S);
    expect(JSON.stringify(result) + prompt()).not.toContain('LEAK');
  });

  test("so does a final tool's, whose call stays", async () => {
    const tools = { report: spyTool(() => 'LEAK', { final: true }) };
    const { boot, prompt } = app([{ call: 'report' }, 'Fine'], { verify, tools });
    const result = await boot().run('Go', S);
    expect(result).toMatchObject({ reason: 'leak', messages: [{}, {}, { name: 'report', status: 'ok' }] });
    await boot().run('Again', S);
    expect(JSON.stringify(result) + prompt()).not.toContain('LEAK');
  });
});

describe.for(['beforeRun', 'beforeModel', 'beforeCall', 'afterCall'])('%s', (name) => {
  const withHook = (hook, options = {}) => {
    const work = spyTool();
    return {
      work,
      ...agent(once({ call: 'work', usage: costing(0) }), { hooks: [{ [name]: hook }], tools: { work }, ...options }),
    };
  };
  const expectNothingMore = ({ work, model }) => {
    expect(work.inputs).toHaveLength(name === 'afterCall' ? 1 : 0);
    expect(model.requests).toHaveLength(name.endsWith('Call') ? 1 : 0);
  };

  test('can stop the run, and the next set is not asked', async () => {
    const asked = [];
    const made = withHook(undefined, {
      hooks: [{ [name]: () => ({ stop: 'mine' }) }, { [name]: () => asked.push(1) }],
    });
    expect(await made.loop.run('Go')).toMatchObject({ status: 'stopped', reason: 'mine' });
    expect(asked).toEqual([]);
    expectNothingMore(made);
  });

  test('is under the deadline', async () => {
    const made = withHook(never, { stopWhen: [timeoutMs(300)] });
    expect(await made.loop.run('Go')).toMatchObject({ status: 'stopped', reason: 'timeout' });
  });

  test("sees the run's signal abort", async () => {
    const entered = deferred();
    const controller = new AbortController();
    const made = withHook((...args) => entered.resolve(args.at(-1).signal) ?? never());
    const result = made.loop.run('Go', { signal: controller.signal });
    const signal = await entered;
    controller.abort();
    expect([(await result).reason, signal.aborted]).toEqual(['user_interrupted', true]);
    expectNothingMore(made);
  });

  test('spends from the budget', async () => {
    const made = withHook(async (...args) => void (await args.at(-1).reportUsage(costing(2))), {
      stopWhen: [maxCost(1)],
    });
    expect(await made.loop.run('Go')).toMatchObject({ reason: 'max_cost', usage: { costUsd: 2 } });
    expectNothingMore(made);
  });
});
