import { on, once } from 'node:events';
import { ExecutionLoop, RetryPolicy } from 'loopwright';
import { expect, test, vi } from 'vitest';
import { harness } from '../trigger/harness.js';

const model = async () => ({ content: [{ type: 'text', text: 'Done' }], finish: 'stop' });

test('once hears one event, and off removes one registration', async () => {
  const loop = new ExecutionLoop({ model });
  const [single, twice, removed, cancelled] = [vi.fn(), vi.fn(), vi.fn(), vi.fn()];
  loop.once('end', single);
  loop.on('end', twice);
  loop.on('end', twice);
  loop.off('end', twice);
  loop.off('end', () => {});
  loop.off('start', twice);
  loop.once('end', removed);
  loop.off('end', removed);
  loop.once('end', cancelled)();
  await loop.run('One');
  await loop.run('Two');
  expect([single, twice, removed, cancelled].map(({ mock }) => mock.calls.length)).toEqual([1, 2, 0, 0]);
});

test('a once listener that throws is reported', async () => {
  const loop = new ExecutionLoop({ model });
  const reported = once(loop, 'listener-error');
  loop.once('start', () => Promise.reject(new Error('Oops')));
  expect(await loop.run('Go')).toMatchObject({ output: 'Done' });
  expect(await reported).toMatchObject([{ during: 'start' }]);
});

test("Node's events.once works with a loop, a run and a retry policy", async () => {
  const policy = new RetryPolicy({ minDelayMs: 0 });
  const flaky = vi.fn(model).mockRejectedValueOnce(Object.assign(new Error('Busy'), { status: 503 }));
  const loop = new ExecutionLoop({ model: flaky, retry: { model: policy } });
  const heard = [once(policy, 'retry'), once(loop, 'end'), once(loop.start('Go'), 'end')];
  expect(await Promise.all(heard)).toMatchObject([[{ type: 'retry' }], [{ type: 'end' }], [{ type: 'end' }]]);
});

test("Node's events.on iterates, and both take a signal", async () => {
  const loop = new ExecutionLoop({ model });
  const controller = new AbortController();
  const [events, never] = [on(loop, '*', controller), once(loop, 'retry', controller)];
  await loop.run('Go');
  const types = [];
  for await (const [{ type }] of events) if (types.push(type) && type === 'end') break;
  expect([types[0], types.at(-1)]).toEqual(['start', 'end']);
  controller.abort();
  await expect(never).rejects.toMatchObject({ name: 'AbortError' });
});

test('a mistyped name is refused everywhere', async () => {
  const loop = new ExecutionLoop({ model });
  for (const method of ['on', 'once', 'off']) expect(() => loop[method]('ned', () => {})).toThrow(/no event "ned"/);
  await expect(once(loop, 'ned')).rejects.toThrow(/no event "ned"/);
});

test("Node's events.once works with a trigger", async () => {
  const { trigger, reply, events } = harness();
  const heard = once(trigger, '*');
  await reply();
  expect(await heard).toEqual([events[0]]);
});
