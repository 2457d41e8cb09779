import { ExecutionLoop, maxIterations, tool, withFiles } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { results, spyTool, statuses } from '../loop/support.js';
import { app, dyingAt, notPending, once, S, STORES, slowDown } from './support.js';

afterEach(() => vi.useRealTimers());

const HOUR = 3_600_000;
const job = (options) => spyTool((_, call) => call.wait(options));
const later = (ms) => vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + ms });

describe.each(Object.keys(STORES))('in %s', (kind) => {
  test('a tool without execute waits for its result, and the first of two wins', async () => {
    const script = once({ call: 'ask', input: { question: 'Which?' } });
    const { boot, sessions, status } = app(
      script,
      { tools: { ask: tool({ input: { type: 'object' } }) } },
      STORES[kind](),
    );
    const paused = await boot().run('Go', S);
    expect(paused).toMatchObject({ status: 'paused', reason: 'waiting', pending: [{ input: { question: 'Which?' } }] });
    const [{ callId }] = paused.pending;
    expect((await status()).waiting).toEqual([callId]);
    await expect(sessions.decide('s', callId, true)).rejects.toMatchObject(notPending);
    await sessions.resolve('s', callId, { output: 'Blue' });
    await expect(sessions.resolve('s', callId, { output: 'Red' })).rejects.toMatchObject(notPending);
    expect(results(await boot().resume('s'))).toMatchObject([{ status: 'ok', output: 'Blue' }]);
  });

  test('a result that comes before execute has returned is kept', async () => {
    const render = spyTool((_, call) =>
      sessions.resolve('s', call.callId, { output: 'Early' }).then(() => call.wait()),
    );
    const { boot, sessions } = app(once({ call: 'render' }), { tools: { render } }, STORES[kind]());
    expect(results(await boot().run('Go', S))).toMatchObject([{ status: 'ok', output: 'Early' }]);
  });
});

test('a result may be an error, have files or be too long, as a returned one may', async () => {
  const calls = [1, 2, 3].map((n) => ({ call: 'render', input: { n } }));
  const { boot, sessions } = app(once({ calls }), { tools: { render: job() }, maxResultChars: 100 });
  const { pending } = await boot().run('Go', S);
  const files = [{ mediaType: 'image/png', data: 'AAAA' }];
  const given = [
    { error: 'Bad key sk-abcdefghijklmnop1234' },
    { output: withFiles('Shot', files) },
    { output: 'x'.repeat(999) },
  ];
  for (const [index, { callId }] of pending.entries()) await sessions.resolve('s', callId, given[index]);
  expect(results(await boot().resume('s'))).toMatchObject([
    { status: 'error', output: 'render failed: Bad key [redacted]' },
    { status: 'ok', output: 'Shot', files },
    { output: expect.stringContaining('truncated') },
  ]);
});

test('a sleep keeps nothing running, does not count as working time, and ends with its own result', async () => {
  const expiresAt = Date.now() + 24 * HOUR;
  const nap = job({ expiresAt: new Date(expiresAt), onExpiry: { output: 'It is nine.' } });
  const { boot, sessions, firstPending } = app(once({ call: 'nap' }), { tools: { nap } });
  vi.useFakeTimers();
  expect(await boot().run('Go', S)).toMatchObject({ reason: 'waiting', resumeAt: expiresAt });
  expect([vi.getTimerCount(), (await boot().resume('s')).reason, await boot().resumeAll()]).toEqual([0, 'waiting', []]);
  const callId = await firstPending();
  vi.setSystemTime(expiresAt);
  await expect(sessions.resolve('s', callId, { output: 'Late' })).rejects.toMatchObject(notPending);
  const [result] = await boot().resumeAll();
  expect([result.status, results(result)[0].output, nap.calls.length]).toEqual(['completed', 'It is nine.', 1]);
});

test('a job that expires is unknown until its result comes, and a question is an error', async () => {
  const tools = { render: job({ expiresAt: Date.now() + HOUR }), ask: tool({ expiresAfterMs: HOUR }) };
  const script = [{ calls: [{ call: 'render' }, { call: 'ask' }] }, 'No news.', 'Good.'];
  const { boot, sessions, status, prompt } = app(script, { tools });
  const { pending } = await boot().run('Go', S);
  later(2 * HOUR);
  expect(statuses(await boot().resume('s'))).toEqual(['unknown', 'error']);
  expect((await status()).unknown).toEqual([pending[0]]);
  await sessions.resolve('s', pending[0].callId, { output: 'film.mp4' });
  expect([(await status()).unknown, await boot().resumeAll()]).toEqual([[], []]);
  await boot().run('And?', S);
  expect(prompt()).toContain('film.mp4');
});

test('an approval expires as a denial, unless it was given in time', async () => {
  const pay = spyTool(() => 'paid', { needsApproval: true, expiresAfterMs: HOUR });
  const calls = [1, 2].map((n) => ({ call: 'pay', input: { n } }));
  const { boot, sessions } = app(once({ calls }), { tools: { pay } });
  const { pending, resumeAt } = await boot().run('Go', S);
  expect(resumeAt).toBeGreaterThan(Date.now() + HOUR / 2);
  await sessions.decide('s', pending[0].callId, true);
  later(2 * HOUR);
  await expect(sessions.decide('s', pending[1].callId, true)).rejects.toMatchObject(notPending);
  expect(statuses(await boot().resume('s'))).toEqual(['ok', 'denied']);
});

test('approvals and waits of one reply are told apart, and an exclusive call stays behind them', async () => {
  const tools = {
    render: job(),
    pay: spyTool(() => 1, { needsApproval: true }),
    last: spyTool(() => 1, { exclusive: true }),
  };
  const { boot, sessions } = app(once({ calls: Object.keys(tools).map((call) => ({ call })) }), { tools });
  const { reason, pending, waiting } = await boot().run('Go', S);
  expect([reason, pending.map(({ name }) => name), waiting]).toEqual([
    'approval',
    ['pay', 'render'],
    [pending[1].callId],
  ]);
  expect((await boot().resume('s', { approvals: { [pending[0].callId]: true } })).reason).toBe('waiting');
  expect(tools.last.calls).toEqual([]);
  await sessions.resolve('s', waiting[0], { output: 1 });
  expect([statuses(await boot().resume('s')), tools.render.calls.length]).toEqual([['ok', 'ok', 'ok'], 1]);
});

test('a job whose process died before it could wait is finished by its result, and not started again', async () => {
  const render = job();
  const { boot, open, sessions } = app(once({ call: 'render' }), { tools: { render } });
  await boot({ store: dyingAt(({ type }) => type === 'wait', open()) }).run('Go', S);
  await sessions.resolve('s', render.calls[0].callId, { output: 'film.mp4' });
  expect([results(await boot().resume('s'))[0].output, render.calls.length]).toEqual(['film.mp4', 1]);
});

describe("a person's message", () => {
  async function interrupted(options) {
    const parts = app([{ call: 'render' }, 'Still rendering.', 'Here it is.'], { tools: { render: job(options) } });
    await parts.boot().run('Render', S);
    await parts.boot().run('How is it going?', S);
    return parts;
  }

  test('leaves a job under way, and its result begins a run', async () => {
    const { boot, sessions, status, firstPending, prompt } = await interrupted();
    expect(prompt()).toContain('under way');
    expect(await status()).toMatchObject({ state: 'ended', pending: [{ name: 'render' }], unknown: [] });
    await sessions.resolve('s', await firstPending(), { output: 'film.mp4' });
    expect((await boot().resume('s')).output).toBe('Here it is.');
    expect(prompt()).toContain('film.mp4');
    expect([await status(), await boot().resumeAll()]).toMatchObject([{ pending: [], unknown: [] }, []]);
  });

  test('leaves a sleep to end at its time, in the original and not in a fork', async () => {
    const { boot, sessions, prompt } = await interrupted({
      expiresAt: Date.now() + HOUR,
      onExpiry: { output: 'Nine.' },
    });
    await sessions.fork('s');
    later(2 * HOUR);
    expect(await boot().resumeAll()).toMatchObject([{ sessionId: 's', output: 'Here it is.' }]);
    expect(prompt()).toContain('Nine.');
  });

  test('followed by a stop leaves nothing to wake the agent', async () => {
    const { boot, sessions, prompt } = await interrupted({
      expiresAt: Date.now() + HOUR,
      onExpiry: { output: 'Nine.' },
    });
    expect(await sessions.stop('s')).toBe(true);
    later(2 * HOUR);
    expect(await boot().resumeAll()).toEqual([]);
    await boot().run('Hello', S);
    expect(prompt()).toContain('Nine.');
  });
});

test.for([
  ['a rate limit', slowDown(90)],
  ['a wait', { call: 'nap' }],
])('a run with no store and no name can be resumed after %s', async ([, step]) => {
  const tools = { work: spyTool(), nap: job({ expiresAt: Date.now() + HOUR, onExpiry: { output: 1 } }) };
  const loop = new ExecutionLoop({ model: scriptedModel([{ call: 'work' }, step, 'Hello.']), tools });
  const { sessionId, status } = await loop.run('Go');
  later(2 * HOUR);
  expect([status, (await loop.resume(sessionId)).output, tools.work.calls.length]).toEqual(['paused', 'Hello.', 1]);
});

test.for([{ expiresAt: 'noon' }, { onExpiry: { output: 1 } }, { expiresAt: 1, onExpiry: 'late' }, { until: 1 }])(
  'wait refuses %j by name',
  async (options) => {
    const { boot } = app(once({ call: 'nap' }), { tools: { nap: job(options) } });
    expect(results(await boot().run('Go', S))[0].output).toContain(Object.keys(options).at(-1));
  },
);

test.for([0, 1, 40])('a run without a store or an id keeps its %i plain iterations when it waits', async (plain) => {
  const usage = { inputTokens: 2, outputTokens: 1, costUsd: 1 };
  const steps = Array.from({ length: plain }, (_, n) => ({ call: 'work', input: { n }, usage }));
  const loop = new ExecutionLoop({
    model: scriptedModel([...steps, { call: 'render', usage }, 'Never asked.']),
    tools: { work: spyTool(({ n }) => withFiles(n, [{ mediaType: 'image/png', data: 'AA==' }])), render: job() },
    stopWhen: [maxIterations(plain + 1)],
  });
  const paused = await loop.run('Go');
  const stored = await loop.sessions.read(paused.sessionId);
  expect([stored.messages, stored.usage, stored.iterations.length]).toEqual([paused.messages, paused.usage, plain]);

  await loop.sessions.resolve(paused.sessionId, paused.pending[0].callId, { output: 'Rendered' });
  expect(await loop.resume(paused.sessionId)).toMatchObject({
    reason: 'max_iterations',
    usage: { costUsd: plain + 1 },
  });
});
