import fc from 'fast-check';
import {
  ExecutionLoop,
  errorThreshold,
  MemoryCheckpointStore,
  maxIterations,
  stuck,
  timeoutMs,
  tool,
  withFiles,
} from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, test, vi } from 'vitest';

const toolOf = (execute, options = {}) => tool({ input: { type: 'object' }, execute, ...options });
const constant = (output, options) => toolOf(() => output, options);
const failing = (message) =>
  toolOf(() => {
    throw new Error(message);
  });

/** A loop whose model gives `reply(0)`, `reply(1)` and so on. `nudges` has how many replies came before each. */
function agent(reply, tools, options = {}) {
  let replies = 0;
  const model = scriptedModel(() => reply(replies++));
  const loop = new ExecutionLoop({ model, tools, ...options });
  const nudges = [];
  loop.on('nudge', () => nudges.push(replies));
  return { loop, model, nudges };
}

const ok = (name, input = {}, output = 'ok') => ({ callId: 'c', name, input, output, status: 'ok', polling: false });
const bad = (name, input = {}, output = 'no') => ({ ...ok(name, input, output), status: 'error' });

/** Folds `count` iterations, or up to a stop. Gives the numbers, from 1, of those that are nudged and stopped. */
function fold(count, callsAt, options) {
  const watcher = stuck(options).watch();
  const nudges = [];
  for (let index = 0; index < count; index++) {
    watcher.step({ text: '', calls: [callsAt(index)].flat(), afterUser: index === 0 });
    const verdict = watcher.check({});
    if (typeof verdict === 'string') return { nudges, stop: index + 1, detail: verdict };
    if (verdict) nudges.push(index + 1);
  }
  return { nudges };
}

const UNDISTURBED = { nudges: [] };

describe('in a loop with the defaults', () => {
  test('the same call with the same result is nudged once, then stopped', async () => {
    const { loop, model, nudges } = agent(() => ({ call: 'read' }), { read: constant('same') });
    expect(await loop.run('go')).toMatchObject({
      status: 'stopped',
      reason: 'stuck',
      iterations: 5,
      detail: 'Kept repeating read with the same result, even after a nudge',
    });
    expect(nudges).toEqual([4]);
    expect(model.requests[4].messages.at(-1).content[0].text).toMatch(/^You are repeating read with the same result/);
  });

  test('a cycle of two is stopped, and named', async () => {
    const { loop, nudges } = agent((n) => ({ call: n % 2 ? 'b' : 'a' }), { a: constant(1), b: constant(2) });
    const result = await loop.run('go');
    expect(result).toMatchObject({ reason: 'stuck', iterations: 7, detail: expect.stringContaining('b → a') });
    expect(nudges).toEqual([6]);
  });

  test('the same failing call is stopped one iteration before errorThreshold(5) would', async () => {
    const { loop, nudges } = agent(() => ({ call: 'a' }), { a: failing('no such file') });
    const result = await loop.run('go');
    expect(result).toMatchObject({ reason: 'stuck', iterations: 4, detail: expect.stringContaining('same error') });
    expect(nudges).toEqual([3]);
  });

  test('arguments that change under an error that does not are left to errorThreshold', async () => {
    const reply = (n) => (n < 40 ? { call: 'a', input: { path: `file-${n}` } } : 'done');
    const tools = { a: failing('permission denied') };
    const { loop, nudges } = agent(reply, tools);
    expect(await loop.run('go')).toMatchObject({ reason: 'error_threshold', iterations: 5 });
    expect(nudges).toEqual([2]);

    const patient = agent(reply, tools, { stopWhen: [errorThreshold(Infinity), maxIterations(50)] });
    expect(await patient.loop.run('go')).toMatchObject({ status: 'completed' });
  });

  test('a model that heeds the nudge completes', async () => {
    const { loop, nudges } = agent((n) => (n < 6 ? { call: 'a', input: { page: Math.max(n, 3) } } : 'done'), {
      a: constant('same'),
    });
    expect(await loop.run('go')).toMatchObject({ status: 'completed' });
    expect(nudges).toEqual([4]);
  });

  test('a steering message wipes the slate', async () => {
    let calls = 0;
    const { loop, nudges } = agent(() => ({ call: 'a' }), {
      a: toolOf(() => void (++calls === 4 && run.steer('Try again'))),
    });
    const run = loop.start('go');
    expect(await run.result).toMatchObject({ reason: 'stuck', iterations: 9 });
    expect(nudges).toEqual([4, 8]);
  });

  test.for([1, 2, 3, 4])('a run resumed elsewhere after iteration %i is nudged and stopped alike', async (pauseAt) => {
    const store = new MemoryCheckpointStore();
    let calls = 0;
    const tools = { a: toolOf(() => void (++calls === pauseAt && run.suspend())) };
    const start = () => agent(() => ({ call: 'a' }), tools, { store }).loop;
    const run = start().start('go', { sessionId: 's' });
    expect(await run.result).toMatchObject({ status: 'paused' });

    const result = await start().resume('s');
    expect(result).toMatchObject({ reason: 'stuck', iterations: 5 });
    expect(result.messages.filter(({ role }) => role === 'user')).toHaveLength(2);
  });

  test('a new picture under the same text is fresh work, and the same picture is not', async () => {
    const reasonWith = async (data) => {
      const look = toolOf(() => withFiles('screen', [{ mediaType: 'image/png', data: btoa(data()) }]));
      return (await agent(() => ({ call: 'look' }), { look }).loop.run('go')).reason;
    };
    let frame = 0;
    expect(await reasonWith(() => `frame ${frame++}`)).toBe('max_iterations');
    expect(await reasonWith(() => 'frame')).toBe('stuck');
  });
});

describe('polling', () => {
  test('ten times "pending" and then "ready" completes, with no nudge', async () => {
    let polls = 0;
    const status = toolOf(() => (++polls > 10 ? 'ready' : 'pending'), { polling: true });
    const reply = (n) => (n <= 10 ? { call: 'status' } : 'done');
    const { loop, nudges } = agent(reply, { status }, { stopWhen: [maxIterations(20)] });
    expect(await loop.run('go')).toMatchObject({ status: 'completed', iterations: 12 });
    expect(nudges).toEqual([]);
  });

  test('the other limits still apply', async ({ onTestFinished }) => {
    const tools = { status: constant('pending', { polling: true }) };
    expect(await agent(() => ({ call: 'status' }), tools).loop.run('go')).toMatchObject({ reason: 'max_iterations' });

    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    const stopWhen = [maxIterations(Infinity), timeoutMs(20_000)];
    const running = agent(() => ({ call: 'status', delayMs: 1000 }), tools, { stopWhen }).loop.run('go');
    await vi.advanceTimersByTimeAsync(21_000);
    expect(await running).toMatchObject({ reason: 'timeout' });
  });

  const poll = (output) => ({ ...ok('status', {}, output), polling: true });

  test('it does not hide another tool that repeats', () => {
    const { detail } = fold(20, () => [poll('pending'), ok('send')]);
    expect(detail).toMatch(/^Kept repeating send with/);
    expect(fold(20, (n) => (n % 2 ? ok('send') : poll('pending'))).detail).toBe(detail);
  });

  test('a poll that shows progress is fresh work', () => {
    expect(fold(200, (n) => (n % 2 ? ok('sleep') : poll(`${n}%`)))).toEqual(UNDISTURBED);
  });
});

describe('a fingerprint', () => {
  const sender = (options) => {
    let id = 0;
    const tools = { send: toolOf(() => ({ sent: true, id: id++ })) };
    return agent(() => ({ call: 'send', input: { text: 'hi' } }), tools, options);
  };

  test('that leaves out the id of each result gives a nudge, then a stop', async () => {
    expect(await sender().loop.run('go')).toMatchObject({ reason: 'max_iterations' });
    const { loop, nudges } = sender({ stopWhen: [stuck({ fingerprint: ({ input }) => input })] });
    expect(await loop.run('go')).toMatchObject({ reason: 'stuck', iterations: 5 });
    expect(nudges).toEqual([4]);
  });

  test('can leave out part of the input', () => {
    const fingerprint = ({ input }) => input.text;
    expect(fold(20, (n) => ok('send', { text: 'hi', nonce: n }), { fingerprint }).stop).toBe(5);
  });

  test('can tell equal calls apart, and never joins two tools', () => {
    expect(fold(50, (n) => ({ ...ok('a'), callId: `c${n}` }), { fingerprint: (call) => call.callId })).toEqual(
      UNDISTURBED,
    );
    expect(fold(50, (n) => ok(`tool${n}`), { fingerprint: () => 'same' })).toEqual(UNDISTURBED);
  });

  test.for([undefined, null, false])('of %s compares as usual', (nothing) => {
    const options = { fingerprint: () => nothing };
    expect(fold(50, (n) => ok('a', { n }), options)).toEqual(UNDISTURBED);
    expect(fold(50, () => ok('a'), options).stop).toBe(5);
  });

  test('that is async stops the run and says why', async () => {
    const { loop } = sender({ stopWhen: [stuck({ fingerprint: async () => 'x' })] });
    expect((await loop.run('go')).detail).toContain('fingerprint returned a promise');
  });
});

describe('work that goes on is never stopped', () => {
  const middle = (n) => `${'x'.repeat(501)}${String(n).padStart(5)}${'y'.repeat(500)}`;

  test.for([
    ['the same call with new results', (n) => ok('a', {}, n)],
    ['new inputs with the same result', (n) => ok('a', { n })],
    ['results that differ only deep in a long text', (n) => ok('a', {}, { pages: [middle(n)] })],
    ['inputs that differ only deep in a long text', (n) => ok('a', { text: middle(n) })],
    ['new errors', (n) => bad('a', {}, `error ${n}`)],
    ['a batch with one new call', (n) => [ok('a'), bad('b'), ok('c', { n })]],
    ['a new edit before each run of a failing test', (n) => (n % 2 ? bad('test') : ok('edit', { n }))],
    ['a routine in which one step of six is new', (n) => (n % 6 ? ok(`step${n % 6}`) : ok('next', {}, n))],
    [
      'the same, with an error now and then',
      (n) => (n % 60 === 7 ? bad('step1') : n % 6 ? ok(`step${n % 6}`) : ok('next', {}, n)),
    ],
    ['replies without calls', () => []],
  ])('%s, for 10,000 steps', ([, callsAt]) => {
    expect(fold(10_000, callsAt)).toEqual(UNDISTURBED);
  });

  const lap = (n, test = ok('test')) => [ok('edit', { n }), test, ok('lint'), ok('build')];
  test.for([
    ['one failing test', [...lap(-1, bad('test')), ...lap(-2)]],
    ['a flaky test that is run again', [ok('edit'), bad('test'), ok('test'), ok('lint'), ok('build')]],
    ['a last pass of the checks', [ok('test'), ok('lint'), ok('build')]],
  ])('laps of edit, test, lint and build, and then %s', ([, ending]) => {
    for (const laps of [1, 4, 50]) {
      const calls = [...Array.from({ length: laps }, (_, n) => lap(n)).flat(), ...ending];
      expect(fold(calls.length, (n) => calls[n]).stop).toBeUndefined();
    }
  });

  test('through a real loop', async () => {
    let n = 0;
    const loop = new ExecutionLoop({
      // scriptedModel copies and checks the whole history at each request, which is too slow for this length.
      model: async () => ({ content: [{ type: 'tool-call', name: 'a', input: {} }], finish: 'tool-calls' }),
      tools: { a: toolOf(() => n++) },
      stopWhen: [maxIterations(10_000)],
    });
    expect(await loop.run('go')).toMatchObject({ reason: 'max_iterations', iterations: 10_000 });
  });
});

describe('cycles', () => {
  test.for([1, 2, 3, 5, 8, 20, 32])('one of %i calls is stopped within five steps of its second lap', (period) => {
    const { nudges, stop } = fold(200, (n) => ok('a', { page: n % period }));
    expect(nudges).toHaveLength(1);
    expect(stop).toBeLessThanOrEqual(2 * period + 5);
  });

  test('one that begins after long work is given longer, but not for ever', () => {
    expect(fold(10_100, (n) => ok('a', { n: Math.min(n, 9999) }))).toMatchObject({ nudges: [10_006], stop: 10_007 });
  });

  test('a wide batch is one, in any order, and its detail stays short', () => {
    const batch = Array.from({ length: 100 }, (_, n) => ok('get', { n }));
    const { stop, detail } = fold(20, (n) => (n % 2 ? batch : batch.toReversed()));
    expect(stop).toBe(5);
    expect(detail).toContain('get → 92 more');
  });

  test('a made-up name stays one short line', () => {
    const { detail } = fold(20, () => bad(`a\n\u001b[2J${'b'.repeat(5000)}`));
    expect(detail).toMatch(/^[^\p{Cc}]{1,200}$/u);
  });
});

describe('for any run', () => {
  const seeded = { seed: 5, numRuns: 300 };
  const small = fc.nat(2);
  const call = fc
    .tuple(fc.boolean(), fc.constantFrom('a', 'b'), small, small)
    .map(([fails, name, n, output]) => (fails ? bad : ok)(name, { n }, output));
  const batches = fc.array(fc.array(call, { maxLength: 2 }), { minLength: 1, maxLength: 60, size: 'max' });

  test('a stop comes after a nudge, whatever the limit', () => {
    const property = fc.property(batches, fc.nat(12), (run, limit) => {
      const { nudges, stop = Infinity } = fold(run.length, (n) => run[n], { limit });
      expect(nudges[0] ?? Number.MAX_VALUE).toBeLessThan(stop);
    });
    fc.assert(property, seeded);
  });

  test('asking again changes nothing', () => {
    const property = fc.property(batches, (run) => {
      const condition = stuck();
      const [asked, replayed] = [condition.watch(), condition.watch()];
      for (const calls of run) {
        for (const watcher of [asked, replayed]) watcher.step({ text: '', calls, afterUser: false });
        expect(asked.check({})).toEqual(asked.check({}));
      }
      expect(replayed.check({})).toEqual(asked.check({}));
    });
    fc.assert(property, seeded);
  });

  test('values are compared by content, whatever the order of their keys', () => {
    const rewritten = (value, order) =>
      JSON.stringify(value, (_, part) =>
        part?.constructor === Object ? Object.fromEntries(order(Object.entries(part))) : part,
      );
    const sorted = (value) => rewritten(value, (fields) => fields.sort(([a], [b]) => (a < b ? -1 : 1)));
    const reversed = (value) => JSON.parse(rewritten(value, (fields) => fields.reverse()));
    const json = fc.jsonValue({ maxDepth: 3 });
    const stopWith = (a, b) => fold(20, (n) => ok('a', { value: n % 2 ? a : b }, n % 2 ? a : b)).stop;
    const property = fc.property(json, json, (a, b) => {
      expect(stopWith(a, reversed(a))).toBe(5);
      expect(stopWith(a, b)).toBe(sorted(a) === sorted(b) ? 5 : 7);
    });
    fc.assert(property, seeded);
  });
});

describe('options', () => {
  test('limit moves the stop, and Infinity turns it off', () => {
    const stopAt = (limit) => fold(100, () => ok('a'), { limit });
    expect(stopAt(0)).toMatchObject({ nudges: [3], stop: 4 });
    expect(stopAt(15)).toMatchObject({ nudges: [8], stop: 9 });
    expect(stopAt(Infinity)).toEqual(UNDISTURBED);
  });

  test.for([{ limit: NaN }, { limit: -1 }, { limit: '7' }, { fingerprint: 'id' }, { limt: 7 }])(
    '%o is refused by name',
    (options) => {
      expect(() => stuck(options)).toThrow(Object.keys(options)[0]);
    },
  );
});
