import type { StreamFn } from '@earendil-works/pi-agent-core';
import { type Api, type AssistantMessage, createAssistantMessageEventStream, type Model } from '@earendil-works/pi-ai';
import { MODEL_ID, type Script, TOKENS } from './script.ts';

const ZERO = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export const piModel: Model<Api> = {
  id: MODEL_ID,
  name: MODEL_ID,
  api: 'scripted',
  provider: 'scripted',
  baseUrl: '',
  reasoning: false,
  input: ['text'],
  cost: ZERO,
  contextWindow: 1e9,
  maxTokens: 1e6,
};

export function piStream(script: Script, costUsd: number = 0): StreamFn {
  return async ({ api, provider, id: model }, { messages }, options) => {
    const said = messages.flatMap(({ role, content }) =>
      role !== 'user' ? [] : typeof content === 'string' ? content : (content[0] as { text: string }).text,
    );
    const { call, text, measured = true } = options?.signal?.aborted ? { text: '' } : await script(said, messages);
    const counts = measured
      ? { ...ZERO, input: TOKENS.input - TOKENS.cached, cacheRead: TOKENS.cached, output: TOKENS.output }
      : ZERO;
    const reason = call ? 'toolUse' : 'stop';
    const message: AssistantMessage = {
      role: 'assistant',
      content: [
        { type: 'text', text },
        ...(call ? [{ type: 'toolCall' as const, id: call.id, name: call.name, arguments: call.input }] : []),
      ],
      api,
      provider,
      model,
      timestamp: Date.now(),
      usage: { ...counts, totalTokens: 0, cost: { ...ZERO, total: costUsd } },
      stopReason: reason,
    };
    const stream = createAssistantMessageEventStream();
    stream.push({ type: 'done', reason, message });
    return stream;
  };
}
