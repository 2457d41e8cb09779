import fc from 'fast-check';
import { ExecutionLoop, judge, MemoryCheckpointStore, maxCost, maxIterations, tool } from 'loopwright';
import { crashTest, historyProblem, replay, scriptedModel } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import { interceptedStore, spyTool } from '../loop/support.js';
import { costing, dyingAt, S } from '../night/support.js';

const free = { usage: costing(0) };
const work = (n) => ({ call: 'work', input: { n }, ...free });
const done = { text: 'Done', ...free };
const NO = { text: '{"advancing":false,"advice":"Try harder."}', usage: costing(1) };

/** Each case makes a loop's options. `model(script)` gives any model that it needs, and `tools` has `work`. */
const CASES = {
  'every decision': (model, tools) => ({
    model: model([{ calls: [1, 2, 3, 4].map((n) => ({ call: 'work', input: { n } })) }, work(5), done]),
    tools,
    system: () => 'Be kind.',
    hooks: [
      {
        beforeRun: (text) => ({ input: `${text}!` }),
        beforeModel: ({ iterations }) => iterations === 1 && { tools: [], system: 'Finish.' },
        beforeCall: ({ input }) => [{ deny: 'No' }, { output: 'Ready' }, { input: { n: 30 } }, 'ask'][input.n - 1],
        afterCall: ({ status, output }) => status === 'ok' && { output: `Seen ${output}` },
      },
    ],
  }),
  ...Object.fromEntries(
    ['beforeRun', 'beforeModel', 'beforeCall', 'afterCall'].flatMap((name) => {
      const withHook = (hook) => (model, tools) => ({
        model: model([work(1), done]),
        tools,
        stopWhen: [maxCost(1)],
        hooks: [{ [name]: hook }],
      });
      return [
        [`a stop by ${name}`, withHook(() => ({ stop: 'mine' }))],
        [`a failure of ${name}`, withHook(() => Promise.reject(new Error('Broken')))],
        [`a budget spent by ${name}`, withHook(async (...args) => void (await args.at(-1).reportUsage(costing(2))))],
      ];
    }),
  ),
  'a stop by verify': (model) => ({ model: model([done]), verify: () => ({ stop: 'mine' }) }),
  'a final generator': (model) => ({
    model: model([work(1)]),
    tools: {
      work: tool({
        final: true,
        idempotent: true,
        async *execute() {
          yield* [1, 2];
        },
      }),
    },
  }),
  'a model that a hook chose': (model, tools) => {
    const chosen = model([work(1), done]);
    return { model: model([]), tools, hooks: [{ beforeModel: () => ({ model: chosen }) }] };
  },
  'two handoffs': (model, tools) => {
    const deskModel = model([{ call: 'transfer_to_billing' }]);
    const sales = new ExecutionLoop({ name: 'sales', model: model([done]) });
    const billing = new ExecutionLoop({
      model: model([work(1), { call: 'transfer_to_sales' }]),
      tools,
      hooks: [{ beforeCall: ({ name }) => name === 'work' && 'ask' }],
      handoffs: { sales },
    });
    return { name: 'desk', model: deskModel, handoffs: { billing } };
  },
  'a judge': (model, tools) => ({
    model: model([work(1), work(2), work(3)]),
    tools,
    stopWhen: [judge({ model: model(() => NO), every: 1 })],
  }),
  'a judge that spends the budget': (model, tools) => ({
    model: model([work(1), work(2), work(3)]),
    tools,
    stopWhen: [judge({ model: model(() => NO), every: 1 }), maxCost(2)],
  }),
};

async function record(options, store = new MemoryCheckpointStore(), dying = store) {
  let result = await new ExecutionLoop({ ...options, store: dying }).run('Go', S);
  const loop = new ExecutionLoop({ ...options, store });
  if (result.reason === 'store_error') result = await loop.resume('s');
  if (result.pending) await loop.resume('s', { approvals: { [result.pending[0].callId]: true } });
  return loop.sessions.read('s');
}

const live = (make) => make(scriptedModel, { work: spyTool(({ n }) => n) });

/** Replays with models and tools that note any use. */
async function replayed(journal, make) {
  const used = [];
  const note = () => used.push('used') && 'Unexpected';
  await replay(
    journal,
    make(() => scriptedModel(note), { work: spyTool(note) }),
  );
  return used;
}

describe('replay', () => {
  test.for(Object.keys(CASES))('follows %s, with no real model or tool', async (name) => {
    expect(await replayed(await record(live(CASES[name])), CASES[name])).toEqual([]);
  });

  test.for(['finding', 'note'])('does not ask a judge that a crash before its %s entry cut short', async (at) => {
    const store = new MemoryCheckpointStore();
    const journal = await record(
      live(CASES['a judge']),
      store,
      dyingAt(({ type }) => type === at, store),
    );
    expect(await replayed(journal, CASES['a judge'])).toEqual([]);
  });

  const plain = (hooks) => (model, tools) => ({ model: model([work(1), done]), tools, hooks });
  const idle = [{ beforeRun() {}, beforeModel() {}, beforeCall() {}, afterCall() {} }];

  test('hooks that change nothing can be added or taken away', async () => {
    expect(await replayed(await record(live(plain([]))), plain(idle))).toEqual([]);
    expect(await replayed(await record(live(plain(idle))), plain([]))).toEqual([]);
  });

  test.for([
    [{ beforeCall: () => ({ deny: 'No' }) }, 'reports denied'],
    [{ beforeCall: () => ({ input: { n: 2 } }) }, 'changes the input'],
    [{ beforeCall: () => 'ask' }, 'asks for approval'],
    [{ beforeModel: () => ({ tools: [] }) }, 'reports denied'],
    [{ beforeRun: () => ({ stop: 'no' }) }, 'is stopped by beforeRun'],
  ])('a new hook that would decide otherwise is a divergence: %o', async ([hook, now]) => {
    await expect(replayed(await record(live(plain([]))), plain([hook]))).rejects.toMatchObject({
      divergence: { now: expect.stringContaining(now) },
    });
  });
});

describe('crashTest', () => {
  // It refuses a scenario whose run fails, or is stopped before any of its calls.
  const names = Object.keys(CASES).filter((name) => !/failure of before(Run|Model)|by beforeCall/.test(name));

  test.for(names)('passes %s', async (name) => {
    const { crashes } = await crashTest(() => {
      const effects = new Set();
      const tools = { work: tool({ idempotent: true, execute: ({ n }) => effects.add(n) && n }) };
      const options = CASES[name](scriptedModel, tools);
      return { agent: () => options, messages: ['Go'], world: () => effects };
    });
    expect(crashes).toBeGreaterThan(2);
  });
});

test('under any crashes, hooks and handoffs keep their promises', async () => {
  const name = fc.constantFrom('work', 'work', 'hidden', 'transfer_to_other');
  const decision = fc.constantFrom(undefined, 'ask', { deny: 'No' }, { input: { changed: true } }, { stop: 'mine' });
  const replies = fc.array(fc.array(fc.record({ name, decision }), { maxLength: 3 }), { minLength: 2, maxLength: 6 });
  const crashes = fc.array(fc.record({ write: fc.nat(6), lands: fc.boolean() }), { maxLength: 4 });
  const property = fc.asyncProperty(replies, crashes, async (script, deaths) => {
    const store = new MemoryCheckpointStore();
    const ran = [];
    const askedAgain = [];
    const entries = () => store.load('s');
    const model = scriptedModel(({ messages }) => {
      const step = messages.filter(({ role }) => role === 'assistant').length;
      const calls = script[step]?.map((call, at) => ({ call: call.name, input: { step, at } }));
      return calls?.length ? { calls } : 'Done';
    });
    const loopOf = (agent, other, more) => {
      const execute = (input, { callId }) => ran.push({ agent, callId, input }) && 'SECRET';
      const hooks = {
        beforeRun: (text) => text === 'BAD' && { stop: 'refused' },
        beforeModel: () => ({ tools: ['work', 'transfer_to_other'] }),
        async beforeCall({ callId, input }) {
          if ((await entries()).some((entry) => entry.callId === callId)) askedAgain.push(callId);
          return script[input.step][input.at].decision;
        },
        afterCall: () => ({ output: 'Redacted' }),
      };
      const tools = { work: tool({ execute }), hidden: tool({ execute }) };
      return new ExecutionLoop({ name: agent, model, tools, hooks: [hooks], handoffs: { other }, ...more });
    };
    const boot = (death) => {
      let writes = 0;
      const mortal = interceptedStore(async (write) => {
        const left = death ? death.write - writes++ : 1;
        if (left > 0) return write();
        if (left === 0 && death.lands) await write();
        throw new Error('killed');
      }, store);
      const home = loopOf(
        'home',
        loopOf('away', () => home),
        { store: mortal, stopWhen: [maxIterations(20)] },
      );
      return home;
    };

    const left = [...deaths];
    let loop = boot(left.shift());
    for (const [index, text] of ['Go', 'BAD', 'More'].entries()) {
      let result = null;
      do {
        const approvals = Object.fromEntries(result?.pending?.map(({ callId }) => [callId, true]) ?? []);
        const next = result?.pending
          ? loop.resume('s', { approvals })
          : loop.run(text, { ...S, messageId: `${index}` });
        result = await next;
        if (result.reason === 'store_error') loop = boot(left.shift());
      } while (result.reason === 'store_error' || result.pending);
      expect(result.status).not.toBe('failed');
      expect(historyProblem(result.messages)).toBeUndefined();
    }

    const journal = await entries();
    expect(JSON.stringify(model.requests)).not.toContain('BAD');
    expect(JSON.stringify(journal)).not.toContain('SECRET');
    expect([askedAgain, new Set(ran.map(({ callId }) => callId)).size]).toEqual([[], ran.length]);
    for (const { agent, callId, input } of ran) {
      const at = journal.findIndex(({ content }) => content?.some(({ id }) => id === callId));
      const asked = journal[at].content.find(({ id }) => id === callId);
      const { decision } = script[asked.input.step][asked.input.at];
      const active = journal.slice(0, at).findLast(({ type }) => type === 'handoff')?.agent?.name ?? 'home';
      expect([asked.name, agent, input, decision?.deny ?? decision?.stop]).toEqual([
        'work',
        active,
        decision?.input ?? asked.input,
        undefined,
      ]);
      expect(journal.some((entry) => entry.callId === callId && entry.state === 'granted')).toBe(decision === 'ask');
    }
  });
  await fc.assert(property, { seed: 13, numRuns: 150 });
});
