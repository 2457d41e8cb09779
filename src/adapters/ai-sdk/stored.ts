import type { LanguageModelV3Message, SharedV3ProviderOptions } from '@ai-sdk/provider';
import type { Json, Part } from '../../index.js';
import { isObject } from '../../support/json.js';

export type AssistantPart = Extract<LanguageModelV3Message, { role: 'assistant' }>['content'][number];

/** What this library adds to a part's `providerData`, under the key `loopwright`. */
export type Label = {
  /** The `author` of the dialect that wrote the part. */
  readonly author?: string | undefined;
  /** A hash of the system prompt and the tools under which reasoning was signed. */
  readonly prefix?: string | undefined;
  /** On a call that the provider runs itself, once it is approved. */
  readonly approvalId?: string;
  /** The input with which it would run, as JSON text. A person may edit the call's own. */
  readonly asked?: string;
  /** On reasoning that the model wrote into its text, between `<think>` tags. */
  readonly inline?: boolean;
};

/** A page or a document that a reply draws on. */
export interface Source {
  /** A page's address. */
  readonly url?: string | undefined;
  /** The title, if the provider gave one. */
  readonly title?: string | undefined;
  /** A document's name. */
  readonly filename?: string | undefined;
}

/** The `providerData` of an opaque part. It has one of the three optional fields. */
export interface OpaqueData {
  readonly provider: string;
  /** A piece of prompt that only the provider that made it can read. */
  readonly part?: AssistantPart;
  readonly source?: Source;
  /** The sandbox in which Anthropic ran the reply's code. */
  readonly container?: { readonly id: string; readonly expiresAt?: string };
}

/** Provider metadata is keyed by provider, and each reads only its own. Another `Model` may have stored any JSON. */
export function optionsOf(data: Json | undefined): SharedV3ProviderOptions | undefined {
  return isObject(data) ? (data as SharedV3ProviderOptions) : undefined;
}

export function labelOf({ providerData }: Part): Label {
  return (optionsOf(providerData)?.loopwright ?? {}) as Label;
}

export function opaqueDataOf(part: Part): Partial<OpaqueData> {
  return part.type === 'opaque' ? ((optionsOf(part.providerData) ?? {}) as Partial<OpaqueData>) : {};
}

/** The pages and documents that a reply cites or was grounded in. Pass the `content` of a message or a `think` event. */
export function sourcesOf(content: readonly Part[]): Source[] {
  return content.flatMap((part) => opaqueDataOf(part).source ?? []);
}
