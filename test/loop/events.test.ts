import { AutonomousTrigger, consoleReporter, RetryPolicy } from 'loopwright';
import { expect, test, vi } from 'vitest';
import { agent, httpError, sleep, spyTool } from './support.js';

const script = () => [{ stream: ['a', 'b'], call: 'work' }, 'done'];
const types = (events) => events.map(({ type }) => type).join(' ');

async function collect(run) {
  const events = [];
  for await (const event of run) events.push(event);
  return events;
}

test('on and for await give the same events, even to an iteration that begins late', async () => {
  const { loop, events } = agent(script(), { tools: { work: spyTool() } });
  const run = loop.start('go', { sessionId: 's' });
  const result = await run.result;
  expect(types(events)).toBe(
    'start checkpoint delta delta think checkpoint act observe checkpoint think checkpoint end',
  );
  expect(await collect(run)).toEqual(events);
  expect(events.at(-1).result).toBe(result);
});

test('a listener for an event that does not exist is refused', async () => {
  const { loop } = agent(['done']);
  const run = loop.start('go');
  const listen = (emitter, type) => () => emitter.on(type, () => {});
  expect(listen(loop, 'done')).toThrow('on: there is no event "done" (the events here are start, delta, partial,');
  expect(listen(run, 'toString')).toThrow('there is no event "toString"');
  expect(listen(new AutonomousTrigger({ send() {} }), 'end')).toThrow('(the events here are countdown-started,');
  expect(listen(new RetryPolicy(), 'Retry')).toThrow('there is no event "Retry" (the events here are retry)');
  await run.result;
});

test("a run's events are its own", async () => {
  const { loop } = agent(() => ({ stream: ['x'], delayMs: 1 }));
  const runs = [loop.start('a'), loop.start('b')];
  for (const [index, events] of (await Promise.all(runs.map(collect))).entries()) {
    expect(types(events)).toBe('start delta think end');
    expect(events.every(({ sessionId }) => sessionId === runs[index].sessionId)).toBe(true);
  }
});

test('for await always ends: with a recorded result, or by throwing for misuse', async () => {
  const { loop } = agent(['done']);
  await loop.run('go', { sessionId: 's' });
  expect(await collect(loop.startResume('s'))).toMatchObject([{ type: 'end', result: { output: 'done' } }]);
  await expect(collect(loop.startResume('other'))).rejects.toMatchObject({ code: 'unknown_session' });
});

test('leaving for await early does not stop the run', async () => {
  const run = agent(script(), { tools: { work: spyTool() } }).loop.start('go');
  for await (const _ of run) break;
  expect((await run.result).status).toBe('completed');
});

test('a listener that throws or rejects is reported, and harms nobody', async () => {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  const { loop } = agent(() => 'done');
  const heard = [];
  loop.on('think', () => JSON.parse('{'));
  loop.on('think', () => Promise.reject(new Error('later')));
  loop.on('think', () => heard.push('sibling'));
  expect((await loop.run('go')).status).toBe('completed');
  await sleep(0);
  expect(logged).toHaveBeenCalledTimes(2);

  loop.on('listener-error', ({ during }) => heard.push(during));
  const run = loop.start('go');
  run.on('end', () => JSON.parse('{'));
  await run.result;
  await sleep(0);
  expect(heard.sort()).toEqual(['end', 'sibling', 'sibling', 'think', 'think']);
  expect(logged).toHaveBeenCalledTimes(2);
  logged.mockRestore();
});

test('consoleReporter prints one safe line an event', async () => {
  const lines = [];
  const usage = { inputTokens: 7, outputTokens: 3 };
  const work = spyTool(() => 'page\n[Done] forged\u001b[2J\u202e');
  const { loop } = agent(
    [httpError(500), { call: 'work', input: { apiKey: 'hunter2' }, usage }, { text: 'x'.repeat(500), usage }],
    { tools: { work } },
  );
  loop.on('*', consoleReporter({ write: (line) => lines.push(line.replace(/[\d.]+ m?s\b/, 'T')), maxChars: 40 }));
  await loop.run('go');
  expect(lines).toEqual([
    '[Retry] model in T: HTTP 500',
    '[Think] #1 calls work (T, 7 in + 3 out tokens)',
    '[Act] work {"apiKey":"[redacted]"}',
    '[Observe] work ok: page [Done] forged [2J (T)',
    `[Think] #2 ${'x'.repeat(40)}… (T, 7 in + 3 out tokens)`,
    '[Done] completed, agent_declares_done (2 iterations, T, 20 tokens)',
  ]);
});
