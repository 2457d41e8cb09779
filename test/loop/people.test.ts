import { consoleReporter, MemoryCheckpointStore, maxIterations } from 'loopwright';
import { describe, expect, test } from 'vitest';
import {
  agent,
  dyingBefore,
  interceptedStore,
  never,
  quick,
  results,
  spyTool,
  statuses,
  userTexts,
} from './support.js';

describe('approval', () => {
  /** A session paused on payments `a` and `b`, and a function that resumes it as a new process would. */
  async function paused(toolOptions) {
    const store = new MemoryCheckpointStore();
    const tools = { pay: spyTool(() => 'paid', { needsApproval: ({ cents }) => cents > 10, ...toolOptions }) };
    const calls = [
      ['small', 1],
      ['a', 100],
      ['b', 200],
    ].map(([id, cents]) => ({ call: 'pay', id, input: { cents } }));
    const first = await agent([{ calls }], { tools, store }).loop.run('pay', { sessionId: 's' });
    const reboot = () => agent(['done'], { tools, store }).loop;
    return { first, store, reboot, paid: () => tools.pay.inputs.map(({ cents }) => cents) };
  }

  test('pauses with the calls that wait, after running those that need none', async () => {
    const { first, paid } = await paused();
    expect(first).toMatchObject({ status: 'paused', reason: 'approval' });
    expect(first.pending).toEqual([
      { callId: 'a', name: 'pay', input: { cents: 100 } },
      { callId: 'b', name: 'pay', input: { cents: 200 } },
    ]);
    expect([paid(), statuses(first)]).toEqual([[1], ['ok', 'skipped', 'skipped']]);
  });

  test('decides each call on its own, in any order, and runs it once', async () => {
    const { reboot, paid } = await paused();
    expect((await reboot().resume('s', { approvals: { b: true } })).pending).toMatchObject([{ callId: 'a' }]);
    expect(statuses(await reboot().resume('s', { approvals: { a: true, b: true } }))).toEqual(['ok', 'ok', 'ok']);
    expect(paid()).toEqual([1, 200, 100]);
  });

  test('keeps the order of exclusive calls', async () => {
    const { reboot, paid } = await paused({ exclusive: true });
    await reboot().resume('s', { approvals: { b: true } });
    expect(paid()).toEqual([1]);
    await reboot().resume('s', { approvals: { a: true } });
    expect(paid()).toEqual([1, 100, 200]);
  });

  test('shows the model the reason for a denial', async () => {
    const { reboot, paid } = await paused();
    const result = await reboot().resume('s', { approvals: { a: { deny: 'Too much.' }, b: false } });
    expect(results(result).slice(1)).toMatchObject([
      { status: 'denied', output: 'Denied by the user. Too much.' },
      { status: 'denied', output: 'Denied by the user.' },
    ]);
    expect(paid()).toEqual([1]);
  });

  test('ignores a stale decision', async () => {
    const { reboot, store, paid } = await paused();
    await reboot().resume('s', { approvals: { a: false } });
    const before = await store.load('s');
    for (const approvals of [{ a: true }, { small: false, other: true }, undefined]) {
      expect((await reboot().resume('s', { approvals })).pending).toMatchObject([{ callId: 'b' }]);
    }
    expect([await store.load('s'), paid()]).toEqual([before, [1]]);
  });

  test('runs a call once when two processes approve it at once', async () => {
    const { reboot, paid } = await paused();
    const both = await Promise.all(
      [reboot(), reboot()].map((loop) => loop.resume('s', { approvals: { a: true, b: true } })),
    );
    expect(both.map(({ reason }) => reason)).toEqual(['agent_declares_done', 'agent_declares_done']);
    expect(paid()).toEqual([1, 100, 200]);
  });

  test.for([
    ['a new message', (loop) => loop.run('never mind', { sessionId: 's' })],
    ['an aborted signal', (loop) => loop.resume('s', { signal: AbortSignal.abort() })],
    [
      'stop()',
      (loop) => {
        const run = loop.startResume('s');
        run.stop();
        return run.result;
      },
    ],
  ])('is denied by %s, for good', async ([, cancel]) => {
    const { reboot, paid } = await paused();
    expect(statuses(await cancel(reboot()))).toEqual(['ok', 'denied', 'denied']);
    await reboot().resume('s', { approvals: { a: true } });
    expect(paid()).toEqual([1]);
  });

  test('can be given to an unnamed run with no store', async () => {
    const { loop } = agent([{ call: 'pay', id: 'a' }, 'done'], {
      tools: { pay: spyTool(() => 1, { needsApproval: true }) },
    });
    const { sessionId } = await loop.run('go');
    expect(statuses(await loop.resume(sessionId, { approvals: { a: true } }))).toEqual(['ok']);
  });

  test('fails closed when its check throws', async () => {
    const pay = spyTool(() => 1, { needsApproval: () => Promise.reject(new Error('no policy')) });
    expect(statuses(await agent([{ call: 'pay' }, 'done'], { tools: { pay } }).loop.run('go'))).toEqual(['error']);
    expect(pay.calls).toEqual([]);
  });
});

describe('steering', () => {
  const roles = ({ messages }) => messages.map(({ role }) => role[0]).join('');

  test.for(['start', 'delta', 'think', 'act', 'observe'])(
    'at %s joins the history once, never inside a batch',
    async (moment) => {
      const { loop } = agent([{ stream: ['hm'], calls: [{ call: 'work' }, { call: 'work' }] }, 'done'], {
        tools: { work: spyTool() },
      });
      const run = loop.start('go', { sessionId: 's' });
      const stored = new Promise((resolve) => {
        const off = run.on(moment, () => off() ?? resolve(run.steer('and this')));
      });
      const result = await run.result;
      expect(await stored).toBe(true);
      expect(roles(result)).toBe(moment === 'start' ? 'uuatta' : 'uattua');
      expect((await loop.sessions.read('s')).messages).toEqual(result.messages);
    },
  );

  test('during the final reply gets an answer of its own, and after it is refused', async () => {
    const { loop } = agent([async () => (await run.steer('one more thing')) && 'first', 'second']);
    const run = loop.start('go');
    const late = new Promise((resolve) => run.on('end', () => resolve(run.steer('too late'))));
    const result = await run.result;
    expect([result.output, userTexts(result), await late]).toEqual(['second', ['go', 'one more thing'], false]);
  });

  test('survives a crash, a pause and a limit', async () => {
    const steerThenCall = (run) => async () => (await run().steer('note this')) && { call: 'work' };
    const store = new MemoryCheckpointStore();
    const tools = { work: spyTool(() => 1, { needsApproval: true }) };
    const crashing = agent([steerThenCall(() => crashing)], {
      store: dyingBefore((e) => e.type === 'reply', store),
    }).loop.start('go', { sessionId: 's' });
    await crashing.result;

    const { loop } = agent([steerThenCall(() => pausing)], { tools, store, stopWhen: [maxIterations(1)] });
    const pausing = loop.startResume('s');
    const { pending } = await pausing.result;
    const result = await loop.resume('s', { approvals: { [pending[0].callId]: true } });
    expect([result.reason, roles(result), userTexts(result)]).toEqual([
      'max_iterations',
      'uuatu',
      ['go', 'note this', 'note this'],
    ]);
  });

  test('that is delivered again, as steering or as a run, adds nothing', async () => {
    const { loop } = agent(['first', 'second']);
    const run = loop.start('go', { sessionId: 's', messageId: '6' });
    const steers = ['7', '7', '6'].map((messageId) => run.steer('mail them', { messageId }));
    expect(await Promise.all(steers)).toEqual([true, true, true]);
    const result = await run.result;
    expect(userTexts(result)).toEqual(['go', 'mail them']);
    expect(await loop.run('mail them', { sessionId: 's', messageId: '7' })).toEqual(result);
    await loop.run('next', { sessionId: 's' });
    expect(await loop.run('mail them', { sessionId: 's', messageId: '7' })).toEqual(result);
  });

  test('says so when the store did not take it', async () => {
    const store = interceptedStore((write, entries) =>
      entries.some(({ type }) => type === 'steer') ? Promise.reject(new Error('full')) : write(),
    );
    const run = agent([{ stall: true }], { store }).loop.start('go');
    expect(await run.steer('lost?')).toBe(false);
    expect((await run.result).reason).toBe('store_error');
  });
});

test.for([
  ['once under a policy for all tools', {}, 1],
  ['again under its own policy', { retry: quick() }, 3],
  ['again if it is idempotent', { idempotent: true }, 3],
])('an approved call that throws runs %s', async ([, options, runs]) => {
  const pay = spyTool(() => JSON.parse('<paid>'), { needsApproval: true, ...options });
  const { loop } = agent([{ call: 'pay', id: 'c' }, 'Done'], { tools: { pay }, retry: { tools: quick() } });
  const lines = [];
  loop.on('end', consoleReporter({ write: (line) => lines.push(line) }));
  await loop.run('Pay', { sessionId: 's' });
  expect(lines[0]).toContain('approval: pay (c)');
  expect(statuses(await loop.resume('s', { approvals: { c: true } }))).toEqual(['error']);
  expect(pay.inputs).toHaveLength(runs);
});

test.for([
  ['time limit', { attemptTimeoutMs: 10 }, never],
  ['classifier', { classify: () => ({ outcomeUnknown: true }) }, () => JSON.parse('<paid>')],
])('an approved call keeps the %s of the policy for all tools', async ([, policy, execute]) => {
  const pay = spyTool(execute, { needsApproval: true });
  const { loop } = agent([{ call: 'pay', id: 'c' }, { call: 'pay' }, 'Done'], {
    tools: { pay },
    retry: { tools: quick(policy) },
  });
  await loop.run('Pay', { sessionId: 's' });
  expect(statuses(await loop.resume('s', { approvals: { c: true } }))).toEqual(['unknown', 'denied']);
  expect(pay.inputs).toHaveLength(1);
});
