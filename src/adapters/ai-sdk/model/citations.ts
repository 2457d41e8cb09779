import type { SharedV3ProviderOptions } from '@ai-sdk/provider';
import type { ModelRequest } from '../../../index.js';
import { opaqueDataOf } from '../stored.js';
import type { ProviderTools } from './options.js';

/**
 * The options of a part of `messages[index]`, less its citations if what they cite may not be sent. Anthropic refuses
 * those with "Could not find search result for citation index". A compaction may have cut the result, and the package
 * may leave out that of a tool which it was not given.
 */
export function withSendableCitations(
  options: SharedV3ProviderOptions | undefined,
  { messages, compactedCount = 0 }: ModelRequest,
  index: number,
  providerTools: ProviderTools,
): SharedV3ProviderOptions | undefined {
  if (!options?.anthropic?.citations) return options;
  const lacksTool = messages
    .slice(0, index + 1)
    .flatMap((message) => (message.role === 'assistant' ? message.content.map(opaqueDataOf) : []))
    .some(
      ({ part }) =>
        part?.type === 'tool-result' && isSearch(part.output) && !Object.hasOwn(providerTools, part.toolName),
    );
  if (index >= compactedCount && !lacksTool) return options;
  const { citations: _, ...anthropic } = options.anthropic;
  return { ...options, anthropic };
}

function isSearch(output: object): boolean {
  return Object(output).value?.[0]?.type === 'web_search_result';
}
