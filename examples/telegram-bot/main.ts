// A Telegram bot that keeps notes. Copy .env.example to .env, fill it in, and run `npm start`.
import { existsSync } from 'node:fs';
import { appendFile, readFile, rm } from 'node:fs/promises';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { describeError, ExecutionLoop, type ToolCall, tool } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { FileCheckpointStore } from 'loopwright/node';
import * as z from 'zod';
import { agentBot } from './bot.js';

const settings = z
  .object({
    TELEGRAM_TOKEN: z.string().regex(/^\d+:[\w-]+$/, 'expected the token from @BotFather'),
    TELEGRAM_API_ROOT: z.url().optional(),
    ALLOWED_IDS: z.string().regex(/^[\s,]*(-?\d+([\s,]+|$))*$/, 'expected numeric ids, separated by commas'),
    MODEL_URL: z.url(),
    MODEL_ID: z.string().min(1, "expected the model's name"),
    MODEL_KEY: z.string().optional(),
  })
  .safeParse(process.env);
if (!settings.success) {
  console.error(z.prettifyError(settings.error));
  process.exit(2);
}
const env = settings.data;

/** Each chat has its own notes, which its topics share. A session's id begins with its chat's number. */
const notesOf = ({ sessionId }: ToolCall): string => `.loops/notes-${Number.parseInt(sessionId, 10)}.txt`;

const provider = createOpenAICompatible({ name: 'model', baseURL: env.MODEL_URL, apiKey: env.MODEL_KEY });
const loop = new ExecutionLoop({
  model: aiSdkModel(provider(env.MODEL_ID)),
  system: 'You keep notes for the people in a Telegram chat. Answer briefly, in plain text.',
  store: new FileCheckpointStore('.loops/sessions'),
  tools: {
    read_notes: tool({
      description: 'Read all notes',
      idempotent: true,
      execute: (_, call) => (existsSync(notesOf(call)) ? readFile(notesOf(call), 'utf8') : 'There are no notes.'),
    }),
    add_note: tool({
      description: 'Add a note',
      input: z.object({ text: z.string() }),
      execute: ({ text }, call) => appendFile(notesOf(call), `${text}\n`, { mode: 0o600 }),
    }),
    delete_notes: tool({
      description: 'Delete all notes',
      needsApproval: true,
      execute: (_, call) => rm(notesOf(call), { force: true }),
    }),
  },
});

const bot = agentBot(loop, {
  token: env.TELEGRAM_TOKEN,
  folder: '.loops',
  apiRoot: env.TELEGRAM_API_ROOT,
  allowedIds: env.ALLOWED_IDS.match(/-?\d+/g)?.map(Number) ?? [],
});

/** npm passes a signal on, so one Ctrl-C can arrive twice. A signal this soon after the first is taken for that. */
const ECHO_MS = 1000;
let stoppedAt: number | undefined;
function onSignal(): void {
  if (stoppedAt === undefined) {
    stoppedAt = performance.now();
    console.error('Stopping after the current step. Press Ctrl-C again to stop at once.');
    void bot.stop();
  } else if (performance.now() - stoppedAt > ECHO_MS) process.exit(1);
}
process.on('SIGINT', onSignal).on('SIGTERM', onSignal);

await bot.start().catch((error: unknown) => {
  // Printing the error whole would show the request's URL, which holds the token.
  console.error(`The bot cannot go on: ${describeError(error)}`);
  process.exit(1);
});
