// A pi model, for pi-agent-core and pi-durable. Each brings its own version of pi-ai, so only types are imported.
import type { Api, AssistantMessage, AssistantMessageEventStream, Message, Model } from '@earendil-works/pi-ai';
import { nextTurn } from '../harness/workload.ts';

type StreamFunction = (
  model: unknown,
  context: { readonly messages: readonly Message[] },
) => AssistantMessageEventStream;

const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export const piModel: Model<Api> = {
  id: 'scripted',
  name: 'scripted',
  api: 'scripted',
  provider: 'scripted',
  baseUrl: '',
  reasoning: false,
  input: ['text'],
  cost: FREE,
  contextWindow: 1e9,
  maxTokens: 1e6,
};

export function firstText(content: Message['content'] | undefined): string {
  if (typeof content === 'string') return content;
  return content?.[0]?.type === 'text' ? content[0].text : '';
}

export function assistantMessage(
  content: AssistantMessage['content'],
  stopReason: 'toolUse' | 'stop',
): AssistantMessage {
  return {
    role: 'assistant',
    content,
    api: piModel.api,
    provider: piModel.provider,
    model: piModel.id,
    timestamp: Date.now(),
    usage: { ...FREE, input: 1, output: 1, totalTokens: 2, cost: { ...FREE, total: 0 } },
    stopReason,
  };
}

async function reply(messages: readonly Message[], out: AssistantMessageEventStream): Promise<void> {
  const turn = await nextTurn(firstText(messages.find((message) => message.role === 'user')?.content), messages);
  const reason = turn.call ? 'toolUse' : 'stop';
  const partial = assistantMessage([], reason);
  out.push({ type: 'start', partial });
  if (turn.call) {
    const toolCall = { type: 'toolCall' as const, id: turn.call.id, name: 'lookup', arguments: turn.call.input };
    partial.content.push(toolCall);
    out.push({ type: 'toolcall_start', contentIndex: 0, partial });
    out.push({ type: 'toolcall_end', contentIndex: 0, toolCall, partial });
  } else {
    const block = { type: 'text' as const, text: '' };
    partial.content.push(block);
    out.push({ type: 'text_start', contentIndex: 0, partial });
    for (let count = 0; count < turn.deltas; count++) {
      block.text += turn.text;
      out.push({ type: 'text_delta', contentIndex: 0, delta: turn.text, partial });
      await null;
    }
    out.push({ type: 'text_end', contentIndex: 0, content: block.text, partial });
  }
  out.push({ type: 'done', reason, message: partial });
}

export function streamFunction(createStream: () => AssistantMessageEventStream): StreamFunction {
  return (_model, { messages }) => {
    const out = createStream();
    void reply(messages, out);
    return out;
  };
}
