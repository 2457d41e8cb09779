// LangGraph at its most durable: each step is in Postgres before the next begins.
import { PostgresSaver } from '@langchain/langgraph-checkpoint-postgres';
import { createAgent, type ToolRuntime, tool } from 'langchain';
import { atMostOnce } from 'loopwright';
import { PostgresCheckpointStore } from 'loopwright/postgres';
import pg from 'pg';
import * as z from 'zod';
import { ChatModel } from '../../../test/guards/models/langchain.ts';
import { job, nextTurn, noteUnknown, pay } from './job.ts';

const pool = new pg.Pool({ connectionString: job.databaseUrl });
const store = new PostgresCheckpointStore(pool);
const checkpointer = new PostgresSaver(pool);
await checkpointer.setup();

const payTool = tool(
  async ({ invoice }, runtime: ToolRuntime) => {
    if (!job.protects) return pay(invoice);
    const outcome = await atMostOnce(store, `pay/${runtime.toolCallId}`, () => pay(invoice));
    return noteUnknown(invoice, outcome);
  },
  { name: 'pay', description: 'Pays an invoice', schema: z.object({ invoice: z.number() }) },
);
const model = new ChatModel((_said, prompt) => nextTurn((prompt.length - 1) / 2));
const agent = createAgent({ model, tools: [payTool], checkpointer });

const config = { configurable: { thread_id: job.dir }, durability: 'sync' as const, recursionLimit: 100 };
const hasBegun = await checkpointer.getTuple(config);
await agent.graph.invoke(hasBegun ? null : { messages: ['Pay the invoices'] }, config);
await pool.end();
