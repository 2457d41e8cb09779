// Compiled, and not run: what the adapter gives and takes must fit the types of both majors of the AI SDK.
import { createUIMessageStreamResponse, type ModelMessage, tool, type UIMessage } from 'ai';
import type * as six from 'ai6';
import { ExecutionLoop, type Message, type Model } from 'loopwright';
import {
  type ChatMetadata,
  createChatHandler,
  fromAiSdkTools,
  fromModelMessages,
  fromUIMessages,
  importChat,
  readUIMessages,
  toModelMessages,
  toUIMessageStream,
  toUIMessages,
} from 'loopwright/ai-sdk';
import { FileCheckpointStore } from 'loopwright/node';
import * as z from 'zod';

declare const model: Model;
declare const history: Message[];
declare const stored: { id: string; messages: UIMessage[] }[];
declare function userOf(request: Request): Promise<{ id: string } | undefined>;

const weather = tool({
  inputSchema: z.object({ city: z.string() }),
  replay: 'safe',
  execute: ({ city }) => `Sun in ${city}`,
});
const store = new FileCheckpointStore('.loops');
const loop = new ExecutionLoop({ model, store, tools: fromAiSdkTools({ weather }) });

const handler = createChatHandler(loop, {
  async authorize(request, { sessionId }) {
    const user = await userOf(request);
    return user !== undefined && sessionId.startsWith(`${user.id}:`);
  },
});

export { handler as GET, handler as POST };

for (const chat of stored) await importChat(store, chat.id, fromUIMessages(chat.messages));

export async function answer(sessionId: string, text: string): Promise<Response> {
  const { messageId } = await loop.sessions.send(sessionId, text);
  return createUIMessageStreamResponse({ stream: toUIMessageStream(loop, sessionId, { messageId }) });
}

const typed = new ExecutionLoop({
  model,
  output: z.object({ n: z.int() }),
  system: (user: { name: string }) => user.name,
});
export const shown: UIMessage<ChatMetadata>[] = await readUIMessages(typed, 'chat');
fromModelMessages(toModelMessages(history) satisfies ModelMessage[] as ModelMessage[]);
fromModelMessages(toModelMessages(history) satisfies six.ModelMessage[] as six.ModelMessage[]);
fromUIMessages(toUIMessages(history) satisfies six.UIMessage[] as six.UIMessage[]);
