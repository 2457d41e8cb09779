// A new message closes a paused subagent by a write to its parent's journal, while answers go to the subagent's own.
import { driveLoop, ExecutionLoop, MemoryCheckpointStore, openSessions, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, onTestFinished, test } from 'vitest';

const cases = ['decide', 'resolve'].flatMap((post) => [1, 2, 3, 4, 5, 6, 7, 8, 9, 10].map((step) => ({ post, step })));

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

  const { load, append } = store;
  const elsewhere = openSessions({ load: load.bind(store), append: append.bind(store), list() {}, delete() {} });
  const answer = () =>
    (post === 'decide'
      ? elsewhere.decide('s', callId, true)
      : elsewhere.resolve('s', callId, { output: 'answered' })
    ).then(
      () => 'acknowledged',
      ({ code }) => code,
    );
  let steps = 0;
  let reply: string | undefined;
  for (const [name, method] of Object.entries({ load, append })) {
    store[name] = async (...args) => {
      if (++steps === step) {
        reply = await answer();
        // The loop's cache of the child learns of it. That read may have to wait for this one.
        await Promise.race([loop.sessions.status('s'), new Promise((resolve) => setImmediate(resolve))]);
      }
      return method.apply(store, args);
    };
  }
  await loop.run('Something else', { sessionId: 's' });
  reply ??= await answer();
  await loop.resume('s');

  expect(seen.includes('answered') ? 'acknowledged' : 'not_pending').toBe(reply);
});
