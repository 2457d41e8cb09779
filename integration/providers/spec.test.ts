import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { ExecutionLoop, tool, withFiles } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { expect, test } from 'vitest';
import { setUp } from '../../test/ai-sdk/set-up.js';
import { mockProvider, sse } from '../../test/support/mock-provider.js';
import { providers } from '../../test/support/providers.js';

test('the adapter’s tests run here on providers of spec v4', () => {
  const specs = Object.values(providers).map((create) => create('http://127.0.0.1:1').specificationVersion);
  expect(new Set(specs)).toEqual(new Set(['v4']));
});

test('the reasoning effort reaches the provider', async () => {
  const { loop, requests } = await setUp('compatible', ['Done'], { settings: { reasoning: 'high' } });
  await loop.run('Go');
  expect(requests[0].body.reasoning_effort).toBe('high');
});

test('Gemini gets its signatures and images back, and all of a reply’s results in one turn', async () => {
  const image = { inlineData: { mimeType: 'image/png', data: 'AA==' } };
  const call = (city) => ({ functionCall: { name: 'look', args: { city } } });
  const replies = [
    [{ ...call('Oslo'), thoughtSignature: 'first' }, call('Rome')],
    [image, { text: 'Clear' }, { text: '', thoughtSignature: 'second' }],
    [{ text: 'Bye' }],
  ];
  const { baseURL, requests } = await mockProvider(
    replies.map((parts) => {
      const chunks = parts.map((part) => ({ candidates: [{ content: { role: 'model', parts: [part] } }] }));
      return { raw: (response) => response.end(sse([...chunks, { candidates: [{ finishReason: 'STOP' }] }])) };
    }),
  );
  const execute = () => withFiles({ sky: 'clear' }, [{ type: 'file', mediaType: 'audio/wav', data: 'AQ==' }]);
  const loop = new ExecutionLoop({
    model: aiSdkModel(createGoogleGenerativeAI({ baseURL, apiKey: 'test-key' })('gemini-3-pro-preview')),
    tools: { look: tool({ description: 'Look', input: { type: 'object' }, execute }) },
  });
  await loop.run('Go', { sessionId: 's' });
  expect(await loop.run('Thanks', { sessionId: 's' })).toMatchObject({ output: 'Bye' });

  const [, calls, results, files, answer] = requests[2].body.contents;
  expect(calls.parts.map(({ thoughtSignature }) => thoughtSignature)).toEqual(['first', undefined]);
  expect(results.parts.map(({ functionResponse }) => functionResponse.response.content)).toEqual([
    { sky: 'clear' },
    { sky: 'clear' },
  ]);
  expect(files.parts).toContainEqual({ inlineData: { mimeType: 'audio/wav', data: 'AQ==' } });
  expect(answer.parts).toContainEqual(image);
  expect(answer.parts.at(-1).thoughtSignature).toBe('second');
});
