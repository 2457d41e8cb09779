import { isRecall } from '../policies/recall.js';
import type { Tool } from '../tool/tool.js';
import type { LoopCore } from './core.js';

/** What a loop checks. Whoever shows a session to its user must hold that back until the check has passed. */
export interface Guardrails {
  readonly messages: boolean;
  readonly results: boolean;
  readonly answers: boolean;
  /** The `final` tools whose answer is checked. Their input and progress would give it away. */
  readonly checkedTools: readonly string[];
  /** The names of the `recall` tool, which quotes all that the model has read, and the whole of a clipped result. */
  readonly recallTools: readonly string[];
}

/** Those of the loop, and of every agent that it can hand a conversation to. */
export function guardrailsOf(loop: { readonly core: LoopCore }): Guardrails {
  const configs = new Set([loop.core.config]);
  for (const { transfers } of configs) for (const { config } of transfers) configs.add(config);
  const all = [...configs];
  const answers = all.some(({ verifiers }) => verifiers.length > 0);
  const namesOf = (test: (tool: Tool<unknown>) => boolean | undefined): string[] =>
    all.flatMap(({ tools }) => [...tools].flatMap(([name, tool]) => (test(tool) ? name : [])));
  return {
    messages: all.some(({ hooks }) => hooks.beforeRun.length > 0),
    results: all.some(({ hooks }) => hooks.afterCall.length > 0),
    answers,
    checkedTools: answers ? namesOf(({ final }) => final) : [],
    recallTools: namesOf(isRecall),
  };
}
