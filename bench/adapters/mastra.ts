import { Agent } from '@mastra/core/agent';
import { createTool } from '@mastra/core/tools';
import { lookup, MAX_STEPS } from '../harness/workload.ts';
import type { Adapter } from './index.ts';
import { lookupSchema } from './lookup-schema.ts';
import { providerModel } from './provider-model.ts';

export function mastra(): Adapter {
  const agent = new Agent({
    id: 'bench',
    name: 'bench',
    instructions: 'Look things up.',
    model: providerModel,
    tools: { lookup: createTool({ id: 'lookup', description: 'lookup', inputSchema: lookupSchema, execute: lookup }) },
  });
  return {
    run: async (id) => (await agent.generate(id, { maxSteps: MAX_STEPS })).text,
    async stream(id, onDelta) {
      const result = await agent.stream(id, { maxSteps: MAX_STEPS });
      for await (const _ of result.textStream) onDelta();
      return result.text;
    },
  };
}
