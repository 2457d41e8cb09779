import { ExecutionLoop, RetryPolicy, tool } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { vi } from 'vitest';
import * as z from 'zod';
import { mockProvider } from '../support/mock-provider.js';
import { providers } from '../support/providers.js';

/** A loop with one tool, `look`, on a provider that talks to a scripted server. */
export async function setUp(provider, script, { settings = {}, execute = () => 'sunny', ...options } = {}) {
  const { baseURL, requests } = await mockProvider(script);
  const look = vi.fn(execute);
  const warnings = [];
  const model = aiSdkModel(providers[provider](baseURL), { onWarning: (line) => warnings.push(line), ...settings });
  const loop = new ExecutionLoop({
    model,
    tools: { look: tool({ description: 'Look', input: z.object({ city: z.string().optional() }), execute: look }) },
    retry: { model: new RetryPolicy({ minDelayMs: 0 }) },
    ...options,
  });
  return { loop, model, look, requests, warnings, baseURL };
}

export const LOOK = { calls: [{ name: 'look', input: { city: 'Oslo' } }] };
