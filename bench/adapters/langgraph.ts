import type { CallbackManagerForLLMRun } from '@langchain/core/callbacks/manager';
import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { AIMessage, AIMessageChunk, type BaseMessage, HumanMessage } from '@langchain/core/messages';
import { ChatGenerationChunk, type ChatResult } from '@langchain/core/outputs';
import { type AgentMiddleware, createAgent, type StructuredTool, tool } from 'langchain';
import { lookup, MAX_STEPS, nextTurn, type Turn } from '../harness/workload.ts';
import type { Adapter } from './index.ts';
import { lookupSchema } from './lookup-schema.ts';

function think(messages: BaseMessage[]): Promise<Turn> {
  return nextTurn(messages.find((message) => message.type === 'human')?.content as string, messages);
}

export class ScriptedChatModel extends BaseChatModel {
  _llmType(): string {
    return 'scripted';
  }

  override bindTools(): this {
    return this;
  }

  async _generate(messages: BaseMessage[]): Promise<ChatResult> {
    const turn = await think(messages);
    if (!turn.call) return { generations: [{ text: turn.text, message: new AIMessage(turn.text) }] };
    const call = { type: 'tool_call' as const, name: 'lookup', id: turn.call.id, args: turn.call.input };
    return { generations: [{ text: '', message: new AIMessage({ content: '', tool_calls: [call] }) }] };
  }

  override async *_streamResponseChunks(
    messages: BaseMessage[],
    _options: unknown,
    manager?: CallbackManagerForLLMRun,
  ): AsyncGenerator<ChatGenerationChunk> {
    const turn = await think(messages);
    if (turn.call) throw new Error('Only answers are streamed');
    for (let count = 0; count < turn.deltas; count++) {
      const chunk = new ChatGenerationChunk({ text: turn.text, message: new AIMessageChunk(turn.text) });
      yield chunk;
      await manager?.handleLLMNewToken(turn.text, undefined, undefined, undefined, undefined, { chunk });
    }
  }
}

export const lookupTool: StructuredTool = tool(lookup, { name: 'lookup', description: 'lookup', schema: lookupSchema });

/** LangChain's `createAgent`, which is LangGraph's ready-made loop. */
export function langGraph(middleware: AgentMiddleware[] = []): Adapter {
  const agent = createAgent({ model: new ScriptedChatModel({}), tools: [lookupTool], middleware });
  const config = { recursionLimit: MAX_STEPS };
  return {
    run: async (id) => (await agent.invoke({ messages: [new HumanMessage(id)] }, config)).messages.at(-1)?.content,
    async stream(id, onDelta) {
      let text = '';
      const chunks = await agent.stream({ messages: [new HumanMessage(id)] }, { ...config, streamMode: 'messages' });
      for await (const [{ content }] of chunks) {
        text += content;
        if (content) onDelta();
      }
      return text;
    },
  };
}
