// LangGraph at its cheapest: a two-node graph on the delta channel, which stores only each step's new messages.
import { AIMessage } from '@langchain/core/messages';
import { tool } from '@langchain/core/tools';
import { END, MessagesDeltaValue, START, StateGraph, StateSchema } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { PostgresSaver } from '@langchain/langgraph-checkpoint-postgres';
import * as z from 'zod';
import { ANSWER, type Create, lookup, MAX_STEPS, nextCall } from './workload.ts';

function reply(run: string): AIMessage {
  const args = nextCall(run);
  return new AIMessage(
    args ? { content: '', tool_calls: [{ id: `call_${args.step}`, name: 'lookup', args }] } : ANSWER,
  );
}

/** With `sync`, a step is stored before the next begins, as in loopwright. `async` is LangGraph's default. */
export function langgraph(durability: 'sync' | 'async'): Create {
  return async (pool) => {
    const checkpointer = new PostgresSaver(pool);
    await checkpointer.setup();
    const schema = z.object({ run: z.string(), step: z.number() });
    const graph = new StateGraph(new StateSchema({ messages: MessagesDeltaValue }))
      .addNode('model', ({ messages }) => ({ messages: [reply(String(messages[0]?.content))] }))
      .addNode('tools', new ToolNode([tool(lookup, { name: 'lookup', description: 'Looks up', schema })]))
      .addEdge(START, 'model')
      .addConditionalEdges('model', toolsCondition, ['tools', END])
      .addEdge('tools', 'model')
      .compile({ checkpointer });
    return {
      async run(id) {
        const config = { durability, recursionLimit: MAX_STEPS, configurable: { thread_id: id } };
        return (await graph.invoke({ messages: [{ role: 'user', content: id }] }, config)).messages.at(-1)?.content;
      },
    };
  };
}
