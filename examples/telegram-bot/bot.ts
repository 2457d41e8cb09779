import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { Bot } from 'grammy';
import { describeError, type ExecutionLoop, type LoopRunner } from 'loopwright';
import { Chat } from './chat.js';
import { Outbox } from './outbox.js';

/** What a person can send besides text. Any other message is Telegram's own, such as a join or a pin. */
const NOT_TEXT = [
  ':file',
  ':paid_media',
  ':story',
  ':contact',
  ':location',
  ':poll',
  ':checklist',
  ':dice',
  ':game',
  ':rich_message',
] as const;

export interface BotOptions {
  readonly token: string;
  /** The users and chats that are served. Both must be listed; a private chat has its user's id. */
  readonly allowedIds: readonly number[];
  /** Where the bot notes which chats are still owed an answer. */
  readonly folder: string;
  /** Default: Telegram's own. */
  readonly apiRoot?: string | undefined;
  /** The least time between two writes to a chat. Default: Telegram's limits, of 1,000, and 3,000 in a group. */
  readonly writeIntervalMs?: number;
  readonly log?: (line: string) => void;
}

export interface AgentBot {
  /** Resumes what the last process left unfinished, then serves until `stop`. */
  start(): Promise<void>;
  /** Suspends each run after its current iteration, for the next `start` to resume. */
  stop(): Promise<void>;
}

/** Serves a loop on Telegram, with one session for each chat or forum topic. */
export function agentBot(loop: ExecutionLoop, options: BotOptions): AgentBot {
  const { token, allowedIds, folder, apiRoot, writeIntervalMs, log = console.error } = options;
  const report = (error: unknown): void =>
    log(stripVTControlCharacters(describeError(error).replaceAll(token, '[token]')));
  const bot = new Bot(token, { client: { apiRoot } });
  bot.catch(({ error }) => report(error));

  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const outboxes = new Map(
    allowedIds.map((id) => [id, new Outbox(bot.api, id, writeIntervalMs ?? (id < 0 ? 3000 : 1000), report)]),
  );
  const chats = new Map<string, Chat>();

  /** A session's id is its chat's, followed in a forum topic by `_` and the topic's. */
  function chatOf(sessionId: string): Chat | undefined {
    const [, chatId, topic] = /^(-?\d+)(?:_(\d+))?$/.exec(sessionId) ?? [];
    const outbox = outboxes.get(Number(chatId));
    if (outbox && !chats.has(sessionId)) {
      const [threadId, unsentFile] = [topic ? Number(topic) : undefined, join(folder, `unsent-${sessionId}`)];
      chats.set(sessionId, new Chat(loop.sessions, { sessionId, threadId, outbox, unsentFile }));
    }
    return chats.get(sessionId);
  }

  loop.on('*', (event) => {
    if (event.path) return; // a subagent's
    if (event.type === 'end' && event.result.status === 'failed') report(event.result.error);
    chatOf(event.sessionId)?.onEvent(event);
  });

  // Updates are handled one at a time, and confirmed to Telegram afterwards. A post resolves once it is stored, and runs
  // nothing: so a crash loses no message, and /stop gets through while the agent works.
  bot.on(['message', 'callback_query:data'], async (ctx) => {
    if (ctx.message && !ctx.has([':text', ...NOT_TEXT])) return;
    const sessionId = ctx.msg?.is_topic_message ? `${ctx.chatId}_${ctx.msg.message_thread_id}` : `${ctx.chatId}`;
    const chat = allowedIds.includes(ctx.from.id) && chatOf(sessionId);
    if (!chat) return log(`Ignored user ${ctx.from.id} in chat ${ctx.chatId}: both must be among the allowed ids`);

    const { callbackQuery, message, me } = ctx;
    try {
      if (callbackQuery) {
        ctx.answerCallbackQuery({ text: await chat.decide(callbackQuery.data) }).catch(report);
        ctx.editMessageReplyMarkup().catch(report);
      } else if (!message?.text?.trim()) chat.say('I can only read text.');
      else if (ctx.hasCommand('start')) chat.say('Tell me what to do. Write again to steer me, or send /stop.');
      else if (ctx.hasCommand('stop')) await chat.stop(me.id, message.message_id);
      else await chat.send(message.text, me.id, message.message_id);
    } catch (error) {
      report(error);
      chat.say("I could not store that. The bot's log has the details.");
    }
  });

  let runner: LoopRunner | undefined;
  return {
    start: () =>
      bot.start({
        async onStart({ username }) {
          for await (const sessionId of loop.sessions.list()) await chatOf(sessionId)?.sendUnsent().catch(report);
          if (!bot.isRunning()) return;
          runner = loop.serve({ onError: report });
          log(`Serving as @${username}`);
        },
      }),
    async stop() {
      await Promise.all([bot.stop().catch(report), runner?.close()]);
      for (const outbox of outboxes.values()) await outbox.flush();
    },
  };
}
