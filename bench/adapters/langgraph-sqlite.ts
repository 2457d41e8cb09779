import { join } from 'node:path';
import { HumanMessage } from '@langchain/core/messages';
import { END, MessagesDeltaValue, START, StateGraph, StateSchema } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { MAX_STEPS } from '../harness/workload.ts';
import type { Adapter } from './index.ts';
import { lookupTool, ScriptedChatModel } from './langgraph.ts';

/**
 * LangGraph's fastest durable form: two nodes on the experimental delta channel. With `durability: 'sync'` a step is
 * stored before the next begins, as ours is.
 */
export function deltaChannel(dir: string, synchronous: string): Adapter {
  const checkpointer = SqliteSaver.fromConnString(join(dir, 'db.sqlite'));
  checkpointer.db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = ${synchronous}`);
  const model = new ScriptedChatModel({});
  const graph = new StateGraph(new StateSchema({ messages: MessagesDeltaValue }))
    .addNode('model', async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode('tools', new ToolNode([lookupTool]))
    .addEdge(START, 'model')
    .addConditionalEdges('model', toolsCondition, ['tools', END])
    .addEdge('tools', 'model')
    .compile({ checkpointer });
  return {
    async run(id) {
      const config = { recursionLimit: MAX_STEPS, durability: 'sync' as const, configurable: { thread_id: id } };
      return (await graph.invoke({ messages: [new HumanMessage(id)] }, config)).messages.at(-1)?.content;
    },
    close: () => checkpointer.db.close(),
  };
}
