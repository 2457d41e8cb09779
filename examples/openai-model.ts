// A `Model` written directly on the official `openai` client, for chat completions:
//
//   const loop = new ExecutionLoop({ model: openAiModel(new OpenAI(), 'gpt-4o'), tools });
import {
  type FilePart,
  type Finish,
  type Message,
  type MessagePart,
  type Model,
  type ModelUsage,
  textOf,
} from 'loopwright';
import type OpenAI from 'openai';

const FINISHES: Record<string, Finish> = {
  stop: 'stop',
  tool_calls: 'tool-calls',
  length: 'length',
  content_filter: 'refusal',
};

export function openAiModel(client: OpenAI, model: string): Model {
  return async ({ system, messages, tools, toolChoice }, { signal, onDelta }) => {
    const listed = tools.map(({ name, description, inputSchema }) => ({
      type: 'function' as const,
      function: { name, description, parameters: inputSchema },
    }));
    const stream = await client.chat.completions.create(
      {
        model,
        messages: [...(system ? [{ role: 'system' as const, content: system }] : []), ...messages.map(toOpenAi)],
        ...(listed.length > 0 && { tools: listed, tool_choice: toolChoice }),
        stream: true,
        stream_options: { include_usage: true },
      },
      // The loop retries. With the client's own two retries, three attempts would be nine requests.
      { signal, maxRetries: 0 },
    );

    let text = '';
    let refused = false;
    let finish: Finish | undefined;
    let usage: ModelUsage | undefined;
    const calls = new Map<number, { type: 'tool-call'; id?: string; name: string; input: string }>();
    for await (const chunk of stream) {
      const [choice] = chunk.choices;
      const piece = choice?.delta.content || choice?.delta.refusal || '';
      onDelta({ type: 'text', text: piece }); // Empty text still holds off the idle timeout.
      text += piece;
      refused ||= Boolean(choice?.delta.refusal);
      for (const { index, id, function: part } of choice?.delta.tool_calls ?? []) {
        const call = calls.get(index) ?? { type: 'tool-call', id, name: part?.name ?? '', input: '' };
        calls.set(index, { ...call, input: call.input + (part?.arguments ?? '') });
      }
      if (choice?.finish_reason) finish = FINISHES[choice.finish_reason];
      if (chunk.usage) usage = toUsage(chunk.usage);
    }
    // The client's stream ends without an error when it is aborted or cut short.
    signal.throwIfAborted();
    // The loop counts the usage that an error carries.
    if (!finish) throw Object.assign(new Error('The stream ended without a finish reason'), { usage, modelId: model });
    return {
      content: [{ type: 'text', text }, ...calls.values()],
      finish: refused ? 'refusal' : finish,
      usage,
      modelId: model,
    };
  };
}

function toOpenAi(message: Message): OpenAI.ChatCompletionMessageParam {
  if (message.role === 'tool') {
    const { callId, output, files = [] } = message;
    const text = typeof output === 'string' ? output : JSON.stringify(output);
    return { role: 'tool', tool_call_id: callId, content: [text, ...files.map(leftOut)].join('\n') };
  }
  if (message.role === 'user') return { role: 'user', content: message.content.flatMap(toUserPart) };
  const calls = message.content
    .filter((part) => part.type === 'tool-call')
    .map(({ id, name, input }) => ({
      id,
      type: 'function' as const,
      function: { name, arguments: JSON.stringify(input) },
    }));
  return { role: 'assistant', content: textOf(message.content), ...(calls.length > 0 && { tool_calls: calls }) };
}

function toUserPart(part: MessagePart): OpenAI.ChatCompletionContentPart[] {
  if (part.type === 'text') return [{ type: 'text', text: part.text }];
  if (part.type !== 'file') return [];
  if (!part.mediaType.startsWith('image/')) return [{ type: 'text', text: leftOut(part) }];
  return [{ type: 'image_url', image_url: { url: `data:${part.mediaType};base64,${part.data}` } }];
}

function leftOut({ mediaType }: FilePart): string {
  return `[A file of type ${mediaType} was left out.]`;
}

function toUsage(usage: OpenAI.CompletionUsage): ModelUsage {
  return {
    inputTokens: usage.prompt_tokens,
    outputTokens: usage.completion_tokens,
    cachedInputTokens: usage.prompt_tokens_details?.cached_tokens,
  };
}
