import type { SharedV3ProviderOptions } from '@ai-sdk/provider';
import type { Message } from '../../../index.js';
import { misuse } from '../../../support/options.js';
import { type OpaqueData, opaqueDataOf } from '../stored.js';
import type { Dialect } from './dialect.js';
import type { CheckedOptions } from './options.js';

type Options = SharedV3ProviderOptions | undefined;
type Host = Pick<Dialect, 'provider' | 'storesItems'>;

/**
 * By default the Responses API is sent references to items that it stores, which expire. The journal does not. But
 * `@ai-sdk/openai` can send a request for approval back only as such a reference.
 */
export function usesStoredItems(options: CheckedOptions, host: Host): boolean {
  if (!host.storesItems) return false;
  const key = keyOf(options, host);
  const asks = Object.values(options.providerTools ?? {}).some(
    ({ args }) => (args.requireApproval ?? 'never') !== 'never',
  );
  const store = (options.providerOptions as Options)?.[key]?.store ?? asks;
  if (asks && !store) {
    const problem = `providerOptions.${key}.store: a provider's tool with requireApproval works only with store: true`;
    throw misuse('aiSdkModel', problem);
  }
  return Boolean(store);
}

export function withDefaults(options: CheckedOptions, host: Host): Options {
  const given = options.providerOptions as Options;
  if (!host.storesItems) return given;
  const key = keyOf(options, host);
  const doubling = ['conversation', 'previousResponseId'].find((name) => given?.[key]?.[name]);
  if (doubling) {
    const problem = 'the whole history is sent with each request, so the model would read it twice';
    throw misuse('aiSdkModel', `providerOptions.${key}.${doubling}: ${problem}`);
  }
  return { ...given, [key]: { ...given?.[key], store: usesStoredItems(options, host) } };
}

function keyOf({ providerOptions }: CheckedOptions, { provider }: Host): 'azure' | 'openai' {
  return providerOptions?.azure && provider.includes('azure') ? 'azure' : 'openai';
}

/** Names the sandbox of the latest reply that had one, so that its files are there and its paused code can go on. */
export function withContainer(options: Options, messages: readonly Message[], { provider }: Dialect): Options {
  const given = Object(options?.anthropic?.container);
  const container = given.id ? undefined : latestContainer(messages, provider);
  if (!container || Date.parse(container.expiresAt ?? '') <= Date.now()) return options;
  return { ...options, anthropic: { ...options?.anthropic, container: { ...given, id: container.id } } };
}

function latestContainer(messages: readonly Message[], provider: string): OpaqueData['container'] {
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index] as Message;
    if (message.role !== 'assistant') continue;
    // This may pass over the whole history at every step, and V8 iterates over a frozen list slowly.
    for (let at = 0; at < message.content.length; at++) {
      const part = message.content[at];
      const data = part?.type === 'opaque' ? opaqueDataOf(part) : undefined;
      if (data?.container && data.provider === provider) return data.container;
    }
  }
  return undefined;
}
