import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Bot } from 'grammy';
import { describeError, type ExecutionLoop, printable } from 'loopwright';
import { Chat } from './chat.js';
import { Outbox } from './outbox.js';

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

/** Serves a loop on Telegram, with one session for each chat. */
export function agentBot(loop: ExecutionLoop, options: BotOptions): AgentBot {
  const { token, allowedIds, folder, apiRoot, writeIntervalMs, log = console.error } = options;
  const report = (error: unknown): void => log(printable(describeError(error).replaceAll(token, '[token]')));
  const bot = new Bot(token, { client: { apiRoot } });
  bot.catch(({ error }) => report(error));

  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const chats = new Map<number, Chat>();
  for (const id of allowedIds) {
    const outbox = new Outbox(bot.api, id, writeIntervalMs ?? (id < 0 ? 3000 : 1000), report);
    chats.set(id, new Chat(loop, { sessionId: String(id), outbox, unsentFile: join(folder, `unsent-${id}`), report }));
  }

  // Updates are handled one at a time, and confirmed to Telegram afterwards. So a handler waits until the journal
  // holds its message, and no longer: a crash loses no message, and /stop gets through while the agent works.
  bot.on(['message', 'callback_query:data'], async (ctx) => {
    const chat = ctx.chat && allowedIds.includes(ctx.from.id) ? chats.get(ctx.chat.id) : undefined;
    if (!chat) return log(`Ignored user ${ctx.from.id} in chat ${ctx.chat?.id}: both must be among the allowed ids`);

    if (ctx.callbackQuery) {
      const text = await chat.decide(ctx.callbackQuery.data);
      ctx.answerCallbackQuery({ text }).catch(report);
      ctx.editMessageReplyMarkup().catch(report);
      return;
    }
    if (!ctx.message) return;
    const message = { botId: ctx.me.id, number: ctx.message.message_id };
    if (ctx.hasCommand('stop')) await chat.stop(message);
    else if (ctx.hasCommand('start')) chat.say('Tell me what to do. Write again to steer me, or send /stop.');
    else if (ctx.message.text?.trim()) await chat.send(ctx.message.text, message);
    else chat.say('I can only read text.');
  });

  return {
    start: () =>
      bot.start({
        async onStart({ username }) {
          for (const chat of chats.values()) await chat.resume().catch(report);
          log(`Serving as @${username}`);
        },
      }),
    async stop() {
      await Promise.all([bot.stop().catch(report), ...Array.from(chats.values(), (chat) => chat.suspend())]);
    },
  };
}
