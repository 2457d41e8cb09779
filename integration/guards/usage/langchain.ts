import { createAgent, tool } from 'langchain';
import { maxCost, stuck } from 'loopwright';
import { langChainGuard } from 'loopwright/langchain';
import * as z from 'zod';
import { ChatModel } from '../../../test/guards/models/langchain.ts';
import { prices, script } from './searching.ts';

const model = new ChatModel(script);
const tools = [
  tool(() => 'Nothing', { name: 'search', description: 'Searches', schema: z.object({ query: z.string() }) }),
];

const guard = langChainGuard([stuck(), maxCost(2)], { prices });
const result = await createAgent({ model, tools, middleware: [guard] }).invoke({ messages: 'Find the report' });
console.log(guard.stopOf(result)?.reason); // stuck
