import * as z from 'zod';
import { RetryPolicy } from '../retry/retry-policy.js';
import { type StopCondition, stopCondition } from '../stop/condition.js';
import { misuse, text } from '../support/options.js';
import { type Tool, type ToolBehaviour, type ToolCall, tool } from '../tool/tool.js';
import type { LoopEvent } from './events.js';
import { type LoopConfig, PARENT_LIMIT } from './options.js';
import { explain, type RunResult } from './result.js';

/** Options of `asTool`: those of a tool, less the ones that would run the whole inner loop again. */
export type AsToolOptions<Context> = Omit<ToolBehaviour<{ task: string }, Context>, 'execute' | 'retry'>;

/** Runs the inner loop once, under one more condition, in a session that is not kept. */
type InnerRunner = (
  task: string,
  call: ToolCall,
  condition: StopCondition,
  listener: (event: LoopEvent) => void,
) => Promise<RunResult<unknown>>;

export function loopAsTool<Context>(
  config: LoopConfig,
  options: AsToolOptions<Context>,
  runInner: InnerRunner,
): Tool<{ task: string }, Context> {
  for (const [name, { needsApproval }] of config.tools) {
    if (!needsApproval) continue;
    throw misuse('asTool', `tools.${name}.needsApproval: an inner loop cannot pause. Pass needsApproval to asTool`);
  }

  return tool({
    ...options,
    input: z.object({ task: text.describe('The whole task, with all that is needed to do it') }),
    retry: new RetryPolicy({ maxRetries: 0, classify: (error) => ({ outcomeUnknown: error instanceof PartlyDone }) }),
    async execute({ task }, call): Promise<unknown> {
      let mayGoOn = Promise.resolve(true);
      let hadEffects = false;
      const outerLimit = stopCondition(PARENT_LIMIT, async () => !(await mayGoOn) && 'The outer run reached a limit');
      const result = await runInner(task, call, outerLimit, (event) => {
        if (event.type === 'think' || event.type === 'usage') mayGoOn = call.reportUsage(event.usage, event.modelId);
        if (event.type === 'act') hadEffects ||= !config.tools.get(event.name)?.idempotent;
      });
      if (result.status === 'completed') return result.output;
      const message = `It ended as ${result.reason}. ${explain(result)}\n${result.output}`.trim();
      throw hadEffects ? new PartlyDone(message) : new Error(message);
    },
  });
}

/** The inner run ended early after a side effect, which running it again from the start could repeat. */
class PartlyDone extends Error {}
