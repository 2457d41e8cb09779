import * as z from 'zod/mini';
import { LoopwrightError } from '../../../support/errors.js';
import { callback, checkOptions, identifier } from '../../../support/options.js';
import { errorReporter } from '../../../support/report-error.js';
import { printable } from '../../../support/text.js';
import type { UIChunk } from '../history/types.js';
import { type AnyLoop, loopOption } from './any-loop.js';
import { ChatStreamer } from './chat-streamer.js';
import { liveRunsOf } from './live-runs.js';
import { loadChat } from './load-chat.js';

/** Options of `toUIMessageStream`. */
export interface UIStreamOptions {
  /** The message whose answer to stream, as `sessions.send` gives it. Default: the latest answer, from its start. */
  readonly messageId?: string | undefined;
  /**
   * Whether text is sent token by token. With `false`, each reply is sent once it is stored. Default `true`. Pass
   * `false` for AI SDK 6: streamed text is taken back when its model call is retried or stopped, and that client fails
   * on the chunk that asks it to.
   */
  readonly streamText?: boolean | undefined;
  /**
   * Hears of what the browser is not told, such as a failure of the store or of `authorize`. Default: a line on
   * `console.error`.
   */
  readonly onError?: ((error: unknown) => void) | undefined;
}

export const streamShape = { streamText: z._default(z.boolean(), true), onError: z.optional(callback) };
const optionsSchema = z.strictObject({ ...streamShape, messageId: z.optional(identifier) });

export const SERVER_FAILED = 'The server failed. Try again.';

/**
 * Streams an answer as the AI SDK's UI message chunks, for a route of your own. You must check who is asking. The
 * stream follows the journal, so any process may run the session, and cancelling it stops no run. It ends when the run
 * ends or asks the user something. It shows what `readUIMessages` shows.
 */
export function toUIMessageStream(
  loop: AnyLoop,
  sessionId: string,
  options: UIStreamOptions & { readonly streamText: false },
): ReadableStream<Exclude<UIChunk, { type: 'reset-step' }>>;
/** Unless `streamText` is `false`, it may take text back, by a chunk that only AI SDK 7 knows. */
export function toUIMessageStream(loop: AnyLoop, sessionId: string, options?: UIStreamOptions): ReadableStream<UIChunk>;
export function toUIMessageStream(
  loop: AnyLoop,
  sessionId: string,
  options: UIStreamOptions = {},
): ReadableStream<UIChunk> {
  const owner = 'toUIMessageStream';
  checkOptions(`${owner}: loop`, loopOption, loop);
  checkOptions(`${owner}: sessionId`, identifier, sessionId);
  const { messageId, streamText } = checkOptions(owner, optionsSchema, options);
  liveRunsOf(loop);

  async function* chunksOf(signal: AbortSignal): AsyncGenerator<UIChunk[]> {
    const status = (await loop.sessions.status(sessionId)) ?? { sessionId, runStart: 0 };
    const chat = await loadChat(loop, status, messageId);
    const streamer = new ChatStreamer(chat, streamText, signal);
    if (messageId === undefined) return yield* streamer.latest();
    const turn = chat.transcript.turns.byId.get(messageId);
    if (turn) return yield* streamer.answer(turn);
    const problem = `the session "${printable(sessionId)}" has no message "${printable(messageId)}". Await its send first`;
    throw new LoopwrightError('invalid_option', `${owner}: messageId: ${problem}`);
  }
  return streamOf(chunksOf, errorReporter(owner, options.onError), (chunks) => chunks);
}

/** Reads only as fast as the client does. A failure is reported, and the client learns no more than that there was one. */
export function streamOf<Item>(
  chunksOf: (signal: AbortSignal) => AsyncIterable<UIChunk[]>,
  report: (error: unknown) => void,
  encode: (chunks: UIChunk[], isLast: boolean) => Item[],
): ReadableStream<Item> {
  const cancelled = new AbortController();
  const batches = chunksOf(cancelled.signal)[Symbol.asyncIterator]();
  const failure = (error: unknown): IteratorReturnResult<UIChunk[]> => {
    report(error);
    return { done: true, value: [{ type: 'error', errorText: SERVER_FAILED }] };
  };
  return new ReadableStream({
    async pull(controller) {
      for (;;) {
        const { done = false, value = [] } = await batches.next().catch(failure);
        if (cancelled.signal.aborted) return;
        const items = encode(value, done);
        for (const item of items) controller.enqueue(item);
        if (done) {
          controller.close();
          cancelled.abort();
        }
        if (done || items.length > 0) return;
      }
    },
    cancel: () => cancelled.abort(),
  });
}
