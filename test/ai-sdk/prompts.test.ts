import fc from 'fast-check';
import { ExecutionLoop, tool } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { expect, test } from 'vitest';

/** A provider that shows each prompt to `middleware`, and then calls a tool, `calls` times in all. */
function provider(middleware, calls = 0) {
  const doGenerate = async ({ prompt }) => {
    middleware(prompt);
    const call = {
      type: 'tool-call',
      toolCallId: `call_aBcDeFgHiJkL${calls}`,
      toolName: 'look',
      input: `{"n":${calls}}`,
    };
    return {
      content: [calls-- > 0 ? call : { type: 'text', text: 'Done' }],
      finishReason: { unified: 'stop' },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
  };
  const model = { specificationVersion: 'v3', provider: 'anthropic', modelId: 'm', doGenerate, doStream() {} };
  return aiSdkModel(model, { stream: false, cache: false });
}

async function promptsWith(middleware) {
  const seen = [];
  const watch = (prompt) => {
    seen.push(structuredClone(prompt));
    middleware(prompt);
  };
  const tools = { look: tool({ execute: () => 'sunny' }) };
  const result = await new ExecutionLoop({ model: provider(watch, 4), system: 'Be brief.', tools }).run('Go');
  expect(result.output).toBe('Done');
  return seen;
}

test.for([
  ['empties the list', (prompt) => prompt.splice(0)],
  ['adds to the system prompt', (prompt) => Object.assign(prompt[0], { content: `${prompt[0].content} More.` })],
  [
    'marks the last two messages',
    (prompt) => prompt.slice(-2).map((message) => Object.assign(message, { providerOptions: { any: { mark: 1 } } })),
  ],
  ['adds to the last message', (prompt) => prompt.at(-1).content.push({ type: 'text', text: 'More.' })],
  [
    'tries to change every part',
    (prompt) => prompt.slice(1).flatMap(({ content }) => content.map((part) => Reflect.set(part, 'type', 'other'))),
  ],
])('a middleware that %s changes no later request', async ([, middleware]) => {
  expect(await promptsWith(middleware)).toEqual(await promptsWith(() => {}));
});

test('a prompt that a provider keeps stays as it was sent', async () => {
  const kept = [];
  expect(await promptsWith((prompt) => kept.push(prompt))).toEqual(kept);
});

test('whatever a model was sent before, its prompt is the one that a new model would write', async () => {
  let serial = 0;
  const user = () => ({ role: 'user', content: [{ type: 'text', text: `${serial++}` }] });
  const step = () => {
    const ids = [`c${serial++}`, `c${serial++}`];
    const calls = ids.map((id) => ({ type: 'tool-call', id, name: 'look', input: {} }));
    return [
      { role: 'assistant', content: [{ type: 'reasoning', text: 'Hm' }, ...calls] },
      ...ids.map((callId) => ({ role: 'tool', callId, name: 'look', status: 'ok', output: 1 })),
    ];
  };
  const changes = {
    retry: () => {},
    step: ({ messages }) => messages.push(...step().map(Object.freeze)),
    steer: ({ messages }) => messages.push(Object.freeze(user())),
    unfrozen: ({ messages }) => messages.push(user()),
    edit: ({ messages }) => messages.map((message) => Reflect.set(message, 'content', user().content)),
    replace: ({ messages }) => {
      const at = messages.findLastIndex(({ role }) => role === 'user');
      messages[at] = Object.freeze(user());
    },
    cut: ({ messages }) => messages.splice(1),
    compact: (request) => Object.assign(request, { compactedCount: request.messages.length }),
  };
  const names = fc.array(fc.constantFrom('step', 'step', ...Object.keys(changes)), { maxLength: 20, size: 'max' });
  const property = fc.asyncProperty(names, async (chosen) => {
    const request = { messages: [Object.freeze(user())], tools: [], toolChoice: 'auto' };
    const prompts = [];
    const create = () => provider((prompt) => prompts.push(prompt));
    const used = create();
    for (const name of chosen) {
      changes[name](request);
      for (const model of [used, create()]) await model(request, {});
      expect(prompts.pop()).toEqual(prompts.pop());
    }
  });
  await fc.assert(property, { seed: 1 });
});
