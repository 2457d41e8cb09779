// The agent that the command's tests look at. `library` is the source in a test, and the build in a process to kill.

/** A message such as "refund ask" has the model call those tools, one a reply, and then answer. A reply costs $0.25. */
export function createShop({ ExecutionLoop, textOf, tool }, store, { onEffect = () => {}, ...options } = {}) {
  const inputs = { refund: { cents: 9900 }, ask: { question: 'Which colour?' }, delegate: { task: 'look refund' } };
  async function model({ messages }) {
    const start = messages.findLastIndex(({ role }) => role === 'user');
    const step = messages.slice(start).filter(({ role }) => role === 'assistant').length;
    const name = textOf(messages[start].content).split(' ')[step];
    const usage = { inputTokens: 1000 + step, outputTokens: 10, costUsd: 0.25 };
    if (!Object.hasOwn(tools, name ?? ''))
      return { content: [{ type: 'text', text: 'All done' }], finish: 'stop', usage };
    return { content: [{ type: 'tool-call', name, input: inputs[name] ?? {} }], finish: 'tool-calls', usage };
  }
  const effect = (name, more) =>
    tool({ ...more, execute: async (input, call) => (await onEffect(name, input, call)) ?? `${name} done` });
  const cents = { type: 'object', properties: { cents: { type: 'integer' } }, required: ['cents'] };
  const own = {
    look: effect('look'),
    charge: effect('charge'),
    refund: effect('refund', { input: cents, needsApproval: true }),
    ask: tool({ input: { type: 'object' } }),
    hang: tool({ execute: () => new Promise(() => {}) }),
  };
  const tools = { ...own, delegate: new ExecutionLoop({ model, tools: own }).asTool() };
  return new ExecutionLoop({ model, tools, store, ...options });
}
