// An agent that needs only Web-standard APIs, so that every runtime can run this same file. It throws if it goes wrong.
import { ExecutionLoop, RetryPolicy, timeoutMs, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';

const input = { type: 'object', properties: { a: { type: 'number' }, b: { type: 'number' } }, required: ['a', 'b'] };
const loop = new ExecutionLoop({
  model: scriptedModel([
    new Error('Overloaded'),
    { calls: [{ call: 'add', input: { a: 'one' } }, { call: 'hang' }] },
    { call: 'add', id: 'sum', input: { a: 2, b: 3 } },
    ({ messages }) => ({ stream: ['It is ', String(messages.at(-1).output)], delayMs: 1 }),
  ]),
  tools: {
    add: tool({ input, needsApproval: true, execute: ({ a, b }) => a + b }),
    hang: tool({ timeoutMs: 10, execute: () => new Promise(() => {}) }),
  },
  retry: { model: new RetryPolicy({ minDelayMs: 1 }) },
});

const paused = await loop.run('Add 2 and 3.');
let streamed = '';
const run = loop.startResume(paused.sessionId, { approvals: { sum: true } });
for await (const event of run) if (event.type === 'delta') streamed += event.text;
const { reason, messages } = await run.result;
const stalled = await new ExecutionLoop({ model: scriptedModel([{ stall: true }]), stopWhen: [timeoutMs(20)] }).run(
  'Wait.',
);

export const story = [
  paused.reason,
  ...messages.flatMap(({ status }) => status ?? []),
  streamed,
  reason,
  stalled.reason,
].join(', ');
if (story !== 'approval, error, unknown, ok, It is 5, agent_declares_done, timeout') throw new Error(story);
console.log(`An agent ran: ${story}`);
