import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { Model } from 'loopwright';
import { type AiSdkLanguageModel, aiSdkModel } from 'loopwright/ai-sdk';
import { providers as v3 } from '../../../test/support/providers.js';
import type { Exchange, Wire } from './recording.js';

/** The provider packages of one spec. */
export type Packages = Record<keyof typeof v3, (baseURL: string, id: string) => AiSdkLanguageModel>;

const apiKey = 'replay';

export const SPECS: Record<string, Packages> = {
  v3,
  v4: {
    anthropic: (baseURL, id) => createAnthropic({ baseURL, apiKey })(id),
    chat: (baseURL, id) => createOpenAI({ baseURL, apiKey }).chat(id),
    responses: (baseURL, id) => createOpenAI({ baseURL, apiKey }).responses(id),
    compatible: (baseURL, id) => createOpenAICompatible({ name: 'replay', baseURL })(id),
  },
};

/** The provider's own tools that occur in the recordings, by their type on the wire. */
const PROVIDER_TOOLS: Record<string, object> = {
  tool_search_tool_bm25_20251119: { type: 'provider', id: 'anthropic.tool_search_bm25_20251119', args: {} },
  tool_search: { type: 'provider', id: 'openai.tool_search', args: { execution: 'client' } },
};

/** A model that speaks the API of one exchange. */
export function modelFor(exchange: Exchange, packages: Packages, baseURL: string): Model {
  const { api, modelId, request } = exchange;
  const model =
    api === 'gemini' || !api ? createGoogleGenerativeAI({ baseURL, apiKey })(modelId) : packages[api](baseURL, modelId);
  const own: Wire[] = [request.tools ?? []].flat().filter(({ type }) => type in PROVIDER_TOOLS);
  return aiSdkModel(model, {
    stream: request.stream === true,
    providerTools: Object.fromEntries(own.map(({ name, type }) => [name ?? type, PROVIDER_TOOLS[type] as object])),
    onWarning: () => {},
  });
}
