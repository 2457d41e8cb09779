import fc from 'fast-check';
import {
  allOf,
  anyOf,
  createGuard,
  ExecutionLoop,
  errorThreshold,
  maxCost,
  maxIterations,
  maxTokens,
  stopCondition,
  stuck,
  timeoutMs,
  tool,
  toolCalled,
} from 'loopwright';
import { dryRun } from 'loopwright/testing';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const call = fc.record({
  call: fc.constantFrom('read', 'read', 'read', 'save', 'poll'),
  input: fc.record({ n: fc.constantFrom(0, 0, 1) }),
  status: fc.constantFrom('ok', 'ok', 'error'),
});
const iteration = fc.record({
  calls: fc.array(call, { maxLength: 2 }),
  usage: fc.record({
    inputTokens: fc.integer({ min: 0, max: 90 }),
    outputTokens: fc.constant(10),
    costUsd: fc.constantFrom(0, 0.25),
  }),
  durationMs: fc.constantFrom(0, 10, 20),
});
const outputOf = ({ call, status }) => (status === 'ok' ? 'found' : `${call} failed: no`);
const sketches = fc.array(fc.tuple(iteration, fc.constantFrom(1, 1, 2, 7)), { maxLength: 6 }).map((stretches) =>
  [
    ...stretches.flatMap(([one, times]) => Array(times).fill(one)),
    { calls: [], usage: { inputTokens: 1, outputTokens: 1, costUsd: 0 }, durationMs: 0 },
  ].map((one) => ({
    ...one,
    text: 'Working',
    calls: one.calls.map((made) => ({ ...made, output: outputOf(made), polling: made.call === 'poll' })),
  })),
);

const choices = [
  maxIterations(9),
  maxTokens(600),
  maxCost(1.5),
  timeoutMs(135),
  errorThreshold(3),
  stuck(),
  anyOf(toolCalled('save'), maxIterations(12)),
  allOf(maxIterations(4), toolCalled('poll')),
  stopCondition('long', async ({ messages }) => messages.length > 24 && `${messages.length} messages`),
  stopCondition('spending', ({ usage }) => usage.totalTokens % 3 === 0 && { nudge: `${usage.totalTokens} tokens` }),
  stopCondition('broken', ({ iterations, last }) => iterations === 7 && last.calls[1].status === 'error'),
  stopCondition(
    'asked',
    async ({ once, iterations }) => (await once('asked', (before = 0) => before + iterations)) > 50,
  ),
];
/** These take the place of the loop's defaults, which a guard does not have. */
const lifted = ['max_iterations', 'timeout', 'error_threshold', 'stuck'].map((name) =>
  stopCondition(name, () => false),
);

async function live(stopWhen, sketch) {
  const sleep = (ms) => ms > 0 && new Promise((resolve) => setTimeout(resolve, ms));
  let index = -1;
  const model = async () => {
    const { text, calls, usage, durationMs } = sketch[++index];
    if (calls.length === 0) await sleep(durationMs);
    const parts = calls.map(({ call, input }, n) => ({ type: 'tool-call', id: `${index} ${n}`, name: call, input }));
    const finish = calls.length > 0 ? 'tool-calls' : index < sketch.length - 1 ? 'continue' : 'stop';
    return { content: [{ type: 'text', text }, ...parts], finish, usage };
  };
  const execute = async (_input, { callId }) => {
    const { calls, durationMs } = sketch[index];
    const n = Number(callId.split(' ')[1]);
    if (n === 0) await sleep(durationMs);
    if (calls[n].status === 'error') throw new Error('no');
    return 'found';
  };
  const input = { type: 'object', properties: { n: { type: 'number' } } };
  const tools = {
    read: tool({ input, execute }),
    save: tool({ input, execute }),
    poll: tool({ input, execute, polling: true }),
  };
  const loop = new ExecutionLoop({ model, tools, stopWhen: [...stopWhen, ...lifted] });
  const nudges = [];
  loop.on('nudge', ({ iteration, text }) => nudges.push({ iterations: iteration - 1, text }));
  const running = loop.run('The task');
  await vi.runAllTimersAsync();
  const { status, reason, detail, iterations } = await running;
  return { stop: status === 'completed' ? undefined : { reason, detail, iterations }, nudges };
}

/** A host's own loop, which goes through JSON before every check if it `restores`. */
async function guarded(stopWhen, sketch, restores) {
  let guard = createGuard(stopWhen, { task: 'The task' });
  const nudges = [];
  const stops = (verdict) => {
    nudges.push(...verdict.nudges.map((text) => ({ iterations: guard.iterations, text })));
    return verdict.stop;
  };
  const restore = () => {
    if (restores) guard = createGuard(stopWhen, { state: JSON.parse(JSON.stringify(guard.save())) });
  };
  const isInterrupted = (ms) => {
    const { signal } = guard;
    vi.advanceTimersByTime(ms);
    return signal.aborted;
  };
  if (!stops(await guard.check()))
    for (const [index, { text, usage, durationMs, ...rest }] of sketch.entries()) {
      const calls = rest.calls.map(({ call: name, ...made }) => ({ name, ...made }));
      restore();
      if (calls.length > 0 && stops(await guard.beforeTools({ text, usage, calls }))) break;
      if (isInterrupted(durationMs)) break;
      if (stops(await guard.step({ text, usage, calls, final: index === sketch.length - 1 }))) break;
    }
  return { stop: guard.stop && { ...guard.stop, iterations: guard.iterations }, nudges };
}

test('the loop, a dry run and a guard stop at the same step, for the same reason, with the same nudges', async () => {
  const reasons = new Set();
  let nudged = 0;
  await fc.assert(
    fc.asyncProperty(
      sketches,
      fc.shuffledSubarray(choices, { maxLength: 4 }),
      fc.boolean(),
      async (sketch, stopWhen, restores) => {
        const expected = await live(stopWhen, sketch);
        reasons.add(expected.stop?.reason);
        nudged += Number(expected.nudges.length > 0);
        expect(await guarded(stopWhen, sketch, restores)).toEqual(expected);
        const { stop, nudges } = await dryRun(stopWhen, sketch);
        expect({ stop: stop && { ...stop, at: undefined }, nudges }).toEqual(expected);
      },
    ),
    { seed: 16, numRuns: 400, endOnFailure: true },
  );
  expect(reasons).toEqual(
    new Set([undefined, ...choices.map(({ name }) => name).filter((name) => name !== 'spending')]),
  );
  expect(nudged).toBeGreaterThan(40);
});
