// Throws aborts, timeouts, crashes, takeovers, steering and malformed replies at the loop, and checks its promises.
import { getEventListeners } from 'node:events';
import fc from 'fast-check';
import {
  ExecutionLoop,
  MemoryCheckpointStore,
  maxIterations,
  readJournal,
  timeoutMs,
  tool,
  windowCompaction,
} from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { afterEach, expect, test, vi } from 'vitest';
import { httpError, interceptedStore, never, quick, sleep } from './support.js';

afterEach(() => vi.useRealTimers());

const MAX_ITERATIONS = 6;
const odd = fc.constantFrom('', ' ', 'text', '\ud800', '😀');
const pause = fc.constantFrom(0, 0, 10, 40, Infinity);
const call = fc.record({
  type: fc.constant('tool-call'),
  id: fc.constantFrom(undefined, '', 'same', 'call_lw1'),
  name: fc.constantFrom('effect', 'effect', 'safe', 'guarded', 'alone', 'missing'),
  input: fc.oneof(
    {
      weight: 6,
      arbitrary: fc.record({ ms: fc.constantFrom(0, 10, 60, 5000), fail: fc.constantFrom('', '', 'plain', 'reset') }),
    },
    fc.constantFrom('{', 7),
  ),
});
const part = fc.oneof(
  { weight: 3, arbitrary: call },
  fc.record({ type: fc.constantFrom('text', 'reasoning'), text: odd }),
);
const reply = fc.oneof(
  {
    weight: 10,
    arbitrary: fc.record({
      content: fc.array(part, { minLength: 1, maxLength: 4 }),
      finish: fc.constant('tool-calls'),
    }),
  },
  {
    weight: 3,
    arbitrary: fc.record({
      content: fc.array(part, { maxLength: 2 }),
      finish: fc.constantFrom('stop', 'length', 'refusal', 'continue', undefined),
    }),
  },
  fc.constantFrom(
    null,
    { content: [7], finish: 'stop' },
    httpError(500),
    httpError(400, { code: 'context_length_exceeded' }),
  ),
);
const life = fc.record({
  action: fc.constantFrom('resume', 'resume', 'resume', 'approve', 'deny', 'message'),
  crashAt: fc.option(fc.nat(6), { freq: 2 }),
  landed: fc.boolean(),
  abortAt: fc.option(fc.nat(150), { freq: 2 }),
  steerAt: fc.option(fc.nat(100)),
  overlap: fc.boolean(),
  storeMs: fc.constantFrom(0, 3),
});

function world(replies, compaction) {
  const store = new MemoryCheckpointStore();
  const effects = [];
  const faults = [];
  let next = 0;

  const execute = async ({ ms, fail }, { callId, idempotencyKey }) => {
    effects.push({ callId, idempotencyKey });
    const entries = await store.load('s');
    if (!entries.some((entry) => entry.type === 'intent' && entry.callId === callId))
      faults.push(`${callId} started unrecorded`);
    await (ms > 1000 ? never() : ms > 0 && sleep(ms));
    if (fail) throw Object.assign(new Error(fail), fail === 'reset' && { code: 'ECONNRESET' });
    return { at: new Date(0), text: '\udc00' };
  };
  const define = (options) => tool({ input: { type: 'object' }, timeoutMs: 50, execute, ...options });
  const tools = {
    effect: define(),
    safe: define({ idempotent: true, retry: quick() }),
    guarded: define({ needsApproval: true }),
    alone: define({ exclusive: true, timeoutMs: Infinity }),
  };

  const boot = ({ crashAt, landed, storeMs }) => {
    let writes = 0;
    let previous: unknown[] | undefined;
    const flaky = interceptedStore(async (write) => {
      if (storeMs > 0) await sleep(storeMs);
      if (writes++ !== crashAt) return write();
      if (landed) await write();
      throw new Error('killed');
    }, store);
    const model = async ({ messages }) => {
      const problem = historyProblem(messages);
      if (problem) faults.push(problem);
      if (previous?.some((message, index) => messages[index] !== message)) faults.push('the prompt changed');
      previous = messages;
      const [step, ms] = replies[next++ % replies.length];
      await (ms === Infinity ? never() : ms > 0 && sleep(ms));
      if (step instanceof Error) throw step;
      return step;
    };
    const stopWhen = [maxIterations(MAX_ITERATIONS), timeoutMs(500)];
    const loop = new ExecutionLoop({
      model,
      tools,
      store: flaky,
      stopWhen,
      compaction,
      concurrency: 2,
      retry: { model: quick() },
    });
    loop.on('compact', () => (previous = undefined));
    return loop;
  };
  return { store, effects, faults, boot };
}

test('the promises hold whatever happens', { timeout: 180_000 }, async () => {
  vi.useFakeTimers();
  const reasons = new Set();
  const replies = fc.array(fc.tuple(reply, fc.oneof({ weight: 5, arbitrary: fc.constant(0) }, pause)), {
    minLength: 3,
    maxLength: 8,
  });
  const property = fc.asyncProperty(
    replies,
    fc.array(life, { minLength: 2, maxLength: 6 }),
    fc.boolean(),
    async (script, lives, compact) => {
      const { store, effects, faults, boot } = world(
        script,
        compact ? windowCompaction({ keepIterations: 1 }) : undefined,
      );
      const runs = [];
      const steers = [];
      const approved = new Set();

      for (const [index, fate] of lives.entries()) {
        const { ending, entries } = readJournal(await store.load('s'));
        const decide = (decision) =>
          Object.fromEntries((ending?.pending ?? []).map(({ callId }) => [callId, decision]));
        const approvals = { approve: decide(true), deny: decide(false) }[fate.action];
        if (fate.action === 'approve') for (const callId of Object.keys(approvals)) approved.add(callId);
        const abort = new AbortController();
        const { signal } = abort;
        const loop = boot(fate);
        const isNew =
          fate.action === 'message' || entries.length === 0 || ['completed', 'stopped'].includes(ending?.status);
        const run = isNew
          ? loop.start(`task ${index}`, { sessionId: 's', signal })
          : loop.startResume('s', { approvals, signal, retryFailed: true });
        const record = { signal };
        run.result.then((result) => (record.result = result));
        runs.push(record);
        if (fate.abortAt !== null) setTimeout(() => abort.abort(), fate.abortAt);
        if (fate.steerAt !== null)
          setTimeout(
            () => run.steer(`steer ${index}`).then((stored) => steers.push([`steer ${index}`, stored])),
            fate.steerAt,
          );
        await vi.advanceTimersByTimeAsync(fate.overlap ? 15 : 700);
      }
      await vi.advanceTimersByTimeAsync(700);

      // It stops, says why, and leaves nothing behind.
      expect(vi.getTimerCount()).toBe(0);
      for (const { result, signal } of runs) {
        reasons.add(result.reason);
        expect(getEventListeners(signal, 'abort')).toEqual([]);
        // The history is always sendable, and the limits survive restarts.
        expect(historyProblem(result.messages)).toBeUndefined();
        expect(JSON.stringify(result.messages)).not.toMatch(/\\ud[89a-f]/);
        expect(result.iterations).toBeLessThanOrEqual(MAX_ITERATIONS);
      }
      expect(faults).toEqual([]);

      // The journal folds, and to the history that its last writer returned.
      const { entries, messages, ending } = readJournal(await store.load('s'));
      if (ending && runs.every(({ result }) => result.reason !== 'store_error'))
        expect(runs.map(({ result }) => result.messages)).toContainEqual(messages);

      // No side effect runs twice, or without its approval.
      const calls = entries
        .flatMap((entry) => (entry.type === 'reply' ? entry.content : []))
        .filter(({ type }) => type === 'tool-call');
      expect(new Set(calls.map(({ id }) => id)).size).toBe(calls.length);
      for (const { id, name } of calls) {
        const started = effects.filter(({ callId }) => callId === id);
        if (name === 'safe')
          expect(new Set(started.map((effect) => effect.idempotencyKey)).size).toBeLessThanOrEqual(1);
        else expect(started.length).toBeLessThanOrEqual(name === 'guarded' && !approved.has(id) ? 0 : 1);
        const status = entries.find((entry) => entry.type === 'result' && entry.callId === id)?.status;
        if (status === 'skipped' || status === 'denied') expect(started).toEqual([]);
      }

      // Steering is never lost or doubled.
      for (const [text, stored] of steers) {
        const copies = JSON.stringify(messages).split(text).length - 1;
        expect(copies).toBeLessThanOrEqual(1);
        if (stored && !entries.some(({ type }) => type === 'compaction')) expect(copies).toBe(1);
      }
    },
  );
  await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 300) });
  expect([...reasons]).toEqual(
    expect.arrayContaining([
      'agent_declares_done',
      'approval',
      'timeout',
      'user_interrupted',
      'max_iterations',
      'store_error',
      'superseded',
    ]),
  );
});
