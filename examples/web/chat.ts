import { Chat } from '@ai-sdk/react';
import { DefaultChatTransport, isToolUIPart, type UIMessage } from 'ai';
import type { ChatMetadata } from 'loopwright/ai-sdk';

export type Message = UIMessage<ChatMetadata>;

const id = 'web';
const RECONNECT_MS = 500;

export const chat: Chat<Message> = new Chat<Message>({
  id,
  // The server has the history, so only the last message is sent.
  transport: new DefaultChatTransport({
    prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
      body: { id, message: messages.at(-1), trigger, messageId },
    }),
  }),
  sendAutomaticallyWhen({ messages }) {
    const { metadata, parts = [] } = messages.at(-1) ?? {};
    const isOpen = parts
      .filter(isToolUIPart)
      .some(
        ({ type, state }) =>
          state === 'approval-requested' || (type === 'tool-time_zone' && state === 'input-available'),
      );
    return metadata?.status === 'paused' && !isOpen;
  },
  onToolCall({ toolCall: { toolName, toolCallId } }) {
    if (toolName !== 'time_zone') return;
    void chat.addToolOutput({ tool: toolName, toolCallId, output: Intl.DateTimeFormat().resolvedOptions().timeZone });
  },
  onFinish({ message }) {
    // A message from elsewhere has steered the run.
    if (message.id === chat.lastMessage?.id && message.metadata?.status === 'continued') void load();
  },
  onError(error) {
    // This is how `fetch` reports a broken connection.
    if (error instanceof TypeError) setTimeout(load, RECONNECT_MS);
  },
});

/** Gets the history, and picks up the latest answer. It keeps trying while the server is away. */
export async function load(): Promise<void> {
  try {
    const response = await fetch(`/api/chat/${id}/messages`);
    const stored: Message[] = await response.json();
    const last = chat.lastMessage;
    const isUnsent = last?.role === 'user' && !stored.some(({ id }) => id === last.id);
    chat.messages = stored;
    // A message keeps its id, so it runs once even if the server had it after all.
    await (isUnsent ? chat.sendMessage(last) : chat.resumeStream());
  } catch {
    setTimeout(load, RECONNECT_MS);
  }
}

/** `chat.stop()` only closes the connection, and the run would go on. */
export async function stopRun(): Promise<void> {
  await fetch(`/api/chat/${id}/stop`, { method: 'POST', headers: { 'content-type': 'application/json' } });
  if (chat.status === 'ready') await chat.resumeStream();
}
