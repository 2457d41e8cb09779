// Random sessions, played through a real loop, for the property tests of replay and the dry run.
import fc from 'fast-check';
import {
  ExecutionLoop,
  MemoryCheckpointStore,
  maxIterations,
  openSessions,
  RetryLaterError,
  RetryPolicy,
  readJournal,
  summaryCompaction,
  tool,
  windowCompaction,
  withFiles,
} from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { vi } from 'vitest';
import * as z from 'zod';

const names = ['read', 'read', 'write', 'pay', 'broken', 'slow', 'cached', 'spend', 'picture', 'missing'];
names.push('pay', 'offer', 'ask', 'job', 'nap', 'helper', 'helper');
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
  fc.constant({ fault: 'transient', paid: true }),
);
const mishap = fc.constantFrom(
  'steer',
  'steer',
  'steer',
  'abort',
  'stop',
  'suspend',
  'crash',
  'crash',
  'send',
  'post-stop',
  'resolve',
);

export const plans = fc.record({
  steps: fc.array(step, { minLength: 1, maxLength: 25, size: 'max' }),
  runs: fc.integer({ min: 1, max: 3 }),
  /** What befalls the session, each at its event of that number. */
  mishaps: fc.array(fc.tuple(fc.nat(60), mishap), { maxLength: 5 }),
  /** What is done at each pause. `sleep` lets an hour pass, and `redeploy` approves after a change of schema. */
  decisions: fc.array(
    fc.constantFrom(true, true, false, { deny: 'Too much' }, { input: { n: 3 } }, 'ignore', 'sleep', 'redeploy'),
    { minLength: 1 },
  ),
  /** The tokens that a driver allows each run. */
  sharedTokens: fc.constantFrom(undefined, undefined, 350),
  concurrency: fc.constantFrom(10, 10, 1, 2),
  compaction: fc.constantFrom('default', 'window', 'summary', 'none'),
  wrapUp: fc.boolean(),
});

const usage = { inputTokens: 90, outputTokens: 10, costUsd: 0.25 };
const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const verify = (output) => output !== 'Unchecked' || 'Check it.';

const HOUR = 3_600_000;
const input = z.object({ n: z.number() });

/** A subagent that reads, or pays with approval, and then answers. */
function helperTool() {
  const model = scriptedModel(({ messages }) => {
    const call = messages[0].content[0].text === 'Task 1' ? 'pay' : 'read';
    return { ...(messages.length > 1 ? { text: 'Helped' } : { call, input: { n: 1 } }), usage, delayMs: 30 };
  });
  const tools = {
    read: tool({ input, idempotent: true, execute: () => wait(10) }),
    pay: tool({ input, needsApproval: true, expiresAfterMs: HOUR, execute: () => wait(10) }),
  };
  return new ExecutionLoop({ model, tools }).asTool();
}

const payTool = (fee) =>
  tool({
    input: input.extend({ fee: z.number().default(fee) }),
    needsApproval: ({ n }) => n === 1,
    execute: () => 'paid',
  });

export function agentOf(plan, stopWhen = [maxIterations(6)]) {
  let asked = 0;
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
      pay: payTool(0),
      offer: tool({ input, needsApproval: true, expiresAfterMs: HOUR, execute: () => 'offered' }),
      ask: tool({ input, expiresAfterMs: HOUR }),
      job: tool({ input, execute: (_, call) => wait(15).then(() => call.wait({ expiresAt: Date.now() + HOUR })) }),
      nap: tool({
        input,
        execute: (_, call) => call.wait({ expiresAt: Date.now() + 250, onExpiry: { output: 'Awake' } }),
      }),
      helper: helperTool(),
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
    concurrency: plan.concurrency,
  };

  function nextStep() {
    const { fault, paid, ...reply } = plan.steps[asked++] ?? { text: 'Done' };
    if (fault === 'later') return new RetryLaterError(1000, 'Slow down');
    if (fault) return Object.assign(new Error(fault), { kind: fault }, paid && { usage });
    const calls = reply.calls?.map((one) =>
      one.call === 'helper' ? { ...one, input: { task: `Task ${one.input.n}` } } : one,
    );
    return { ...reply, calls, usage, delayMs: 100 };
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
  const deploy = (tools) => {
    const deployed = new ExecutionLoop({ ...agent, tools, store });
    const budget = { totalTokens: plan.sharedTokens, spent: readJournal([]).usage };
    if (plan.sharedTokens) deployed.core.termsSources.add(async () => ({ budget }));
    return deployed;
  };
  let loop = deploy(agent.tools);
  // Another process, which no crash touches. An answer may come too late.
  const sessions = openSessions(disk);
  const tooLate = (error) => {
    if (error.code !== 'not_pending' && error.code !== 'unknown_session') throw error;
  };
  const resolveOne = async () => {
    const { waiting = [], unknown = [] } = (await sessions.status('s')) ?? {};
    const callId = waiting[0] ?? unknown[0]?.callId;
    if (callId)
      await sessions.resolve('s', callId, events % 3 ? { output: 'Given' } : { error: 'Lost' }).catch(tooLate);
  };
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
      send: () => sessions.send('s', `Sent ${events}`),
      'post-stop': () => sessions.stop('s').catch(tooLate),
      resolve: resolveOne,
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
      const [first] = result.pending ?? [];
      const approvals = {};
      if (decision === 'redeploy') loop = deploy({ ...agent.tools, pay: payTool(turn + 1) });
      if (decision === 'sleep') vi.advanceTimersByTime(HOUR);
      else if (result.reason === 'waiting') await resolveOne();
      else if (first) approvals[first.callId] = decision === 'redeploy' || decision;
      result = await play((signal) => loop.startResume('s', { approvals, retryFailed: true, signal }));
    }
  }
  return { session: await sessions.read('s'), results };
}
