import type { LanguageModel } from 'ai';
import { MODEL_ID, type Script, TOKENS } from '../../../test/guards/models/script.ts';

type Model = Extract<LanguageModel, { specificationVersion: 'v4' }>;

export function sdkModel(script: Script, raw?: { cost: number }): Model {
  const doGenerate: Model['doGenerate'] = async ({ prompt }) => {
    const said = prompt.flatMap((one) =>
      one.role === 'user' && one.content[0]?.type === 'text' ? one.content[0].text : [],
    );
    const { call, text, measured = true } = await script(said, prompt);
    const { input, cached, output }: Partial<typeof TOKENS> = measured ? TOKENS : {};
    const calls = call
      ? [{ type: 'tool-call' as const, toolCallId: call.id, toolName: call.name, input: JSON.stringify(call.input) }]
      : [];
    return {
      content: [{ type: 'text', text }, ...calls],
      finishReason: { unified: call ? 'tool-calls' : 'stop', raw: undefined },
      usage: {
        inputTokens: { total: input, noCache: undefined, cacheRead: cached, cacheWrite: undefined },
        outputTokens: { total: output, text: output, reasoning: undefined },
        raw,
      },
      warnings: [],
    };
  };
  return {
    specificationVersion: 'v4',
    provider: 'scripted',
    modelId: MODEL_ID,
    supportedUrls: {},
    doGenerate,
    async doStream(options) {
      const { content, finishReason, usage } = await doGenerate(options);
      const stream = new ReadableStream({
        start(out) {
          for (const part of content) {
            if (part.type !== 'text') out.enqueue(part);
            else
              for (const type of ['text-start', 'text-delta', 'text-end'])
                out.enqueue({ type, id: 'text', delta: part.text });
          }
          out.enqueue({ type: 'finish', finishReason, usage });
          out.close();
        },
      });
      return { stream };
    },
  };
}
