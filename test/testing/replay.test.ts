import fc from 'fast-check';
import {
  ExecutionLoop,
  MemoryCheckpointStore,
  maxIterations,
  maxTokens,
  stopCondition,
  timeoutMs,
  tool,
  windowCompaction,
} from 'loopwright';
import { ReplayError, replay, scriptedModel } from 'loopwright/testing';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import { agentOf, plans, record, verify } from './sessions.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const kindsOf = ({ type, ending, status, cause, child, state, input, usage, messageId, source }) => [
  ...[type, ending?.reason, status, cause, child && 'child', source && `${source}-note`],
  type === 'approval' && input && (state === 'granted' ? 'edited' : 'asked-again'),
  type === 'attempt' && usage && 'paid-attempt',
  type === 'steer' && messageId && 'posted-steer',
];

test('an unchanged agent replays any session, with no timer to wait for', async () => {
  const seen = new Set();
  const limits = fc.constantFrom(
    [maxIterations(6)],
    [timeoutMs(555)],
    [maxTokens(450)],
    [stopCondition('late', (run) => run.elapsedMs >= 700 || (run.elapsedMs >= 300 && { nudge: 'Hurry.' }))],
  );
  await fc.assert(
    fc.asyncProperty(plans, limits, async (plan, stopWhen) => {
      // A stop() that races a limit leaves no trace in the journal, but for the wrap-up that it prevents.
      fc.pre(
        !(plan.wrapUp && stopWhen[0].name === 'late' && plan.mishaps.some(([, what]) => /stop|suspend/.test(what))),
      );
      const { session } = await record(plan, agentOf(plan, stopWhen));
      for (const entry of session.entries) for (const kind of kindsOf(entry)) seen.add(kind);
      // Whether the recorded expiries now lie ahead or behind must not matter.
      vi.setSystemTime(session.entries.length % 2 ? 0 : Date.now() + 1e10);
      await replay(JSON.parse(JSON.stringify(session)), { ...agentOf(plan, stopWhen), verify });
      expect(vi.getTimerCount()).toBe(0);
    }),
    { seed: 5, numRuns: 300, endOnFailure: true },
  );
  const kinds = [
    'claim approval usage deliver note wrap-up compaction unknown denied superseded timeout quota late',
    'message decision outcome stop wait waiting resolved expired under-way max_tokens',
    'child edited asked-again paid-attempt posted-steer outcome-note',
  ];
  expect(kinds.flatMap((line) => line.split(' ')).filter((kind) => !seen.has(kind))).toEqual([]);
});

describe('a changed agent', () => {
  const execute = vi.fn(() => 'ok');
  const order = z.object({ order: z.number() });
  const tools = {
    look_up: tool({ input: order, idempotent: true, execute }),
    refund: tool({ input: order, needsApproval: ({ order }) => order > 7, execute }),
  };
  const call = (name, order) => ({ call: name, input: { order }, delayMs: 1000 });

  async function production(options = {}) {
    const model = scriptedModel(['Hello', call('look_up', 7), call('refund', 7), call('refund', 8), 'Refunded']);
    const loop = new ExecutionLoop({ model, tools, ...options });
    await loop.run('Hi', { sessionId: 's' });
    const paused = loop.run('Refund orders 7 and 8', { sessionId: 's' });
    await vi.runAllTimersAsync();
    const approvals = Object.fromEntries((await paused).pending?.map(({ callId }) => [callId, true]) ?? []);
    await loop.resume('s', { approvals });
    execute.mockClear();
    return loop.sessions.read('s');
  }

  const divergence = async (journal, agent) => (await replay(journal, agent).catch((error) => error)).divergence;

  test('no model, tool or store is used', async () => {
    const [model, store] = [scriptedModel([]), new MemoryCheckpointStore()];
    const { entries } = await production();
    expect(await replay(entries, { model, tools, store })).toEqual({ runs: 2, iterations: 5 });
    expect([model.requests, execute.mock.calls, await store.load('recorded')]).toEqual([[], [], []]);
  });

  test('the first difference is shown in words', async () => {
    const refund = tool({ input: order, needsApproval: true, execute });
    const error = await replay(await production(), { tools: { ...tools, refund } }).catch((error) => error);
    expect(error).toBeInstanceOf(ReplayError);
    expect(error.message.split('\n')).toEqual([
      'The agent differs from its journal in run 2, after reply 2 (entry 8)',
      '  recorded: runs refund {"order":7}',
      '  now:      asks for approval of refund {"order":7}',
    ]);
  });

  const withTool = (name, options) => ({ tools: { ...tools, [name]: tool({ input: order, execute, ...options }) } });

  test.each([
    ['a lost approval', withTool('refund', {}), 3, 'asks for approval', 'runs refund {"order":8}'],
    ['a stricter schema', withTool('look_up', { input: z.object({ id: z.string() }) }), 1, 'runs', 'Invalid arguments'],
    ['a removed tool', { tools: { refund: tools.refund } }, 1, 'runs look_up', 'Unknown tool'],
    ['a lower cap', { stopWhen: [maxIterations(2)] }, 2, 'asks the model', 'stopped (max_iterations)'],
    ['a shorter timeout', { stopWhen: [timeoutMs(1500)] }, 2, 'runs refund', 'the run ended (timeout)'],
    ['a new check', { verify: (text) => text === 'Hello' || 'Say which.' }, 4, 'completed', 'Say which.'],
    ['compaction', { compaction: windowCompaction({ keepIterations: 1 }) }, 2, 'asks the model', 'compacts'],
  ])('%s is found', async (_, change, iteration, recorded, now) => {
    expect(await divergence(await production(), { tools, ...change })).toMatchObject({
      run: 2,
      iteration,
      recorded: expect.stringContaining(recorded),
      now: expect.stringContaining(now),
    });
  });

  test('a lifted limit is found', async () => {
    expect(await divergence(await production({ stopWhen: [maxIterations(2)] }), { tools })).toMatchObject({
      recorded: 'ends as stopped (max_iterations): Reached 2 iterations',
      now: 'asks the model again',
    });
  });

  test('a long nudge is shown from where it changed', async () => {
    const nudging = (end) => [stopCondition('n', (run) => run.iterations === 2 && { nudge: 'So. '.repeat(99) + end })];
    const found = await divergence(await production({ stopWhen: nudging('Stop') }), { tools, stopWhen: nudging('Go') });
    expect(found).toMatchObject({ recorded: expect.stringMatching(/Stop"$/), now: expect.stringMatching(/Go"$/) });
  });

  test('a tool that would now run again after a crash is found', async () => {
    const { entries } = await production();
    const store = new MemoryCheckpointStore();
    await store.append('s', 0, entries.slice(0, 9));
    await new ExecutionLoop({ model: scriptedModel(['Not sure']), tools, store }).resume('s');
    expect(await replay(await store.load('s'), { tools })).toEqual({ runs: 2, iterations: 4 });
    expect(await divergence(await store.load('s'), withTool('refund', { idempotent: true }))).toMatchObject({
      recorded: expect.stringContaining('reports unknown'),
      now: 'runs refund {"order":7}',
    });
  });

  describe('with waits, subagents and budgets', () => {
    const usage = { inputTokens: 90, outputTokens: 10 };
    const inner = scriptedModel(({ messages }) => ({ ...(messages[1] ? { text: 'Done' } : call('refund', 8)), usage }));
    const more = { ...tools, ask: tool({}), clerk: new ExecutionLoop({ model: inner, tools }).asTool() };

    async function night(options = {}) {
      const script = [{ call: 'ask' }, { call: 'clerk', input: { task: 'Refund' } }, call('refund', 9), { text: 'OK' }];
      const model = scriptedModel(script.map((step) => ({ ...step, usage })));
      const loop = new ExecutionLoop({ model, tools: more, ...options });
      await loop.sessions.send('s', 'Go');
      for (;;) {
        const resuming = loop.resume('s');
        await vi.advanceTimersByTimeAsync(5000);
        const { reason, pending } = await resuming;
        if (!pending) return loop.sessions.read('s');
        if (reason === 'waiting') await loop.sessions.resolve('s', pending[0].callId, { output: 'Yes' });
        else await loop.sessions.decide('s', pending[0].callId, { input: { order: 10 } });
      }
    }

    test('the recorded result stands in for a subagent', async () => {
      const journal = await night();
      const asked = inner.requests.length;
      expect(await replay(journal, { tools: more })).toEqual({ runs: 1, iterations: 4 });
      expect(inner.requests.length).toBe(asked);
    });

    test.each([
      ['a tool that no longer waits', { ask: tool({ execute }) }, 'waits for the result of ask', 'runs ask'],
      ['a subagent that needs approval', { clerk: { ...more.clerk, needsApproval: true } }, 'runs clerk', 'asks for'],
      [
        'a schema that refuses the edit',
        { refund: tool({ input: z.object({ order: z.number().max(9) }), needsApproval: true, execute }) },
        'runs refund {"order":10}',
        'Invalid arguments',
      ],
    ])('%s is found', async (_, change, recorded, now) => {
      expect(await divergence(await night(), { tools: { ...more, ...change } })).toMatchObject({
        recorded: expect.stringContaining(recorded),
        now: expect.stringContaining(now),
      });
    });

    test("a budget that the subagent's usage would spend is found", async () => {
      const found = await divergence(await night(), { tools: more, stopWhen: [maxTokens(400)] });
      expect(found).toMatchObject({ iteration: 2, now: expect.stringContaining('Used 400 of 400 tokens') });
    });

    test('a call that a spent budget skipped replays, and a larger budget is found', async () => {
      const spend = tool({ exclusive: true, execute: (_, { reportUsage }) => reportUsage(usage) });
      const agent = (limit) => ({ tools: { ...tools, spend }, stopWhen: [maxTokens(limit)] });
      const model = scriptedModel([{ calls: [{ call: 'spend' }, { call: 'look_up', input: { order: 1 } }], usage }]);
      const loop = new ExecutionLoop({ ...agent(150), model });
      await loop.run('Go', { sessionId: 's' });
      const journal = await loop.sessions.read('s');
      expect(await replay(journal, agent(150))).toEqual({ runs: 1, iterations: 1 });
      expect(await divergence(journal, agent(250))).toMatchObject({ now: 'runs look_up {"order":1}' });
    });
  });

  test("a subagent's own journal replays, though its parent's limit stopped it", async () => {
    const model = scriptedModel([{ call: 'look_up', input: { order: 7 }, usage: { inputTokens: 9, outputTokens: 1 } }]);
    const clerk = new ExecutionLoop({ model, tools }).asTool();
    const outer = scriptedModel([
      { call: 'clerk', input: { task: 'Look' }, usage: { inputTokens: 1, outputTokens: 0 } },
    ]);
    const loop = new ExecutionLoop({ model: outer, tools: { clerk }, stopWhen: [maxTokens(5)] });
    await loop.run('Go', { sessionId: 's' });
    const { child } = (await loop.sessions.read('s')).entries.find(({ type }) => type === 'intent');
    const journal = await loop.sessions.read(child.sessionId);
    expect(journal.ending.reason).toBe('parent_limit');
    expect(await replay(journal, { tools })).toEqual({ runs: 1, iterations: 1 });
  });

  test('a crash loop replays, and a higher limit is found', async () => {
    const store = new MemoryCheckpointStore();
    await store.append('s', 0, (await production()).entries.slice(0, 1));
    await new ExecutionLoop({ model: scriptedModel([]), store, maxCrashes: 0 }).resume('s');
    expect(await replay(await store.load('s'), { maxCrashes: 0 })).toEqual({ runs: 1, iterations: 0 });
    expect(await divergence(await store.load('s'), {})).toMatchObject({
      recorded: expect.stringContaining('crash_loop'),
    });
  });

  test('hooks get the context and the session id', async () => {
    const verify = vi.fn(() => true);
    await replay(await production(), { tools, verify }, { context: 'mine' });
    expect(verify).toHaveBeenLastCalledWith('Refunded', expect.objectContaining({ context: 'mine', sessionId: 's' }));
  });

  test('what cannot be replayed is refused', async () => {
    const { entries } = await production();
    await expect(replay(undefined, {})).rejects.toThrow('replay: journal');
    await expect(replay([], {})).rejects.toThrow('at least one');
    await expect(replay(entries.slice(1), {})).rejects.toMatchObject({ code: 'damaged_journal' });
    const { sessions } = new ExecutionLoop({ model: scriptedModel([]) });
    await sessions.send('queued', 'Hi');
    await expect(replay(await sessions.read('queued'), {})).rejects.toThrow('has not begun a run');
    await expect(replay(entries, { stopwhen: [] })).rejects.toThrow('stopwhen');
    await expect(replay(entries, { tools }, { ctx: 1 })).rejects.toThrow('ctx');
  });
});
