import {
  Agent,
  type Model,
  type ModelRequest,
  type NonStreamRunOptions,
  type protocol,
  Runner,
  setTracingDisabled,
  tool,
  Usage,
} from '@openai/agents';
import { lookup, MAX_STEPS, nextTurn, type Turn } from '../harness/workload.ts';
import type { Adapter } from './index.ts';
import { lookupSchema } from './lookup-schema.ts';

const usage = { requests: 1, inputTokens: 1, outputTokens: 1, totalTokens: 2 };

function think({ input }: ModelRequest): Promise<Turn> {
  return nextTurn(typeof input === 'string' ? input : (input[0] as { content: string }).content, input);
}

function outputOf(turn: Turn): protocol.OutputModelItem[] {
  const status = 'completed';
  if (turn.call) {
    const { id, input } = turn.call;
    return [{ type: 'function_call', callId: id, name: 'lookup', status, arguments: JSON.stringify(input) }];
  }
  const text = turn.text.repeat(turn.deltas);
  return [{ type: 'message', role: 'assistant', status, content: [{ type: 'output_text', text }] }];
}

const model: Model = {
  getResponse: async (request) => ({ usage: new Usage(usage), output: outputOf(await think(request)) }),
  async *getStreamedResponse(request) {
    const turn = await think(request);
    yield { type: 'response_started' };
    if (!turn.call) {
      for (let count = 0; count < turn.deltas; count++) yield { type: 'output_text_delta', delta: turn.text };
    }
    yield { type: 'response_done', response: { id: turn.call?.id ?? 'answer', usage, output: outputOf(turn) } };
  },
};

export function openAiAgents(runOptions?: () => NonStreamRunOptions<unknown>): Adapter {
  setTracingDisabled(true);
  const tools = [tool({ name: 'lookup', description: 'lookup', parameters: lookupSchema, execute: lookup })];
  const agent = new Agent({ name: 'bench', model, tools });
  const runner = new Runner({ tracingDisabled: true });
  return {
    run: async (id) => (await runner.run(agent, id, { ...runOptions?.(), maxTurns: MAX_STEPS })).finalOutput,
    async stream(id, onDelta) {
      const result = await runner.run(agent, id, { maxTurns: MAX_STEPS, stream: true });
      for await (const event of result) {
        if (event.type === 'raw_model_stream_event' && event.data.type === 'output_text_delta') onDelta();
      }
      await result.completed;
      return result.finalOutput;
    },
  };
}
