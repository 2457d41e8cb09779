import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';

const apiKey = 'test-key';

/** Language models from the real provider packages, for a loopback server. */
export const providers = {
  anthropic: (baseURL: string, id = 'claude-sonnet-4-5') => createAnthropic({ baseURL, apiKey })(id),
  chat: (baseURL: string, id = 'gpt-4o') => createOpenAI({ baseURL, apiKey }).chat(id),
  responses: (baseURL: string, id = 'gpt-5') => createOpenAI({ baseURL, apiKey }).responses(id),
  compatible: (baseURL: string, id = 'qwen3') =>
    createOpenAICompatible({ name: 'local', baseURL, includeUsage: true })(id),
};
