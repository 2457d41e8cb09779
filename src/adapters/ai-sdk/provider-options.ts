import type { SharedV3ProviderOptions } from '@ai-sdk/provider';
import { LoopwrightError, type Message } from '../../index.js';
import type { Dialect } from './dialect.js';
import type { CheckedOptions } from './options.js';
import { carriedBy } from './stored.js';

type Options = SharedV3ProviderOptions | undefined;

/**
 * By default the Responses API is sent references to items that it stores, which expire. The journal does not. But
 * `@ai-sdk/openai` can send a request for approval back only as such a reference.
 */
export function withDefaults({ providerOptions, providerTools = {} }: CheckedOptions, dialect: Dialect): Options {
  const options = providerOptions as Options;
  if (!dialect.storesItems) return options;
  const key = options?.azure && dialect.provider.includes('azure') ? 'azure' : 'openai';
  const asks = Object.values(providerTools).some(({ args }) => (args.requireApproval ?? 'never') !== 'never');
  const store = options?.[key]?.store ?? asks;
  if (asks && !store) {
    const problem = `providerOptions.${key}.store: a provider's tool with requireApproval works only with store: true`;
    throw new LoopwrightError('invalid_option', `aiSdkModel: ${problem}`);
  }
  return { ...options, [key]: { ...options?.[key], store } };
}

/** Names the sandbox of the latest reply that had one, so that its files are there and its paused code can go on. */
export function withContainer(options: Options, messages: readonly Message[], { provider }: Dialect): Options {
  const given = Object(options?.anthropic?.container);
  if (given.id) return options;
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index];
    const carried = message?.role === 'assistant' ? message.content.map(carriedBy) : [];
    const container = carried.find((each) => each.container && each.provider === provider)?.container;
    if (!container) continue;
    if (Date.parse(container.expiresAt ?? '') <= Date.now()) break;
    return { ...options, anthropic: { ...options?.anthropic, container: { ...given, id: container.id } } };
  }
  return options;
}
