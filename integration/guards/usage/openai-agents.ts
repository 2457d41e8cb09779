import { Agent, RunContext, RunState, run, tool } from '@openai/agents-core';
import { maxCost, StoppedError, stuck } from 'loopwright';
import { openAiAgentsGuard } from 'loopwright/openai-agents';
import * as z from 'zod';
import { agentsModel } from '../../../test/guards/models/openai-agents.ts';
import { prices, script } from './searching.ts';

const search = tool({
  name: 'search',
  description: 'Searches',
  parameters: z.object({ query: z.string() }),
  execute: () => 'Nothing',
});
const agent = new Agent({ name: 'finder', model: agentsModel(script), tools: [search] });

const guard = openAiAgentsGuard([stuck(), maxCost(2)], { prices });
const result = await run(agent, 'Find the report', guard.runOptions(new RunContext())).catch((error) => error);
if (result instanceof StoppedError) console.log(result.stop.reason); // stuck

const typed = new Agent<{ userId: string }>({ name: 'finder', model: agentsModel(script), tools: [search] });
const state = new RunState(new RunContext({ userId: 'a' }), 'Find the report', typed, 10);
const streams = [
  await run(typed, 'Find the report', { ...guard.runOptions(new RunContext({ userId: 'a' })), stream: true }),
  await run(typed, state, { ...guard.runOptions(state), stream: true }),
];
for (const { completed } of streams) await completed.catch((error) => console.log(error.stop.reason));
