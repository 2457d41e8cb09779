import { calcPrice, type PriceCalculationResult, type Usage } from '@pydantic/genai-prices';
import * as z from 'zod/mini';
import type { PriceFunction } from '../../index.js';
import { checkOptions, identifier } from '../../support/options.js';

/** Options of `genaiPrices` and `contextWindow`. */
export interface GenaiPricesOptions {
  /** Whose list to use, such as `openai` for a proxy in front of it. Default: the reply's provider, else the model's maker. */
  readonly provider?: string | undefined;
}

const optionsSchema = z.strictObject({ provider: z.optional(identifier) });

/**
 * A `prices` function on the lists of `@pydantic/genai-prices`, with their tiers for long prompts. It reads the data
 * that is installed, and fetches nothing. A model that is not listed stays unpriced.
 */
export function genaiPrices(options: GenaiPricesOptions = {}): PriceFunction {
  const { provider } = checkOptions('genaiPrices', optionsSchema, options);
  return (modelId, usage) => {
    const { inputTokens, outputTokens, cachedInputTokens = 0, cacheWriteTokens = 0, cacheWrite1hTokens = 0 } = usage;
    const units: Usage = {
      input_tokens: Math.max(inputTokens, cachedInputTokens + cacheWriteTokens),
      output_tokens: outputTokens,
      cache_read_tokens: cachedInputTokens,
      cache_write_tokens: cacheWriteTokens,
      ...(cacheWrite1hTokens > 0 && { cache_write_1h_tokens: Math.min(cacheWrite1hTokens, cacheWriteTokens) }),
      ...(usage.webSearches ? { web_searches: usage.webSearches } : {}),
    };
    return modelId === undefined ? undefined : lookUp(units, modelId, provider ?? usage.provider)?.total_price;
  };
}

/** How many tokens the model's prompt and reply may take together, if `@pydantic/genai-prices` knows. */
export function contextWindow(modelId: string, options: GenaiPricesOptions = {}): number | undefined {
  checkOptions('contextWindow', z.object({ modelId: identifier }), { modelId });
  return lookUp({}, modelId, checkOptions('contextWindow', optionsSchema, options).provider)?.model.context_window;
}

function lookUp(units: Usage, modelId: string, provider: string | undefined): PriceCalculationResult {
  // An AI SDK provider is named by its host, and then by the API that it speaks.
  return calcPrice(units, modelId, provider === undefined ? {} : { providerId: provider.replace(/\..*/, '') });
}
