import { ExecutionLoop, maxCost, maxTokens, tool } from 'loopwright';
import { expect, test } from 'vitest';

const tools = { look: tool({ execute: () => 'sunny' }) };
const counts = { inputTokens: 1, outputTokens: 1 };
const calling = (more) => async () => ({
  content: [{ type: 'tool-call', name: 'look', input: {} }],
  finish: 'tool-calls',
  ...more,
});

test('a bare function as a tool', () => {
  expect(() => new ExecutionLoop({ model: calling(), tools: { look: () => 1 } })).toThrow(
    /tools.look: .*tool\(\{ description, input, execute \}\)/,
  );
});

test.for([
  [
    maxTokens(99),
    { usage: { input_tokens: 1, output_tokens: 1 } },
    /input_tokens, output_tokens: name the counts inputTokens/,
  ],
  [maxCost(1), { usage: { prompt_tokens: 1 } }, /prompt_tokens: name the counts inputTokens/],
  [maxTokens(99), {}, /return usage: \{ inputTokens, outputTokens \}/],
  [maxCost(1), { usage: counts, modelId: 'qwen3' }, /Give `prices` an entry for "qwen3"/],
  [maxCost(1), { usage: { ...counts, cost_usd: 1 } }, /cost_usd: a cost is read only from costUsd/],
  [maxCost(1), { usage: counts }, /Set `prices` to \{ input, output \}/],
])('a budget that cannot be measured says what to change: case %#', async ([budget, reply, fix]) => {
  const loop = new ExecutionLoop({ model: calling(reply), tools, stopWhen: [budget] });
  expect(await loop.run('Go')).toMatchObject({ reason: budget.name, detail: expect.stringMatching(fix) });
});
