import {
  AutonomousTrigger,
  anyOf,
  fallback,
  MemoryCheckpointStore,
  maxCost,
  maxIterations,
  maxTokens,
  summaryCompaction,
} from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import { agent, deferred, endless, httpError, quick, sleep, spyTool, statuses } from '../loop/support.js';
import { app, costing, drive, dyingAt, S } from './support.js';

const roomy = { tools: { work: spyTool(({ n }) => n) }, stopWhen: [maxIterations(200)] };

describe("a driver's budget", () => {
  test.for([
    ['max_cost', maxCost(1), undefined],
    ['max_cost', anyOf(maxTokens(1e9), maxCost(1)), 'Begin'],
    ['max_tokens', maxTokens(7), undefined],
  ])('holds inside a round, as %s', async ([reason, budget, message]) => {
    const { boot, model } = app(endless('work', { usage: costing(0.3) }), roomy);
    expect(await drive(boot(), { stopWhen: [budget] }).run('s', message)).toMatchObject({ phase: 'parked', reason });
    expect(model.requests).toHaveLength(4);
  });

  test('counts earlier rounds, and reaches into a subagent', async () => {
    const child = agent(endless('work', { usage: costing(1) }), roomy);
    const script = [
      { text: 'One.', usage: costing(2) },
      { call: 'ask', input: { task: 'Work' }, usage: costing(0) },
    ];
    const { boot } = app(script, { tools: { ask: child.loop.asTool() } });
    expect(await drive(boot(), { stopWhen: [maxCost(5)] }).run('s')).toMatchObject({
      reason: 'max_cost',
      usage: { costUsd: 5 },
    });
    expect(child.model.requests).toHaveLength(3);
  });

  test('holds in a process without the driver, which resumes the round', async () => {
    const { boot, model, open } = app(endless('work', { usage: costing(1) }), roomy);
    const dying = boot({ store: dyingAt(({ type, output }) => type === 'result' && output === 1, open()) });
    const ended = new Promise((resolve) => dying.on('end', resolve));
    const driver = drive(dying, { stopWhen: [maxCost(4)] });
    await driver.resume('s');
    await ended.then(() => driver.close());
    expect([(await boot().resume('s')).reason, model.requests.length]).toEqual(['max_cost', 4]);
  });

  test('is refilled by a user or by resetBudget, and not by a restart or by resume', async () => {
    const { boot, model } = app(() => ({ text: `Step ${model.requests.length}`, usage: costing(0.5) }));
    const restart = async (act) => {
      const driver = drive(boot(), { stopWhen: [maxCost(1)] });
      await act(driver);
      await driver.run('s');
      await driver.close();
      return model.requests.length;
    };
    expect(await restart((driver) => driver.run('s', 'Begin'))).toBe(2);
    expect(await restart((driver) => driver.run('s', 'Begin'))).toBe(2);
    expect(await restart((driver) => driver.resume('s'))).toBe(2);
    expect(await restart((driver) => driver.resume('s', { resetBudget: true }))).toBe(4);
    expect(await restart((driver) => driver.run('s', 'More'))).toBe(6);
  });
});

test("a trigger's resume does not refill its budget", async () => {
  const store = new MemoryCheckpointStore();
  const session = { agentId: 'a', sessionId: 's' };
  let rounds = 0;
  for (let boot = 0; boot < 3; boot++) {
    const send = () => trigger.agentEnded({ ...session, text: `Step ${++rounds}`, usage: costing(0.5) });
    const trigger = new AutonomousTrigger({
      store,
      defaultMessage: 'Go on.',
      delayMs: 0,
      stopWhen: [maxCost(1)],
      send,
    });
    await trigger.start();
    await trigger.resume(session);
    await trigger.settled(session);
    await trigger.close();
  }
  expect(rounds).toBe(2);
});

test.for([1, 4])(
  'with %i at once, queued subagents pass the budget by no more than those in flight',
  async (concurrency) => {
    const child = agent(() => ({ text: 'Found.', usage: costing(1), delayMs: 2 }));
    const calls = Array.from({ length: 50 }, (_, n) => ({ call: 'ask', input: { task: `Task ${n}` } }));
    const { boot } = app([{ calls, usage: costing(0) }], {
      tools: { ask: child.loop.asTool() },
      concurrency,
      stopWhen: [maxCost(2)],
    });
    const { reason, usage } = await boot().run('Go', S);
    expect([reason, usage.costUsd]).toEqual(['max_cost', child.model.requests.length]);
    expect(usage.costUsd).toBeLessThanOrEqual(1 + concurrency);
  },
);

test('a queued tool does not start once another has spent the budget', async () => {
  const work = spyTool((_, call) => call.reportUsage(costing(1)));
  const calls = [1, 2, 3].map((n) => ({ call: 'work', input: { n } }));
  const { loop } = agent([{ calls, usage: costing(0) }], { tools: { work }, concurrency: 1, stopWhen: [maxCost(2)] });
  expect(statuses(await loop.run('Go'))).toEqual(['ok', 'ok', 'skipped']);
});

describe('an attempt that was paid for', () => {
  const broken = (usage) => Object.assign(httpError(503), { usage });
  const retry = { model: quick({ maxRetries: 10 }) };

  test.for([
    ['failed', () => broken(costing(1))],
    ['was rejected', () => ({ content: [7], finish: 'stop', usage: costing(1) })],
    ['reported only its prompt', () => broken({ inputTokens: 1e6 })],
  ])('counts if it %s, and no retry passes the budget', async ([, script]) => {
    const { boot, model, sessions } = app(script, { retry, stopWhen: [maxCost(3)], prices: { input: 1, output: 1 } });
    expect(await boot().run('Go', S)).toMatchObject({ reason: 'max_cost', usage: { costUsd: 3 } });
    expect(model.requests).toHaveLength(3);
    expect((await sessions.read('s')).entries.filter(({ type }) => type === 'attempt')).toHaveLength(3);
  });

  test('counts when a backup answers, which is not asked past the budget', async () => {
    const run = (limit) => {
      const backup = scriptedModel([{ text: 'Hi.', usage: costing(1) }]);
      const model = fallback(scriptedModel([broken(costing(1))]), backup);
      return agent([], { model, stopWhen: [maxCost(limit)] })
        .loop.run('Go')
        .then(({ usage }) => [usage.costUsd, backup.requests.length]);
    };
    expect([await run(5), await run(1)]).toEqual([
      [2, 1],
      [1, 0],
    ]);
  });

  test('is followed by no summary past the budget', async () => {
    const summariser = scriptedModel([]);
    const overflow = Object.assign(httpError(400, { code: 'context_length_exceeded' }), { usage: costing(1) });
    const step = endless('work', { usage: costing(0) });
    const compaction = summaryCompaction({ model: summariser });
    const { loop } = agent([step, step, overflow], { ...roomy, compaction, stopWhen: [maxCost(1)] });
    expect([(await loop.run('Go')).reason, summariser.requests]).toEqual(['max_cost', []]);
  });

  test('that reported nothing leaves the budget measurable', async () => {
    const { loop } = agent([httpError(503), { call: 'work', usage: costing(1) }, 'Done.'], {
      ...roomy,
      stopWhen: [maxCost(5)],
    });
    expect((await loop.run('Go')).status).toBe('completed');
  });
});

test.for([
  [100, 4],
  [4, 7],
])('a round that was begun under a budget of $%i goes on under the $%i of the next driver', async ([before, after]) => {
  const step = endless('work', { usage: costing(1) });
  const entered = deferred();
  const tools = { work: spyTool(({ n }) => (n === 2 ? (entered.resolve() ?? sleep(20)) : n)) };
  const { boot, status } = app(step, { tools, stopWhen: [maxIterations(50)] });
  const first = drive(boot(), { stopWhen: [maxCost(before)] });
  void first.run('s');
  await entered;
  await first.close();
  expect((await drive(boot(), { stopWhen: [maxCost(after)] }).run('s')).reason).toBe('max_cost');
  expect((await status()).usage.costUsd).toBe(after);
});
