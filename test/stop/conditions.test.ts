import {
  AutonomousTrigger,
  allOf,
  anyOf,
  errorThreshold,
  MemoryCheckpointStore,
  maxCost,
  maxIterations,
  maxRounds,
  maxTokens,
  noProgress,
  not,
  stopCondition,
  stuck,
  timeoutMs,
  toolCalled,
} from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import { agent, dyingBefore, endless, never, spyTool, userTexts } from '../loop/support.js';

const tools = { work: spyTool(), save: spyTool(), fail: spyTool(({ n }) => Promise.reject(new Error(`no ${n}`))) };
const run = (stopWhen, script = endless()) => agent(script, { tools, stopWhen }).loop.run('go');
const after = (name, count) => stopCondition(name, ({ iterations }) => iterations >= count);

describe('the defaults', () => {
  test('stay when conditions are added', async () => {
    expect(await run([after('late', 99)])).toMatchObject({ reason: 'max_iterations', iterations: 10 });
    expect((await run([allOf(maxIterations(20), after('late', 99))])).iterations).toBe(10);
    expect(await run([], endless('fail'))).toMatchObject({ reason: 'error_threshold', iterations: 5 });
  });

  test('are replaced by name, alone or in anyOf', async () => {
    expect((await run([maxIterations(12)])).iterations).toBe(12);
    expect((await run([anyOf(after('late', 99), anyOf(maxIterations(13)))])).iterations).toBe(13);
  });
});

test('errorThreshold counts only iterations in a row in which every call failed', async () => {
  const fail = (n) => ({ call: 'fail', input: { n } });
  const script = [fail(1), { calls: [fail(2), { call: 'work' }] }, fail(3), { calls: [fail(4), { call: 'missing' }] }];
  expect(await run([errorThreshold(2)], script)).toMatchObject({ reason: 'error_threshold', iterations: 4 });
});

test('toolCalled waits for a call that succeeds', async () => {
  const result = await run([toolCalled('save')], [{ call: 'save', input: '{' }, { call: 'work' }, { call: 'save' }]);
  expect(result).toMatchObject({ reason: 'tool_called', detail: 'Called save', iterations: 3 });
});

test.for([
  [toolCalled('Save')],
  [anyOf(maxIterations(3), toolCalled('Save'))],
  [allOf(maxIterations(3), not(toolCalled('Save')))],
])('a condition that waits for a tool which the loop lacks is refused: case %#', (stopWhen) => {
  expect(() => run(stopWhen)).toThrow('stopWhen: there is no tool "Save" (this loop knows work, save, fail)');
});

describe('a condition over the other kind of step, which could never fire', () => {
  const trigger = (stopWhen) => new AutonomousTrigger({ send() {}, stopWhen });

  test.for([maxIterations(3), errorThreshold(2), stuck(), toolCalled('save'), allOf(maxCost(1), not(stuck()))])(
    'is refused by a trigger: $name',
    (condition) => {
      expect(() => trigger([condition])).toThrow(
        `stopWhen: "${condition.name}" counts iterations: expected a condition over rounds, such as maxRounds(10)`,
      );
    },
  );

  test.for([maxRounds(3), noProgress(2), anyOf(maxRounds(3), maxCost(1))])(
    'is refused by a loop: $name',
    (condition) => {
      expect(() => run([condition])).toThrow(`"${condition.name}" counts rounds: expected a condition over iterations`);
    },
  );

  test('is the one named, among the members of an anyOf', () => {
    expect(() => trigger([anyOf(maxCost(1), errorThreshold(1))])).toThrow('"error_threshold" counts iterations');
  });

  test('is refused beside one over iterations', () => {
    expect(() => allOf(maxIterations(3), maxRounds(3))).toThrow('"max_rounds" counts rounds');
  });

  test('is not what a budget or a timeout is', async () => {
    const budgets = [anyOf(maxCost(Infinity), maxTokens(Infinity)), timeoutMs(60_000)];
    expect(trigger(budgets)).toBeInstanceOf(AutonomousTrigger);
    expect((await run(budgets, ['hello'])).output).toBe('hello');
  });
});

test('a new run is not charged with the last iteration of the run that it takes over', async () => {
  const pay = spyTool(() => 1, { needsApproval: true });
  const { loop } = agent([{ calls: [{ call: 'save' }, { call: 'pay' }] }, 'hello'], {
    tools: { ...tools, pay },
    stopWhen: [toolCalled('save')],
  });
  await loop.run('go', { sessionId: 's' });
  expect((await loop.run('hi', { sessionId: 's' })).output).toBe('hello');
});

test('a condition always sees a history that can be sent', async () => {
  const judge = stopCondition('unsendable', ({ messages }) => historyProblem(messages));
  expect((await run([judge])).reason).toBe('max_iterations');
});

describe('combinators', () => {
  const usage = { inputTokens: 50, outputTokens: 50 };

  test('anyOf reports the member that fired', async () => {
    expect((await run([anyOf(after('b', 3), after('a', 2))])).reason).toBe('a');
  });

  test('allOf and not', async () => {
    const unsaved = allOf(maxTokens(300), not(toolCalled('save')));
    expect(await run([unsaved], endless('work', { usage }))).toMatchObject({
      reason: 'all_of',
      detail: 'Used 300 of 300 tokens; and not_tool_called',
    });
    expect((await run([unsaved], endless('save', { usage }))).reason).toBe('max_iterations');
    expect((await run([not(after('x', 1))])).reason).toBe('not_x');
  });

  test('allOf has a deadline only if every member has one', async () => {
    expect((await run([allOf(timeoutMs(1), timeoutMs(20))], [never])).reason).toBe('all_of');
    expect((await run([allOf(timeoutMs(1), toolCalled('save'))], [{ text: 'done', delayMs: 20 }])).status).toBe(
      'completed',
    );
  });
});

describe("a host's condition", () => {
  test('may be async, give a detail, and read the context', async () => {
    const own = stopCondition('own', async ({ last, context }) => last && `${context} saw ${last.calls[0].output}`);
    const result = await agent(endless(), { tools, stopWhen: [own] }).loop.run('go', { context: 'I' });
    expect(result).toMatchObject({ status: 'stopped', reason: 'own', detail: 'I saw ok' });
  });

  const boom = () => JSON.parse('{');
  test.for([
    stopCondition('bad', boom),
    stopCondition('bad', async () => boom()),
    stopCondition('bad', { initial: boom, step: never, check: never }),
    stopCondition('bad', { initial: () => 0, step: boom, check: () => false }),
    not(stopCondition('bad', boom)),
  ])('that throws stops the run and says so: case %#', async (condition) => {
    expect(await run([condition])).toMatchObject({ reason: condition.name, detail: expect.stringContaining('threw') });
  });

  test('nudges once for each time that it asks', async () => {
    const hurry = stopCondition('hurry', ({ iterations }) => iterations === 1 && { nudge: 'Hurry' });
    expect(userTexts(await run([hurry, maxIterations(4)]))).toEqual(['go', 'Hurry']);
  });

  test('may nudge before a batch, and is heard after it', async () => {
    let checks = 0;
    const once = stopCondition('once', () => ++checks === 2 && { nudge: 'Careful' });
    const { messages } = await run([once, maxIterations(2)]);
    expect(messages.map(({ role }) => role[0]).join('')).toBe('uatuat');
  });

  test('gets its state back after a restart, repeats no nudge, and starts afresh in the next run', async () => {
    const counted = stopCondition('counted', {
      initial: () => 0,
      step: (calls, iteration) => calls + iteration.calls.length,
      check: (calls) => calls >= 4 || (calls === 2 && { nudge: 'Half' }),
    });
    const store = new MemoryCheckpointStore();
    const dying = dyingBefore((entry) => entry.content?.[0].input?.n === 2, store);
    await agent(endless(), { tools, stopWhen: [counted], store: dying }).loop.run('go', { sessionId: 's' });
    const { loop } = agent(endless('save'), { tools, stopWhen: [counted], store });
    const result = await loop.resume('s');
    expect([result.reason, result.iterations, userTexts(result)]).toEqual(['counted', 4, ['go', 'Half']]);
    expect((await loop.run('again', { sessionId: 's' })).iterations).toBe(4);
  });
});
