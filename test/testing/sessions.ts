// Random sessions, played through a real loop, for the property tests of replay and the dry run.
import fc from 'fast-check';
import {
  ExecutionLoop,
  MemoryCheckpointStore,
  maxIterations,
  RetryLaterError,
  RetryPolicy,
  summaryCompaction,
  tool,
  windowCompaction,
  withFiles,
} from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { vi } from 'vitest';
import * as z from 'zod';

const names = ['read', 'read', 'write', 'pay', 'broken', 'slow', 'cached', 'spend', 'picture', 'missing'];
const call = fc.record({
  call: fc.constantFrom(...names),
  input: fc.constantFrom({ n: 1 }, { n: 1 }, { n: 1 }, { n: 2 }, { n: 2 }, { n: 'bad' }, '{"n":', '[1]'),
});
const step = fc.oneof(
  { weight: 10, arbitrary: fc.record({ calls: fc.array(call, { minLength: 1, maxLength: 3 }) }) },
  { weight: 3, arbitrary: fc.constantFrom({ text: 'Done' }, { text: 'Unchecked' }, { text: '' }) },
  fc.constantFrom(
    { text: 'More', finish: 'continue' },
    { text: 'Cut', finish: 'length' },
    { call: 'read', finish: 'length' },
    { text: 'No', finish: 'refusal' },
    { call: 'read', finish: 'refusal' },
  ),
  fc.constantFrom('permanent', 'quota', 'context-overflow', 'transient', 'later').map((fault) => ({ fault })),
);
const mishap = fc.constantFrom('steer', 'steer', 'steer', 'abort', 'stop', 'suspend', 'crash', 'crash');

export const plans = fc.record({
  steps: fc.array(step, { minLength: 1, maxLength: 25, size: 'max' }),
  runs: fc.integer({ min: 1, max: 3 }),
  /** What befalls the session, each at its event of that number. */
  mishaps: fc.array(fc.tuple(fc.nat(60), mishap), { maxLength: 5 }),
  decisions: fc.array(fc.constantFrom(true, true, false, { deny: 'Too much' }, 'ignore'), { minLength: 1 }),
  compaction: fc.constantFrom('default', 'window', 'summary', 'none'),
  wrapUp: fc.boolean(),
});

const usage = { inputTokens: 90, outputTokens: 10, costUsd: 0.25 };
const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const verify = (output) => output !== 'Unchecked' || 'Check it.';

export function agentOf(plan, stopWhen = [maxIterations(6)]) {
  let asked = 0;
  const input = z.object({ n: z.number() });
  const compactions = {
    window: windowCompaction({ keepIterations: 1 }),
    summary: summaryCompaction({
      keepIterations: 1,
      afterIterations: 3,
      model: scriptedModel(() => ({ text: 'So far:\nfine', usage })),
    }),
    none: false,
  };
  return {
    model: scriptedModel(nextStep),
    tools: {
      read: tool({ input, idempotent: true, execute: ({ n }) => wait(20 * n).then(() => ({ n })) }),
      write: tool({ input, exclusive: true, execute: () => wait(30).then(() => 'x'.repeat(500)) }),
      pay: tool({ input, needsApproval: ({ n }) => n === 1, execute: () => 'paid' }),
      broken: tool({ input, execute: () => Promise.reject(new Error('broken')) }),
      slow: tool({ input, timeoutMs: 50, execute: () => wait(60) }),
      cached: tool({ input, cache: true, execute: () => 'same' }),
      spend: tool({ input, execute: (_, { reportUsage }) => reportUsage(usage).then(() => 'spent') }),
      picture: tool({ input, execute: () => withFiles('see', [{ mediaType: 'image/png', data: 'AA==' }]) }),
    },
    stopWhen,
    retry: { model: new RetryPolicy({ maxDelayMs: 50, classify: (error) => ({ kind: error.kind ?? 'permanent' }) }) },
    toolErrorHint: 'Go on.',
    maxResultChars: 400,
    compaction: compactions[plan.compaction],
    verify: (output) => wait(5).then(() => verify(output)),
    wrapUp: plan.wrapUp,
  };

  function nextStep() {
    const { fault, ...reply } = plan.steps[asked++] ?? { text: 'Done' };
    if (fault === 'later') return new RetryLaterError(1000, 'Slow down');
    return fault ? Object.assign(new Error(fault), { kind: fault }) : { ...reply, usage, delayMs: 100 };
  }
}

/** Needs fake timers. Gives the session, and the result of each stretch of it. */
export async function record(plan, agent) {
  const disk = new MemoryCheckpointStore();
  let crashing = false;
  const store = {
    load: (...args) => disk.load(...args),
    list: () => disk.list(),
    delete: (id) => disk.delete(id),
    append: (id, length, entries) =>
      crashing && length > 0 ? Promise.reject(new Error('killed')) : disk.append(id, length, entries),
  };
  const loop = new ExecutionLoop({ ...agent, store });
  const results = [];
  let events = 0;
  const play = async (start) => {
    crashing = false;
    const controller = new AbortController();
    const run = start(controller.signal);
    const befall = {
      steer: () => run.steer(`Also ${events}`),
      abort: () => controller.abort(),
      stop: () => run.stop(),
      suspend: () => run.suspend(),
      crash: () => (crashing = true),
    };
    run.on('*', () => {
      events++;
      // At an odd event it comes at once, and at an even one in the middle of what follows.
      for (const [at, what] of plan.mishaps) if (at === events) at % 2 ? befall[what]() : setTimeout(befall[what], 3);
    });
    await vi.runAllTimersAsync();
    results.push(await run.result);
    return results.at(-1);
  };

  for (let n = 0; n < plan.runs; n++) {
    let result = await play((signal) => loop.start(`Task ${n}`, { sessionId: 's', signal }));
    for (let turn = 0; turn < 8 && (result.status === 'paused' || result.status === 'failed'); turn++) {
      const decision = plan.decisions[turn % plan.decisions.length];
      if (decision === 'ignore') break;
      const approvals = result.pending ? { [result.pending[0].callId]: decision } : {};
      result = await play((signal) => loop.startResume('s', { approvals, retryFailed: true, signal }));
    }
  }
  return { session: await loop.sessions.read('s'), results };
}
