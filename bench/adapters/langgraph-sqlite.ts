import { join } from 'node:path';
import { AIMessage, type BaseMessage, HumanMessage, RemoveMessage, ToolMessage } from '@langchain/core/messages';
import {
  END,
  MessagesDeltaValue,
  MessagesValue,
  REMOVE_ALL_MESSAGES,
  START,
  StateGraph,
  StateSchema,
} from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { COLD_ID, type OpenLongSession, type PastStep, pastMessages } from '../harness/long-session.ts';
import { MAX_STEPS } from '../harness/workload.ts';
import type { Adapter } from './index.ts';
import { lookupTool, ScriptedChatModel } from './langgraph.ts';

function openGraph(dir: string, synchronous: string, channel: typeof MessagesDeltaValue | typeof MessagesValue) {
  const checkpointer = SqliteSaver.fromConnString(join(dir, 'db.sqlite'));
  checkpointer.db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = ${synchronous}`);
  const model = new ScriptedChatModel({});
  const graph = new StateGraph(new StateSchema({ messages: channel as typeof MessagesDeltaValue }))
    .addNode('model', async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode('tools', new ToolNode([lookupTool]))
    .addEdge(START, 'model')
    .addConditionalEdges('model', toolsCondition, ['tools', END])
    .addEdge('tools', 'model')
    .compile({ checkpointer });
  async function run(id: string): Promise<unknown> {
    const config = { recursionLimit: MAX_STEPS, durability: 'sync' as const, configurable: { thread_id: id } };
    return (await graph.invoke({ messages: [new HumanMessage(id)] }, config)).messages.at(-1)?.content;
  }
  return { graph, run, close: () => checkpointer.db.close() };
}

/**
 * LangGraph's fastest durable form: two nodes on the experimental delta channel. With `durability: 'sync'` a step is
 * stored before the next begins, as ours is.
 */
export function deltaChannel(dir: string, synchronous: string): Adapter {
  return openGraph(dir, synchronous, MessagesDeltaValue);
}

function messagesOf(steps: readonly PastStep[]): BaseMessage[] {
  const pairs = steps.flatMap(({ id, input, result }) => [
    new AIMessage({ content: '', tool_calls: [{ type: 'tool_call', name: 'lookup', id, args: input }] }),
    new ToolMessage({ content: result, tool_call_id: id, name: 'lookup' }),
  ]);
  return [new HumanMessage(COLD_ID), ...pairs, new AIMessage('Done')];
}

/** A cut history is on the ordinary channel, which reads only its last checkpoint. The delta channel would replay all. */
export const longSession: OpenLongSession = async (dir, isCut) => {
  const { graph, run, close } = openGraph(dir, 'NORMAL', isCut ? MessagesValue : MessagesDeltaValue);
  const update = (messages: BaseMessage[]): Promise<unknown> =>
    graph.updateState({ configurable: { thread_id: COLD_ID } }, { messages }, 'model');
  async function fill(steps: number): Promise<void> {
    const past = pastMessages(steps).map(messagesOf);
    if (!isCut) await update(past.flat());
    else for (const messages of past) await update([new RemoveMessage({ id: REMOVE_ALL_MESSAGES }), ...messages]);
  }
  return { fill, run, close };
};
