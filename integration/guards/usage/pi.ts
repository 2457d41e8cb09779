import { Agent, type AgentTool } from '@earendil-works/pi-agent-core';
import { obj, str } from '@earendil-works/pi-schema';
import { maxCost, stuck } from 'loopwright';
import { piGuard } from 'loopwright/pi';
import { piModel, piStream } from '../../../test/guards/models/pi.ts';
import { prices, script } from './searching.ts';

const search: AgentTool = {
  name: 'search',
  label: 'search',
  description: 'Searches',
  parameters: obj({ query: str() }),
  execute: async () => ({ content: [{ type: 'text', text: 'Nothing' }], details: {} }),
};
const agent = new Agent({ initialState: { model: piModel, tools: [search] }, streamFn: piStream(script) });

const guard = piGuard(agent, [stuck(), maxCost(2)], { prices });
await agent.prompt('Find the report');
console.log(guard.stop?.reason); // stuck
