import { maxCost, maxIterations, maxRounds, maxTokens } from 'loopwright';
import { replay } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { agent, endless, httpError, spyTool, statuses } from '../loop/support.js';
import { app, costing, drive, dyingAt, once, S } from './support.js';

const work = spyTool(({ n }) => n);

describe('a script that is started again, with no message id', () => {
  const rewriting = { beforeRun: (input) => ({ input: input.toUpperCase() }) };

  test.for([[[]], [[rewriting]]])('continues its crashed run, and repeats no call blindly', async ([hooks]) => {
    const pay = spyTool();
    const { boot, open, sessions } = app([{ call: 'pay' }, { call: 'pay' }, 'Unsure.'], { tools: { pay }, hooks });
    await boot({ store: dyingAt(({ type }) => type === 'result', open()) }).run('Pay Bob', S);
    const result = await boot().run('Pay Bob', S);
    expect([result.output, statuses(result), pay.inputs.length]).toEqual(['Unsure.', ['unknown', 'denied'], 1]);
    expect((await sessions.read('s')).entries.filter(({ type }) => type === 'run')).toHaveLength(1);
  });

  test('leaves its approval waiting, and does the work once when that is given', async () => {
    const pay = spyTool(undefined, { needsApproval: true });
    const { boot, sessions, firstPending } = app(once({ call: 'pay' }), { tools: { pay } });
    const { pending } = await boot().run('Pay Bob', S);
    expect(await boot().run('Pay Bob', S)).toMatchObject({ status: 'paused', pending });
    await sessions.decide('s', await firstPending(), true);
    expect([(await boot().run('Pay Bob', S)).status, pay.inputs.length]).toEqual(['completed', 1]);
  });

  test.for([
    ['other words', 'Pay Ann', S],
    ['an id of its own', 'Pay Bob', { ...S, messageId: 'second' }],
  ])('begins a new run with %s', async ([, words, options]) => {
    const pay = spyTool(undefined, { needsApproval: true });
    const { boot } = app([{ call: 'pay' }, 'Dropped.'], { tools: { pay } });
    await boot().run('Pay Bob', S);
    const result = await boot().run(words, options);
    expect([result.output, statuses(result)]).toEqual(['Dropped.', ['denied']]);
  });

  test.for([
    ['the same', 'Bob', { status: 'paused' }],
    ['another', 'Ann', { output: 'Dropped.' }],
  ])('is told from a new request by %s history', async ([, name, expected]) => {
    const pay = spyTool(undefined, { needsApproval: true });
    const { boot } = app([{ call: 'pay' }, 'Dropped.'], { tools: { pay } });
    const about = (who) => ({
      ...S,
      messages: [
        { role: 'user', content: [{ type: 'text', text: `Pay ${who}` }] },
        { role: 'assistant', content: [{ type: 'text', text: 'Are you sure?' }] },
      ],
    });
    await boot().run('Yes', about('Bob'));
    expect(await boot().run('Yes', about(name))).toMatchObject(expected);
  });

  test("does not take over another agent's run that has the same words", async () => {
    const pay = spyTool(undefined, { needsApproval: true });
    const { boot } = app([{ call: 'pay' }, 'Looked.']);
    await boot({ name: 'payer', tools: { pay } }).run('Go', S);
    expect((await boot({ name: 'auditor' }).run('Go', S)).output).toBe('Looked.');
  });

  test('begins a new run once the last is over', async () => {
    const { boot } = app(['One.', 'Two.']);
    await boot().run('Count', S);
    expect((await boot().run('Count', S)).output).toBe('Two.');
  });
});

test('resumeAll pauses a crashed run while the provider is down, so that a later boot finishes it', async () => {
  const { boot, open, until, status } = app(['Lost.', 'Finished.']);
  await boot({ store: dyingAt(({ type }) => type === 'reply', open()) }).run('Work', S);
  const down = () => Promise.reject(httpError(503));
  expect(await boot({ model: down }).resumeAll()).toMatchObject([{ status: 'paused', reason: 'outage' }]);
  const { resumeAt } = (await status()).ending;
  await expect.poll(() => Date.now()).toBeGreaterThan(resumeAt);
  await boot().resumeAll();
  await until({ ending: { status: 'completed' } });
});

describe('a driver', () => {
  const rounds = () => {
    let n = 0;
    return () => ({ text: `Round ${n++}.`, usage: costing(1) });
  };

  test.for([
    ['max_cost', maxCost(3)],
    ['max_tokens', maxTokens(6)],
  ])("spends its loop's %s once, and not in every round", async ([reason, budget]) => {
    const { boot, model } = app(rounds(), { stopWhen: [budget] });
    expect(await drive(boot()).run('s')).toMatchObject({ phase: 'parked', reason });
    expect(model.requests).toHaveLength(3);
  });

  test("with a budget of its own leaves the loop's to each round", async () => {
    const { boot, model } = app(rounds(), { stopWhen: [maxCost(3)] });
    await drive(boot(), { stopWhen: [maxCost(5)] }).run('s');
    expect(model.requests).toHaveLength(5);
  });

  test('goes on when its budget is raised, and only then', async () => {
    const { boot, model } = app(endless('work', { usage: costing(1) }), { tools: { work } });
    const night = async (limit) => {
      const driver = drive(boot(), { stopWhen: [maxCost(limit)] });
      const { detail } = await driver.run('s').finally(() => driver.close());
      return [detail, model.requests.length];
    };
    expect(await night(2)).toEqual(['Spent $2 of $2', 2]);
    expect(await night(2)).toEqual(['Spent $2 of $2', 2]);
    expect(await night(1)).toEqual(['Spent $2 of $1', 2]);
    expect(await night(5)).toEqual(['Spent $5 of $5', 5]);
  });

  test("goes on when its loop's budget is raised or removed", async () => {
    const { boot, model } = app(endless('work', { usage: costing(1) }), { tools: { work } });
    const night = async (stopWhen, options) => {
      const driver = drive(boot({ stopWhen }), options);
      const { reason } = await driver.run('s').finally(() => driver.close());
      return [reason, model.requests.length];
    };
    expect(await night([maxCost(2)])).toEqual(['max_cost', 2]);
    expect(await night([maxCost(2)])).toEqual(['max_cost', 2]);
    expect(await night([maxCost(4)])).toEqual(['max_cost', 4]);
    expect(await night([maxIterations(3)], { stopWhen: [maxRounds(3)] })).toEqual(['max_rounds', 7]);
  });

  test("leaves a person's later message to the budget that the loop has by then", async () => {
    const { boot, model } = app(endless('work', { usage: costing(1) }), { tools: { work } });
    const driver = drive(boot({ stopWhen: [maxCost(2)] }));
    await driver.run('s').finally(() => driver.close());
    await boot({ stopWhen: [maxCost(5)] }).run('More', S);
    expect(model.requests).toHaveLength(7);
  });

  test.for([costing(1), costing(0), undefined])(
    'does not try failed rounds again once the model has answered, with usage %j',
    async (usage) => {
      const { boot } = app([]);
      let calls = 0;
      const model = async () => {
        if (calls++ > 0) throw httpError(401);
        return { content: [{ type: 'text', text: 'Begun.' }], finish: 'stop', usage };
      };
      const night = async () => {
        const driver = drive(boot({ model }));
        return [(await driver.run('s').finally(() => driver.close())).reason, calls];
      };
      const first = await night();
      expect([first[0], await night()]).toEqual(['failed_rounds', first]);
    },
  );

  test("does not get round the loop's own budget by being started again", async () => {
    const { boot, model } = app(endless('work', { usage: costing(1) }), { tools: { work }, stopWhen: [maxCost(2)] });
    for (let start = 0; start < 2; start++) {
      const driver = drive(boot(), { stopWhen: [maxCost(Infinity)] });
      expect(await driver.run('s').finally(() => driver.close())).toMatchObject({ reason: 'max_cost' });
    }
    expect(model.requests).toHaveLength(2);
  });

  test('tries again after rounds in which the model never answered', async () => {
    const { boot } = app(['DONE']);
    const keyless = drive(boot({ model: () => Promise.reject(httpError(401)) }));
    expect(await keyless.run('s').finally(() => keyless.close())).toMatchObject({ reason: 'failed_rounds' });
    expect(await drive(boot()).run('s')).toMatchObject({ phase: 'idle', reason: 'stop_token' });
  });
});

test('the default cap on iterations says how to raise it, and a chosen one does not', async () => {
  const detailOf = async (stopWhen) => (await agent(endless(), { tools: { work }, stopWhen }).loop.run('Go')).detail;
  expect(await detailOf([])).toMatch(/^Reached 10 iterations, the default.*maxIterations\(100\) to stopWhen$/);
  expect(await detailOf([maxIterations(10)])).toBe('Reached 10 iterations');
});

test('a wrap-up that verify cannot be asked about is withheld', async () => {
  const options = { tools: { work }, stopWhen: [maxIterations(1)], wrapUp: true, output: z.object({}) };
  const script = [{ call: 'work' }, 'The secret is 42.'];
  const result = await agent(script, { ...options, verify: () => true }).loop.run('Go');
  expect(result).toMatchObject({ status: 'stopped', reason: 'max_iterations', output: '' });
  expect(JSON.stringify(result.messages)).not.toContain('secret');
  expect((await agent(script, options).loop.run('Go')).output).toBe('The secret is 42.');
});

test.for(['throws', 'is interrupted'])('a wrap-up is withheld if verify %s', async (how) => {
  const abort = new AbortController();
  const verify = () => {
    if (how === 'throws') throw new Error('The moderation service is down');
    abort.abort();
    return new Promise(() => {});
  };
  const options = { tools: { work }, stopWhen: [maxIterations(1)], wrapUp: true, verify };
  const result = await agent([{ call: 'work' }, 'The secret is 42.'], options).loop.run('Go', { signal: abort.signal });
  expect([result.status, JSON.stringify(result)]).toEqual(['stopped', expect.not.stringContaining('secret')]);
});

test('a wrap-up that a message and a stop leave unchecked replays', async () => {
  const options = { tools: { work }, stopWhen: [maxIterations(1)], wrapUp: true };
  const { boot, sessions } = app([{ call: 'work' }, 'The secret is 42.'], options);
  const verify = async () => {
    await sessions.send('s', 'Wait');
    await sessions.stop('s');
    return new Promise(() => {});
  };
  expect(await boot({ verify }).run('Go', S)).toMatchObject({ reason: 'user_interrupted', output: '' });
  expect(await replay(await sessions.read('s'), { ...options, verify: () => true })).toMatchObject({ runs: 1 });
});

test.for([
  ['is withheld', { verify: () => true }, false],
  ['is kept by a loop that checks nothing', {}, true],
])('a wrap-up that a crash and a new message leave unchecked %s', async ([, more, isShown]) => {
  const options = { tools: { work }, stopWhen: [maxIterations(1)], wrapUp: true };
  const { boot, open, prompt, sessions } = app([{ call: 'work' }, 'The secret is 42.', 'Hello.'], options);
  await boot({ verify: () => true, store: dyingAt(({ type }) => type === 'end', open()) }).run('Go', S);
  expect((await boot(more).run('Hi', S)).output).toBe('Hello.');
  expect(prompt().includes('secret')).toBe(isShown);
  expect(await replay(await sessions.read('s'), { ...options, ...more })).toMatchObject({ runs: 2 });
});
