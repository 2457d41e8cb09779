import { MemoryCheckpointStore } from 'loopwright';
import { acpAgent } from 'loopwright/acp';
import { expect, test } from 'vitest';
import { isAlive } from '../support/processes.js';
import { callsOf, setUp } from './set-up.js';

test('records what the agent says and does, in order, and leaves no process', async () => {
  const { run, heard } = setUp(async (turn) => {
    await turn.report({ sessionUpdate: 'agent_thought_chunk', content: { type: 'text', text: 'Hmm' } });
    await turn.say('Looking');
    await turn.run('read', 'a', 'token=Made0Up1Value2Abcdefgh', { id: 'same' });
    await (await turn.begin('execute', 'b', { id: 'same' })).end('{"status":500}', 'failed');
    await turn.startDaemon();
    await turn.say('All ');
    await turn.say('done');
    await turn.cost(0.25);
  });
  const result = await run();
  expect(result).toMatchObject({
    status: 'completed',
    output: 'All done',
    usage: { costUsd: 0.25, unpricedReplies: 0 },
  });
  expect(callsOf(result)).toEqual(['read a: ok', 'execute b: error']);
  expect(result.messages[1].content.map(({ text }) => text)).toEqual(['Hmm', 'Looking', undefined]);
  expect(result.messages[2].output).toBe('token=[redacted]');
  expect(heard('prompt')).toEqual(['Work']);
  expect([...heard('start'), ...heard('daemon')].map(isAlive)).toEqual([false, false]);
});

test('grants reading and the allowed kinds once each, and only after the call is stored', async () => {
  const store = new MemoryCheckpointStore();
  const append = store.append.bind(store);
  const answersAtIntent = [];
  store.append = async (id, length, entries) => {
    await new Promise((resolve) => setTimeout(resolve, 20));
    if (entries.some(({ type }) => type === 'intent')) answersAtIntent.push(heard('answer').length);
    return append(id, length, entries);
  };
  const { run, heard } = setUp(
    async (turn) => {
      for (const kind of ['read', 'search', 'edit', 'delete']) await turn.askAndRun(kind, kind);
    },
    { allow: ['edit'], store },
  );
  expect(await run()).toMatchObject({ reason: 'approval', pending: [{ name: 'delete' }] });
  expect(heard('answer')).toEqual(['read: allow_once', 'search: allow_once', 'edit: allow_once']);
  expect(answersAtIntent).toEqual([0, 1, 2]);
});

test('each of several requests gets its own decision, and the agent hears the reason for a refusal', async () => {
  const { run, loop, heard } = setUp(async (turn) => {
    if (turn.nth === 1) await Promise.all(['a', 'b', 'c'].map((name) => turn.askAndRun('execute', name)));
  });
  const decisions = { a: true, b: { deny: 'Not on Fridays' }, c: { input: { title: 'safer', asks: true } } };
  let result = await run();
  while (result.reason === 'approval') {
    for (const { callId, input } of result.pending) await loop.sessions.decide('s', callId, decisions[input.title]);
    result = await loop.resume('s');
  }
  expect(result.status).toBe('completed');
  expect(heard('answer').sort()).toEqual(['a: allow_once', 'b: reject_once', 'c: reject_once']);
  expect(heard('prompt').slice(1).join()).toMatch(/Not on Fridays.*safer/s);
  expect(heard('start')).toHaveLength(1);
});

test('gives no permission that would hold for later calls', async () => {
  const { run, heard } = setUp(async (turn) => void (await (await turn.begin('read', 'a')).ask(['allow_always'])));
  expect(callsOf(await run())).toEqual(['read a: skipped']);
  expect(heard('answer')).toEqual(['a: cancelled']);
});

test('a call that asks after it was recorded as running still waits for a person', async () => {
  const { run, loop, heard, signal } = setUp(async (turn) => {
    const call = await turn.begin('execute', 'late', { status: 'in_progress' });
    await turn.until('recorded');
    await call.ask();
    await call.end();
  });
  loop.once('act', () => signal('recorded'));
  const { reason, pending } = await run();
  expect([reason, heard('answer')]).toEqual(['approval', []]);
  expect((await loop.resume('s', { approvals: { [pending[0].callId]: true } })).status).toBe('completed');
  expect(heard('answer')).toEqual(['late: allow_once']);
});

test('a call that runs on does not hold up the calls within it, and gets its outcome later', async () => {
  const { run, loop, heard, signal } = setUp(async (turn) => {
    const subagent = await turn.begin('think', 'subagent', { status: 'in_progress' });
    await turn.until('recorded');
    await turn.askAndRun('read', 'inner');
    await subagent.end('Its report');
    await turn.run('read', 'after');
    await turn.say('Done');
  });
  loop.once('act', () => signal('recorded'));
  const result = await run();
  expect(result.status).toBe('completed');
  expect(callsOf(result)).toEqual(['think subagent: unknown', 'read inner: ok', 'read after: ok']);
  const { entries } = await loop.sessions.read('s');
  expect(entries.find(({ type }) => type === 'outcome').outcome.output).toBe('Its report');
  expect((await loop.sessions.status('s')).unknown).toEqual([]);
  expect(heard('prompt')).toEqual(['Work']);
});

test('an approval that comes after a restart permits an equal request once, and no other', async () => {
  const { run, agent, open, heard } = setUp(
    async (turn) => {
      const commands = turn.nth === 1 ? ['deploy'] : ['other', 'deploy', 'deploy'];
      for (const command of commands) await turn.askAndRun('execute', command, { id: 'call_0' });
    },
    { store: new MemoryCheckpointStore() },
  );
  let result = await run();
  await agent.close();
  const { loop } = open();
  const approve = () => loop.resume('s', { approvals: { [result.pending[0].callId]: true } });

  result = await approve();
  expect(result.pending.map(({ input }) => input.title)).toEqual(['other']);
  expect(heard('answer')).toEqual(['deploy: cancelled']);
  expect(heard('prompt')[1]).toMatch(/^Work.*deploy.*Not run: the turn that asked has ended/s);

  result = await approve();
  expect(result.pending.map(({ input }) => input.title)).toEqual(['deploy']);
  expect(heard('answer').slice(1)).toEqual(['other: allow_once', 'deploy: allow_once']);
});

test('a blind repeat of an unknown call is refused if it asks, and recorded as it happened if it does not', async () => {
  const { run, loop, heard } = setUp(
    async (turn) => {
      if (turn.nth === 1) {
        await (await turn.begin('execute', 'commit')).ask();
        await turn.begin('execute', 'push', { status: 'in_progress' });
      } else if (turn.nth === 2) {
        await turn.askAndRun('execute', 'commit');
        await turn.cancelled;
      } else await turn.run('execute', 'push');
    },
    { allow: ['execute'] },
  );
  expect(callsOf(await run())).toEqual(['execute commit: unknown', 'execute push: unknown']);
  const again = await loop.run('Again', { sessionId: 's', unattended: true, messages: [] });
  expect(callsOf(again)).toEqual(['execute commit: denied', 'execute push: ok']);
  expect(heard('answer')).toEqual(['commit: allow_once', 'commit: reject_once']);
  expect(heard('prompt')[1]).toContain('commit');
});

test.for(['announces the repeat long before it asks', 'only begins to read'])(
  'an agent that %s has not checked an unknown call',
  async (how) => {
    const { run, loop, heard, signal } = setUp(
      async (turn) => {
        if (turn.nth === 1) return void (await (await turn.begin('execute', 'commit')).ask());
        if (turn.text.includes('refused')) return;
        if (turn.nth === 2 && turn.text.includes('only begins')) {
          await turn.begin('read', 'log', { status: 'in_progress' });
          return void (await turn.until('acted'));
        }
        const call = await turn.begin('execute', 'commit', { status: 'in_progress' });
        await turn.until('acted');
        await call.ask();
        await turn.cancelled;
      },
      { allow: ['execute'] },
    );
    expect(callsOf(await run())).toEqual(['execute commit: unknown']);
    loop.once('act', () => signal('acted'));
    const round = (text) => loop.run(text, { sessionId: 's', unattended: true });
    const first = await round(how);
    const last = how.startsWith('only') ? await round('Again') : first;
    expect(callsOf(last).slice(1, 2)).toEqual([how.startsWith('only') ? 'read log: skipped' : 'execute commit: ok']);
    expect(callsOf(last).at(-1)).toBe('execute commit: denied');
    expect(heard('answer')).toEqual(['commit: allow_once', 'commit: reject_once']);
  },
);

test('a call that is announced long before it asks is no failure', async () => {
  const { run, loop, signal } = setUp(
    async (turn) => {
      const call = await turn.begin('execute', 'build', { status: 'in_progress' });
      await turn.until('acted');
      await call.ask();
      await call.end();
      await turn.say('Built');
    },
    { allow: ['execute'] },
  );
  loop.once('act', () => signal('acted'));
  expect(callsOf(await run())).toEqual(['execute build: ok', 'execute build: ok']);
});

test.for([
  ['stuck', ''],
  ['error_threshold', 'changing'],
])('calls that are announced long before they ask still end as %s', async ([reason, errors]) => {
  const { loop, signal } = setUp(
    async (turn) => {
      for (let step = 1; step <= 30 && !turn.isCancelled; step++) {
        const call = await turn.begin('execute', `try ${step}`, { status: 'in_progress' });
        await turn.until(`try ${step}`);
        await call.ask();
        await call.end(turn.text.includes('changing') ? `No file ${step}` : 'No file', 'failed');
      }
    },
    { allow: ['execute'] },
  );
  loop.on('act', ({ input }) => signal(input.title));
  expect((await loop.run(`Work ${errors}`, { sessionId: 's' })).reason).toBe(reason);
});

test("a person's message reaches the agent between two calls, in the same process", async () => {
  const { run, loop, heard, signal } = setUp(async (turn) => {
    if (turn.nth > 1) return turn.say('Heard');
    const call = await turn.begin('execute', 'slow', { status: 'in_progress' });
    await turn.until('sent');
    turn.log('cut', turn.isCancelled);
    await call.end();
    await turn.cancelled;
  });
  loop.once('act', () => loop.sessions.send('s', 'Use tabs').then(() => signal('sent')));
  expect(await run()).toMatchObject({ status: 'completed', output: 'Heard' });
  expect([heard('prompt'), heard('cut'), heard('start').length]).toEqual([['Work', 'Use tabs'], [false], 1]);
});

test("a person's message during an approval ends that agent before the next starts", async () => {
  const { run, heard } = setUp(async (turn) => {
    if (turn.nth === 1) await turn.askAndRun('delete', 'all');
    else await turn.say('Fine');
  });
  await run();
  expect(await run('Do not')).toMatchObject({ status: 'completed', output: 'Fine' });
  expect(heard('answer')).toEqual(['all: cancelled']);
  expect(heard('prompt')[1]).toMatch(/^Work.*Do not$/s);
  expect(heard('start').map(isAlive)).toEqual([false, false]);
});

test.for([
  [{}, 'command'],
  [{ command: 'a', allow: ['write'] }, 'allow'],
  [{ command: 'a', maxSteps: 0 }, 'maxSteps'],
  [{ command: 'a', store: 'x' }, 'store'],
])('refuses the options %j', ([options, name]) => {
  expect(() => acpAgent(options)).toThrow(name);
});
