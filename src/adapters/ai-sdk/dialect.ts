import type { AiSdkLanguageModel, CheckedOptions } from './options.js';

/** What the provider packages leave to their caller to get right. */
export interface Dialect {
  readonly provider: string;
  readonly spec: 'v3' | 'v4';
  /** Claude, by any route: it caches only at breakpoints, and signs its reasoning against the whole prefix. */
  readonly claude: boolean;
  /** The Responses API, of any server. */
  readonly responses: boolean;
  /** OpenAI's own, directly or through Azure. */
  readonly openAiResponses: boolean;
  /** A tool result can hold files. Elsewhere they would be sent as base64 text. */
  readonly filesInResults: boolean;
  /** Set where call ids and tool names may hold only letters, digits, `_` and `-`. */
  readonly maxIdChars: number | undefined;
  readonly mediaTypes: readonly string[];
  /** In base64. */
  readonly maxImageChars: number;
}

const MAX_NAME_CHARS = 64;
const MIB = 2 ** 20;
const COMMON_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp', 'application/pdf'];
const GEMINI_TYPES = ['image/*', 'audio/*', 'video/*', 'application/pdf'];

export function dialectOf(model: AiSdkLanguageModel, options: CheckedOptions): Dialect {
  const { provider, modelId, specificationVersion: spec } = model;
  const anthropic = provider.includes('anthropic');
  const claude = anthropic || /claude/i.test(modelId);
  const responses = provider.endsWith('.responses');
  const openAiResponses = /^(openai|azure)\.responses$/.test(provider);
  const openAiChat = /^(openai|azure)\.chat$/.test(provider);
  const mediaTypes = options.mediaTypes ?? (provider.startsWith('google') && !claude ? GEMINI_TYPES : COMMON_TYPES);
  return {
    provider,
    spec,
    claude,
    responses,
    openAiResponses,
    filesInResults: anthropic || openAiResponses,
    maxIdChars: openAiChat ? 40 : claude || responses ? 64 : undefined,
    mediaTypes: mediaTypes.map((type) => type.toLowerCase()),
    maxImageChars: !claude ? Infinity : provider.startsWith('anthropic') ? 10 * MIB : 5 * MIB,
  };
}

/** A call's id, which another model may have made up, in a form that this provider takes. */
export function acceptedId(id: string, { maxIdChars }: Dialect): string {
  return maxIdChars === undefined ? id : plain(id, maxIdChars);
}

/** The same for a tool's name. */
export function acceptedName(name: string, { maxIdChars }: Dialect): string {
  return maxIdChars === undefined ? name : plain(name, MAX_NAME_CHARS);
}

function plain(name: string, maxChars: number): string {
  if (name.length <= maxChars && /^[\w-]+$/.test(name)) return name;
  // The hash keeps apart two names that differ only in what is replaced or cut.
  return `${name.replace(/[^\w-]/g, '_').slice(0, maxChars - 8)}_${shortHash(name)}`;
}

/** FNV-1a, in at most seven characters. */
export function shortHash(text: string): string {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return (hash >>> 0).toString(36);
}
