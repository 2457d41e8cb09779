// Races that the kill test can only hit by chance, with the post placed at each step in turn.
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { driveLoop, ExecutionLoop, MemoryCheckpointStore, openSessions, tool } from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';
import { scriptedModel } from 'loopwright/testing';
import { expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../support/temp-dir.js';

const steps = (count) => Array.from({ length: count }, (_, n) => n + 1);

/** Holds up the store's read or write number `step` while another process posts. The function given back posts if that never came. */
function postAtStep(store, step, post) {
  const methods = { load: store.load.bind(store), append: store.append.bind(store) };
  let posting: Promise<unknown> | undefined;
  const once = () => {
    posting ??= post(openSessions({ ...methods, list() {}, delete() {} }));
    return posting;
  };
  let count = 0;
  for (const [name, method] of Object.entries(methods)) {
    store[name] = async (...args) => {
      if (++count === step) await once();
      return method(...args);
    };
  }
  return once;
}

const cases = ['decide', 'resolve'].flatMap((post) => steps(10).map((step) => ({ post, step })));

// A new message closes a paused subagent by a write to its parent's journal, while answers go to the subagent's own.
test.for(cases)('$post at step $step of a new message is acted on or refused', async ({ post, step }) => {
  const store = new MemoryCheckpointStore();
  const seen = [];
  const ask = post === 'decide' ? tool({ needsApproval: true, execute: () => 'answered' }) : tool({});
  const childModel = scriptedModel([
    { call: 'ask' },
    ({ messages }) => {
      seen.push(messages.at(-1).output);
      return 'Done';
    },
  ]);
  const delegate = new ExecutionLoop({ model: childModel, tools: { ask } }).asTool();
  const model = scriptedModel([{ call: 'delegate', input: { task: 'Ask' } }, 'One', 'Two', 'Three']);
  const loop = new ExecutionLoop({ model, tools: { delegate }, store });
  // With a driver, there are reads between the plan for a message and its write.
  const driver = driveLoop(loop, {});
  onTestFinished(() => driver.close());
  const [{ callId }] = (await loop.run('Go', { sessionId: 's' })).pending;
  await driver.settled('s');

  const posted = postAtStep(store, step, async (sessions) => {
    const posting =
      post === 'decide' ? sessions.decide('s', callId, true) : sessions.resolve('s', callId, { output: 'answered' });
    const reply = await posting.then(
      () => 'acknowledged',
      ({ code }) => code,
    );
    // The loop's cache of the child learns of it. That read may have to wait for the one that is held up.
    await Promise.race([loop.sessions.status('s'), setImmediate()]);
    return reply;
  });
  await loop.run('Something else', { sessionId: 's' });
  const reply = await posted();
  await loop.resume('s');

  expect(seen.includes('answered') ? 'acknowledged' : 'not_pending').toBe(reply);
});

const pairs = steps(14).map((pause) => ({ pause, approve: pause + 2 }));

test.for(pairs)(
  'a pause at step $pause of driver.run and its approval at $approve abort nothing',
  async ({ pause, approve }) => {
    const dir = tempDir();
    const [own, other] = [0, 1].map(() => new FileCheckpointStore(dir, { sync: false }));
    let reply: () => void;
    const held = () =>
      new Promise((resolve) => {
        reply = () => resolve({ call: 'refund' });
      });
    const model = scriptedModel([held, 'DONE']);
    const tools = { refund: tool({ needsApproval: true, execute: () => sleep(10) }) };
    const loop = new ExecutionLoop({ model, tools, store: other });
    const first = driveLoop(loop, {});
    const paused = loop.run('Go', { sessionId: 's' });
    await expect.poll(async () => reply && (await first.status('s')).phase, { interval: 1 }).toBe('working');
    await first.close();

    const driver = driveLoop(new ExecutionLoop({ model, tools, store: own }), { defaultMessage: 'Go on' });
    onTestFinished(() => driver.close());
    const pausing = () => {
      reply();
      return paused;
    };
    postAtStep(own, pause, pausing);
    const approved = postAtStep(own, approve, async () =>
      loop.sessions.decide('s', (await pausing()).pending[0].callId, true),
    );
    await driver.run('s');
    await approved();
    expect(await driver.run('s')).toMatchObject({ phase: 'idle', reason: 'stop_token' });
  },
);

test('driver.run gives up on a turn that was announced and never stored', async () => {
  const driver = driveLoop(new ExecutionLoop({ model: scriptedModel([]), store: new MemoryCheckpointStore() }), {
    defaultMessage: 'Go on',
  });
  onTestFinished(() => driver.close());
  await driver.userMessage('s');
  expect(await driver.run('s')).toMatchObject({ phase: 'idle', reason: 'aborted' });
});

test('an outcome that is posted before a write is told in the model call after it', async () => {
  const store = new MemoryCheckpointStore();
  const elsewhere = openSessions({
    load: store.load.bind(store),
    append: store.append.bind(store),
    list() {},
    delete() {},
  });
  const tools = {
    pay: tool({ execute: () => Promise.reject(Object.assign(new Error('Bad gateway'), { status: 502 })) }),
  };
  const repeat = async () => {
    await elsewhere.resolve('s', (await elsewhere.status('s')).unknown[0].callId, { output: 'It went through' });
    return { call: 'pay' };
  };
  const model = scriptedModel([{ call: 'pay' }, repeat, 'Done']);
  await new ExecutionLoop({ model, tools, store }).run('Go', { sessionId: 's' });
  expect(JSON.stringify(model.requests[2].messages.at(-1))).toContain('It went through');
});
