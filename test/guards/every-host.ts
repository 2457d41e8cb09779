import {
  errorThreshold,
  judge,
  maxCost,
  maxIterations,
  maxRounds,
  maxTokens,
  stopCondition,
  stuck,
  timeoutMs,
} from 'loopwright';
import { dryRun } from 'loopwright/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { searching } from './searching.ts';

const found = async () => 'found';
/** A reply costs 600 × 100 + 400 × 50 + 100 × 200 millionths: ten cents. */
const prices = { scripted: { input: 100, cachedInput: 50, output: 200 } };

/** What a guard does in any framework. `host` has the form of those in hosts.ts. */
export function testGuardIn(name, host) {
  test('a stuck model is nudged and stopped where a dry run says', async () => {
    const expected = await dryRun(stuck(), Array(15).fill({ call: 'search', input: { n: 0 }, output: 'found' }));
    const script = searching(Infinity, () => 0);
    const { reason, detail, iterations } = expected.stop;
    expect(await host(stuck(), {}, script, found)('Task')).toEqual({ reason, detail });
    const toldBy = (step) => expected.nudges.filter((nudge) => nudge.iterations <= step).map(({ text }) => text);
    expect(script.prompts.map(({ said }) => said)).toEqual(
      Array.from({ length: iterations }, (_, step) => ['Task', ...toldBy(step)]),
    );
    expect(toldBy(iterations - 1)).not.toEqual([]);
  });

  test('nudges keep their places, so that the prompt only grows', async () => {
    const [script, prompts] = [searching(4), []];
    const recording = (said, prompt) => prompts.push(prompt.map((item) => JSON.stringify(item))) && script(said);
    const tips = stopCondition('tips', ({ iterations }) => iterations % 2 === 0 && { nudge: `Tip ${iterations}` });
    await host(tips, {}, recording, found)('Task');
    expect(script.prompts.at(-1).said).toEqual(['Task', 'Tip 0', 'Tip 2', 'Tip 4']);
    for (const prompt of prompts) expect(prompts.at(-1).slice(0, prompt.length)).toEqual(prompt);
  });

  test('a polling tool may repeat, and an answer at the limit is no stop', async () => {
    const script = searching(12, () => 0);
    expect(await host([stuck(), maxIterations(13)], { polling: ['search'] }, script, found)('Task')).toBeUndefined();
    expect(script.prompts.at(-1).said).toEqual(['Task']);
  });

  test('a budget counts cached tokens, and holds back the last tools where the host has a moment for that', async () => {
    const [script, execute] = [searching(), vi.fn(found)];
    expect(await host(maxCost(0.3), { prices }, script, execute)('Task')).toEqual({
      reason: 'max_cost',
      detail: 'Spent $0.3 of $0.3',
    });
    expect([script.prompts.length, execute.mock.calls.length]).toEqual([3, ['LangChain', 'pi'].includes(name) ? 2 : 3]);
  });

  test('usage that has no price, or was not reported, stops a budget', async () => {
    expect((await host(maxCost(9), {}, searching(), found)('Task')).detail).toContain('an entry for "scripted"');
    const unmeasured = searching(Infinity, undefined, { measured: false });
    expect((await host(maxTokens(9000), {}, unmeasured, found)('Task')).detail).toContain('no token usage');
  });

  test('a tool that throws, and input that is refused, are errors', async () => {
    const script = searching(Infinity, (step) => (step % 2 ? 'text' : step));
    const stop = await host(errorThreshold(3), {}, script, () => Promise.reject(new Error('No')))('Task');
    expect([stop.reason, script.prompts.length]).toEqual(['error_threshold', 3]);
  });

  test("a user's own condition sees the same steps, task and context", async () => {
    const own = stopCondition('own', {
      initial: () => [],
      step: (steps, step) => [...steps, step],
      check: (steps, { messages, context }) => steps.length === 2 && JSON.stringify([steps, messages[0], context]),
    });
    const step = (n) => ({
      text: 'Looking',
      calls: [{ callId: `Task-${n}`, name: 'search', input: { n }, status: 'ok', output: 'found', polling: false }],
      afterUser: n === 0,
    });
    const { detail } = await host(own, { context: 7 }, searching(), found)('Task');
    expect(JSON.parse(detail)).toEqual([
      [step(0), step(1)],
      { role: 'user', content: [{ type: 'text', text: 'Task' }] },
      7,
    ]);
  });

  test('each run has its own state, one after another and at once', async () => {
    const script = searching();
    const run = host(maxIterations(3), {}, script, found);
    const stops = [await run('Task 1'), await run('Task 2'), ...(await Promise.all([run('Task 3'), run('Task 4')]))];
    expect(stops.map(({ reason }) => reason)).toEqual(Array(4).fill('max_iterations'));
    expect([1, 2, 3, 4].map((n) => script.prompts.filter(({ task }) => task === `Task ${n}`).length)).toEqual([
      3, 3, 3, 3,
    ]);
  });

  test('of two runs at once, only the one that was stopped says so', async () => {
    const picky = stopCondition(
      'picky',
      ({ iterations, messages }) => iterations === 1 && messages[0].content[0].text === 'Task 1',
    );
    const run = host(picky, {}, searching(2), found);
    expect((await Promise.all([run('Task 1'), run('Task 2')])).map((stop) => stop?.reason)).toEqual([
      'picky',
      undefined,
    ]);
  });

  test('a judge is asked once a step, nudges, and stops', async () => {
    const model = vi.fn(async () => ({
      content: [{ type: 'text', text: '{"advancing":false,"advice":"Ask."}' }],
      finish: 'stop',
    }));
    const script = searching();
    expect((await host(judge({ model, every: 2 }), {}, script, found)('Task')).reason).toBe('judge');
    expect([model.mock.calls.length, script.prompts.at(-1).said]).toEqual([
      2,
      ['Task', expect.stringContaining('Ask.')],
    ]);
  });

  test('working time counts from the first model call', async () => {
    vi.useFakeTimers({ toFake: ['performance'] });
    onTestFinished(() => void vi.useRealTimers());
    const script = searching();
    const slow = (said) => vi.advanceTimersByTime(400_000) && script(said);
    const run = host(timeoutMs(1_000_000), {}, slow, found);
    vi.advanceTimersByTime(5_000_000);
    expect([(await run('Task')).reason, script.prompts.length]).toEqual(['timeout', 3]);
  });

  test('a condition that holds from the start spends nothing', async () => {
    const script = searching();
    expect(
      (
        await host(
          stopCondition('switched_off', () => true),
          {},
          script,
          found,
        )('Task')
      ).reason,
    ).toBe('switched_off');
    expect(script.prompts).toEqual([]);
  });

  test('mistakes are named before any model call', async () => {
    const run = async (conditions, options) => host(conditions, options, searching(), found)('Task');
    await expect(run([stuck], {})).rejects.toThrow(/Guard: conditions: 0: expected a StopCondition/);
    await expect(run(undefined, {})).rejects.toThrow('expected a StopCondition');
    await expect(run(maxRounds(1), {})).rejects.toThrow('counts rounds');
    await expect(run([], { state: {} })).rejects.toThrow('unknown key state');
  });
}
