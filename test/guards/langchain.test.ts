import { Command, MemorySaver } from '@langchain/langgraph';
import { createAgent, humanInTheLoopMiddleware, modelRetryMiddleware, summarizationMiddleware } from 'langchain';
import { maxCost, maxIterations, maxTokens, stuck } from 'loopwright';
import { langChainGuard } from 'loopwright/langchain';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { searchTool } from './hosts.ts';
import { ChatModel } from './models/langchain.ts';
import { searching } from './searching.ts';

const agentOf = (script, middleware, more?) =>
  createAgent({ model: new ChatModel(script), tools: [searchTool.chain(async () => 'found')], middleware, ...more });
const thread = { configurable: { thread_id: 't' }, recursionLimit: 100 };

test('recursionLimit still holds, and the guard takes one node of it', async () => {
  const agent = agentOf(searching(), [langChainGuard(stuck())]);
  await expect(agent.invoke({ messages: ['Task'] })).rejects.toThrow('Recursion limit');
  const limited = (middleware, recursionLimit) =>
    agentOf(searching(5), middleware).invoke({ messages: ['Task'] }, { recursionLimit });
  await expect(limited([], 11)).rejects.toThrow('Recursion limit');
  expect((await limited([langChainGuard(stuck())], 13)).messages.at(-1).text).toBe('Done');
});

test('a stop before the tools leaves a thread that can go on, and each message on it begins a new run', async () => {
  const [guard, script] = [langChainGuard(maxTokens(2200)), searching()];
  const agent = agentOf(script, [guard], { checkpointer: new MemorySaver() });
  await agent.invoke({ messages: ['Task 1'] }, thread);
  const result = await agent.invoke({ messages: ['Task 2'] }, thread);
  const once = ['human', 'ai', 'tool', 'ai'];
  expect(result.messages.map(({ type }) => type)).toEqual([...once, ...once]);
  expect(result.messages.at(-1)).toMatchObject({
    content: 'Looking\n\nThe run was stopped (max_tokens): Used 2200 of 2200 tokens',
    tool_calls: [],
    usage_metadata: { total_tokens: 1100 },
  });
  expect(Object.keys(result)).toEqual(['messages']);
  expect(guard.stopOf((await agent.graph.getState(thread)).values).reason).toBe('max_tokens');
});

test('the counts hold across interrupts, each resumed by a new agent', async () => {
  const [script, checkpointer] = [searching(), new MemorySaver()];
  const invoke = (input) =>
    agentOf(script, [langChainGuard(maxIterations(3)), humanInTheLoopMiddleware({ interruptOn: { search: true } })], {
      checkpointer,
    }).invoke(input, thread);
  for (const task of ['Task 1', 'Task 2']) {
    let result = await invoke({ messages: [task] });
    while (result.__interrupt__) result = await invoke(new Command({ resume: { decisions: [{ type: 'approve' }] } }));
    expect(langChainGuard([]).stopOf(result).reason).toBe('max_iterations');
  }
  expect(script.prompts).toHaveLength(6);
});

test('the counts hold through summaries and retries', async () => {
  const script = searching();
  let [calls, summaries] = [0, 0];
  const flaky = () => (++calls % 2 ? Promise.reject(new Error('Busy')) : script(['Task']));
  const summary = summarizationMiddleware({
    model: new ChatModel(() => ({ text: `Summary ${++summaries}` })),
    trigger: { messages: 5 },
    keep: { messages: 2 },
  });
  const guard = langChainGuard(maxIterations(6));
  const result = await agentOf(flaky, [modelRetryMiddleware({ initialDelayMs: 0 }), guard, summary]).invoke(
    { messages: ['Task'] },
    thread,
  );
  expect([guard.stopOf(result).reason, script.prompts.length, summaries > 1]).toEqual(['max_iterations', 6, true]);
});

test.for([
  ['max_iterations', maxIterations(12)],
  ['max_tokens', maxTokens(13_200)],
  ['max_cost', maxCost(13.2)],
])('%s holds across interrupts, after summaries have removed earlier steps', async ([reason, limit]) => {
  const [script, checkpointer] = [searching(20), new MemorySaver()];
  const invoke = (input) => {
    const guard = langChainGuard([limit, stuck()], { prices: { input: 1000, output: 1000 } });
    const model = new ChatModel(() => ({ text: 'Summary' }));
    const summary = summarizationMiddleware({ model, trigger: { messages: 5 }, keep: { messages: 2 } });
    const middleware = [guard, summary, humanInTheLoopMiddleware({ interruptOn: { search: true } })];
    return agentOf(() => script(['Task']), middleware, { checkpointer }).invoke(input, thread);
  };
  let result = await invoke({ messages: ['Task'] });
  while (result.__interrupt__) result = await invoke(new Command({ resume: { decisions: [{ type: 'approve' }] } }));
  expect([langChainGuard([]).stopOf(result)?.reason, script.prompts.length]).toEqual([reason, 12]);
});

test('a stop ends a stream too, and a structured response passes', async () => {
  const guard = langChainGuard(maxIterations(2));
  const stream = await agentOf(searching(), [guard]).stream({ messages: ['Task'] }, { streamMode: 'values' });
  const states = [];
  for await (const state of stream) states.push(state);
  expect(guard.stopOf(states.at(-1)).reason).toBe('max_iterations');

  const responseFormat = z.object({ n: z.number() }).meta({ title: 'answer' });
  const answer = () => ({ text: '', call: { id: 'a', name: 'answer', input: { n: 1 } } });
  expect(
    (await agentOf(answer, [guard], { responseFormat }).invoke({ messages: ['Task'] })).structuredResponse,
  ).toEqual({ n: 1 });
});
