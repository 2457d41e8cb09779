import type { AiSdkLanguageModel, CheckedOptions } from './options.js';
import { PROFILES } from './profiles.js';
import { usesStoredItems } from './provider-options.js';
import { DEFAULT_RULES, type Rules } from './rules.js';

/** The rules of every profile that applies to one model. */
export interface Dialect extends Rules {
  readonly provider: string;
  readonly spec: 'v3' | 'v4';
  /** Stored with reasoning and signatures, so that they go back only to a model that can read them. */
  readonly author: string;
}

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
