import {
  driveLoop,
  ExecutionLoop,
  MemoryCheckpointStore,
  maxIterations,
  maxRounds,
  maxTokens,
  RetryPolicy,
  stopCondition,
  timeoutMs,
  tool,
} from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import * as z from 'zod';

const S = { agentId: 'main', sessionId: 's' };
const work = tool({ description: 'Work', input: z.looseObject({}), execute: () => 'ok' });
const call = (input = {}) => ({ call: 'work', input });

function setup(script, loopOptions = {}, options = {}, store = new MemoryCheckpointStore()) {
  const model = scriptedModel(script);
  const loop = new ExecutionLoop({ model, store, tools: { work }, ...loopOptions });
  const driver = driveLoop(loop, { defaultMessage: ({ round }) => `Round ${round}`, delayMs: 0, ...options });
  const events = [];
  driver.on('*', (event) => events.push(event));
  onTestFinished(() => driver.close());
  const asked = () => model.requests.map(({ messages }) => messages.findLast((m) => m.role === 'user').content[0].text);
  return { model, loop, driver, store, events, asked };
}

/** A script step that waits to be released. */
function gate(step) {
  let open: () => void;
  let arrive: () => void;
  const reached = new Promise((resolve) => (arrive = resolve));
  const opened = new Promise((resolve) => (open = resolve));
  return {
    reached,
    open,
    step: () => {
      arrive();
      return opened.then(() => step);
    },
  };
}

/** A process's view of a store. Once `dies` says so, nothing more gets through. */
function mortal(store, dies) {
  let die: () => void;
  let dead = false;
  const died = new Promise((resolve) => (die = resolve));
  const append = (id, length, entries) => {
    dead ||= dies(id, entries);
    if (!dead) return store.append(id, length, entries);
    die();
    return Promise.reject(new Error('killed'));
  };
  return {
    died,
    store: { append, load: store.load.bind(store), list: store.list.bind(store), delete: store.delete.bind(store) },
  };
}

/** A store whose `method` fails once, for the first call that `fails` picks. Its timers are fake. */
function flaky(store, method, fails) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let failed = false;
  const once = (...args) => {
    if (failed || !fails(...args)) return store[method](...args);
    failed = true;
    return Promise.reject(new Error('EIO'));
  };
  return { ...mortal(store, () => false).store, [method]: once };
}

describe('driveLoop', () => {
  it('runs rounds until DONE, and does nothing when it is run again', async () => {
    const { driver, asked } = setup(['one', 'two', 'All there.\nDONE']);
    expect(await driver.run('s', 'Begin')).toMatchObject({ phase: 'idle', reason: 'stop_token', rounds: 2 });
    expect(await driver.run('s', 'Begin')).toMatchObject({ phase: 'idle', reason: 'stop_token' });
    expect(asked()).toEqual(['Begin', 'Round 1', 'Round 2']);
  });

  it('takes only its last message for a repeat, in this process or the next', async () => {
    const { driver, asked, store } = setup(['DONE', 'one', 'DONE', 'DONE']);
    await driver.run('s', 'Report');
    expect(await driver.run('s', 'Tidy')).toMatchObject({ reason: 'stop_token', rounds: 1 });
    await driver.run('s', 'Tidy');
    await driver.run('s', 'Report');
    expect(asked()).toEqual(['Report', 'Tidy', 'Round 1', 'Report']);
    await driver.close();
    const next = setup(['DONE'], {}, {}, store);
    for (const message of ['Report', 'Tidy']) await next.driver.run('s', message);
    expect(next.asked()).toEqual(['Tidy']);
  });

  it('sends a message with an id once, whatever came after it, and the same words again under another', async () => {
    const { driver, asked } = setup(() => 'DONE');
    for (const messageId of ['a', 'b', 'a']) await driver.run('s', 'Report', { messageId });
    expect(asked()).toEqual(['Report', 'Report']);
  });

  it('sends no message twice when a script of several is started again in mid-work', async () => {
    const script = async ({ driver }) => {
      for (const message of ['Monday', 'Tuesday', 'Wednesday', 'Thursday']) await driver.run('s', message);
    };
    const held = gate(call());
    const first = setup(['DONE', 'DONE', held.step]);
    const cutShort = script(first).catch(() => {});
    await held.reached;
    const closing = first.driver.close();
    held.open();
    await Promise.all([closing, cutShort]);
    const next = setup(() => 'DONE', {}, {}, first.store);
    await script(next);
    expect(next.asked()).toEqual(['Wednesday', 'Thursday']);
  });

  it('sends a message to a session that was paused before its first run, and waits for the answer', async () => {
    const { driver, loop, asked } = setup([{ text: 'one', delayMs: 20 }]);
    await driver.start();
    await driver.pause('s');
    expect(await driver.run('s', 'Monday')).toMatchObject({ reason: 'paused' });
    expect(asked()).toEqual(['Monday']);
    expect((await loop.sessions.read('s')).ending).toMatchObject({ status: 'completed' });
  });

  it.for([
    ['Tuesday', ['Monday', 'Tuesday']],
    ['Monday', ['Monday']],
  ])('sends each message once when %s follows the first at any moment', async ([second, expected]) => {
    for (let ticks = 0; ticks < 120; ticks += 3) {
      const { driver, asked } = setup(['DONE', 'DONE']);
      const first = driver.run('s', 'Monday');
      for (let tick = 0; tick < ticks; tick++) await undefined;
      await Promise.all([first, driver.run('s', second)]);
      expect(asked()).toEqual(expected);
    }
  });

  it.for([undefined, 'Monday'])(
    "waits for a paused session's unfinished run after a restart, given %s",
    async (message) => {
      const held = gate(call());
      const first = setup([held.step]);
      await first.driver.pause('s');
      void first.driver.run('s', 'Monday');
      await held.reached;
      const closing = first.driver.close();
      held.open();
      await closing;
      const { driver, loop } = setup([{ text: 'one', delayMs: 20 }], {}, {}, first.store);
      expect(await driver.run('s', message)).toMatchObject({ reason: 'paused' });
      expect((await loop.sessions.read('s')).ending).toMatchObject({ status: 'completed' });
    },
  );

  it('refuses a store of its own beside a loop that has none', () => {
    expect(() => setup([], { store: undefined }, { store: new MemoryCheckpointStore() })).toThrow(
      'driveLoop: store: the loop needs one too',
    );
  });

  it('finishes a suspended run before a new message', async () => {
    const held = gate(call());
    const first = setup([held.step]);
    void first.driver.run('s', 'Monday');
    await held.reached;
    const closing = first.driver.close();
    held.open();
    await closing;
    const { driver, asked } = setup(['DONE', 'one', 'DONE'], {}, {}, first.store);
    expect(await driver.run('s', 'Tuesday')).toMatchObject({ reason: 'stop_token', rounds: 1 });
    expect(asked()).toEqual(['Monday', 'Tuesday', 'Round 1']);
  });

  it("takes a session's id wherever a trigger takes a session", async () => {
    const { driver, asked } = setup(['DONE', 'DONE'], {}, { agentId: (id) => (id === 's' ? 'main' : undefined) });
    await driver.run('s');
    await driver.resume('s');
    expect(await driver.settled('s')).toMatchObject({ ...S, reason: 'stop_token' });
    await driver.pause('s');
    expect(await driver.status('s')).toMatchObject({ reason: 'paused' });
    await driver.forget('s');
    expect(await driver.status(S)).toMatchObject({ reason: 'new' });
    expect(asked()).toEqual(['Round 1', 'Round 1']);
    await expect(driver.status('other')).rejects.toThrow('status: sessionId: the agentId function gives no agent');
  });

  it('starts each round in a fresh context, as unattended, with the context', async () => {
    const seen = [];
    const tools = {
      work: tool({ description: 'Work', input: z.object({}), execute: (_, { context }) => seen.push(context) }),
    };
    const { driver, model, loop } = setup([call(), 'one', 'DONE'], { tools }, { freshContext: true, context: 7 });
    await driver.run('s');
    expect(model.requests.map(({ messages }) => messages.length)).toEqual([1, 3, 1]);
    expect((await loop.sessions.read('s')).entries[0]).toMatchObject({ unattended: true });
    expect(seen).toEqual([7]);
  });

  it.each([
    ['max_iterations', [call({ n: 1 }), call({ n: 2 }), 'DONE'], maxIterations(1)],
    ['timeout', [{ stall: true }, 'DONE'], timeoutMs(300)],
  ])('goes on after %s, which has no text', async (_, script, limit) => {
    const { driver } = setup(script, { stopWhen: [limit] });
    expect(await driver.run('s')).toMatchObject({ reason: 'stop_token', rounds: script.length });
  });

  it.each([
    ['stuck', () => call()],
    ['error_threshold', () => ({ call: `missing${Math.random()}`.replace('.', '') })],
    ['a model error', () => Object.assign(new Error('bad key'), { status: 401 })],
  ])('counts %s as a failed round', async (_, step) => {
    expect(await setup(step).driver.run('s')).toMatchObject({ phase: 'parked', reason: 'failed_rounds', rounds: 3 });
  });

  it('reads tool calls as progress, and their ids as none', async () => {
    const script = (inputs) => inputs.flatMap((n) => [call({ n }), 'Working']);
    const options = { stopWhen: [maxRounds(5)] };
    expect(await setup(script([1, 2, 3, 4, 5]), {}, options).driver.run('s')).toMatchObject({ reason: 'max_rounds' });
    expect(await setup(script([1, 1, 1, 1]), {}, options).driver.run('s')).toMatchObject({ reason: 'no_progress' });
  });

  it("parks on a spent budget, the run's or the rounds'", async () => {
    const usage = { inputTokens: 40, outputTokens: 20 };
    const inRun = setup(() => ({ ...call(), usage }), { stopWhen: [maxTokens(50)] });
    expect(await inRun.driver.run('s')).toMatchObject({ phase: 'parked', reason: 'max_tokens', rounds: 1 });
    const across = setup(() => ({ text: 'more', usage }), {}, { stopWhen: [maxTokens(100)] });
    expect(await across.driver.run('s')).toMatchObject({ phase: 'parked', reason: 'max_tokens', rounds: 2 });
  });

  it("parks on the host's own stop, unless outcomeOf reads it otherwise", async () => {
    const stopWhen = [stopCondition('refund_seen', (run) => run.iterations > 0)];
    expect(await setup([call()], { stopWhen }).driver.run('s')).toMatchObject({ reason: 'refund_seen' });
    const outcomeOf = ({ reason }) => (reason === 'refund_seen' ? 'unfinished' : undefined);
    expect(await setup([call(), 'DONE'], { stopWhen }, { outcomeOf }).driver.run('s')).toMatchObject({ rounds: 2 });
  });

  it.each([undefined, 'Begin'])('resumes a rate-limited run at its time (first message: %s)', async (first) => {
    const retry = {
      model: new RetryPolicy({ maxDelayMs: 0, classify: () => ({ kind: 'rate-limit', retryAfterMs: 60 }) }),
    };
    const times = [];
    const timed = (step) => () => {
      times.push(Date.now());
      return step;
    };
    const { driver, asked } = setup([timed(new Error('429')), timed('DONE')], { retry }, { stopWhen: [maxRounds(1)] });
    expect(await driver.run('s', first)).toMatchObject({ reason: 'stop_token', rounds: first ? 0 : 1 });
    expect(asked()).toEqual([first ?? 'Round 1', first ?? 'Round 1']);
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(60);
  });

  it('holds for an approval, across a restart, and goes on after it', async () => {
    const tools = {
      work: tool({ description: 'Work', input: z.object({}), needsApproval: true, execute: () => 'ok' }),
    };
    const first = setup([{ ...call(), id: 'c' }], { tools });
    expect(await first.driver.run('s')).toMatchObject({ phase: 'held', reason: 'approval' });
    await first.driver.close();
    const { driver, loop, asked } = setup(['paid', 'DONE'], { tools }, {}, first.store);
    expect(await driver.run('s')).toMatchObject({ phase: 'held' });
    await loop.resume('s', { approvals: { c: true } });
    expect(await driver.settled(S)).toMatchObject({ reason: 'stop_token', rounds: 2 });
    expect(asked()).toEqual(['Round 1', 'Round 2']);
  });

  it("takes the host's own run as a user's message", async () => {
    const { driver, loop, events } = setup(['one', 'DONE'], {}, { delayMs: 1e6 });
    await loop.run('Hello', { sessionId: 's' });
    await vi.waitFor(() => expect(events).toHaveLength(1));
    await loop.run('Enough', { sessionId: 's' });
    await driver.settled(S);
    expect(events.map(({ type }) => type)).toEqual(['countdown-started', 'countdown-cancelled', 'skipped-stop-token']);
  });

  it("drives no unnamed run, and takes no unattended one as a user's", async () => {
    const { driver, loop, events } = setup(['unnamed', 'DONE', 'cron']);
    await loop.run('Hello');
    await driver.run('s');
    await loop.run('Tick', { sessionId: 's', unattended: true });
    await vi.waitFor(() => expect(events.at(-1).type).toBe('skipped-awaiting-user'));
    expect(new Set(events.map(({ sessionId }) => sessionId))).toEqual(new Set(['s']));
  });

  it('withdraws a round that waits behind the run of a user', async () => {
    const [one, two] = [gate('one'), gate('DONE')];
    const { driver, loop, asked } = setup([one.step, two.step]);
    void loop.run('First', { sessionId: 's' });
    void loop.run('Second', { sessionId: 's' });
    await one.reached;
    await driver.resume(S);
    await expect.poll(async () => (await driver.status(S)).phase).toMatch(/sent|working/);
    one.open();
    await two.reached;
    two.open();
    expect(await driver.settled(S)).toMatchObject({ reason: 'stop_token' });
    expect(asked()).toEqual(['First', 'Second']);
  });

  it('counts a failed round that the host retries', async () => {
    const { driver, loop } = setup([Object.assign(new Error('no'), { status: 401 }), 'DONE'], {}, { delayMs: 1e6 });
    await driver.resume(S);
    await vi.waitFor(async () => expect((await driver.status(S)).last?.outcome).toBe('failed'));
    await loop.resume('s', { retryFailed: true });
    expect(await driver.settled(S)).toMatchObject({ reason: 'stop_token' });
  });

  it('is disarmed by an interruption', async () => {
    const { reached, step } = gate('never');
    const { driver } = setup([step]);
    const settled = driver.run('s');
    await reached;
    driver.interrupt('s');
    expect(await settled).toMatchObject({ phase: 'idle', reason: 'aborted' });
  });

  it.each([false, true])('suspends on close, and resumes the same round (resumeAll: %s)', async (resumeAll) => {
    const { reached, open, step } = gate(call());
    const first = setup([step]);
    void first.driver.run('s');
    await reached;
    const closed = first.driver.close();
    open();
    await closed;
    expect((await first.loop.sessions.read('s')).ending).toMatchObject({ reason: 'suspended' });

    const { driver, loop, asked } = setup(['one', 'DONE'], {}, {}, first.store);
    const [status] = await Promise.all([driver.run('s'), resumeAll && loop.resumeAll()]);
    expect(status).toMatchObject({ reason: 'stop_token', rounds: 2 });
    expect(asked()).toEqual(['Round 1', 'Round 2']);
  });

  it.each([undefined, 'Begin'])('carries on after a crash at any write (first message: %s)', async (first) => {
    const script = ({ messages }) => {
      const rounds = messages.filter(({ role }) => role === 'user').length;
      return rounds === 3 ? 'DONE' : `Reply ${rounds}`;
    };
    for (let writes = 0, survived = false; !survived; writes++) {
      const store = new MemoryCheckpointStore();
      let left = writes;
      const doomed = mortal(store, () => left-- === 0);
      const before = setup(script, {}, {}, doomed.store);
      survived = await Promise.race([
        doomed.died.then(() => false),
        before.driver.run('s', first).then(
          () => left >= 0,
          () => false,
        ),
      ]);
      await before.driver.close();

      const { driver, loop } = setup(script, {}, {}, store);
      expect(await driver.run('s', first), `after ${writes} writes`).toMatchObject({ reason: 'stop_token' });
      const asked = (await loop.sessions.read('s')).messages.filter(({ role }) => role === 'user');
      expect(asked.map(({ content }) => content[0].text)).toEqual(
        first ? [first, 'Round 1', 'Round 2'] : ['Round 1', 'Round 2', 'Round 3'],
      );
    }
  });

  it("stores no run of the host's before the trigger's record of it", async () => {
    const store = new MemoryCheckpointStore();
    const doomed = mortal(store, (_, [{ type }]) => type === 'follow');
    const append = vi.spyOn(doomed.store, 'append');
    const { loop, model } = setup(['one'], {}, {}, doomed.store);
    expect(await loop.run('Hello', { sessionId: 's' })).toMatchObject({ reason: 'store_error' });
    expect(append.mock.calls.map(([, , [{ type }]]) => type)).toEqual(['follow']);
    expect(model.requests).toEqual([]);
  });

  it.each(['user', 'reply'])('keeps its reports in order when storing a %s fails once', async (kind) => {
    const store = flaky(new MemoryCheckpointStore(), 'append', (_, __, [{ type }]) => type === kind);
    const { driver, loop } = setup(['DONE', 'two'], {}, { delayMs: 1e6 }, store);
    const runs = ['First', 'Second'].map((message) => loop.run(message, { sessionId: 's' }));
    await vi.advanceTimersByTimeAsync(6000);
    await Promise.all(runs);
    await vi.advanceTimersByTimeAsync(6000);
    expect(await driver.status(S)).toMatchObject({ phase: 'countdown', last: { text: 'two' } });
  });

  it('resumes a turn that start() could not read at first', async () => {
    const { reached, open, step } = gate(call());
    const first = setup([step]);
    void first.driver.run('s', 'Begin');
    await reached;
    const closed = first.driver.close();
    open();
    await closed;
    const store = flaky(first.store, 'load', () => true);
    const { driver } = setup(['DONE'], {}, {}, store);
    await driver.start();
    await vi.advanceTimersByTimeAsync(5000);
    expect(await driver.settled(S)).toMatchObject({ reason: 'stop_token' });
  });

  it('forgets a session that is deleted, in a countdown or in a round', async () => {
    const { reached, open, step } = gate('lost');
    const { driver, loop, store } = setup(['one', 'two', step], {}, { delayMs: 1e6 });
    await loop.run('Begin', { sessionId: 's' });
    await expect.poll(async () => (await driver.status(S)).phase).toBe('countdown');
    await loop.sessions.delete('s');
    expect(await driver.status(S)).toMatchObject({ reason: 'new' });

    await loop.run('Again', { sessionId: 's' });
    await driver.resume(S);
    await reached;
    const ended = new Promise((resolve) => loop.on('end', resolve));
    await loop.sessions.delete('s');
    open();
    await ended;
    await driver.close();
    expect(await store.list()[Symbol.asyncIterator]().next()).toMatchObject({ done: true });
  });

  it('is interrupted in a countdown too', async () => {
    const { driver, loop } = setup(['one'], {}, { delayMs: 1e6 });
    await loop.run('Begin', { sessionId: 's' });
    await expect.poll(async () => (await driver.status(S)).phase).toBe('countdown');
    driver.interrupt('s');
    expect(await driver.settled(S)).toMatchObject({ phase: 'idle', reason: 'aborted' });
  });

  it('drives no unnamed run that the host resumes', async () => {
    const tools = {
      work: tool({ description: 'Work', input: z.object({}), needsApproval: true, execute: () => 'ok' }),
    };
    const { driver, loop } = setup([{ ...call(), id: 'c' }, 'paid'], { tools });
    const { sessionId } = await loop.run('Pay');
    await loop.resume(sessionId, { approvals: { c: true } });
    expect(await driver.status({ ...S, sessionId })).toMatchObject({ reason: 'new' });
  });

  it('sends another first message to a session that it forgot', async () => {
    const { driver, asked } = setup(['DONE', 'DONE']);
    await driver.run('s', 'Task A');
    await driver.forget(S);
    await driver.run('s', 'Task B');
    expect(asked()).toEqual(['Task A', 'Task B']);
  });

  it("leaves alone the sessions that are another agent's", async () => {
    const first = setup(['one'], {}, { delayMs: 50, agentId: 'reviewer' });
    await first.loop.run('Hello', { sessionId: 's' });
    await first.driver.close();
    const { driver } = setup([], {}, { agentId: 'builder' }, first.store);
    await driver.start();
    for await (const status of driver.sessions()) expect.unreachable(status.agentId);
    expect(await driver.status({ agentId: 'reviewer', sessionId: 's' })).toMatchObject({ rounds: 0 });
  });

  it.each([{ send() {} }, { freshContext: 'yes' }, { agentId: '' }, { delay: 1 }])('refuses %o', (options) => {
    const loop = new ExecutionLoop({ model: scriptedModel([]) });
    expect(() => driveLoop(loop, options)).toThrow(Object.keys(options)[0]);
  });
});
