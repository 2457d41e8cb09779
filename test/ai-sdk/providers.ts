import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { ExecutionLoop, RetryPolicy, tool } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { vi } from 'vitest';
import * as z from 'zod';
import { mockProvider } from '../support/mock-provider.js';

const apiKey = 'test-key';

/** The real provider packages. The integration suite runs the same tests with their next major versions. */
export const providers = {
  anthropic: (baseURL, id = 'claude-sonnet-4-5') => createAnthropic({ baseURL, apiKey })(id),
  chat: (baseURL, id = 'gpt-4o') => createOpenAI({ baseURL, apiKey }).chat(id),
  responses: (baseURL, id = 'gpt-5') => createOpenAI({ baseURL, apiKey }).responses(id),
  compatible: (baseURL, id = 'qwen3') => createOpenAICompatible({ name: 'local', baseURL, includeUsage: true })(id),
};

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
