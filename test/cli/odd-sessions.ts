import { ExecutionLoop, RetryPolicy, textOf, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';

/** The session `nap`, which sleeps for eight hours. */
export async function writeSleep(store) {
  const onExpiry = { output: 'Awake' };
  const sleep = tool({ execute: (_, call) => call.wait({ expiresAt: Date.now() + 8 * 3_600_000, onExpiry }) });
  const loop = new ExecutionLoop({ model: scriptedModel([{ call: 'sleep' }]), tools: { sleep }, store });
  return (await loop.run('Rest', { sessionId: 'nap' })).pending[0].callId;
}

/** The session `down`, which a runner has paused for an outage. */
export async function writeOutage(store) {
  const model = () => Promise.reject(Object.assign(new Error('Service unavailable'), { status: 503 }));
  const retry = { model: new RetryPolicy({ minDelayMs: 1, maxDelayMs: 2 }) };
  const loop = new ExecutionLoop({ name: 'down', model, retry, store });
  await loop.sessions.send('down', 'Go');
  const runner = loop.serve();
  for await (const { type } of loop.sessions.watch('down')) if (type === 'end') break;
  await runner.close();
}

/** The session `twins`, whose two subagents ask to pay under one call id. `paid` fills once the loop resumes. */
export async function writeTwins(store) {
  const paid = [];
  const once =
    (calls) =>
    async ({ messages }) =>
      messages.length > 1
        ? { content: [{ type: 'text', text: 'Done' }], finish: 'stop', usage: {} }
        : { content: calls(textOf(messages[0].content)), finish: 'tool-calls', usage: {} };
  const pay = tool({ input: { type: 'object' }, needsApproval: true, execute: ({ to }) => paid.push(to) });
  const id = 'toolu_01A09q90qw90lq917835lq9';
  const payer = new ExecutionLoop({
    model: once((to) => [{ type: 'tool-call', id, name: 'pay', input: { to } }]),
    tools: { pay },
  });
  const model = once(() => ['first', 'second'].map((task) => ({ type: 'tool-call', name: 'payer', input: { task } })));
  const loop = new ExecutionLoop({ model, tools: { payer: payer.asTool() }, store });
  await loop.run('Pay both', { sessionId: 'twins' });
  return { loop, paid };
}
