import { AutonomousTrigger, MemoryCheckpointStore, maxCost, maxRounds, tool } from 'loopwright';
import { describe, expect, test, vi } from 'vitest';
import {
  deferred,
  httpError,
  interceptedStore,
  quick,
  results,
  sleep,
  spyTool,
  statuses,
  userTexts,
} from '../loop/support.js';
import { app, closing, costing, drive, dyingAt, keysOf, once, reset, S, STORES, slowDown } from './support.js';

const COMPLETED = { state: 'ended', ending: { status: 'completed' } };
const guarded = (execute) => spyTool(execute, { needsApproval: true });
const nap = (ms) => spyTool((_, call) => call.wait({ expiresAt: Date.now() + ms, onExpiry: { output: 'Awake' } }));

describe.each(['memory', 'files'])('a live run in %s', (kind) => {
  async function live(script = once({ call: 'deploy' })) {
    const [entered, release] = [deferred(), deferred()];
    const deploy = guarded(() => entered.resolve() ?? release);
    const parts = app(script, { tools: { deploy } }, STORES[kind]());
    await parts.boot().run('Deploy', { ...S, messageId: 'm' });
    const approvals = { [await parts.firstPending()]: true };
    const running = parts.boot().resume('s', { approvals });
    await entered;
    return { ...parts, running, approvals, deploy, release };
  }

  test('is left to its owner by a second click, a redelivery, resumeAll, a runner and a driver', async () => {
    const { boot, status, running, approvals, deploy, release } = await live();
    const others = [boot().resume('s', { approvals }), boot().run('Deploy', { ...S, messageId: 'm' })];
    closing(boot().serve());
    await drive(boot()).start();
    expect([await boot().resumeAll(), (await status()).state]).toEqual([[], 'running']);
    await sleep(50);
    release.resolve('Deployed');
    const result = await running;
    expect([statuses(result), deploy.calls.length]).toEqual([['ok'], 1]);
    expect(await Promise.all(others)).toEqual([result, result]);
  });

  test('makes a new message wait its turn', async () => {
    const { boot, running, release } = await live([{ call: 'deploy' }, 'Deployed.', 'Welcome.']);
    const next = boot().run('Thanks', S);
    await sleep(50);
    release.resolve('Deployed');
    expect([(await running).output, (await next).output]).toEqual(['Deployed.', 'Welcome.']);
  });

  test('is not stopped by a waiter that gives up', async () => {
    const { boot, running, release } = await live();
    expect((await boot().resume('s', { signal: AbortSignal.timeout(20) })).reason).toBe('user_interrupted');
    release.resolve('Deployed');
    expect((await running).status).toBe('completed');
  });
});

describe.each(Object.keys(STORES))('a runner on %s', (kind) => {
  test('takes up a crash, a message, a decision, a result, a sleep and a rate limit, each with its context', async () => {
    const work = spyTool();
    const tools = { work, pay: guarded(), ask: tool({}), nap: nap(50) };
    const script = [
      { call: 'work' },
      'One.',
      { call: 'pay' },
      { call: 'ask' },
      { call: 'nap' },
      slowDown(0.05),
      { call: 'work' },
      'Two.',
    ];
    const { boot, open, sessions, until, firstPending } = app(
      script,
      { tools, retry: { model: quick({ maxDelayMs: 1 }) } },
      STORES[kind](),
    );
    await boot({ store: dyingAt(({ type }) => type === 'result', open()) }).run('Go', S);
    closing(boot().serve({ context: ({ sessionId, messageId }) => `${sessionId}/${messageId}` }));
    await until(COMPLETED);
    await sessions.send('s', 'More', { messageId: 'm', at: Date.now() + 50 });
    await until({ pending: [{ name: 'pay' }] });
    await sessions.decide('s', await firstPending(), true);
    await until({ pending: [{ name: 'ask' }] });
    await sessions.resolve('s', await firstPending(), { output: 'Yes' });
    await until(COMPLETED);
    expect(statuses(await sessions.read('s'))).toEqual(['unknown', 'ok', 'ok', 'ok', 'ok']);
    expect(work.calls.at(-1).context).toBe('s/m');
  });

  test('and a second one run each message once, in order', async () => {
    const { boot, sessions, until, model } = app(() => ({ text: 'Ok.', delayMs: 5 }), {}, STORES[kind]());
    for (const _ of [1, 2]) closing(boot().serve());
    await sleep(5);
    const texts = ['a', 'b', 'c', 'd', 'e'];
    for (const text of texts) await sessions.send('s', text);
    await until({ ...COMPLETED, queued: [] });
    const { entries, messages } = await sessions.read('s');
    expect(userTexts({ messages })).toEqual(texts);
    expect(model.requests).toHaveLength(entries.filter(({ type }) => type === 'reply').length);
  });

  test('drives on after an approval that another process took up', async () => {
    const { boot, sessions, firstPending } = app(
      [{ call: 'push' }, 'Pushed.', 'DONE'],
      { tools: { push: guarded() } },
      STORES[kind](),
    );
    const driver = drive(boot());
    expect(await driver.run('s')).toMatchObject({ phase: 'held', reason: 'approval' });
    await boot().resume('s', { approvals: { [await firstPending()]: true } });
    await expect.poll(() => driver.status('s')).toMatchObject({ reason: 'stop_token', rounds: 2 });
    expect(userTexts(await sessions.read('s'))).toEqual(['Go on.', 'Go on.']);
  });

  test('with two copies of a driver, each round is sent once', async () => {
    const { boot, model } = app(() => ({ text: `Step ${model.requests.length}`, delayMs: 3 }), {}, STORES[kind]());
    const copies = [1, 2].map(() => drive(boot(), { delayMs: 5, stopWhen: [maxRounds(6)] }));
    const ends = await Promise.all(copies.map((driver) => driver.run('s', 'Work')));
    expect(ends).toMatchObject(Array(2).fill({ reason: 'max_rounds', rounds: 6 }));
    expect(userTexts(await boot().sessions.read('s'))).toEqual(['Work', ...Array(6).fill('Go on.')]);
  });
});

describe('a runner', () => {
  test('that closes suspends its run for the next, and leaves no timer', async () => {
    vi.useFakeTimers();
    const release = deferred();
    const work = spyTool(() => release);
    const { boot, sessions, status } = app(once({ call: 'work' }), { tools: { work } });
    await sessions.send('s', 'Go');
    await sessions.send('later', 'Go', { at: Date.now() + 1e9 });
    const runner = boot().serve();
    await vi.advanceTimersByTimeAsync(10);
    const closed = runner.close();
    release.resolve('ok');
    await closed;
    expect([(await status()).ending.reason, vi.getTimerCount()]).toEqual(['suspended', 0]);
    vi.useRealTimers();
    expect(await boot().resumeAll()).toMatchObject([{ status: 'completed' }]);
  });

  test('reports a failing store, a failing context and a damaged journal, and loses no message', async () => {
    const store = new MemoryCheckpointStore();
    await store.append('damaged', 0, [{ v: 2, epoch: 'e', type: 'reply' }]);
    const { boot, sessions, until } = app(['Hello.'], {}, () => store);
    const append = vi.fn((write) => write()).mockRejectedValueOnce(new Error('disk full'));
    const context = vi.fn().mockRejectedValueOnce(new Error('No such user'));
    const errors = [];
    await sessions.send('s', 'Hi');
    closing(
      boot({ store: interceptedStore(append, store) }).serve({ context, onError: (error) => errors.push(error) }),
    );
    await until(COMPLETED);
    expect(errors).toMatchObject([
      { code: 'damaged_journal' },
      { cause: { message: 'No such user' } },
      { message: 'disk full' },
    ]);
  });

  test("leaves another agent's messages and runs alone", async () => {
    const { boot, until, status, open } = app(() => 'Ok.');
    await boot({ name: 'billing' }).sessions.send('s', 'Hi');
    await boot({ tools: { pay: spyTool() }, store: dyingAt(({ type }) => type === 'end', open()) }).run('Hi', {
      sessionId: 'crashed',
    });
    const desk = boot({ name: 'desk', tools: { look: spyTool() } });
    closing(desk.serve());
    await desk.sessions.send('own', 'Hi');
    await until(COMPLETED, 'own');
    expect([(await status()).queued.length, (await status('crashed')).state]).toEqual([1, 'crashed']);
  });

  test('gives each session of resumeAll and of a driver its own context', async () => {
    const who = spyTool((_, { context }) => context);
    const { boot, sessions } = app(once({ call: 'who' }, 'DONE'), { tools: { who } });
    const context = async ({ sessionId }) => sessionId.toUpperCase();
    for (const id of ['a', 'b']) await sessions.send(id, 'Go');
    expect((await boot().resumeAll({ context })).map((result) => results(result)[0].output)).toEqual(['A', 'B']);
    await drive(boot(), { context }).run('c');
    expect(who.calls.at(-1).context).toBe('C');
  });
});

describe('a driver', () => {
  test('waits out a sleep, and is held by a question', async () => {
    const tools = { nap: nap(50), ask: tool({ expiresAfterMs: 1e9 }) };
    const { boot, sessions, firstPending } = app([{ call: 'nap' }, 'Slept.', { call: 'ask' }, 'DONE'], { tools });
    const driver = drive(boot());
    expect(await driver.run('s')).toMatchObject({ phase: 'held', reason: 'waiting', rounds: 2 });
    await sessions.resolve('s', await firstPending(), { output: 'Yes' });
    expect(await driver.run('s')).toMatchObject({ reason: 'stop_token', rounds: 2 });
  });

  test("takes a posted message as a user's, and a posted stop as an interruption", async () => {
    const entered = deferred();
    const { boot, sessions } = app(['One.', () => entered.resolve() ?? new Promise(() => {})]);
    const driver = drive(boot());
    await driver.start();
    await sessions.send('s', 'Begin');
    await entered;
    await sessions.stop('s');
    expect(await driver.settled('s')).toMatchObject({ phase: 'idle', reason: 'aborted', rounds: 1 });
  });

  test('does not lose a message to one refused write', async () => {
    for (let refused = 0; refused < 8; refused++) {
      let writes = 0;
      const store = interceptedStore((write) => (writes++ === refused ? Promise.reject(new Error('ENOSPC')) : write()));
      const { boot, model } = app(
        () => 'DONE',
        {},
        () => store,
      );
      vi.useFakeTimers();
      const driver = drive(boot());
      const outcome = driver.run('s', 'Pay the invoices').then(
        ({ reason }) => reason,
        ({ message }) => message,
      );
      await vi.advanceTimersByTimeAsync(20_000);
      expect(['ENOSPC', 'stop_token'], `write ${refused}`).toContain(await outcome);
      if ((await outcome) === 'stop_token') expect(userTexts(model.requests.at(-1))).toEqual(['Pay the invoices']);
      await driver.close().finally(() => vi.useRealTimers());
    }
  });

  test('leaves a crashed round alone while the stop flag is set', async () => {
    const work = spyTool(() => 1, { idempotent: true });
    const { boot, open } = app(once({ call: 'work' }, 'DONE'), { tools: { work } });
    const dying = boot({ store: dyingAt(({ type }) => type === 'result', open()) });
    const first = drive(dying);
    await first.resume('s');
    await new Promise((resolve) => dying.on('end', resolve));
    await first.close();
    let isSet = true;
    const driver = drive(boot(), { stopFlag: { isSet: () => isSet } });
    const running = driver.run('s');
    await expect.poll(() => driver.status('s')).toMatchObject({ phase: 'stopped' });
    expect(work.calls).toHaveLength(1);
    isSet = false;
    expect([await running, work.calls.length]).toMatchObject([{ reason: 'stop_token', rounds: 1 }, 2]);
  });

  test.for([false, true])('does not bring a deleted session back (with a store of its own: %s)', async (own) => {
    const { boot, open, sessions, model } = app(() => 'The door code is 4711.');
    const store = own ? new MemoryCheckpointStore() : open();
    const loop = boot();
    const first = drive(loop, { store, delayMs: 200 });
    await loop.run('Hello', S);
    await expect.poll(() => first.status('s'), { interval: 1 }).toMatchObject({ phase: 'countdown' });
    await first.close();
    const asked = model.requests.length;
    await sessions.delete('s');
    await drive(boot(), { store }).start();
    await expect.poll(() => keysOf(store)).toEqual([]);
    expect([await keysOf(open()), model.requests.length]).toEqual([[], asked]);
  });
});

describe("a trigger's send", () => {
  async function sends(error, options = {}) {
    const send = vi.fn(() => Promise.reject(error));
    const trigger = closing(
      new AutonomousTrigger({ defaultMessage: 'Go on.', delayMs: 0, retry: quick(), send, ...options }),
    );
    const session = { agentId: 'a', sessionId: 's' };
    await trigger.resume(session);
    return [(await trigger.settled(session)).reason, send.mock.calls.length];
  }

  test.for([new Error('The agent exited with code 1'), httpError(500), reset()])(
    'is not tried again after %s',
    async (error) => {
      expect(await sends(error)).toEqual(['unanswered', 1]);
      expect(await sends(error, { unanswered: 'resend' })).toEqual(['failed_rounds', 9]);
    },
  );

  test('is tried again when nothing can have happened', async () => {
    expect(await sends(Object.assign(new Error('No'), { code: 'ECONNREFUSED' }))).toEqual(['failed_rounds', 9]);
  });

  test('rereads the records first, and is dropped if a user has written to another replica meanwhile', async () => {
    const store = new MemoryCheckpointStore();
    const session = { agentId: 'a', sessionId: 's' };
    const send = vi.fn();
    const other = closing(new AutonomousTrigger({ store, send }));
    const isSet = async () => {
      if ((await other.status(session)).phase === 'sent') await other.userMessage(session);
      return false;
    };
    const trigger = closing(new AutonomousTrigger({ store, send, defaultMessage: 'Go on.', stopFlag: { isSet } }));
    await trigger.resume(session);
    await expect.poll(() => other.status(session)).toMatchObject({ phase: 'working' });
    await sleep(20);
    expect(send).not.toHaveBeenCalled();
  });
});

test('a post does not make a crashed run look alive where its owner is not known', async () => {
  const store = new MemoryCheckpointStore();
  const content = [{ type: 'text', text: 'Go' }];
  await store.append('s', 0, [
    { v: 1, epoch: 'e', ms: 0, at: 1, type: 'run', content },
    { v: 2, epoch: 'e', ms: 0, at: Date.now() + 60_000, type: 'message', messageId: 'next', content },
  ]);
  const { boot } = app(
    () => 'Done',
    {},
    () => store,
  );
  expect((await boot().resumeAll()).map(({ output }) => output)).toEqual(['Done', 'Done']);
});

describe('driver.run, in a session whose rounds have ended,', () => {
  const night = async ({ boot, model }, options) => {
    const before = model.requests.length;
    const driver = drive(boot(), options);
    const { reason } = await driver.run('s');
    await driver.close();
    return [reason, model.requests.length - before];
  };

  test('goes on once the condition no longer holds, and resets no count', async () => {
    let n = 0;
    const agent = app(() => `Reply ${n++}`);
    expect(await night(agent, { stopWhen: [maxRounds(2)] })).toEqual(['max_rounds', 2]);
    expect(await night(agent, { stopWhen: [maxRounds(2)] })).toEqual(['max_rounds', 0]);
    expect(await night(agent, { stopWhen: [maxRounds(3)] })).toEqual(['max_rounds', 1]);
  });

  test('goes on once verify no longer accepts the stop token', async () => {
    const agent = app(() => 'DONE');
    const verdicts = [true, true, 'There is a new task', true];
    const verify = () => verdicts.shift();
    expect(await night(agent, { verify })).toEqual(['stop_token', 1]);
    expect(await night(agent, { verify })).toEqual(['stop_token', 0]);
    expect(await night(agent, { verify })).toEqual(['stop_token', 1]);
    expect(await night(agent, {})).toEqual(['stop_token', 0]);
  });

  test("does not get around the loop's own budget", async () => {
    const agent = app(() => ({ call: 'work', usage: costing(1) }), { stopWhen: [maxCost(1)] });
    expect(await night(agent, { stopWhen: [maxCost(10)] })).toEqual(['max_cost', 1]);
    expect(await night(agent, { stopWhen: [maxCost(10)] })).toEqual(['max_cost', 0]);
  });
});
