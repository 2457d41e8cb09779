import type { ExecutionLoop } from '../../../index.js';
import { objectWith } from '../../../support/options.js';

/** Any loop, whatever its context, output and tools. */
export type AnyLoop = ExecutionLoop<never, unknown>;

export const loopOption = objectWith('an ExecutionLoop', 'on', 'serve');

/** What a loop checks. A browser sees none of it before the check has passed. */
export interface Guardrails {
  readonly messages: boolean;
  readonly results: boolean;
  readonly answers: boolean;
}

/** Those of the loop, and of every agent that it can hand a conversation to. */
export function guardrailsOf(loop: AnyLoop): Guardrails {
  const configs = new Set([loop.core.config]);
  for (const { transfers } of configs) for (const { config } of transfers) configs.add(config);
  const all = [...configs];
  return {
    messages: all.some(({ hooks }) => hooks.beforeRun.length > 0),
    results: all.some(({ hooks }) => hooks.afterCall.length > 0),
    answers: all.some(({ verifiers }) => verifiers.length > 0),
  };
}
