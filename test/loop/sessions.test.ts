import { MemoryCheckpointStore, maxIterations } from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import { agent, deferred, dyingBefore, endless, spyTool, statuses, userTexts } from './support.js';

async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items.sort();
}

const echo = ({ messages }) => `re: ${messages.at(-1).content[0].text}`;

test('runs on one session take turns, and each continues the history', async () => {
  const { loop } = agent(echo);
  const [, , last] = await Promise.all(['a', 'b', 'c'].map((text) => loop.run(text, { sessionId: 's' })));
  expect(last.messages.map(({ content }) => content[0].text)).toEqual(['a', 're: a', 'b', 're: b', 'c', 're: c']);
  expect(last.iterations).toBe(1);
});

test('a run that is aborted in line ends at once, and lets nobody pass', async () => {
  const gate = deferred();
  const { loop } = agent([() => gate, echo]);
  const abort = new AbortController();
  const first = loop.run('a', { sessionId: 's' });
  const second = loop.run('b', { sessionId: 's', signal: abort.signal });
  const third = loop.run('c', { sessionId: 's' });
  abort.abort();
  expect((await second).reason).toBe('user_interrupted');
  gate.resolve('re: a');
  expect((await first).status).toBe('completed');
  expect(userTexts(await third)).toEqual(['a', 'c']);
});

test('with no store, named sessions are kept and unnamed ones are not', async () => {
  const { loop } = agent(echo);
  await loop.run('a', { sessionId: 'named' });
  const { sessionId } = await loop.run('b');
  expect(await all(loop.sessions.list())).toEqual(['named']);
  await expect(loop.resume(sessionId)).rejects.toMatchObject({ code: 'unknown_session' });
});

test('a loop sees what another wrote to a session, or that it was begun again', async () => {
  const store = new MemoryCheckpointStore();
  const [one, two] = [agent(echo, { store }).loop, agent(echo, { store }).loop];
  await one.run('a', { sessionId: 's' });
  await two.run('b', { sessionId: 's' });
  expect(userTexts(await one.run('c', { sessionId: 's' }))).toEqual(['a', 'b', 'c']);
  await two.sessions.delete('s');
  for (const text of 'wxyz') await two.run(text, { sessionId: 's' });
  expect(userTexts(await one.run('!', { sessionId: 's' }))).toEqual([...'wxyz!']);
});

test.for(['__proto__', '$loopwright/trigger/x', '$loopwright/session/x', ' ', '\0\ud800'])(
  '%j is a session id like any other',
  async (sessionId) => {
    const store = new MemoryCheckpointStore();
    await store.append('$loopwright/trigger/x', 0, [{ v: 1, epoch: 'e', type: 'not a session' }]);
    const { loop } = agent(echo, { store });
    expect((await loop.run('a', { sessionId })).status).toBe('completed');
    expect(await all(loop.sessions.list())).toEqual([sessionId]);
  },
);

describe('a known messageId', () => {
  test('gives the same result, at once or after later runs', async () => {
    const { loop, model, events } = agent(echo);
    const send = (text) => loop.run(text, { sessionId: 's', messageId: text });
    const [first, joined] = await Promise.all([send('a'), send('a')]);
    await send('b');
    expect(joined).toEqual(first);
    expect(await send('a')).toEqual(first);
    expect(model.requests).toHaveLength(2);
    expect(events.filter(({ type }) => type === 'end')).toHaveLength(2);
    expect(userTexts(await send('c'))).toEqual(['a', 'b', 'c']);
  });

  test('resumes its run if that crashed', async () => {
    const store = new MemoryCheckpointStore();
    const options = { sessionId: 's', messageId: 'm' };
    await agent(echo, { store: dyingBefore((entry) => entry.type === 'end', store) }).loop.run('a', options);
    const result = await agent(echo, { store }).loop.run('a', options);
    expect([result.output, userTexts(result)]).toEqual(['re: a', ['a']]);
  });

  test('does not revive a run that a later message took over', async () => {
    const pay = spyTool(() => 1, { needsApproval: true });
    const { loop } = agent([{ call: 'pay' }, echo], { tools: { pay } });
    await loop.run('a', { sessionId: 's', messageId: 'a' });
    await loop.run('b', { sessionId: 's' });
    expect((await loop.run('a', { sessionId: 's', messageId: 'a' })).reason).toBe('superseded');
    const { error } = await loop.resume('s', { messageId: 'a', retryFailed: true });
    expect(error.message).toBe('A new message took the session over');
    await expect(loop.resume('s', { messageId: 'z' })).rejects.toThrow(/messageId/);
  });
});

describe('a history that the host passes in', () => {
  test('replaces the one in the session', async () => {
    const { loop } = agent(echo);
    const { messages } = await loop.run('a', { sessionId: 's' });
    expect(userTexts(await loop.run('b', { sessionId: 's', messages }))).toEqual(['a', 'b']);
    expect(userTexts(await loop.run('c', { sessionId: 's', messages: [] }))).toEqual(['c']);
  });

  test('is valid at every cut, or refused before any request', async () => {
    const tools = { work: spyTool() };
    const { messages } = await agent(endless(), { tools, stopWhen: [maxIterations(2)] }).loop.run('go');
    const accepted = [];
    for (let from = 0; from < messages.length; from++) {
      for (let to = from + 1; to <= messages.length; to++) {
        const { loop, model } = agent(echo);
        const outcome = await loop.run('next', { messages: messages.slice(from, to) }).catch((error) => error);
        if (outcome.status === 'completed') accepted.push([from, to]);
        else expect([outcome.code, model.requests]).toEqual(['invalid_option', []]);
      }
    }
    expect(accepted).toEqual([
      [0, 1],
      [0, 3],
      [0, 5],
    ]);
  });
});

test('resumeAll continues the crashed sessions, reports an unreadable one, and leaves the rest', async () => {
  const store = new MemoryCheckpointStore();
  const dying = agent(echo, { store: dyingBefore((entry) => entry.type === 'end', store) }).loop;
  await dying.run('a', { sessionId: 'a' });
  await dying.run('b', { sessionId: 'b' });
  await store.append('damaged', 0, [{ v: 1, epoch: 'e', type: 'reply' }]);
  const gate = deferred();
  const { loop } = agent((request) => (echo(request) === 're: busy' ? gate : echo(request)), { store });
  await loop.run('c', { sessionId: 'finished' });
  const busy = loop.start('busy', { sessionId: 'busy' });
  await new Promise((resolve) => busy.on('checkpoint', resolve));

  expect(await loop.resumeAll()).toMatchObject([
    { sessionId: 'a', output: 're: a' },
    { sessionId: 'b', output: 're: b' },
    { sessionId: 'damaged', reason: 'store_error', error: { code: 'damaged_journal' } },
  ]);
  gate.resolve('done');
  expect((await busy.result).status).toBe('completed');
});

describe('a fork', () => {
  async function original() {
    const work = spyTool();
    const step = endless();
    const { loop } = agent(({ messages }) => (messages.length < 7 ? step() : 'done'), { tools: { work } });
    await loop.run('go', { sessionId: 's' });
    return { loop, work };
  }

  test.for([0, 1, 2, 3, 4])('from iteration %i goes on by itself, with keys of its own', async (iterations) => {
    const { loop, work } = await original();
    const before = await loop.sessions.read('s');
    const forkId = await loop.sessions.fork('s', { iterations });
    expect((await loop.sessions.read(forkId)).iterations).toHaveLength(iterations);
    expect(await loop.resumeAll()).toEqual([]);
    expect(await loop.resume(forkId)).toMatchObject({ status: 'completed', iterations: 4 });
    expect(new Set(work.calls.map((call) => call.idempotencyKey)).size).toBe(3 + Math.max(0, 3 - iterations));
    expect(await loop.sessions.read('s')).toEqual(before);
  });

  test('leaves out a call that is still open', async () => {
    const { loop } = agent([{ call: 'pay' }], { tools: { pay: spyTool(() => 1, { needsApproval: true }) } });
    await loop.run('go', { sessionId: 's' });
    const fork = await loop.sessions.read(await loop.sessions.fork('s'));
    expect([statuses(fork), historyProblem(fork.messages)]).toEqual([[], undefined]);
  });

  test('names what is wrong with it', async () => {
    const { sessions } = (await original()).loop;
    await expect(sessions.fork('s', { iterations: 5 })).rejects.toThrow(/iterations: .* only 4/);
    await expect(sessions.fork('s', { sessionId: 's' })).rejects.toMatchObject({ code: 'session_exists' });
    await expect(sessions.fork('nope')).rejects.toMatchObject({ code: 'unknown_session' });
  });
});
