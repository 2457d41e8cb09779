import { judge, maxCost, maxIterations, maxRounds } from 'loopwright';
import { dryRun, scriptedModel } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import { agent, endless, httpError, spyTool, userTexts } from '../loop/support.js';
import { app, costing, dyingAt, S } from '../night/support.js';
import { harness, tick, useFakeTimers } from '../trigger/harness.js';

const YES = { text: '{"advancing":true}', usage: costing(1) };
const NO = { text: 'Well: {"advancing":false,"advice":"Read the log."}', usage: costing(1) };
const nudge = expect.stringContaining('Read the log.');

describe('in a loop', () => {
  const work = () => endless('work', { usage: costing(0) });
  const options = (model, ...more) => ({
    tools: { work: spyTool(({ n }) => n) },
    stopWhen: [judge({ model, every: 2 }), ...more],
  });

  test('it nudges, forgives, and stops only after two findings in a row', async () => {
    const model = scriptedModel([NO, YES, NO, NO]);
    const result = await agent(work(), options(model)).loop.run('Fix the build');
    expect(result).toMatchObject({ reason: 'judge', detail: nudge, iterations: 8, usage: { costUsd: 4 } });
    expect(userTexts(result)).toEqual(['Fix the build', nudge, nudge]);
    expect(userTexts(model.requests[0])[0]).toContain('Fix the build');
    model.assertDone();
  });

  test.for([httpError(500), 'No idea', '{"advancing":"no"}', { stall: true }])('%o changes nothing', async (step) => {
    const model = scriptedModel([step]);
    const stopWhen = [judge({ model, every: 2, timeoutMs: 50 }), maxIterations(3)];
    const result = await agent(work(), { ...options(model), stopWhen }).loop.run('Go');
    expect([result.reason, userTexts(result), model.requests.length]).toEqual(['max_iterations', ['Go'], 1]);
  });

  test('its cost can end the run, and it is not asked once the budget is spent', async () => {
    const model = scriptedModel(() => YES);
    expect(await agent(work(), options(model, maxCost(2))).loop.run('Go')).toMatchObject({
      reason: 'max_cost',
      iterations: 4,
    });
    const spender = agent(
      [
        { call: 'work', usage: costing(0) },
        { call: 'work', usage: costing(2) },
      ],
      options(model, maxCost(2)),
    );
    expect([(await spender.loop.run('Go')).reason, model.requests.length]).toEqual(['max_cost', 2]);
  });

  test.for(['note', 'end'])('a crash before the %s entry neither asks it again nor clears its count', async (at) => {
    const model = scriptedModel([NO, NO]);
    const { boot, open } = app(work(), options(model));
    await boot({ store: dyingAt(({ type }) => type === at, open()) }).run('Go', S);
    const result = await boot(options(model)).resume('s');
    expect(result).toMatchObject({ reason: 'judge', iterations: 4, usage: { costUsd: 2 } });
    expect(userTexts(result)).toEqual(['Go', nudge]);
    model.assertDone();
  });

  test('two judges of goals that begin alike are each asked', async () => {
    const model = scriptedModel(() => YES);
    const judges = ['a', 'b'].map((end) => judge({ model, every: 2, goal: 'x'.repeat(200) + end }));
    await agent(work(), { ...options(model), stopWhen: [...judges, maxIterations(3)] }).loop.run('Go');
    expect(model.requests).toHaveLength(2);
  });

  test('dryRun asks it once each time', async () => {
    const model = scriptedModel([NO, NO]);
    const found = await dryRun(judge({ model, every: 2 }), Array(6).fill({ call: 'work' }));
    expect(found).toMatchObject({ stop: { reason: 'judge', iterations: 4 }, nudges: [{ iterations: 2, text: nudge }] });
    model.assertDone();
  });
});

describe('over rounds', () => {
  useFakeTimers();

  test('it nudges in the next message and then parks, and a restart does not ask it again', async () => {
    const model = scriptedModel([NO, NO]);
    const stopWhen = () => [judge({ model, every: 2, goal: 'Ship it' })];
    const first = harness({ stopWhen: stopWhen() });
    await first.rounds(1);
    await first.reply();
    await tick(1);
    await first.trigger.close();
    const second = harness({ stopWhen: stopWhen(), store: first.store });
    await second.trigger.start();
    await tick();
    expect(second.sent).toMatchObject([{ message: nudge }]);
    await second.rounds(2);
    expect(await second.status()).toMatchObject({ reason: 'judge', usage: { costUsd: 2 } });
    model.assertDone();
  });

  test('its cost counts against the budget before the next round is sent', async () => {
    const t = harness({ stopWhen: [judge({ model: scriptedModel([YES]), every: 1 }), maxCost(1)] });
    await t.rounds(1, { usage: costing(0) });
    expect([(await t.status()).reason, t.sent]).toEqual(['max_cost', []]);
  });

  test.for([httpError(500), { stall: true }])('%o holds no round back', async (step) => {
    const model = scriptedModel([step]);
    const t = harness({ stopWhen: [judge({ model, every: 1 })] });
    await Promise.all([t.reply(), tick(200_000)]);
    expect([t.sent.map(({ message }) => message), model.requests.length]).toEqual([['Go on'], 1]);
  });

  test('dryRun checks it beside the conditions of a trigger', async () => {
    const model = scriptedModel([NO, NO]);
    const rounds = Array.from({ length: 6 }, (_, n) => ({ text: `Did ${n}`, usage: costing(1), durationMs: 10 }));
    expect(await dryRun([judge({ model, every: 2 }), maxRounds(9)], rounds)).toEqual({
      stop: { reason: 'judge', detail: nudge, iterations: 4, at: 'before-model' },
      nudges: [{ iterations: 2, text: nudge }],
      saved: { iterations: 2, totalTokens: 4, costUsd: 2, elapsedMs: 20 },
    });
    expect((await dryRun(maxRounds(2), ['a', 'b', 'c'])).stop).toMatchObject({ reason: 'max_rounds', iterations: 2 });
  });
});
