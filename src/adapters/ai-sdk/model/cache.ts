import type { LanguageModelV3Message, SharedV3ProviderOptions } from '@ai-sdk/provider';
import type { Rules } from './rules.js';

/**
 * Marks up to three of Claude's four cache breakpoints:
 * - the first message, which holds the tools and the system prompt that all sessions share;
 * - the end of the previous request, which the server would not find more than 20 blocks back;
 * - the end of this one, for the next to read.
 */
export function markBreakpoints(
  prompt: LanguageModelV3Message[],
  marker: Rules['cacheMarker'],
  ttl: '5m' | '1h',
): void {
  const lifetime = ttl === '1h' ? { ttl } : {};
  const providerOptions: SharedV3ProviderOptions =
    marker === 'anthropic'
      ? { anthropic: { cacheControl: { type: 'ephemeral', ...lifetime } } }
      : { bedrock: { cachePoint: { type: 'default', ...lifetime } } };
  const previousEnd = prompt.findLastIndex(({ role }) => role === 'assistant') - 1;
  for (const index of marker === 'bedrock-first-message' ? [0] : [0, previousEnd, prompt.length - 1]) {
    const message = prompt[index];
    // A copy, since requests share their older messages.
    if (message) prompt[index] = { ...message, providerOptions };
  }
}
