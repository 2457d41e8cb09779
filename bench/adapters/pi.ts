import { Agent, type AgentTool } from '@earendil-works/pi-agent-core';
import { type AssistantMessage, createAssistantMessageEventStream } from '@earendil-works/pi-ai';
import { num, obj, str } from '@earendil-works/pi-schema';
import { type Lookup, lookup } from '../harness/workload.ts';
import type { Adapter } from './index.ts';
import { firstText, piModel, streamFunction } from './pi-model.ts';

const streamFn = streamFunction(createAssistantMessageEventStream);

const tools: AgentTool[] = [
  {
    name: 'lookup',
    label: 'lookup',
    description: 'lookup',
    parameters: obj({ i: num(), q: str() }),
    execute: async (_id, input) => ({ content: [{ type: 'text', text: await lookup(input as Lookup) }], details: {} }),
  },
];

/** An `Agent` holds one transcript, so each run makes its own. */
async function run(id: string, onDelta?: () => void, setUp?: (agent: Agent) => unknown): Promise<string> {
  const agent = new Agent({ initialState: { model: piModel, tools }, streamFn });
  agent.subscribe((event) => {
    if (event.type === 'message_update' && event.assistantMessageEvent.type === 'text_delta') onDelta?.();
  });
  setUp?.(agent);
  await agent.prompt(id);
  return agent.state.errorMessage ?? firstText((agent.state.messages.at(-1) as AssistantMessage).content);
}

export function pi(setUp?: (agent: Agent) => unknown): Adapter {
  return { run: (id) => run(id, undefined, setUp), stream: run };
}
