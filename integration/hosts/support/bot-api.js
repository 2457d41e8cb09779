// A loopback Bot API that keeps each chat's screen, and refuses what Telegram refuses.
import { EventEmitter, once } from 'node:events';
import { text as readText } from 'node:stream/consumers';
import { serve } from './serve.js';

export const TOKEN = '123456:made-up-token-for-the-loopback-api';

export async function botApi(botId = 123456) {
  const arrivals = new EventEmitter();
  let updates = [];
  let lastId = 0;
  const messages = new Map();
  const api = {
    /** Every write to a chat, with its time. */
    writes: [],
    /** Requests that broke one of Telegram's rules. */
    refused: [],
    /** Answers to button presses. */
    toasts: [],
    /** Failures for the next writes: a body to answer with, or 'reset'. */
    faults: [],
    screen: (chat) => [...messages.values()].filter(({ chat_id }) => chat_id === chat),
    texts: (chat) => api.screen(chat).map(({ text }) => text),
    /** Whether the bot has confirmed every update. */
    confirmed: () => updates.length === 0,
    deliver(update) {
      updates.push({ ...update, update_id: ++lastId });
      arrivals.emit('update');
      return update;
    },
    /** `content` is a text, or the message's own fields. */
    write(chat, content, from = chat) {
      const fields = typeof content === 'string' ? { text: content } : content;
      const { text } = fields;
      const entities = text?.startsWith('/') ? [{ type: 'bot_command', offset: 0, length: text.length }] : undefined;
      return api.deliver({
        message: { message_id: ++lastId, chat: { id: chat }, from: { id: from }, entities, ...fields },
      });
    },
    /** A person deletes one of the bot's messages. */
    remove: ({ message_id }) => messages.delete(message_id),
    press({ chat_id, message_id, message_thread_id, reply_markup }, label, { chat = chat_id, from = chat } = {}) {
      const data = reply_markup.inline_keyboard[0].find(({ text }) => text === label).callback_data;
      const topic = message_thread_id && { message_thread_id, is_topic_message: true };
      const message = { message_id: chat === chat_id ? message_id : 0, date: 1, chat: { id: chat }, ...topic };
      api.deliver({ callback_query: { id: String(++lastId), from: { id: from }, message, data } });
    },
  };

  function problemWith({ text, message_id, reply_markup }) {
    if (!text?.trim()) return 'message text is empty';
    if (text.length > 4096) return 'message is too long';
    if (!text.isWellFormed()) return 'text must be encoded in UTF-8';
    if (messages.get(message_id)?.text === text.trim()) return 'message is not modified';
    const buttons = reply_markup?.inline_keyboard.flat() ?? [];
    return buttons.some(({ callback_data }) => Buffer.byteLength(callback_data) > 64) && 'BUTTON_DATA_INVALID';
  }

  const badRequest = (problem) => ({ ok: false, error_code: 400, description: `Bad Request: ${problem}` });

  function show(body) {
    const old = messages.get(body.message_id);
    if (body.message_id && !old) return badRequest('message to edit not found');
    const problem = problemWith(body);
    if (problem) {
      api.refused.push(problem);
      return badRequest(problem);
    }
    const message = {
      message_id: ++lastId,
      message_thread_id: old?.message_thread_id,
      ...body,
      text: body.text.trim(),
    };
    messages.set(message.message_id, message);
    return { ok: true, result: message };
  }

  api.root = await serve(async (request, response) => {
    const [, bot, method] = request.url.split('/');
    const body = JSON.parse((await readText(request)) || '{}');
    const answer = (reply) => response.writeHead(reply.error_code ?? 200).end(JSON.stringify(reply));
    if (bot !== `bot${TOKEN}`) return answer({ ok: false, error_code: 401, description: 'Unauthorized' });
    if (method === 'getMe') return answer({ ok: true, result: { id: botId, is_bot: true, username: 'test_bot' } });
    if (method === 'getUpdates') {
      updates = updates.filter(({ update_id }) => update_id >= body.offset);
      if (updates.length === 0 && body.timeout) await once(arrivals, 'update');
      return answer({ ok: true, result: updates });
    }
    if (method === 'sendMessage' || method === 'editMessageText') {
      api.writes.push({ ...body, method, at: performance.now() });
      const fault = api.faults.shift();
      return fault === 'reset' ? request.socket.destroy() : answer(fault ?? show(body));
    }
    if (method === 'deleteMessage' && !api.remove(body)) return answer(badRequest('message to delete not found'));
    if (method === 'answerCallbackQuery') api.toasts.push(body.text);
    if (method === 'editMessageReplyMarkup' && messages.has(body.message_id)) {
      messages.set(body.message_id, { ...messages.get(body.message_id), reply_markup: undefined });
    }
    answer({ ok: true, result: true });
  });
  return api;
}
