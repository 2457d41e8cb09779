import { generateText, isStepCount, streamText, tool } from 'ai';
import { lookup, MAX_STEPS } from '../harness/workload.ts';
import type { Adapter } from './index.ts';
import { lookupSchema } from './lookup-schema.ts';
import { providerModel } from './provider-model.ts';

export const settings = {
  model: providerModel,
  tools: { lookup: tool({ description: 'lookup', inputSchema: lookupSchema, execute: lookup }) },
  stopWhen: isStepCount(MAX_STEPS),
  telemetry: { isEnabled: false },
};

async function stream(prompt: string, onDelta?: () => void): Promise<string> {
  const result = streamText({ ...settings, prompt });
  for await (const _ of result.textStream) onDelta?.();
  return result.text;
}

/** `generateText`, the faster of the SDK's two loops, wherever no delta is needed. */
export function generating(): Adapter {
  return { run: async (prompt) => (await generateText({ ...settings, prompt })).text, stream };
}

export function streaming(): Adapter {
  return { run: stream, stream };
}
