import * as ai from 'ai';
import fc from 'fast-check';
import { ExecutionLoop, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { outline, site } from './support.js';

const browserTools = ['ask', 'askApproved', 'askAlone'];
const input = { type: 'object' };
const plain = {
  look: tool({ input, execute: () => 'seen' }),
  fail: tool({ input, execute: () => Promise.reject(new Error('No')) }),
  pay: tool({ input, needsApproval: true, execute: () => 'paid' }),
  alone: tool({ input, exclusive: true, execute: () => 'done' }),
  job: tool({
    input,
    needsApproval: true,
    execute: (_, call) => call.wait({ expiresAt: Date.now() + 30, onExpiry: { output: 1 } }),
  }),
  ask: tool({ input }),
  askApproved: tool({ input, needsApproval: true }),
  askAlone: tool({ input, needsApproval: true, exclusive: true }),
};
const names = (...more) => fc.array(fc.constantFrom(...Object.keys(plain), ...more), { minLength: 1, maxLength: 4 });
const mix = fc.record({
  replies: fc.array(names('helper', 'helper', 'missing'), { minLength: 1, maxLength: 2 }),
  inner: names(),
  choices: fc.array(fc.record({ approves: fc.boolean(), reloads: fc.boolean() }), { minLength: 5, maxLength: 5 }),
});

test.for(fc.sample(mix, { numRuns: 60, seed: 16 }))(
  'any mix of calls ends with the same parts in the tab as in the history, %#',
  async ({ replies, inner, choices }) => {
    let count = 0;
    const reply = (calls) => ({
      stream: ['Step ', 'on'],
      calls: calls.map((call) => ({ call, input: { task: `Task ${count++}` } })),
    });
    const model = scriptedModel(({ messages }) => (messages.length === 1 ? reply(inner) : 'Helped'));
    const tools = { ...plain, helper: new ExecutionLoop({ model, tools: plain }).asTool() };
    const { tab, agree, history } = site(ai, [...replies.map(reply), 'Done'], { tools, handler: { browserTools } });

    const ran = [];
    let chat = null;
    const init = {
      sendAutomaticallyWhen: undefined,
      onToolCall({ toolCall }) {
        if (!browserTools.includes(toolCall.toolName)) return;
        ran.push(toolCall.toolCallId);
        void chat.addToolOutput({ ...toolCall, output: 'answer' });
      },
    };
    chat = await tab(init);
    await chat.sendMessage({ text: 'Go' });
    for (let round = 0; chat.lastMessage.metadata.status === 'paused' && !chat.error && round < 50; round++) {
      const { approves, reloads } = choices[round % choices.length];
      if (reloads) {
        ran.length = 0;
        chat = await tab(init);
        await chat.resumeStream();
      }
      // One at a time, so that a run goes on with questions still open.
      if (chat.lastMessage.parts.some(({ state }) => state === 'approval-requested')) await chat.decide(approves);
      await chat.sendMessage();
    }
    expect([chat.error, chat.lines().at(-1)]).toEqual([undefined, 'Done']);
    expect(ran).toEqual([...new Set(ran)]);
    await agree(chat, outline(await history()));
  },
);
