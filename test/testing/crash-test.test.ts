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

  test('an idempotent tool that always fails, and so is unknown after a crash', async () => {
    const failing = tool({ idempotent: true, execute: () => Promise.reject(new Error('No such address')) });
    // Each of its three attempts has a write of its own.
    expect(await outcome(() => ({ agent: () => ({ tools: { send: failing } }) }))).toEqual({ crashes: 12, unknown: 6 });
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

describe('subagents', () => {
  const delegate = (task) => ({ call: 'mailer', input: { task } });
  const withMailer = (sendTool, script = [send, 'Sent'], outer = [delegate('Mail ops'), 'Done']) => ({
    script: outer,
    agent() {
      const inner = new ExecutionLoop({ model: scriptedModel(script), tools: { send: sendTool } });
      return { tools: { mailer: inner.asTool() } };
    },
  });

  test("a child's writes are killed too, and its keys and ids may be in the world", async () => {
    const report = await outcome(() => {
      const sent = new Set();
      const execute = (_, { idempotencyKey, callId }) => void sent.add(`${idempotencyKey} ${callId}`);
      const twice = [delegate('Mail ops'), delegate('Mail ops'), 'Done'];
      return {
        ...withMailer(tool({ idempotent: true, execute }), [send, 'Sent', send, 'Sent again'], twice),
        world: () => sent,
        check: () => expect(sent.size).toBe(2),
      };
    });
    // The parent makes six writes, and each child four.
    expect(report).toEqual({ crashes: 28, unknown: 0 });
  });

  test("a child's call is left unknown, and its approval is passed up", async () => {
    const doubted = new Set();
    const report = await outcome((effects) => ({
      ...withMailer(tool({ needsApproval: true, execute: ({ to }) => void effects.push(to) })),
      check: ({ unknown }) => unknown.map(({ name }) => doubted.add(name)),
    }));
    expect(report).toMatchObject({ unknown: 2 });
    expect([...doubted]).toEqual(['send']);
  });

  test('children side by side, one of them waiting for its model at the crash, with a child of their own', async () => {
    const report = await outcome(() => {
      const sent = new Map();
      const leaf = tool({
        idempotent: true,
        execute: ({ task }, { idempotencyKey }) => void sent.set(idempotencyKey, task),
      });
      const passOn = (tool) => {
        const model = scriptedModel(({ messages }) => {
          const task = messages[0].content[0].text;
          return messages.length > 1 ? 'Done' : { call: 'next', input: { task }, delayMs: task.length };
        });
        return new ExecutionLoop({ model, tools: { next: tool } }).asTool();
      };
      return {
        script: [{ calls: [delegate('A'), delegate('A longer one')] }, 'Done'],
        agent: () => ({ tools: { mailer: passOn(passOn(leaf)) } }),
        world: () => sent,
      };
    });
    expect(report).toMatchObject({ unknown: 0 });
    expect(report.crashes).toBeGreaterThan(40);
  });

  test.each([
    ['an effect that it repeats', (effects) => void effects.push('mail')],
    ['a key that changes', (effects, { idempotencyKey, attempt }) => void effects.push(`${idempotencyKey}/${attempt}`)],
  ])('it catches %s', async (_, act) => {
    const error = await outcome((effects) =>
      withMailer(tool({ idempotent: true, execute: (_, call) => act(effects, call) })),
    );
    expect(kinds(error)).toEqual(['world_changed']);
    expect(error.problems.at(-1)).toMatchObject({
      when: 'before',
      writing: 'result of send, in mailer',
      message: expect.stringContaining('again: send'),
    });
  });

  test('it catches a child that repeats an unknown call in other words', async () => {
    const script = doubting(() => ({ call: 'send', input: { to: 'Ops' } }));
    const error = await outcome((effects) => withMailer(tool({ execute: ({ to }) => void effects.push(to) }), script));
    expect(kinds(error)).toEqual(['ran_twice']);
  });
});

describe('calls that wait', () => {
  const DAY = 86_400_000;
  const outputs = ({ results }) => results[0].messages.flatMap(({ role, output }) => (role === 'tool' ? [output] : []));
  const asking = (tools, rest) => ({
    script: [{ calls: Object.keys(tools).map((call) => ({ call, input: { to: 'ops' } })) }, 'Done'],
    agent: () => ({ tools }),
    ...rest,
  });

  test('an edit and a result are each given once, and arrive whichever write is killed', async () => {
    const report = await outcome((effects) => {
      const execute = ({ to }) => {
        effects.splice(0, 1, to);
        return to;
      };
      const approve = vi.fn(() => ({ input: { to: 'boss' } }));
      const resolve = vi.fn(({ name }) => ({ output: `${name}: yes` }));
      const check = (trial) => {
        expect(outputs(trial)).toEqual(['boss', 'ask: yes']);
        expect([approve.mock.calls.length, resolve.mock.calls.length]).toEqual([1, 1]);
      };
      const tools = { send: tool({ needsApproval: true, idempotent: true, execute }), ask: tool({}) };
      return asking(tools, { approve, resolve, check });
    });
    expect(report).toMatchObject({ unknown: 0 });
    expect(report.crashes).toBeGreaterThanOrEqual(16);
  });

  test('a sleep and an approval that nobody gives expire in turn, with no timer advanced', async () => {
    const execute = (_, call) => call.wait({ expiresAt: Date.now() + DAY, onExpiry: { output: 'Awake' } });
    const tools = {
      sleep: tool({ idempotent: true, execute }),
      send: tool({ needsApproval: true, expiresAfterMs: 2 * DAY, execute: () => 'Sent' }),
    };
    const report = await crashTest(() => ({
      agent: () => ({ model: scriptedModel(asking(tools).script), tools }),
      messages: ['Go'],
      world: () => null,
      approve: () => undefined,
      check: (trial) => expect(outputs(trial)).toEqual(['Awake', expect.stringContaining('nobody approved')]),
    }));
    expect(report).toMatchObject({ unknown: 0 });
  });

  test('it catches a job that is started again', async () => {
    const error = await outcome((effects) => {
      const job = tool({ idempotent: true, execute: (_, call) => effects.push('job') && call.wait() });
      return asking({ job }, { resolve: () => ({ output: 'Built' }) });
    });
    expect(error.problems).toMatchObject([{ kind: 'world_changed', writing: expect.stringContaining('wait of job') }]);
  });

  test('a wait that nothing would end is refused', async () => {
    expect((await outcome(() => asking({ ask: tool({}) }))).message).toContain('resolve: it is needed, since ask');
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
