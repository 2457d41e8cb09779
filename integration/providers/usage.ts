// Compiled, never run: the public types take the newest providers, their tools and their typed options.
import { type AnthropicProviderOptions, anthropic } from '@ai-sdk/anthropic';
import { google } from '@ai-sdk/google';
import { openai } from '@ai-sdk/openai';
import type { Model } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';

const thinking: AnthropicProviderOptions = { thinking: { type: 'enabled', budgetTokens: 2000 } };

export const models: Model[] = [
  aiSdkModel(anthropic('claude-sonnet-4-5'), { providerOptions: { anthropic: thinking } }),
  aiSdkModel(openai('gpt-5'), { reasoning: 'high', providerTools: { web_search: openai.tools.webSearch() } }),
  aiSdkModel(google('gemini-2.5-pro')),
  // @ts-expect-error: an embedding model is no language model.
  aiSdkModel(openai.embedding('text-embedding-3-small')),
];
