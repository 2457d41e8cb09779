// The agent, which knows nothing of Postgres or of other machines.
import { type Model, textOf, tool } from 'loopwright';

export interface Context {
  readonly customer: string;
}

/** A stand-in, so that the example needs no key. Put `aiSdkModel(…)` here. */
export const model: Model = async ({ messages }) => {
  const last = messages.at(-1);
  const say = (text: string): ReturnType<Model> =>
    Promise.resolve({ content: [{ type: 'text', text }], finish: 'stop' });
  if (last?.role !== 'user') return say(String(last?.role === 'tool' ? last.output : ''));
  const order = /refund.*?(\d+)/i.exec(textOf(last.content))?.[1];
  if (order) return { content: [{ type: 'tool-call', name: 'refund', input: { order } }], finish: 'tool-calls' };
  return say(`That was message ${messages.filter(({ role }) => role === 'user').length} of this session.`);
};

export const tools = {
  refund: tool<{ order: string }, Context>({
    description: 'Refund an order',
    input: { type: 'object', properties: { order: { type: 'string' } }, required: ['order'] },
    needsApproval: true,
    execute: ({ order }, { context }) => `Refunded order ${order} to ${context.customer}.`,
  }),
};
