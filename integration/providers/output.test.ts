// Which of the other packages get a response format, and that none of them turns it into a forced tool.
import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { createDeepSeek } from '@ai-sdk/deepseek';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createGroq } from '@ai-sdk/groq';
import { createMistral } from '@ai-sdk/mistral';
import { createXai } from '@ai-sdk/xai';
import { createOpenRouter } from '@openrouter/ai-sdk-provider';
import { ExecutionLoop, tool } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { chat, converse, gemini, responses, said, wire } from '../../test/support/wire.js';

const text = '{"city":"Oslo"}';

test.for([
  ['gemini-3-pro-preview', createGoogleGenerativeAI, gemini([{ text }]), [true, true]],
  ['gemini-2.5-flash', createGoogleGenerativeAI, gemini([{ text }]), [true, false]],
  ['gemma-3-27b-it', createGoogleGenerativeAI, gemini([{ text }]), [false, false]],
  ['us.anthropic.claude-sonnet-4-5-20250929-v1:0', createAmazonBedrock, converse([{ text }]), [true, true]],
  ['us.anthropic.claude-opus-4-5-20251101-v1:0', createAmazonBedrock, converse([{ text }]), [true, true]],
  ['us.anthropic.claude-opus-4-6-v1', createAmazonBedrock, converse([{ text }]), [true, true]],
  ['us.amazon.nova-pro-v1:0', createAmazonBedrock, converse([{ text }]), [false, false]],
  ['mistral-large-latest', createMistral, chat({ content: text }), [true, false]],
  ['openai/gpt-oss-120b', createGroq, chat({ content: text }), [true, false]],
  ['llama-3.3-70b-versatile', createGroq, chat({ content: text }), [false, false]],
  ['grok-4', createXai, responses([said(text)]), [true, true]],
  ['deepseek-chat', createDeepSeek, chat({ content: text }), [false, false]],
  ['openai/gpt-5', createOpenRouter, chat({ content: text }), [true, true]],
  ['qwen/qwen3-32b', createOpenRouter, chat({ content: text }), [false, false]],
])('%s, without tools and with one', async ([id, create, reply, expected]) => {
  const { sent, options } = wire(() => reply);
  const model = aiSdkModel(create(options)(id), { stream: false });
  for (const tools of [{}, { look: tool({ execute: () => 'sunny' }) }]) {
    const loop = new ExecutionLoop({ model, tools, output: z.object({ city: z.string() }) });
    expect((await loop.run('Go')).output).toEqual({ city: 'Oslo' });
  }
  const bodies = sent.map((body) => JSON.stringify(body));
  expect(bodies.map((body) => /json_schema|json_object|responseJsonSchema/.test(body))).toEqual(expected);
  expect(bodies.join()).not.toMatch(/"name":"json"/);
});
