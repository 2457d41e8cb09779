import type { AiSdkLanguageModel, Settings } from './settings.js';

/** What the provider packages leave to their caller to get right. */
export interface Dialect {
  readonly provider: string;
  readonly spec: 'v3' | 'v4';
  /** Claude, by any route: it caches only at breakpoints, and signs its reasoning against the whole prefix. */
  readonly claude: boolean;
  /** OpenAI's Responses API. */
  readonly responses: boolean;
  /** A tool result can hold files. Elsewhere they would be sent as base64 text. */
  readonly filesInResults: boolean;
  /** Set where call ids and tool names may hold only letters, digits, `_` and `-`. */
  readonly maxIdChars: number | undefined;
  readonly mediaTypes: readonly string[];
}

const COMMON_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp', 'application/pdf'];
const GEMINI_TYPES = ['image/*', 'audio/*', 'video/*', 'application/pdf'];

export function dialectOf(model: AiSdkLanguageModel, settings: Settings): Dialect {
  const { provider, modelId, specificationVersion: spec } = model;
  const anthropic = provider.includes('anthropic');
  const claude = anthropic || /claude/i.test(modelId);
  const responses = provider.endsWith('.responses');
  const openAiChat = /^(openai|azure)\.chat$/.test(provider);
  const mediaTypes = settings.mediaTypes ?? (provider.startsWith('google') && !claude ? GEMINI_TYPES : COMMON_TYPES);
  return {
    provider,
    spec,
    claude,
    responses,
    filesInResults: anthropic || /^(openai|azure)\.responses$/.test(provider),
    maxIdChars: openAiChat ? 40 : claude || responses ? 64 : undefined,
    mediaTypes: mediaTypes.map((type) => type.toLowerCase()),
  };
}

/** An id or a name that another model made up, in a form that this provider takes. Equal input gives equal output. */
export function acceptedName(name: string, maxChars: number | undefined): string {
  if (maxChars === undefined || (name.length <= maxChars && /^[\w-]+$/.test(name))) return name;
  // The hash (FNV-1a) keeps apart two ids that differ only in what is replaced or cut.
  let hash = 0x811c9dc5;
  for (let index = 0; index < name.length; index++) hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  return `${name.replace(/[^\w-]/g, '_').slice(0, maxChars - 8)}_${(hash >>> 0).toString(36)}`;
}
