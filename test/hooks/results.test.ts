import fc from 'fast-check';
import { tool } from 'loopwright';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { agent, deferred, httpError, results, spyTool, statuses } from '../loop/support.js';
import { app, dyingAt, once, S } from '../night/support.js';

const valuesOf = (events, kind) => events.filter(({ type }) => type === kind).map(({ value }) => value);

describe('partial events', () => {
  const output = z.object({ title: z.string(), tags: z.array(z.string()) });

  test('give the answer so far, and start afresh after a retry', async () => {
    const stream = ['```json\n{"ti', 'tle":"He', 'llo\\', 'n","tags":["a', '"]}', '\n```'];
    const { loop, events } = agent([{ stream: ['{"title":"Lost'], error: httpError(503) }, { stream }], { output });
    await loop.run('Go');
    expect(valuesOf(events, 'partial')).toEqual([
      { title: 'Lost' },
      {},
      { title: 'He' },
      { title: 'Hello' },
      { title: 'Hello\n', tags: ['a'] },
    ]);
  });

  test('are not sent without a schema', async () => {
    const { loop, events } = agent([{ stream: ['{"a":', '1}'] }]);
    await loop.run('Go');
    expect(valuesOf(events, 'partial')).toEqual([]);
  });

  test('end with the whole value, wherever the text is cut', async () => {
    const property = fc.asyncProperty(
      fc.jsonValue({ stringUnit: 'binary' }),
      fc.integer({ min: 1, max: 9 }),
      async (value, size) => {
        const text = JSON.stringify({ value }, null, size % 2);
        const stream = text.match(new RegExp(`[^]{1,${size}}`, 'g'));
        const { loop, events } = agent([{ stream }], { output: { type: 'object' } });
        await loop.run('Go');
        expect(valuesOf(events, 'partial').at(-1)).toEqual(JSON.parse(text));
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });
});

describe('a final tool', () => {
  const output = z.object({ n: z.number() });
  const submit = (n) => ({ call: 'submit', input: { n } });
  const submitTool = () => spyTool((input) => (input.n ? input : Promise.reject(new Error('Zero'))), { final: true });

  test('gives the answer, once it succeeds and passes the checks', async () => {
    const options = { tools: { submit: submitTool() }, output, verify: ({ n }) => n > 1 };
    const { loop, model } = agent([submit(0), submit('x'), submit(1), submit(2)], options);
    expect(await loop.run('Go')).toMatchObject({ status: 'completed', output: { n: 2 } });
    model.assertDone();
  });

  test('does not run again after a crash, and its answer can be read later', async () => {
    const tools = { submit: submitTool() };
    const { boot, open } = app([submit(1)], { tools, output, verify: () => true });
    await boot({ store: dyingAt(({ type }) => type === 'end', open()) }).run('Go', S);
    expect((await boot().resume('s')).output).toEqual({ n: 1 });
    expect([(await boot().resume('s')).output, tools.submit.inputs.length]).toEqual([{ n: 1 }, 1]);
  });
});

describe('progress', () => {
  const run = async (execute) => {
    const { loop, events } = agent(once({ call: 'work' }), { tools: { work: tool({ execute }) } });
    const result = await loop.run('Go', S);
    return { result, events, journal: JSON.stringify((await loop.sessions.read('s')).entries) };
  };

  test('is an event while the call runs, and is not stored', async () => {
    let late = null;
    const { events, journal } = await run((_, call) => {
      late = call.progress;
      call.progress('halfway');
    });
    late('too late');
    expect(valuesOf(events, 'progress')).toEqual(['halfway']);
    expect(journal).not.toContain('halfway');
  });

  test.for([
    [undefined, 2],
    ['returned', 'returned'],
  ])('a generator that returns %s has the result %s', async ([returned, output]) => {
    const { result, events } = await run(async function* () {
      yield* [1, 2];
      return returned;
    });
    expect([valuesOf(events, 'progress'), results(result)]).toMatchObject([[1, 2], [{ status: 'ok', output }]]);
  });

  test('a generator that throws has failed', async () => {
    const { result } = await run(async function* () {
      yield 1;
      throw new Error('Broken');
    });
    expect(statuses(result)).toEqual(['error']);
  });

  test('an aborted generator is closed, and its outcome is unknown', async () => {
    const controller = new AbortController();
    const closed = deferred();
    const steps = [];
    async function* execute() {
      try {
        yield controller.abort();
        steps.push('went on');
      } finally {
        closed.resolve();
      }
    }
    const result = await agent([{ call: 'work' }], { tools: { work: tool({ execute }) } }).loop.run('Go', {
      signal: controller.signal,
    });
    await closed;
    expect([statuses(result), steps]).toEqual([['unknown'], []]);
  });
});

test('a history may have plain strings as content', async () => {
  const { loop, model } = agent(['Ok']);
  const messages = [
    { role: 'user', content: 'Hi' },
    { role: 'assistant', content: 'Hello' },
  ];
  await loop.run('Go', { ...S, messages });
  expect(model.requests[0].messages.map(({ content }) => content)).toEqual(
    ['Hi', 'Hello', 'Go'].map((text) => [{ type: 'text', text }]),
  );
});

test('a tool with only a jsonSchema is held to it', async () => {
  const jsonSchema = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
  const tools = { count: tool({ jsonSchema, execute: ({ n }) => n }) };
  const calls = [{ n: 'x' }, { n: 1 }].map((input) => ({ call: 'count', input }));
  expect(statuses(await agent(once({ calls }), { tools }).loop.run('Go'))).toEqual(['error', 'ok']);
});

test('after verify has withdrawn a reply, the next request says that the provider may have acted', async () => {
  const { loop, model } = agent(['SECRET', 'Fine.'], { verify: (answer) => answer !== 'SECRET' || { stop: 'leak' } });
  await loop.run('Go', S);
  await loop.run('Thanks', S);
  expect(model.requests.map(({ mayBeRepeat }) => mayBeRepeat)).toEqual([undefined, true]);
});
