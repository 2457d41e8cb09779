import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { Model } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { standIn } from './stand-in.js';

/** The model that the environment has a key for, or else the stand-in. */
export function chooseModel(env: NodeJS.ProcessEnv): Model {
  if (env.OPENAI_API_KEY) {
    const baseURL = env.OPENAI_BASE_URL || 'https://api.openai.com/v1';
    const openai = createOpenAICompatible({ name: 'openai', baseURL, apiKey: env.OPENAI_API_KEY, includeUsage: true });
    return announce(openai(env.OPENAI_MODEL || 'gpt-5-mini'));
  }
  if (env.ANTHROPIC_API_KEY) {
    const anthropic = createAnthropic({ apiKey: env.ANTHROPIC_API_KEY, baseURL: env.ANTHROPIC_BASE_URL || undefined });
    return announce(anthropic(env.ANTHROPIC_MODEL || 'claude-haiku-4-5'));
  }
  console.log('Model: a rule-based stand-in, not an LLM. Set OPENAI_API_KEY or ANTHROPIC_API_KEY for a real one.');
  return standIn;
}

function announce(model: Parameters<typeof aiSdkModel>[0]): Model {
  console.log(`Model: ${model.modelId}`);
  return aiSdkModel(model);
}
