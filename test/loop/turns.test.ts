import { getEventListeners } from 'node:events';
import fc from 'fast-check';
import { ExecutionLoop, MemoryCheckpointStore, textOf } from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { afterEach, expect, test, vi } from 'vitest';
import { agent, deferred, httpError, quick, spyTool, userTexts } from './support.js';

const reply = (text) => ({ content: [{ type: 'text', text }], finish: 'stop' });

afterEach(() => vi.useRealTimers());

test('whichever waiting runs give up, the rest keep their order', async () => {
  const giveUps = fc.uniqueArray(fc.integer({ min: 1, max: 6 }));
  const check = async (givenUp) => {
    const gate = deferred();
    const loop = new ExecutionLoop({ model: () => gate.then(() => reply('ok')) });
    const controllers = Array.from({ length: 7 }, () => new AbortController());
    const runs = controllers.map(({ signal }, n) => loop.run(`${n}`, { sessionId: 's', signal }));
    for (const n of givenUp) {
      controllers[n].abort();
      expect((await runs[n]).reason).toBe('user_interrupted');
    }
    const last = loop.run('7', { sessionId: 's' });
    gate.resolve();
    expect(userTexts(await last).map(Number)).toEqual([0, 1, 2, 3, 4, 5, 6, 7].filter((n) => !givenUp.includes(n)));
  };
  await fc.assert(fc.asyncProperty(giveUps, check), { seed: 1 });
});

test('an abort between any two microtasks leaves nothing behind, and the next run takes its turn', async () => {
  vi.useFakeTimers();
  for (let moment = 0, finished = false; !finished; moment++) {
    const senders = [];
    const model = async ({ messages }, { onDelta }) => {
      senders.push(onDelta);
      onDelta({ type: 'text', text: 'live' });
      if (messages.length > 1) return reply('ok');
      return { content: [{ type: 'tool-call', name: 'work', input: {} }], finish: 'tool-calls' };
    };
    const work = spyTool();
    const loop = new ExecutionLoop({ model, tools: { work } });
    const controller = new AbortController();
    const first = loop.run('first', { sessionId: 's', signal: controller.signal });
    const second = loop.run('second', { sessionId: 's' });
    for (let tick = 0; tick < moment; tick++) await undefined;
    controller.abort();
    finished = (await first).status === 'completed';
    const { status, messages } = await second;

    const late = vi.fn();
    loop.on('*', late);
    for (const send of senders) send({ type: 'text', text: 'late' });
    expect([status, historyProblem(messages)]).toEqual(['completed', undefined]);
    expect(work.calls.length).toBeLessThan(2);
    expect(late).not.toHaveBeenCalled();
    expect([vi.getTimerCount(), getEventListeners(controller.signal, 'abort')]).toEqual([0, []]);
  }
});

test('a redelivery gives its own run’s result, whatever the loop remembers of the session', async () => {
  const delivery = fc.record({ worker: fc.nat(1), id: fc.nat(4) });
  const check = async (deliveries) => {
    const store = new MemoryCheckpointStore();
    const model = async ({ messages }) => {
      const text = textOf(messages.at(-1).content);
      if (text === '4') throw httpError(400);
      return reply(text);
    };
    const loops = [0, 1].map(() => new ExecutionLoop({ model, store, retry: { model: quick() } }));
    const firsts = new Map();
    for (const { worker, id } of deliveries) {
      const { reason, output, messages } = await loops[worker].run(`${id}`, { sessionId: 's', messageId: `m${id}` });
      if (!firsts.has(id)) firsts.set(id, { reason, output, messages });
      expect({ reason, output, messages }).toEqual(firsts.get(id));
    }
    expect(userTexts(await loops[0].sessions.read('s')).map(Number)).toEqual([...firsts.keys()]);
  };
  await fc.assert(fc.asyncProperty(fc.array(delivery, { minLength: 1, maxLength: 14, size: 'max' }), check), {
    seed: 1,
  });
});

test.for([
  ['failed', () => Promise.reject(httpError(400))],
  ['paused', () => Promise.reject(httpError(429, { headers: { 'retry-after': '9999' } }))],
  ['completed', async () => reply('ok')],
])('a message after a %s run reads only the end of the journal', async ([status, model]) => {
  const store = new MemoryCheckpointStore();
  const loop = new ExecutionLoop({ model, store });
  for (const messageId of ['a', 'b', 'b']) await loop.run('go', { sessionId: 's', messageId });
  const load = vi.spyOn(store, 'load');
  const result = await loop.run('go', { sessionId: 's', messageId: 'c' });
  expect(new Set(load.mock.settledResults.map(({ value }) => value.length))).toEqual(new Set([1]));
  expect(result).toMatchObject({ status, messages: (await loop.sessions.read('s')).messages });
});

test('a run resumed by the loop that paused it keeps its earlier iterations', async () => {
  const lookup = spyTool(() => 1, { cache: true });
  const send = spyTool(() => 'sent', { needsApproval: true });
  const script = [{ call: 'lookup' }, { call: 'send', id: 'c' }, { call: 'lookup' }, 'done'];
  const { loop } = agent(script, { tools: { lookup, send } });
  await loop.run('go', { sessionId: 's' });
  expect((await loop.resume('s', { approvals: { c: true } })).status).toBe('completed');
  expect(lookup.calls).toHaveLength(1);
});
