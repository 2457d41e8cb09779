import {
  ExecutionLoop,
  maxIterations,
  maxTokens,
  RetryPolicy,
  stopCondition,
  summaryCompaction,
  tool,
} from 'loopwright';
import { CrashTestError, crashTest, scriptedModel } from 'loopwright/testing';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const send = { call: 'send', input: { to: 'ops' } };

/** `build` gets the trial's list of effects, and gives the scenario; its `agent` gets a model from `script`. */
async function outcome(build) {
  const pending = crashTest(() => {
    const effects = [];
    const { script = [send, 'Sent'], agent = () => ({}), ...rest } = build(effects);
    const tools = { send: tool({ execute: ({ to }) => void effects.push(to) }) };
    const model = () => scriptedModel(script);
    return { agent: () => ({ model: model(), tools, ...agent() }), messages: ['Go'], world: () => effects, ...rest };
  }).catch((error) => error);
  let timers = -1;
  pending.then(() => (timers = vi.getTimerCount()));
  while (timers < 0) await vi.advanceTimersByTimeAsync(100);
  expect(timers).toBe(0);
  return pending;
}

const kinds = ({ problems }) => [...new Set(problems.map(({ kind }) => kind))];

/** An agent that sends, and follows `afterUnknown` when it cannot tell whether that worked. */
const doubting =
  (afterUnknown) =>
  ({ messages }) => {
    const last = messages.at(-1);
    if (last.role === 'user') return send;
    return last.name === 'send' && last.status === 'ok' ? 'Sent' : afterUnknown(last);
  };
const withOutbox = (effects) => () => ({
  tools: {
    send: tool({ execute: ({ to }) => void effects.push(to) }),
    outbox: tool({ execute: () => effects.length }),
  },
});

describe('it passes', () => {
  test('a plain agent, crashing it around each of its four writes', async () => {
    expect(await outcome(() => ({}))).toEqual({ crashes: 8, unknown: 2 });
  });

  test('without any timer being advanced', async () => {
    const scenario = () => ({ agent: () => ({ model: scriptedModel(['Hi']) }), messages: ['Hi'], world: () => null });
    expect(await crashTest(scenario)).toEqual({ crashes: 4, unknown: 0 });
  });

  test('a tool that honours its key, though it answers "already done"', async () => {
    const report = await outcome(() => {
      const sent = new Map();
      const execute = ({ to }, { idempotencyKey: key }) => (sent.has(key) ? 'already done' : sent.set(key, to).size);
      return { agent: () => ({ tools: { send: tool({ idempotent: true, execute }) } }), world: () => sent };
    });
    expect(report).toEqual({ crashes: 8, unknown: 0 });
  });

  test('an agent that checks before it repeats, with an assertion for every trial', async () => {
    const report = await outcome((effects) => ({
      script: doubting((last) => (last.status === 'unknown' ? { call: 'outbox' } : last.output ? 'Sent' : send)),
      agent: withOutbox(effects),
      check: () => expect(effects).toEqual(['ops']),
    }));
    expect(report).toEqual({ crashes: 8, unknown: 2 });
  });

  test('an agent whose one tool both acts and checks', async () => {
    const shell = (command) => ({ call: 'shell', input: { command } });
    const report = await outcome((effects) => ({
      script: ({ messages }) => {
        const { output, status } = messages.at(-1);
        if (status === 'unknown') return shell('ls');
        return output === 'made' ? 'Done' : shell('make');
      },
      agent() {
        const execute = ({ command }) => {
          if (command === 'make') effects.push('file');
          return effects.length > 0 ? 'made' : 'missing';
        };
        return { tools: { shell: tool({ execute }) } };
      },
    }));
    expect(report).toEqual({ crashes: 8, unknown: 2 });
  });

  test('equal calls that the agent means to make', async () => {
    expect(await outcome(() => ({ script: [send, send, 'Sent twice'] }))).toMatchObject({ unknown: 4 });
  });

  test('slow tools side by side, which ignore their signal', async () => {
    const report = await outcome((effects) => {
      let running = 0;
      const execute = async ({ to }) => {
        running++;
        await wait(to * 700);
        running--;
        effects.push(to);
      };
      return {
        script: [{ calls: [3, 1, 2].map((to) => ({ call: 'send', input: { to } })) }, 'Sent'],
        agent() {
          expect(running).toBe(0);
          return { tools: { send: tool({ execute }) } };
        },
      };
    });
    expect(report.unknown).toBeGreaterThan(3);
  });

  test('several runs with approvals, model errors, a summary and a wrap-up', async () => {
    const to = (name) => ({ call: 'send', input: { to: name } });
    const report = await outcome((effects) => ({
      script: [new Error('busy'), to('a'), to('boss'), 'Sent', to('b'), to('c'), to('d'), 'Out of steps'],
      messages: ['First', 'Second'],
      agent: () => ({
        tools: { send: tool({ needsApproval: true, execute: ({ to }) => void effects.push(to) }) },
        stopWhen: [maxIterations(3)],
        wrapUp: true,
        retry: { model: new RetryPolicy({ minDelayMs: 1 }) },
        compaction: summaryCompaction({ keepIterations: 1, afterIterations: 3, model: scriptedModel(['One', 'Two']) }),
      }),
      approve: ({ input }) => input.to !== 'boss',
      check: ({ results }) => expect(results.map(({ output }) => output)).toEqual(['Sent', 'Out of steps']),
    }));
    expect(report).toMatchObject({ unknown: 8 });
  });

  test('a clock that is listed as volatile', async () => {
    const agent = () => ({ tools: { send: tool({ execute: () => Math.random() }) } });
    expect((await outcome(() => ({ agent }))).message).toMatch(/two runs without a crash differ: call 1, to send/);
    expect(await outcome(() => ({ agent, volatile: ['send'] }))).toMatchObject({ crashes: 8 });
  });

  test('a listener that would react to the crash itself', async () => {
    const listen = (effects) => (loop) => loop.on('end', ({ result }) => result.error && effects.push('alarm'));
    expect(await outcome((effects) => ({ listen: listen(effects) }))).toMatchObject({ crashes: 8 });
  });
});

describe('it catches', () => {
  test('a tool wrongly marked idempotent', async () => {
    const error = await outcome((effects) => ({
      agent: () => ({ tools: { send: tool({ idempotent: true, execute: ({ to }) => void effects.push(to) }) } }),
    }));
    expect(error).toBeInstanceOf(CrashTestError);
    expect(error.message.split('\n')).toEqual([
      'The agent did not survive 1 of 8 crashes',
      '- Crash before write 3 (result of send): the world changed: at [1], expected nothing, got "ops". ' +
        'Marked `idempotent`, and so run again: send',
    ]);
  });

  test('the same beside a slower call, which the crash leaves unknown', async () => {
    const beside = (honest) => (effects) => {
      const send = ({ to }) => void (honest && effects.includes(to) ? 0 : effects.push(to));
      const tools = {
        send: tool({ idempotent: true, execute: send }),
        log: tool({ execute: () => wait(50).then(() => void effects.push('log')) }),
      };
      return {
        script: [{ calls: [{ call: 'send', input: { to: 'ops' } }, { call: 'log' }] }, 'Sent'],
        agent: () => ({ tools }),
      };
    };
    expect((await outcome(beside(false))).message).toContain('and so run again: send');
    expect(await outcome(beside(true))).toMatchObject({ crashes: 10 });
  });

  test('an idempotent tool that fails the second time', async () => {
    const error = await outcome((effects) => {
      const execute = () => (effects.length ? Promise.reject(new Error('exists')) : effects.push('row'));
      return { agent: () => ({ tools: { send: tool({ idempotent: true, execute }) } }) };
    });
    expect(error.message).toContain('at status, expected "ok", got "unknown"');
  });

  test.each([
    ['verify', (note) => ({ agent: () => ({ verify: note }) })],
    ['needsApproval', (note) => ({ agent: () => ({ tools: { send: tool({ needsApproval: note, execute() {} }) } }) })],
    ['a listener, where it is repeated', (note) => ({ listen: (loop) => loop.on('think', note) })],
    ['a listener, where it is lost', (note) => ({ listen: (loop) => loop.on('end', note) })],
  ])('an effect in %s', async (_, hook) => {
    const error = await outcome((effects) => hook(() => void effects.push('mail')));
    expect(kinds(error)).toEqual(['world_changed']);
    expect(error.message).toContain('a hook or a listener');
  });

  test('state kept in the context', async () => {
    const error = await outcome(() => ({
      script: [{ call: 'add' }, { call: 'total' }, 'Done'],
      context: () => ({ cart: [] }),
      agent: () => ({
        tools: {
          add: tool({ execute: (_, { context }) => void context.cart.push('tea') }),
          total: tool({ execute: (_, { context }) => context.cart.length }),
        },
      }),
    }));
    expect(error.message).toContain('call 2, to total, changed: at output, expected 1, got 0');
  });

  test('state kept in a condition', async () => {
    const agent = () => {
      const seen = new Set();
      return { stopWhen: [stopCondition('two', ({ last }) => last && seen.add(last.calls[0]?.callId).size >= 2)] };
    };
    const script = [...['a', 'b', 'c'].map((to) => ({ call: 'send', input: { to } })), 'Done'];
    expect(kinds(await outcome(() => ({ agent, script })))).toContain('result_changed');
  });

  test('an agent that repeats straight after unknown', async () => {
    const script = doubting((last) => (last.status === 'unknown' ? send : 'Gave up'));
    expect(kinds(await outcome(() => ({ script })))).toEqual(['blind_repeat']);
  });

  test.each([
    ['after a check that it ignores', (last) => (last.status === 'unknown' ? { call: 'outbox' } : send)],
    ['in other words', () => ({ call: 'send', input: { to: 'Ops' } })],
  ])('an agent that repeats %s', async (_, next) => {
    const error = await outcome((effects) => ({ script: doubting(next), agent: withOutbox(effects) }));
    expect(error.problems).toMatchObject([{ kind: 'ran_twice', when: 'before', write: 3, writing: 'result of send' }]);
  });

  test('what your own check refuses', async () => {
    const error = await outcome((effects) => ({ check: () => expect(effects).toEqual(['ops']) }));
    expect(error.problems).toMatchObject([{ kind: 'check_failed', when: 'after', write: 2 }]);
  });
});

test('a scenario that cannot be judged is refused', async () => {
  const model = scriptedModel([send, 'Sent']);
  expect((await outcome(() => ({ agent: () => ({ model }) }))).message).toContain('inside setUp');
  expect((await outcome(() => ({ script: [send] }))).message).toMatch(/even without a crash.*unexpected/);
  const budgeted = await outcome(() => ({ agent: () => ({ stopWhen: [maxTokens(100_000)] }) }));
  expect(budgeted.message).toMatch(/no tool runs, since the run stops as max_tokens: .*no token usage/);
  const asLoop = { agent: () => new ExecutionLoop({ model }), messages: ['Go'], world: () => null };
  await expect(crashTest(() => asLoop)).rejects.toThrow("a loop's options, not a loop");
  expect((await outcome(() => ({ world: undefined }))).message).toContain('world');
  expect((await outcome(() => ({ input: 'Go' }))).message).toContain('input');
});
