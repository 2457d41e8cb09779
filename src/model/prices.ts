import * as z from 'zod/mini';
import { callback } from '../support/options.js';
import type { Price, PriceFunction, Prices } from './usage.js';

const usd = z.number().check(z.minimum(0));
const price = z.strictObject({ input: usd, output: usd, cachedInput: z.optional(usd), cacheWrite: z.optional(usd) });

export const pricesOption: z.ZodMiniType<unknown> = z.union(
  [price, z.record(z.string(), price), callback],
  'expected { input, output }, one for each modelId, or a function',
);

/** The `prices` option as one function, which never throws. */
export function priceFunction(prices: Prices): PriceFunction {
  if (typeof prices === 'function') {
    return (modelId, usage) => {
      try {
        return prices(modelId, usage);
      } catch {
        // The reply is paid for, and must not be lost with its price. It counts as unpriced, which stops a budget.
        return undefined;
      }
    };
  }
  if (typeof prices.input === 'number') return () => prices as Price;
  const byId = new Map<string | undefined, Price>(Object.entries(prices));
  return (modelId) => byId.get(modelId);
}
