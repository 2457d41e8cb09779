// Each framework with and without a guard. Each is imported on demand, so that a process holds one.
import type { CallModelInputFilter } from '@openai/agents';
import { errorThreshold, maxCost, maxIterations, stuck, timeoutMs } from 'loopwright';
import { MAX_STEPS } from '../harness/workload.ts';

type Run = (id: string) => Promise<unknown>;

export interface Host {
  readonly plain: Run;
  /** With the hooks that the guard uses, doing nothing: what the framework itself charges for them. */
  readonly hooked: Run;
  readonly guarded: Run;
}

/** The loop's defaults, and a budget. */
export const CONDITIONS = [maxIterations(MAX_STEPS), timeoutMs(3_600_000), errorThreshold(5), stuck(), maxCost(1000)];
export const OPTIONS = { prices: { input: 1, output: 1 } };

export const HOSTS: Record<string, () => Promise<Host>> = {
  async 'ai-sdk'() {
    const { generateText } = await import('ai');
    const { settings } = await import('./ai-sdk.ts');
    const { stopWhen, prepareStep } = (await import('loopwright/ai-sdk')).aiSdkGuard(CONDITIONS, OPTIONS);
    return {
      plain: async (prompt) => (await generateText({ ...settings, prompt })).text,
      hooked: async (prompt) =>
        (await generateText({ ...settings, prompt, stopWhen: async () => false, prepareStep: async () => undefined }))
          .text,
      guarded: async (prompt) => (await generateText({ ...settings, prompt, stopWhen, prepareStep })).text,
    };
  },

  async 'openai-agents'() {
    const { RunContext } = await import('@openai/agents');
    const { openAiAgents } = await import('./openai-agents.ts');
    const guard = (await import('loopwright/openai-agents')).openAiAgentsGuard(CONDITIONS, OPTIONS);
    const filter: CallModelInputFilter = async ({ modelData }) => modelData;
    const callModelInputFilter = Object.assign(filter, { preserveInputIdentity: true });
    return {
      plain: openAiAgents().run,
      hooked: openAiAgents(() => ({ callModelInputFilter })).run,
      guarded: openAiAgents(() => guard.runOptions(new RunContext())).run,
    };
  },

  async langchain() {
    const { langGraph } = await import('./langgraph.ts');
    const { langChainGuard } = await import('loopwright/langchain');
    // This model reports no usage, which a budget would not let pass.
    return {
      plain: langGraph().run,
      hooked: langGraph([
        { name: 'idle', beforeAgent: () => {}, wrapModelCall: (request, handler) => handler(request) },
      ]).run,
      guarded: langGraph([langChainGuard(CONDITIONS.slice(0, -1))]).run,
    };
  },

  async pi() {
    const { pi } = await import('./pi.ts');
    const { piGuard } = await import('loopwright/pi');
    const idle = async (): Promise<undefined> => undefined;
    const hooks = { prepareRequest: idle, beforeToolCall: idle, afterToolCall: idle, finishTurn: idle };
    return {
      plain: pi().run,
      hooked: pi((agent) => Object.assign(agent, hooks)).run,
      guarded: pi((agent) => piGuard(agent, CONDITIONS, OPTIONS)).run,
    };
  },
};
