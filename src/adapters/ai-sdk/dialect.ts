import type { AiSdkLanguageModel, CheckedOptions } from './options.js';
import { DEFAULT_RULES, PROFILES, type Rules } from './profiles.js';
import { usesStoredItems } from './provider-options.js';

/** The rules of every profile that applies to one model. */
export interface Dialect extends Rules {
  readonly provider: string;
  readonly spec: 'v3' | 'v4';
  /** Stored with reasoning and signatures, so that they go back only to a model that can read them. */
  readonly author: string;
}

/** OpenAI's limit, and the lowest. */
const MAX_NAME_CHARS = 64;

export function dialectOf(model: AiSdkLanguageModel, options: CheckedOptions): Dialect {
  const { provider, modelId, specificationVersion: spec } = model;
  const applying = PROFILES.filter(
    (profile) =>
      (profile.provider?.test(provider) ?? true) &&
      (profile.modelId?.test(modelId) ?? true) &&
      (profile.spec ?? spec) === spec,
  );
  const values = applying.flatMap(({ rules }) => Object.entries(rules).map(([name, [value]]) => [name, value]));
  const rules: Rules = { ...DEFAULT_RULES, ...Object.fromEntries(values) };
  const mediaTypes = options.mediaTypes?.map((type) => type.toLowerCase()) ?? rules.mediaTypes;
  const responseFormat = formatRule(rules, model, options);
  // An item that was not stored cannot be referred to, and some that were stored cannot be sent whole.
  const storage = usesStoredItems(options, { ...rules, provider }) ? '/stored' : '';
  const author = `${provider}/${rules.reasoningGroup ?? modelId}${storage}`;
  return { ...rules, mediaTypes, responseFormat, provider, spec, author };
}

function formatRule(rules: Rules, model: AiSdkLanguageModel, options: CheckedOptions): Rules['responseFormat'] {
  if (options.nativeOutput !== undefined) return options.nativeOutput ? 'with-any-tools' : 'never';
  // A setting of @ai-sdk/openai-compatible. A local server's grammar would allow the answer alone, and no call.
  const isDeclared = Object(model).supportsStructuredOutputs === true;
  return rules.responseFormat === 'never' && isDeclared ? 'without-tools' : rules.responseFormat;
}

/** A call's id, which another model may have made up, in a form that this provider takes. */
export function acceptedId(id: string, { callIds }: Dialect): string {
  if (typeof callIds === 'number') return plain(id, callIds);
  if (callIds === 'any' || /^[a-zA-Z0-9]{9}$/.test(id)) return id;
  return `${shortHash(id)}${shortHash(`${id.length}${id}`).slice(-2)}`.padStart(9, 'X');
}

/** The same for a tool's name. */
export function acceptedName(name: string, { namesStartWithLetter }: Dialect): string {
  const isRefused = namesStartWithLetter && /^[\d-]/.test(name);
  // The dot is replaced, which adds the hash that keeps the name apart from a tool's that begins with `_`.
  return plain(isRefused ? `.${name}` : name, MAX_NAME_CHARS);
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
