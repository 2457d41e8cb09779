import fc from 'fast-check';
import {
  allOf,
  anyOf,
  errorThreshold,
  maxCost,
  maxIterations,
  maxRounds,
  maxTokens,
  stopCondition,
  stuck,
  timeoutMs,
  toolCalled,
} from 'loopwright';
import { dryRun, dryRunJournals } from 'loopwright/testing';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { agentOf, plans, record } from './sessions.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

describe('it agrees with the live loop', () => {
  const options = { seed: 5, numRuns: 60, endOnFailure: true };
  const lifted = [maxIterations(Infinity), errorThreshold(Infinity), stopCondition('stuck', () => false)];

  test('on where a condition fires, and on what that saves', async () => {
    const conditions = fc.constantFrom(
      maxIterations(0),
      maxIterations(3),
      maxTokens(250),
      maxCost(1),
      timeoutMs(333),
      errorThreshold(2),
      anyOf(toolCalled('write'), toolCalled('pay')),
      allOf(maxIterations(2), toolCalled('read')),
      stopCondition('long', async (run) => run.messages.length > 5 && `${run.messages.length} messages`),
    );
    let stops = 0;
    await fc.assert(
      fc.asyncProperty(plans, conditions, async (drawn, condition) => {
        const mishaps = drawn.mishaps.filter(([, what]) => what === 'steer');
        const plan = { ...drawn, runs: 1, wrapUp: false, mishaps, sharedTokens: undefined };
        const free = await record(plan, agentOf(plan, lifted));
        const limited = await record(plan, agentOf(plan, [condition, ...lifted]));
        const [whole, live] = [free.results.at(-1), limited.results.at(-1)];
        const [{ stop, saved }] = (await dryRunJournals(condition, [free.session])).runs;
        if (live.status !== 'stopped') return void expect(stop).toBeUndefined();
        stops++;
        expect(stop).toMatchObject({ reason: live.reason, detail: live.detail, iterations: live.iterations });
        expect(saved).toMatchObject({
          totalTokens: whole.usage.totalTokens - live.usage.totalTokens,
          costUsd: whole.usage.costUsd - live.usage.costUsd,
          elapsedMs: free.session.entries.at(-1).ms - limited.session.entries.at(-1).ms,
        });
      }),
      options,
    );
    expect(stops).toBeGreaterThan(options.numRuns / 3);
  });

  const paid = { fault: 'transient', paid: true };
  const calls = (...names) => ({ calls: names.map((call) => ({ call, input: { n: 2 } })) });

  test.each([
    ['a retry', [paid, paid, { text: 'Done' }], 100, 'before-model'],
    ["a subagent's next step", [calls('helper')], 200, 'before-tools'],
    ['a call that waits for its turn', [calls('spend', 'write', 'spend')], 200, 'before-tools'],
  ])('on a budget that forbids %s', async (_, steps, limit, at) => {
    const plan = { steps, runs: 1, mishaps: [] };
    const free = await record(plan, agentOf(plan, lifted));
    const [live] = (await record(plan, agentOf(plan, [maxTokens(limit)]))).results;
    const [{ stop, saved }] = (await dryRunJournals(maxTokens(limit), [free.session])).runs;
    expect(stop).toEqual({ reason: live.reason, detail: live.detail, iterations: live.iterations, at });
    expect(saved.totalTokens).toBe(free.results[0].usage.totalTokens - live.usage.totalTokens);
  });

  test('on every nudge, through crashes, pauses and several runs', async () => {
    const chatty = stopCondition('chatty', ({ iterations, usage, messages }) => ({
      nudge: `${iterations} ${usage.totalTokens} ${messages.filter(({ role }) => role !== 'user').length}`,
    }));
    const stopWhen = [maxIterations(6), chatty, stuck()];
    await fc.assert(
      fc.asyncProperty(plans, async (plan) => {
        const { session } = await record(plan, agentOf(plan, stopWhen));
        const { runs } = await dryRunJournals(stopWhen, [session]);
        const runsAt = session.entries.flatMap(({ type }, index) => (type === 'run' ? [index] : []));
        for (const [n, { nudges }] of runs.entries()) {
          const entries = session.entries.slice(runsAt[n], runsAt[n + 1]);
          const told = entries.filter(({ source }) => source === 'condition').map(({ text }) => text);
          // A run that is cut off may never have got to its last check, or stored what came of it.
          const cutOff = plan.mishaps.some(([, what]) => what !== 'steer') || /stopped/.test(runs[n].ending?.status);
          const found = nudges.map(({ text }) => text);
          expect(cutOff ? found.filter((text) => told.includes(text)) : found).toEqual(told);
        }
      }),
      options,
    );
  });
});

describe('hand-written iterations', () => {
  const usage = { inputTokens: 90, outputTokens: 10, costUsd: 0.5 };
  const search = { call: 'search', output: [], usage, durationMs: 1000 };
  const iterations = [search, search, search, { text: 'Nothing found', usage, durationMs: 500 }];

  test.each([
    [maxIterations(2), 'before-model', 2, { iterations: 2, totalTokens: 200, costUsd: 1, elapsedMs: 1500 }],
    [maxTokens(200), 'before-tools', 2, { iterations: 2, totalTokens: 200, costUsd: 1, elapsedMs: 2500 }],
    [timeoutMs(2500), 'deadline', 3, { iterations: 1, totalTokens: 100, costUsd: 0.5, elapsedMs: 1000 }],
  ])('$name stops the run', async (condition, at, count, saved) => {
    const stop = { reason: condition.name, at, iterations: count };
    expect(await dryRun(condition, iterations)).toMatchObject({ stop, saved });
  });

  test('the final answer is not followed by a check, but a last call is', async () => {
    expect((await dryRun(maxIterations(4), iterations)).stop).toBeUndefined();
    expect((await dryRun(maxIterations(2), ['Thinking', search])).stop).toMatchObject({ iterations: 2 });
  });

  test('a condition sees calls, steering and the context, and nudges once an iteration', async () => {
    const steps = [];
    const watching = stopCondition('watching', {
      initial: () => 0,
      step: (_, iteration) => steps.push(iteration),
      check: (count, { context }) => count === 2 && { nudge: context },
    });
    const calls = [
      { call: 'a', input: { n: 1 }, status: 'error' },
      { call: 'b', polling: true },
    ];
    const { nudges } = await dryRun(watching, [search, { calls }, { user: 'Wait', text: 'OK' }], { context: 'Hurry' });
    expect(nudges).toEqual([{ iterations: 2, text: 'Hurry' }]);
    expect(steps).toMatchObject([
      { afterUser: true },
      { afterUser: false, calls: [{ name: 'a', input: { n: 1 }, status: 'error' }, { polling: true }] },
      { afterUser: true, text: 'OK' },
    ]);
  });

  test('a condition that throws fires, as it does live', async () => {
    const broken = stopCondition('broken', (run) => run.last.text === '');
    expect((await dryRun(broken, iterations)).stop).toMatchObject({
      iterations: 0,
      detail: expect.stringContaining('threw'),
    });
  });

  test('mistakes are named', async () => {
    await expect(dryRun(maxIterations(1), [search, { tool: 'a' }])).rejects.toThrow(/iteration 2.*tool/);
    await expect(dryRun(maxIterations(1), [{ status: 'error' }])).rejects.toThrow('need a `call`');
    await expect(dryRun(maxIterations, [])).rejects.toThrow('stopWhen');
    await expect(dryRun(maxRounds(1), [])).rejects.toThrow("not a trigger's rounds");
    await expect(dryRunJournals([], { entries: [] })).rejects.toThrow('a list of journals');
    await expect(dryRunJournals([], [undefined])).rejects.toThrow('journals.0');
  });
});

test('journals are reported run by run, with their real endings and the total saved', async () => {
  const read = (n) => ({ call: 'read', input: { n } });
  const plan = { steps: [read(1), read(2), read(3), { text: 'Done' }], runs: 2, mishaps: [] };
  const { session } = await record(plan, agentOf(plan));
  async function* journals() {
    yield* [session, session.entries];
  }
  const { runs, saved } = await dryRunJournals(maxIterations(2), journals());
  expect(runs.map(({ journal, run, ending, stop }) => [journal, run, ending.status, stop?.iterations])).toEqual([
    [0, 1, 'completed', 2],
    [0, 2, 'completed', undefined],
    [1, 1, 'completed', 2],
    [1, 2, 'completed', undefined],
  ]);
  expect(saved).toEqual({ iterations: 4, totalTokens: 400, costUsd: 1, elapsedMs: 2 * (100 + 60 + 100 + 5) });
});
