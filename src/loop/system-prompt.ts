import type { LoopConfig } from './options.js';

/** A system prompt, followed by the request for an answer in the `output` schema. */
export function withFormat(system: string | undefined, { format }: Pick<LoopConfig, 'format'>): string | undefined {
  return [system, format].filter(Boolean).join('\n\n').toWellFormed() || undefined;
}
