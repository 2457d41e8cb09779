// An AI SDK language model, for the AI SDK, Mastra and `aiSdkModel`. The SDK's own mocks keep every call.
import type { LanguageModel } from 'ai';
import { type Call, nextTurn, type Turn } from '../harness/workload.ts';

type ProviderModel = Extract<LanguageModel, { specificationVersion: 'v4' }>;
type Prompt = Parameters<ProviderModel['doGenerate']>[0]['prompt'];
type Generated = Awaited<ReturnType<ProviderModel['doGenerate']>>;
type StreamPart =
  Awaited<ReturnType<ProviderModel['doStream']>>['stream'] extends ReadableStream<infer Part> ? Part : never;

function think(prompt: Prompt): Promise<Turn> {
  const part = prompt.find((message) => message.role === 'user')?.content[0];
  return nextTurn(part?.type === 'text' ? part.text : '', prompt);
}

function toolCall({ id, input }: Call): Extract<StreamPart, { type: 'tool-call' }> {
  return { type: 'tool-call', toolCallId: id, toolName: 'lookup', input: JSON.stringify(input) };
}

function ending(turn: Turn): Pick<Generated, 'finishReason' | 'usage'> {
  return {
    finishReason: { unified: turn.call ? 'tool-calls' : 'stop', raw: turn.call ? 'tool_calls' : 'stop' },
    usage: {
      inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 1, text: 1, reasoning: 0 },
    },
  };
}

function* parts(turn: Turn): Generator<StreamPart> {
  yield { type: 'stream-start', warnings: [] };
  if (turn.call) {
    yield toolCall(turn.call);
  } else {
    yield { type: 'text-start', id: 'text' };
    for (let count = 0; count < turn.deltas; count++) yield { type: 'text-delta', id: 'text', delta: turn.text };
    yield { type: 'text-end', id: 'text' };
  }
  yield { type: 'finish', ...ending(turn) };
}

export const providerModel: ProviderModel = {
  specificationVersion: 'v4',
  provider: 'scripted',
  modelId: 'scripted',
  supportedUrls: {},
  async doGenerate({ prompt }) {
    const turn = await think(prompt);
    const part = turn.call ? toolCall(turn.call) : { type: 'text' as const, text: turn.text };
    return { content: [part], warnings: [], ...ending(turn) };
  },
  doStream: async ({ prompt }) => ({ stream: ReadableStream.from(parts(await think(prompt))) }),
};
