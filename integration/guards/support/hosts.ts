// The AI SDK's three loops, in both majors, in the form of test/guards/hosts.ts.
import * as seven from 'ai';
import * as six from 'ai6';
import { aiSdkGuard } from 'loopwright/ai-sdk';
import * as z from 'zod';
import { stopIn } from '../../../test/guards/searching.ts';
import { sdkModel } from './sdk-model.ts';

export const searchTool = (execute) => seven.tool({ inputSchema: z.object({ n: z.number() }), execute });

const aiSdk = (specificationVersion, start) => (conditions, options, script, execute) => {
  const guard = aiSdkGuard(conditions, options);
  const { stopWhen, prepareStep } = guard;
  const model = { ...sdkModel(script), specificationVersion };
  const run = start({ model, tools: { search: searchTool(execute) }, stopWhen, prepareStep });
  return (prompt) => run(prompt).then(guard.stopOf, stopIn);
};

const aiSdkHosts = (major, { generateText, streamText, ToolLoopAgent }, spec) => ({
  [`generateText ${major}`]: aiSdk(
    spec,
    (settings) => async (prompt) => (await generateText({ ...settings, prompt })).steps,
  ),
  [`streamText ${major}`]: aiSdk(
    spec,
    (settings) => (prompt) =>
      new Promise((resolve, reject) =>
        streamText({ ...settings, prompt, onError: ({ error }) => reject(error) }).steps.then(resolve, reject),
      ),
  ),
  [`ToolLoopAgent ${major}`]: aiSdk(spec, (settings) => {
    const agent = new ToolLoopAgent(settings);
    return async (prompt) => (await agent.generate({ prompt })).steps;
  }),
});

export const hosts = { ...aiSdkHosts(7, seven, 'v4'), ...aiSdkHosts(6, six, 'v3') };
