import { MemoryCheckpointStore, maxIterations, tool, withFiles } from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import * as mini from 'zod/mini';
import * as z3 from 'zod/v3';
import {
  agent,
  deferred,
  dyingBefore,
  endless,
  httpError,
  quick,
  results,
  sleep,
  spyTool,
  statuses,
} from './support.js';

const add = tool({ input: z.object({ a: z.number(), b: z.number() }), execute: ({ a, b }) => a + b });

test('it thinks, acts, observes and answers', async () => {
  const usage = { inputTokens: 10, outputTokens: 2 };
  const { loop, model } = agent(
    [
      { call: 'add', id: 'first', input: '{"a":1,"b":2}', usage },
      { text: 'It is 3', usage },
    ],
    { system: 'Add.', tools: { add } },
  );
  expect(await loop.run('1 + 2?')).toMatchObject({
    status: 'completed',
    reason: 'agent_declares_done',
    output: 'It is 3',
    iterations: 2,
    usage: { inputTokens: 20, outputTokens: 4, totalTokens: 24 },
    messages: [
      { role: 'user', content: [{ type: 'text', text: '1 + 2?' }] },
      { role: 'assistant', content: [{ type: 'tool-call', id: 'first', name: 'add', input: { a: 1, b: 2 } }] },
      { role: 'tool', callId: 'first', name: 'add', output: 3, status: 'ok' },
      { role: 'assistant', content: [{ type: 'text', text: 'It is 3' }] },
    ],
  });
  expect(model.requests[0]).toMatchObject({
    system: 'Add.',
    toolChoice: 'auto',
    tools: [{ name: 'add', inputSchema: { required: ['a', 'b'] } }],
  });
});

test('a tool gets the context, which is never stored', async () => {
  const store = new MemoryCheckpointStore();
  const work = spyTool();
  await agent([{ call: 'work' }, 'done'], { tools: { work }, store }).loop.run('go', {
    sessionId: 's',
    context: { token: 'hunter2' },
  });
  expect({ ...work.calls[0] }).toMatchObject({
    context: { token: 'hunter2' },
    sessionId: 's',
    attempt: 1,
    signal: expect.any(AbortSignal),
  });
  expect(JSON.stringify(await store.load('s'))).not.toContain('hunter2');
});

describe('a bad call becomes an observation', () => {
  test.for([
    ['arguments that fail the schema', { call: 'add', input: { a: 'x', b: 1 } }, /Invalid arguments for add: a: /],
    ['unterminated JSON', { call: 'add', input: '{"a":1,' }, /not valid JSON/],
    ['arguments that are no object', { call: 'add', input: '[1]' }, /must be a JSON object/],
    ['an unknown tool', { call: 'sum' }, /Unknown tool "sum". The tools are: add/],
    ['a name from the prototype', { call: 'constructor' }, /Unknown tool/],
    ['a call that was cut off', { call: 'add', input: { a: 1, b: 2 }, finish: 'length' }, /cut off/],
  ])('%s', async ([, step, message]) => {
    const { loop, events } = agent([step, { call: 'add', input: { a: 1, b: 1 } }, 'done'], { tools: { add } });
    const result = await loop.run('go');
    expect(result.status).toBe('completed');
    expect(results(result)).toMatchObject([
      { status: 'error', output: expect.stringMatching(message) },
      { status: 'ok', output: 2 },
    ]);
    expect(events.filter(({ type }) => type === 'act')).toHaveLength(1);
  });

  test('calls that are cut off again and again end the run', async () => {
    const work = spyTool();
    const result = await agent(endless('work', { finish: 'length' }), { tools: { work } }).loop.run('go');
    expect(result.status).toBe('stopped');
    expect(work.calls).toEqual([]);
  });

  test.for([new Error('boom'), 'boom', { message: 'boom' }, new Error('outer', { cause: new Error('boom') })])(
    'a tool throws %o, and its sibling succeeds',
    async (thrown) => {
      const tools = { a: spyTool(() => Promise.reject(thrown)), b: spyTool() };
      const result = await agent([{ calls: [{ call: 'a' }, { call: 'b' }] }, 'done'], {
        tools,
        toolErrorHint: 'Move on.',
      }).loop.run('go');
      expect(result.status).toBe('completed');
      expect(results(result)).toMatchObject([
        { status: 'error', output: expect.stringMatching(/boom\nMove on\.$/) },
        { status: 'ok' },
      ]);
    },
  );
});

describe('the calls of one reply', () => {
  const batch = (...names) => [{ calls: names.map((call, n) => ({ call, input: { n } })) }, 'done'];

  test('run in parallel under the limit, and their results keep call order', async () => {
    let live = 0;
    let peak = 0;
    const work = spyTool(async ({ n }) => {
      peak = Math.max(peak, ++live);
      await sleep(12 - 2 * n);
      live--;
      return n;
    });
    const result = await agent(batch(...Array(6).fill('work')), { tools: { work }, concurrency: 3 }).loop.run('go');
    expect(peak).toBe(3);
    expect(results(result).map(({ output }) => output)).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test('leave an exclusive tool alone', async () => {
    const log = [];
    const execute = async ({ n }) => {
      log.push(`+${n}`);
      await sleep(1);
      log.push(`-${n}`);
    };
    const tools = { read: spyTool(execute), write: spyTool(execute, { exclusive: true }) };
    await agent(batch('read', 'read', 'write', 'write', 'read'), { tools }).loop.run('go');
    expect(log.join(' ')).toBe('+0 +1 -0 -1 +2 -2 +3 -3 +4 -4');
  });

  test('get ids that are unique in the session', async () => {
    const work = spyTool(({ n }) => n);
    const call = (n, id) => ({ call: 'work', id, input: { n } });
    const script = [
      call(1, 'call_0'),
      call(2, 'call_0'),
      { calls: [call(3, 'call_0'), call(4, 'call_0'), call(5, ''), call(6, 'call_lw6')] },
      'done',
    ];
    const result = await agent(script, { tools: { work } }).loop.run('go');
    expect(results(result).map(({ output }) => output)).toEqual([1, 2, 3, 4, 5, 6]);
    expect(historyProblem(result.messages)).toBeUndefined();
    expect(new Set(work.calls.map((each) => each.idempotencyKey)).size).toBe(6);
  });
});

describe('a result', () => {
  const observed = async (execute, options) => {
    const work = spyTool(execute, { idempotent: true });
    const { loop } = agent([{ call: 'work' }, 'done'], { tools: { work }, ...options });
    const result = await loop.run('go', { sessionId: 's' });
    expect((await loop.sessions.read('s')).messages).toStrictEqual(result.messages);
    expect(work.calls).toHaveLength(1);
    return results(result)[0];
  };

  test.for([
    [new Date(0), '1970-01-01T00:00:00.000Z'],
    [10n ** 20n, '100000000000000000000'],
    [undefined, null],
    [
      [Number.NaN, -0, undefined, () => {}],
      [null, 0, null, null],
    ],
    [{ map: new Map([['k', new Set([1])]]), gone: undefined }, { map: { k: [1] } }],
    [new Map([1, 2].map((id) => [{ id }, id])), [1, 2].map((id) => [{ id }, id])],
    [{ '\ud800': 'a\udc00' }, { '\ufffd': 'a\ufffd' }],
    [JSON.parse('{"__proto__":{"a":1},"b":2}'), JSON.parse('{"__proto__":{"a":1},"b":2}')],
  ])('is plain JSON, the same live and stored: case %#', async ([value, expected]) => {
    expect(JSON.stringify((await observed(() => value)).output)).toBe(JSON.stringify(expected));
  });

  test('that cannot be converted names the tool, which does not run again', async () => {
    const cycle = {};
    cycle.self = cycle;
    const deep = Array.from({ length: 200 }).reduce((inner) => [inner], []);
    const wide = Array.from({ length: 60 }).reduce((inner) => [inner, inner], []);
    for (const [value, why] of [
      [cycle, /circular/],
      [deep, /deeper than 100/],
      [wide, /more than 2000000 values/],
    ]) {
      const { status, output } = await observed(() => value);
      expect([status, output]).toEqual(['error', expect.stringMatching(/^work ran/)]);
      expect(output).toMatch(why);
    }
  });

  test('is capped with a note, whatever its type', async () => {
    for (const value of ['x'.repeat(5e6), { rows: Array(1e5).fill('some text') }]) {
      const { output } = await observed(() => value);
      expect(output).toMatch(/\[truncated: \d+ of \d+ characters cut\]/);
      expect(output.length).toBeLessThan(100_100);
    }
  });

  test.for([20, 21, 22, 23, 24, 25])('stays well-formed when cut at %i, returned or thrown', async (maxResultChars) => {
    const text = `${'😀'.repeat(50)}\ud83d`;
    const thrown = () => Promise.reject(Object.assign(new Error(text), { status: 400 }));
    for (const execute of [() => text, thrown]) {
      const { output } = await observed(execute, { maxResultChars });
      expect(output.isWellFormed()).toBe(true);
      expect(output).toContain('truncated');
    }
  });

  test('may hold files', async () => {
    const file = { mediaType: 'image/png', data: 'aGk=' };
    expect(await observed(() => withFiles('a chart', [file]))).toMatchObject({
      output: 'a chart',
      files: [{ type: 'file', ...file }],
    });
    const huge = await observed(() => withFiles('a film', [{ ...file, data: 'A'.repeat(21e6) }]));
    expect([huge.output, huge.files]).toEqual([expect.stringContaining('files left out'), undefined]);
    expect((await observed(() => withFiles('', [{ ...file, data: new Uint8Array(2) }]))).output).toMatch(/base64/);
  });

  test('is copied on entry, as is the input on its way out', async () => {
    const kept = { list: [1] };
    const work = spyTool((input) => {
      input.nested.n = 'changed';
      return kept;
    });
    const result = await agent([{ call: 'work', input: { nested: { n: 1 } } }, 'done'], { tools: { work } }).loop.run(
      'go',
    );
    kept.list.push(2);
    expect(result.messages[1].content[0].input).toEqual({ nested: { n: 1 } });
    expect(results(result)[0].output).toEqual({ list: [1] });
    expect(() => results(result)[0].output.list.push(3)).toThrow(TypeError);
  });
});

describe('a retry', () => {
  const retried = async (input, execute) => {
    const work = spyTool(execute, { input, idempotent: true, retry: quick() });
    const result = await agent([{ call: 'work', input: { ids: [1, 2, 3] } }, 'done'], { tools: { work } }).loop.run(
      'go',
    );
    return { ...results(result)[0], attempts: work.calls.length };
  };
  const input = z.object({ ids: z.array(z.number()) });

  test('gets the whole input, whatever the last attempt did to it', async () => {
    const execute = ({ ids }, { attempt }) => {
      const batch = ids.splice(0, 2);
      return attempt === 1 ? Promise.reject(httpError(503)) : batch;
    };
    expect(await retried(input, execute)).toMatchObject({ status: 'ok', output: [1, 2], attempts: 2 });
  });

  test('does not start on input that is no longer valid', async () => {
    let checks = 0;
    const expiring = input.refine(() => checks++ === 0, 'expired');
    expect(await retried(expiring, () => Promise.reject(httpError(503)))).toMatchObject({
      status: 'error',
      output: 'work failed: Invalid arguments: expired',
      attempts: 1,
    });
  });
});

describe('a tool marked cache', () => {
  const lookup = (input) => ({ call: 'lookup', input });

  test('runs once for equal input within a run, and again in the next', async () => {
    const spy = spyTool(({ a }) => a, { cache: true });
    const script = [
      { calls: [lookup({ a: 1, b: 2 }), lookup({ b: 2, a: 1 })] },
      lookup({ a: 2 }),
      lookup({ a: 1, b: 2 }),
      'done',
      lookup({ a: 2 }),
      'done',
    ];
    const { loop } = agent(script, { tools: { lookup: spy } });
    expect(results(await loop.run('go', { sessionId: 's' })).map(({ output }) => output)).toEqual([1, 1, 2, 1]);
    expect(spy.calls).toHaveLength(2);
    await loop.run('again', { sessionId: 's' });
    expect(spy.calls).toHaveLength(3);
  });

  test('does not reuse a failure', async () => {
    const spy = spyTool((_, call) => (spy.calls[0] === call ? Promise.reject(new Error('no')) : 'yes'), {
      cache: true,
    });
    expect(statuses(await agent([lookup(), lookup(), 'done'], { tools: { lookup: spy } }).loop.run('go'))).toEqual([
      'error',
      'ok',
    ]);
  });

  test('remembers across a restart', async () => {
    const store = new MemoryCheckpointStore();
    const spy = spyTool(() => 'found', { cache: true });
    const dying = dyingBefore((entry) => entry.content?.[0].text === 'lost', store);
    await agent([lookup(), 'lost'], { tools: { lookup: spy }, store: dying }).loop.run('go', { sessionId: 's' });
    const result = await agent([lookup(), 'done'], { tools: { lookup: spy }, store }).loop.resume('s');
    expect(results(result).map(({ output }) => output)).toEqual(['found', 'found']);
    expect(spy.calls).toHaveLength(1);
  });
});

describe('schemas', () => {
  const jsonSchema = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] };

  test.for([
    ['a JSON Schema', { input: jsonSchema }],
    ['zod/mini', { input: mini.object({ n: mini.int() }) }],
    ['zod/v3 with a JSON Schema beside it', { input: z3.object({ n: z3.number() }), jsonSchema }],
    ['an async refinement', { input: z.object({ n: z.int() }).refine(async () => true) }],
  ])('%s both describes and validates', async ([, options]) => {
    const work = spyTool(() => 1, options);
    const { loop, model } = agent([{ call: 'work', input: { n: 'x' } }, { call: 'work', input: { n: 1 } }, 'done'], {
      tools: { work },
    });
    expect(statuses(await loop.run('go'))).toEqual(['error', 'ok']);
    expect(model.requests[0].tools[0].inputSchema).toMatchObject(jsonSchema);
  });

  const [open, close] = [
    z.object({ kind: z.literal('open'), id: z.string(), title: z.string() }),
    z.object({ kind: z.enum(['close', 'lock']), id: z.number() }),
  ];

  test.for([
    ['a discriminated union', z.discriminatedUnion('kind', [open, close])],
    ['a union of named schemas', z.union([open.meta({ id: 'Open' }), close.meta({ id: 'Close' })])],
    ['a union in a union', z.union([open, close]).nullable()],
    ['a named union', z.union([open, close]).meta({ id: 'Change' })],
  ])('%s is shown as one object, and checked exactly', async ([, input]) => {
    const work = spyTool(() => 1, { description: 'Changes a ticket.', input });
    const calls = [
      { kind: 'open', id: 'a' },
      { kind: 'lock', id: 'a' },
      { kind: 'lock', id: 1 },
    ];
    const { loop, model } = agent([...calls.map((input) => ({ call: 'work', input })), 'done'], { tools: { work } });
    expect(statuses(await loop.run('go'))).toEqual(['error', 'error', 'ok']);
    const [{ description, inputSchema }] = model.requests[0].tools;
    const { definitions: _, ...shown } = inputSchema;
    expect(shown).toEqual({
      type: 'object',
      properties: {
        kind: { type: 'string', enum: ['open', 'close', 'lock'] },
        id: { anyOf: [{ type: 'string' }, { type: 'number' }] },
        title: { type: 'string' },
      },
      required: ['kind', 'id'],
    });
    expect(description).toMatch(/^Changes a ticket\.\n\nThe arguments must also fit: {"/);
  });

  const shown = (jsonSchema) => tool({ input: z.unknown(), jsonSchema, execute() {} });

  test('an intersection keeps every key and requirement, and an ordinary schema is unchanged', () => {
    const other = { properties: { n: { minimum: 1 }, s: { type: 'string' } }, required: ['s'] };
    expect(shown({ allOf: [jsonSchema, other] }).schema.json).toEqual({
      type: 'object',
      properties: { n: { type: 'integer', minimum: 1 }, s: { type: 'string' } },
      required: ['n', 's'],
    });
    const ordinary = { type: 'object', properties: { n: { anyOf: [{ type: 'string' }, { type: 'null' }] } } };
    expect(shown(ordinary).schema.json).toEqual(ordinary);
    expect(shown(ordinary)).not.toHaveProperty('description');
  });

  test('a reference into a branch still leads to its target', () => {
    const day = { type: 'string', format: 'date' };
    const until = { $ref: '#/anyOf/0/properties/from' };
    const branch = (properties) => ({ type: 'object', properties });
    const { json } = shown({ anyOf: [branch({ from: day }), branch({ until })] }).schema;
    const path = json.properties.until.$ref.split('/').slice(1);
    expect(path.reduce((node, key) => node?.[key], json)).toEqual(day);
    expect(json).not.toHaveProperty('anyOf');
  });

  test('cycles, long chains of references and malformed branches still give an object', () => {
    const next = (n) => ({ $ref: `#/$defs/${n + 1}` });
    const link = (_, n) => ({ anyOf: [next(n), { ...next(n), properties: { a: { minimum: n } } }, next(-1)] });
    const $defs = { ...Array.from({ length: 5000 }, link) };
    for (const odd of [
      { $defs, ...next(-1) },
      { anyOf: 'x', allOf: [null, 1] },
      { type: 'object', oneOf: [] },
    ]) {
      const { $defs: _, ...json } = shown(odd).schema.json;
      expect(Object.keys(json)).toEqual(['type', 'properties']);
    }
  });

  test.for([
    [z.union([z.string().min(1), z.number()]), /schema of an object/],
    [z.object({ when: z.date() }), /input: .*Date/],
    [z3.object({ n: z3.number() }), /cannot describe itself/],
    [z.string(), /schema of an object/],
    [{ n: z.number() }, /wrap them in z\.object/],
    ['text', /input: expected/],
  ])('one that no model could use is refused where it is written: case %#', ([input, message]) => {
    expect(() => tool({ input, execute() {} })).toThrow(message);
  });
});

test('a history that reached its limit can be continued', async () => {
  const { loop } = agent([{ call: 'work' }, { call: 'work' }, 'done'], {
    tools: { work: spyTool() },
    stopWhen: [maxIterations(2)],
  });
  const first = await loop.run('go');
  expect(first).toMatchObject({ status: 'stopped', reason: 'max_iterations', iterations: 2, output: '' });
  expect(statuses(first)).toEqual(['ok', 'ok']);
  expect(await loop.run('continue', { messages: first.messages })).toMatchObject({
    status: 'completed',
    iterations: 1,
  });
});

test('a hanging tool that is aborted is unknown, and the history takes a new message', async () => {
  const started = deferred();
  const abort = new AbortController();
  const work = spyTool(() => {
    started.resolve();
    return deferred();
  });
  const { loop } = agent([{ calls: [{ call: 'work' }, { call: 'work', input: { n: 2 } }] }, 'fine'], {
    tools: { work },
    concurrency: 1,
  });
  const running = loop.run('go', { signal: abort.signal });
  await started;
  abort.abort();
  const result = await running;
  expect(result).toMatchObject({ status: 'stopped', reason: 'user_interrupted' });
  expect(statuses(result)).toEqual(['unknown', 'skipped']);
  expect(work.calls[0].signal.aborted).toBe(true);
  expect((await loop.run('and now?', { messages: result.messages })).output).toBe('fine');
});
