import { createGoogleGenerativeAI } from '@ai-sdk/google';
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import { aiSdkModel } from 'loopwright/ai-sdk';
import OpenAI from 'openai';
import { providers } from '../../test/support/providers.js';

const apiKey = 'test-key';
const messages = [{ role: 'user', content: 'Hi' }];

const viaAiSdk =
  (create) =>
  (baseURL, { stream, signal }) =>
    aiSdkModel(create(baseURL), { stream })(
      { messages: [{ role: 'user', content: [{ type: 'text', text: 'Hi' }] }], tools: [], toolChoice: 'auto' },
      { signal, onDelta() {} },
    );

async function drain(reply, stream) {
  return stream ? Array.fromAsync(await reply) : reply;
}

/** One request by each client, by the API that it speaks. Only the official clients have a `timeout` of their own. */
export const clients = {
  openai: {
    official: (baseURL, { stream, signal, timeout }) => {
      const client = new OpenAI({ baseURL, apiKey, maxRetries: 0, timeout });
      return drain(client.chat.completions.create({ model: 'gpt-4o', messages, stream }, { signal }), stream);
    },
    '@ai-sdk/openai chat': viaAiSdk(providers.chat),
    '@ai-sdk/openai responses': viaAiSdk(providers.responses),
    '@ai-sdk/openai-compatible': viaAiSdk(providers.compatible),
  },
  anthropic: {
    official: (baseURL, { stream, signal, timeout }) => {
      const client = new Anthropic({ baseURL: new URL(baseURL).origin, apiKey, maxRetries: 0, timeout });
      return drain(client.messages.create({ model: 'claude', max_tokens: 9, messages, stream }, { signal }), stream);
    },
    '@ai-sdk/anthropic': viaAiSdk(providers.anthropic),
  },
  gemini: {
    official: (baseUrl, { stream, signal, timeout }) => {
      const { models } = new GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl, timeout } });
      const request = { model: 'gemini-2.5-pro', contents: 'Hi', config: { abortSignal: signal } };
      return drain(stream ? models.generateContentStream(request) : models.generateContent(request), stream);
    },
    '@ai-sdk/google': viaAiSdk((baseURL) => createGoogleGenerativeAI({ baseURL, apiKey })('gemini-2.5-pro')),
  },
};
