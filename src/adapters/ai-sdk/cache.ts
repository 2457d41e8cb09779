import type { LanguageModelV3Message } from '@ai-sdk/provider';

/**
 * Marks up to three of Anthropic's four cache breakpoints:
 * - the first message, which holds the tools and the system prompt that all sessions share;
 * - the end of the previous request, which the server would not find more than 20 blocks back;
 * - the end of this one, for the next to read.
 */
export function markBreakpoints(prompt: LanguageModelV3Message[], ttl: '5m' | '1h'): void {
  const cacheControl = ttl === '1h' ? { type: 'ephemeral', ttl } : { type: 'ephemeral' };
  const previousEnd = prompt.findLastIndex(({ role }) => role === 'assistant') - 1;
  for (const index of [0, previousEnd, prompt.length - 1]) {
    const message = prompt[index];
    // A copy, since requests share their older messages.
    if (message) prompt[index] = { ...message, providerOptions: { anthropic: { cacheControl } } };
  }
}
