// Each framework behind one face. A host is made once, as at module level, and gives `run(task)`, which resolves to the stop.
import { Agent as PiAgent } from '@earendil-works/pi-agent-core';
import { num, obj } from '@earendil-works/pi-schema';
import { Agent, tool as agentsTool, RunContext, Runner } from '@openai/agents-core';
import { tool as chainTool, createAgent } from 'langchain';
import { langChainGuard } from 'loopwright/langchain';
import { openAiAgentsGuard } from 'loopwright/openai-agents';
import { piGuard } from 'loopwright/pi';
import * as z from 'zod';
import { ChatModel } from './models/langchain.ts';
import { agentsModel } from './models/openai-agents.ts';
import { piModel, piStream } from './models/pi.ts';
import { MODEL_ID } from './models/script.ts';
import { stopIn } from './searching.ts';

const schema = z.object({ n: z.number() });
const about = { name: 'search', description: 'Searches' };

export const searchTool = {
  agents: (execute, more?) => agentsTool({ ...about, parameters: schema, execute, ...more }),
  chain: (execute, more?) => chainTool(execute, { ...about, schema, ...more }),
  pi: (execute, more?) => ({
    ...about,
    label: 'search',
    parameters: obj({ n: num() }),
    execute: async (_id, input, signal) => ({
      content: [{ type: 'text', text: await execute(input, signal) }],
      details: {},
      ...more,
    }),
  }),
};

const openAi = (stream) => (conditions, options, script, execute) => {
  const guard = openAiAgentsGuard(conditions, options);
  const agent = new Agent({ name: 'a', model: MODEL_ID, tools: [searchTool.agents(execute)] });
  const runner = new Runner({ tracingDisabled: true, modelProvider: { getModel: () => agentsModel(script) } });
  const run = async (task) =>
    void (await (
      await runner.run(agent, task, { ...guard.runOptions(new RunContext()), maxTurns: 50, stream })
    ).completed);
  return (task) => run(task).catch(stopIn);
};

export const hosts = {
  'OpenAI Agents': openAi(false),
  'OpenAI Agents, streamed': openAi(true),
  LangChain(conditions, options, script, execute) {
    const guard = langChainGuard(conditions, options);
    const agent = createAgent({
      model: new ChatModel(script),
      tools: [searchTool.chain(execute)],
      middleware: [guard],
    });
    return (task) => agent.invoke({ messages: [task] }, { recursionLimit: 100 }).then(guard.stopOf, stopIn);
  },
  pi(conditions, options, script, execute) {
    // A pi agent has one run at a time.
    const idle = [];
    const make = () => {
      const agent = new PiAgent({
        initialState: { model: piModel, tools: [searchTool.pi(execute)] },
        streamFn: piStream(script),
      });
      return { agent, guard: piGuard(agent, conditions, options) };
    };
    return async (task) => {
      const one = idle.pop() ?? make();
      await one.agent.prompt(task);
      idle.push(one);
      return one.guard.stop;
    };
  },
};
