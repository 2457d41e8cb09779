import { setTimeout as sleep } from 'node:timers/promises';
import { type MockServer, sendJson, serve } from './mock-server.ts';

export interface MockTelegram extends MockServer {
  /** The text of each message that the bot sent. */
  readonly received: string[];
  /** A user writes to the bot in their private chat. */
  say(userId: number, text: string): void;
}

/** Enough of the Telegram Bot API to write to a bot and to see its replies. */
export async function startMockTelegram(): Promise<MockTelegram> {
  const received: string[] = [];
  let updates: { update_id: number; message: unknown }[] = [];
  let nextId = 1;
  const message = (id: number, text: string): object => ({
    message_id: nextId++,
    date: Math.floor(Date.now() / 1000),
    chat: { id, type: 'private', first_name: 'Tester' },
    text,
  });

  const methods: Record<string, (input: { offset?: number; chat_id: string; text: string }) => unknown> = {
    getMe: () => ({ id: 1000, is_bot: true, first_name: 'Mock', username: 'mock_bot' }),
    getWebhookInfo: () => ({ url: '', pending_update_count: 0 }),
    getChat: ({ chat_id }) => ({ id: Number(chat_id), type: 'private' }),
    async getUpdates({ offset = 0 }) {
      updates = updates.filter(({ update_id }) => update_id >= offset);
      for (let polls = 0; polls < 20 && updates.length === 0; polls++) await sleep(100, undefined, { ref: false });
      return updates;
    },
    sendMessage({ chat_id, text }) {
      received.push(text);
      return message(Number(chat_id), text);
    },
  };

  const server = await serve(async (path, body, response) => {
    const method = methods[path.split('?')[0]?.split('/').at(-1) ?? ''];
    sendJson(response, 200, { ok: true, result: method ? await method(JSON.parse(body || '{}')) : true });
  });
  const say = (id: number, text: string): void => {
    const from = { id, is_bot: false, first_name: 'Tester' };
    updates.push({ update_id: nextId++, message: { ...message(id, text), from } });
  };
  return { ...server, received, say };
}
