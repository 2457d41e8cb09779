import { MemoryCheckpointStore, openSessions, tool } from 'loopwright';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import {
  deferred,
  httpError,
  interceptedStore,
  never,
  results,
  sleep,
  spyTool,
  statuses,
  userTexts,
} from '../loop/support.js';
import { app, costing, dyingAt, notPending, once, S, STORES, slowDown } from './support.js';

const guarded = (execute = () => 'paid', options = {}) => spyTool(execute, { needsApproval: true, ...options });

describe.each(Object.keys(STORES))('in %s', (kind) => {
  const start = (script, options) => app(script, options, STORES[kind]());

  test('a decision is stored, runs nothing, and is taken up by resume', async () => {
    const pay = guarded();
    const { boot, sessions, status } = start(once({ call: 'pay', input: { usd: 5 }, usage: costing(1) }), {
      tools: { pay },
    });
    const { pending } = await boot().run('Pay', S);
    expect(await status()).toMatchObject({ state: 'paused', pending, waiting: [], unknown: [], usage: { costUsd: 1 } });
    await sessions.decide('s', pending[0].callId, true);
    expect([pay.calls, (await status()).pending]).toEqual([[], []]);
    expect(statuses(await boot().resume('s'))).toEqual(['ok']);
    expect(await status()).toMatchObject({ state: 'ended', ending: { status: 'completed' } });
  });

  test('of many decisions at once, one wins', async () => {
    const pay = guarded();
    const { boot, open, firstPending } = start(once({ call: 'pay' }), { tools: { pay } });
    await boot().run('Pay', S);
    const callId = await firstPending();
    const verdicts = [false, true, true, false];
    const settled = await Promise.allSettled(
      verdicts.map((verdict) => openSessions(open()).decide('s', callId, verdict)),
    );
    expect(settled.flatMap(({ reason }) => reason?.code ?? [])).toEqual(Array(3).fill('not_pending'));
    await boot().resume('s');
    expect(pay.calls).toHaveLength(Number(verdicts[settled.findIndex(({ reason }) => !reason)]));
  });

  test('messages steer a live run in their order, and disturb nothing', async () => {
    const [entered, release] = [deferred(), deferred()];
    const work = spyTool(() => entered.resolve() ?? release);
    const { boot, sessions } = start([{ call: 'work' }, 'Both done.'], { tools: { work } });
    const running = boot().run('Go', S);
    await entered;
    await Promise.all(['one', 'two', 'three'].map((text) => sessions.send('s', text, { messageId: text })));
    await sessions.send('s', 'two', { messageId: 'two' });
    release.resolve('ok');
    const result = await running;
    expect([result.status, statuses(result), userTexts(result)]).toEqual([
      'completed',
      ['ok'],
      ['Go', 'one', 'two', 'three'],
    ]);
    expect((await sessions.read('s')).messages).toEqual(result.messages);
  });

  test('a message sent during the final answer is answered in the same run', async () => {
    const { boot, sessions } = start([() => sessions.send('s', 'And this').then(() => 'First.'), 'Second.']);
    expect((await boot().run('Go', S)).output).toBe('Second.');
  });

  test('a stop ends a run in the middle of a call that ignores its signal', async () => {
    const entered = deferred();
    const work = spyTool(() => entered.resolve() ?? never());
    const { boot, sessions, status } = start([{ call: 'work' }], { tools: { work } });
    const running = boot().run('Go', S);
    await entered;
    expect(await sessions.stop('s')).toBe(true);
    expect(await running).toMatchObject({ reason: 'user_interrupted' });
    expect(work.calls[0].signal.aborted).toBe(true);
    expect(await status()).toMatchObject({ state: 'ended', unknown: [{ name: 'work' }] });
  });

  test('watch gives the stored entries and then the new ones, until the session is deleted', async () => {
    const { boot, sessions } = start(['One.', 'Two.']);
    const watch = async (options) => {
      const seen = [];
      const done = (async () => {
        for await (const entry of sessions.watch('s', options)) seen.push(entry);
      })();
      return { seen, done };
    };
    const abort = new AbortController();
    const early = await watch();
    await boot().run('a', S);
    const late = await watch({ from: 4, signal: abort.signal });
    await boot().run('b', S);
    const { entries } = await sessions.read('s');
    await expect.poll(() => [early.seen, late.seen]).toEqual([entries, entries.slice(4)]);
    abort.abort();
    await late.done;
    await sessions.delete('s');
    await early.done;
  });
});

describe('a decision', () => {
  test('may edit the input, which the history then shows', async () => {
    const pay = guarded(({ usd }) => `Paid ${usd}`, { input: z.object({ usd: z.number() }) });
    const { boot, sessions, firstPending, prompt } = app(once({ call: 'pay', input: { usd: 5000 } }), {
      tools: { pay },
    });
    await boot().run('Pay', S);
    const callId = await firstPending();
    await expect(sessions.decide('s', callId, { input: { usd: 'five' } })).rejects.toThrow(/input: usd/);
    await sessions.decide('s', callId, { input: { usd: 50 } });
    const result = await boot().resume('s');
    expect([pay.inputs, results(result)[0].output]).toEqual([[{ usd: 50 }], 'Paid 50']);
    expect(prompt()).not.toContain('5000');
    expect((await sessions.read('s')).messages).toEqual(result.messages);
  });

  test('is taken up by a live run when its other calls are over', async () => {
    const release = deferred();
    const tools = { pay: guarded(), work: spyTool(() => release) };
    const { boot, sessions, until, firstPending } = app(once({ calls: [{ call: 'pay' }, { call: 'work' }] }), {
      tools,
    });
    const running = boot().run('Go', S);
    await until({ state: 'running', pending: [{ name: 'pay' }] });
    await sessions.decide('s', await firstPending(), true);
    release.resolve('ok');
    expect(statuses(await running)).toEqual(['ok', 'ok']);
  });

  test.for([undefined, 'call_0', '0', 'functions.refund:0', 'refund', 'call_000000000001'])(
    'from an earlier life of the session does not fit a call with the id %s',
    async (id) => {
      const refund = guarded();
      const { boot, sessions } = app(once({ call: 'refund', id }), { tools: { refund } });
      const [old] = (await boot().run('5', S)).pending;
      await sessions.delete('s');
      await boot().run('5000', S);
      await expect(sessions.decide('s', old.callId, true)).rejects.toMatchObject(notPending);
      await boot().resume('s', { approvals: { [old.callId]: true } });
      expect(refund.calls).toEqual([]);
    },
  );

  test.for(['toolu_01A09q90qw90lq917835lq9', 'call_Ab3dEf6hIj9lMn2pQr5tUv8x', crypto.randomUUID()])(
    "leaves a provider's random id as it is",
    async (id) => {
      const { boot } = app(once({ call: 'refund', id }), { tools: { refund: guarded() } });
      expect((await boot().run('5', S)).pending).toMatchObject([{ callId: id }]);
    },
  );

  test.for([
    ['a new default', z.object({ usd: z.number(), to: z.string().default('all') }), { usd: 5, dryRun: true }],
    ['a key that is now dropped', z.object({ usd: z.number() }), { usd: 5, dryRun: true }],
    ['a new coercion', z.object({ usd: z.coerce.number() }), { usd: '5' }],
  ])('is asked for again after %s', async ([, input, given]) => {
    const { boot, sessions, firstPending } = app(once({ call: 'pay', input: given }), { tools: { pay: guarded() } });
    await boot().run('Pay', S);
    const first = await firstPending();
    await sessions.decide('s', first, true);
    const pay = guarded(undefined, { input });
    const again = await boot({ tools: { pay } }).resume('s');
    expect([again.reason, again.pending[0].input, pay.calls]).toEqual(['approval', input.parse(given), []]);
    await expect(sessions.decide('s', first, true)).rejects.toMatchObject(notPending);
    await boot({ tools: { pay } }).resume('s', { approvals: { [again.pending[0].callId]: true } });
    expect(pay.inputs).toEqual([again.pending[0].input]);
  });

  test('stands when the schema fills in another value each time, or changes without changing the input', async () => {
    const stamped = () =>
      guarded(undefined, { input: z.object({ ref: z.string().default(() => crypto.randomUUID()) }) });
    const widened = guarded(undefined, { input: z.looseObject({ note: z.string().optional() }) });
    for (const [before, after] of [
      [stamped(), stamped()],
      [guarded(), widened],
    ]) {
      const { boot, sessions, firstPending } = app(once({ call: 'pay' }));
      await boot({ tools: { pay: before } }).run('Pay', S);
      await sessions.decide('s', await firstPending(), true);
      expect(statuses(await boot({ tools: { pay: after } }).resume('s'))).toEqual(['ok']);
    }
  });

  test('runs the defaults that were shown, and is asked for once more, not for ever, when a transform moves', async () => {
    const input = z.object({ at: z.number().default(() => Math.random()) });
    const stamped = guarded(undefined, { input });
    const first = app(once({ call: 'pay' }), { tools: { pay: stamped } });
    const { pending } = await first.boot().run('Pay', S);
    await first.boot().resume('s', { approvals: { [pending[0].callId]: true } });
    expect(stamped.inputs).toEqual([pending[0].input]);

    const pay = guarded(undefined, { input: z.object({ usd: z.number().transform((usd) => usd + Math.random()) }) });
    const { boot, firstPending } = app(once({ call: 'pay', input: { usd: 5 } }), { tools: { pay } });
    await boot().run('Pay', S);
    const approve = async () => (await boot().resume('s', { approvals: { [await firstPending()]: true } })).reason;
    expect([await approve(), await approve(), pay.calls.length]).toEqual(['approval', 'agent_declares_done', 1]);
  });

  test('is honoured before a message that came after it', async () => {
    const pay = guarded();
    const { boot, sessions, firstPending } = app([{ call: 'pay' }, 'Paid.', 'Welcome.'], { tools: { pay } });
    await boot().run('Pay', S);
    await sessions.decide('s', await firstPending(), true);
    expect((await boot().run('Thanks', S)).output).toBe('Welcome.');
    expect(pay.calls).toHaveLength(1);
  });

  test('that cannot be stored is heard of, and can be made again', async () => {
    const store = new MemoryCheckpointStore();
    const { boot, sessions, firstPending } = app(once({ call: 'pay' }), { tools: { pay: guarded() } }, () => store);
    await boot().run('Pay', S);
    const callId = await firstPending();
    const full = dyingAt(() => true, store);
    await expect(openSessions(full).decide('s', callId, true)).rejects.toThrow('killed');
    expect(await boot({ store: full }).resume('s', { approvals: { [callId]: true } })).toMatchObject({
      reason: 'store_error',
    });
    await sessions.decide('s', callId, true);
  });

  test.for([
    ['lacks the tool', {}, { tools: {} }],
    ['has another name', { name: 'billing' }, { name: 'poet' }],
    ['has no name', { name: 'billing' }, { name: undefined }],
  ])('is not used up by a loop that %s', async ([, own, other]) => {
    const pay = guarded();
    const { boot, sessions, firstPending } = app(once({ call: 'pay' }), { tools: { pay }, ...own });
    await boot().run('Pay', S);
    const approvals = { [await firstPending()]: true };
    await expect(boot(other).resume('s', { approvals })).rejects.toMatchObject({ code: 'wrong_agent' });
    await sessions.decide('s', await firstPending(), true);
    expect(await boot(other).resumeAll()).toEqual([]);
    expect(statuses(await boot().resume('s'))).toEqual(['ok']);
  });
});

describe('a message', () => {
  const echo = ({ messages }) => `re: ${messages.at(-1).content[0].text}`;

  test('begins a session, and each that waits gets a run of its own', async () => {
    const { boot, sessions, status, model } = app(echo);
    for (const text of ['a', 'b']) await sessions.send('s', text);
    expect([model.requests, (await status()).queued.map(({ text }) => text)]).toEqual([[], ['a', 'b']]);
    const result = await boot().resume('s');
    expect(result.messages.map(({ content }) => content[0].text)).toEqual(['a', 're: a', 'b', 're: b']);
  });

  test('goes before one that is passed to run later', async () => {
    const { boot, sessions } = app(echo);
    await sessions.send('s', 'a');
    const run = boot().start('b', S);
    const ends = [];
    for await (const event of run) if (event.type === 'end') ends.push(event.result.output);
    expect([ends, userTexts(await run.result)]).toEqual([['re: b'], ['a', 'b']]);
  });

  test('waits for its time, and holds up no other', async () => {
    const { boot, sessions, model } = app(echo);
    const at = new Date(Date.now() + 3_600_000);
    await sessions.send('s', 'later', { at });
    expect(await boot().resume('s')).toMatchObject({ reason: 'waiting', resumeAt: at.getTime() });
    await boot().run('now', S);
    await boot().resume('s');
    expect(model.requests).toHaveLength(1);
  });

  test.for([
    ['run', (loop) => loop.run('Reminder', { ...S, unattended: true })],
    ['send', (loop) => loop.sessions.send('s', 'Reminder', { unattended: true })],
    ['send, with a time', (loop) => loop.sessions.send('s', 'Reminder', { at: 0 })],
  ])('that is unattended waits behind an approval, through %s', async ([, remind]) => {
    const refund = guarded();
    const { boot, firstPending, sessions } = app([{ call: 'refund' }, 'Refunded.', 'Reminded.'], { tools: { refund } });
    await boot().run('Refund me', S);
    await remind(boot());
    expect((await boot().resume('s')).reason).toBe('approval');
    expect((await boot().resume('s', { approvals: { [await firstPending()]: true } })).output).toBe('Refunded.');
    expect([refund.calls.length, userTexts(await sessions.read('s'))]).toEqual([1, ['Refund me', 'Reminder']]);
  });

  test('from a person denies what waits for approval, and waits out a rate limit', async () => {
    const asking = app([{ call: 'pay' }, echo], { tools: { pay: guarded() } });
    await asking.boot().run('Pay', S);
    await asking.sessions.send('s', 'No');
    expect(statuses(await asking.boot().resume('s'))).toEqual(['denied']);

    const limited = app([slowDown(3600), echo]);
    await limited.boot().run('a', S);
    await limited.sessions.send('s', 'b');
    expect(await limited.boot().resumeAll()).toEqual([]);
    expect(userTexts(await limited.boot().resume('s'))).toEqual(['a', 'b']);
  });

  test('with a known id and other words is refused', async () => {
    const { boot, sessions } = app(echo);
    await boot().run('a', { ...S, messageId: 'm' });
    await sessions.send('s', 'b', { messageId: 'queued' });
    for (const messageId of ['m', 'queued']) {
      await expect(boot().run('c', { ...S, messageId })).rejects.toThrow('another message with the id');
      await expect(sessions.send('s', 'c', { messageId })).rejects.toThrow('another message with the id');
    }
  });

  test('that failed before any reply is tried again on redelivery, and one that failed later is not', async () => {
    const work = spyTool();
    const { boot } = app([httpError(401), { call: 'work' }, httpError(401)], { tools: { work } });
    const deliver = () => boot().run('Go', { ...S, messageId: 'm' });
    expect([(await deliver()).iterations, (await deliver()).iterations, (await deliver()).iterations]).toEqual([
      0, 1, 1,
    ]);
    expect([work.calls.length, userTexts(await deliver())]).toEqual([1, ['Go']]);
  });

  test('whose write landed without an answer is not doubled when it is sent again', async () => {
    const store = new MemoryCheckpointStore();
    let lost = false;
    const flaky = interceptedStore(async (write) => {
      await write();
      if (lost) return;
      lost = true;
      throw new Error('connection lost');
    }, store);
    const sessions = openSessions(flaky);
    await expect(sessions.send('s', 'a', { messageId: 'm' })).rejects.toThrow('connection lost');
    await sessions.send('s', 'a', { messageId: 'm' });
    expect((await sessions.status('s')).queued).toHaveLength(1);
  });
});

describe('a stop', () => {
  test('of a paused run shows at once, and refuses a later approval', async () => {
    const pay = guarded();
    const { boot, sessions, status, firstPending } = app(once({ call: 'pay' }), { tools: { pay } });
    await boot().run('Pay', S);
    const callId = await firstPending();
    await sessions.stop('s');
    expect(await status()).toMatchObject({ state: 'ended', ending: { reason: 'user_interrupted' }, pending: [] });
    await expect(sessions.decide('s', callId, true)).rejects.toMatchObject(notPending);
    expect([(await boot().resume('s')).reason, pay.calls]).toEqual(['user_interrupted', []]);
  });

  test('means the next message if nothing runs, and never a later one', async () => {
    const { boot, sessions, model } = app(['Done.', 'Done again.']);
    await boot().run('a', S);
    expect(await sessions.stop('s')).toBe(false);
    await sessions.send('s', 'b');
    await sessions.stop('s');
    expect((await boot().resume('s')).reason).toBe('user_interrupted');
    expect([(await boot().run('c', S)).status, model.requests.length]).toEqual(['completed', 2]);
  });

  test('is not followed by a run for what the user said before it', async () => {
    const entered = deferred();
    const { boot, sessions, status } = app([() => entered.resolve() ?? never()]);
    const running = boot().run('Go', S);
    await entered;
    await sessions.send('s', 'Hurry');
    await sessions.stop('s');
    expect([userTexts(await running), (await status()).queued]).toEqual([['Go', 'Hurry'], []]);
  });
});

test('an unknown session has no status and takes no answer, and a bad argument is named', async () => {
  const { sessions, open } = app([]);
  expect(await sessions.status('s')).toBeUndefined();
  for (const post of [sessions.decide('s', 'c', true), sessions.resolve('s', 'c', { output: 1 }), sessions.stop('s')]) {
    await expect(post).rejects.toMatchObject({ code: 'unknown_session' });
  }
  await expect(sessions.decide('s', 'c', 'yes')).rejects.toThrow('decision: expected true, false');
  for (const resolution of ['done', {}, { error: new Error('no') }, { output: 1, error: 'no' }]) {
    await expect(sessions.resolve('s', 'c', resolution)).rejects.toThrow('sessions.resolve');
  }
  await expect(sessions.send('s', ' ')).rejects.toThrow('input');
  await expect(sessions.send('s', 'a', { at: 'tomorrow' })).rejects.toThrow('at: expected a Date');
  expect(() => openSessions('.loops')).toThrow('expected a CheckpointStore');
  expect(await open().load('s')).toEqual([]);
});

test('the journal records the agent when it changes, the time of each entry, and no key', async () => {
  const { boot, sessions } = app(() => 'Hi.', { name: 'desk', tools: { ask: tool({ description: 'Ask' }) } });
  const before = Date.now() - 5;
  for (const system of ['Be brief', 'Be brief', 'Use sk-abcdefghijklmnop1234']) await boot({ system }).run('Hi', S);
  await sleep(1);
  const { entries } = await sessions.read('s');
  expect(entries.filter(({ type }) => type === 'run').map(({ agent }) => agent)).toMatchObject([
    { name: 'desk', system: 'Be brief', tools: [{ name: 'ask', description: 'Ask' }] },
    undefined,
    { system: 'Use [redacted]' },
  ]);
  expect(entries.filter(({ at }) => !(at >= before && at <= Date.now()))).toEqual([]);
});
