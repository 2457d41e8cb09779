import { generateText, streamText, ToolLoopAgent, tool } from 'ai';
import { maxCost, stuck } from 'loopwright';
import { aiSdkGuard } from 'loopwright/ai-sdk';
import * as z from 'zod';
import { sdkModel } from '../support/sdk-model.ts';
import { prices, script } from './searching.ts';

const model = sdkModel(script);
const tools = { search: tool({ inputSchema: z.object({ query: z.string() }), execute: () => 'Nothing' }) };
const prompt = 'Find the report';

const guard = aiSdkGuard([stuck(), maxCost(2)], { prices });
await generateText({ model, tools, prompt, stopWhen: guard.stopWhen, prepareStep: guard.prepareStep });
console.log(guard.stop?.reason); // stuck

const { stopWhen, prepareStep } = guard;
console.log(guard.stopOf(await streamText({ model, tools, prompt, stopWhen, prepareStep }).steps)?.reason);

const agent = new ToolLoopAgent({
  model,
  tools,
  stopWhen,
  prepareStep: async (step) => ({ ...(await guard.prepareStep(step)), activeTools: ['search'] }),
});
console.log(guard.stopOf((await agent.generate({ prompt })).steps)?.reason);
