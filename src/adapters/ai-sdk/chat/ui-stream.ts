import * as z from 'zod/mini';
import { LoopwrightError } from '../../../support/errors.js';
import { callback, checkOptions, identifier } from '../../../support/options.js';
import { errorReporter } from '../../../support/report-error.js';
import { printable } from '../../../support/text.js';
import type { UIChunk } from '../history/types.js';
import { readSession, SessionFollower } from './follow.js';
import { type AnyLoop, loopOption } from './guardrails.js';
import { liveOf } from './live.js';

/** Options of `toUIMessageStream`. */
export interface UIStreamOptions {
  /** The message whose answer to stream, as `sessions.send` gives it. Default: the latest answer, from its start. */
  readonly messageId?: string | undefined;
  /** Default: `true`, which sends text token by token. With `false`, for AI SDK 6, each reply is sent once it is stored. */
  readonly streamText?: boolean | undefined;
  /** Hears of what the browser is not told, such as a store's failure. Default: a line on `console.error`. */
  readonly onError?: ((error: unknown) => void) | undefined;
}

export const streamShape = { streamText: z._default(z.boolean(), true), onError: z.optional(callback) };
const optionsSchema = z.strictObject({ ...streamShape, messageId: z.optional(identifier) });

export const SERVER_FAILED = 'The server failed. Try again.';

/**
 * An answer as the AI SDK's UI message chunks. It follows the journal, so any process may run the session, and
 * cancelling it stops no run. It ends when the run does, or asks the user something.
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
  liveOf(loop);

  async function* follow(signal: AbortSignal): AsyncGenerator<UIChunk[]> {
    const status = (await loop.sessions.status(sessionId)) ?? { sessionId, runStart: 0 };
    const reading = await readSession(loop, status, messageId);
    const follower = new SessionFollower(reading, streamText, signal);
    if (messageId === undefined) return yield* follower.latest();
    const turn = reading.transcript.turns.byId.get(messageId);
    if (turn) return yield* follower.answer(turn);
    const problem = `the session "${printable(sessionId)}" has no message "${printable(messageId)}". Await its send first`;
    throw new LoopwrightError('invalid_option', `${owner}: messageId: ${problem}`);
  }
  return streamOf(follow, errorReporter(owner, options.onError), (chunks) => chunks);
}

/** Reads only as fast as the client does. A failure is reported, and the client learns no more than that there was one. */
export function streamOf<Item>(
  follow: (signal: AbortSignal) => AsyncIterable<UIChunk[]>,
  report: (error: unknown) => void,
  encode: (chunks: UIChunk[], isLast: boolean) => Item[],
): ReadableStream<Item> {
  const cancelled = new AbortController();
  const batches = follow(cancelled.signal)[Symbol.asyncIterator]();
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
