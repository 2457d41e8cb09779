import * as z from 'zod/mini';
import { isChild } from '../../../journal/keys.js';
import { hasCode } from '../../../support/errors.js';
import { checkOptions, count, identifier } from '../../../support/options.js';
import { errorReporter } from '../../../support/report-error.js';
import type { Awaitable } from '../../../support/scope.js';
import type { UIChunk, UIPart } from '../history/types.js';
import { type Reading, readSession, SessionFollower } from './follow.js';
import { type AnyLoop, loopOption } from './guardrails.js';
import { liveOf } from './live.js';
import { NO_REWRITING, postAnswers, postMessage } from './posts.js';
import { readUIMessages } from './read-messages.js';
import { expectJson, idSchema, parse, Refusal, readBody } from './request.js';
import { REPLY_SUFFIX } from './turns.js';
import { SERVER_FAILED, streamOf, streamShape, type UIStreamOptions } from './ui-stream.js';

/** What a request wants of a session. `answer` gives decisions on calls, or their results. */
interface ChatAccess {
  readonly sessionId: string;
  readonly action: 'read' | 'send' | 'answer' | 'stop';
}

/** Options of `createChatHandler`. */
export interface ChatHandlerOptions extends Omit<UIStreamOptions, 'messageId'> {
  /** Whether this request may use this session, whose id the browser chose. Anything but `true` refuses it. */
  readonly authorize: (request: Request, access: ChatAccess) => Awaitable<boolean>;
  /** The tools without `execute` whose results a browser may give. Default: none. */
  readonly browserTools?: readonly string[] | undefined;
  /** The limit on a request's body. Default 10,000,000. */
  readonly maxBodyBytes?: number | undefined;
}

const optionsSchema = z.strictObject({
  ...streamShape,
  authorize: z.custom(
    (value) => typeof value === 'function',
    'expected a function that decides who may use which session',
  ),
  browserTools: z._default(z.array(identifier), []),
  maxBodyBytes: z._default(count(1), 10_000_000),
});

const ROUTE = /\/([^/]+)\/(messages|stream|stop)$/;
const HEADERS = { 'cache-control': 'no-store, no-transform', 'x-content-type-options': 'nosniff' };
const STREAM_HEADERS = {
  ...HEADERS,
  'content-type': 'text/event-stream',
  'x-vercel-ai-ui-message-stream': 'v1',
  'x-accel-buffering': 'no',
};
/** Proxies close a connection that is silent for long. */
const KEEP_ALIVE_MS = 15_000;

/**
 * Serves `useChat` at any path: `POST` there to talk, and below it `GET :id/messages`, `GET :id/stream` and
 * `POST :id/stop`. It only posts to sessions and reads them, so `loop.serve()` must run in this process or another.
 */
export function createChatHandler(loop: AnyLoop, options: ChatHandlerOptions): (request: Request) => Promise<Response> {
  const owner = 'createChatHandler';
  checkOptions(`${owner}: loop`, loopOption, loop);
  const { streamText, browserTools, maxBodyBytes } = checkOptions(owner, optionsSchema, options ?? {});
  const report = errorReporter(owner, options.onError);
  const { sessions } = loop;
  liveOf(loop);

  async function authorize(request: Request, access: ChatAccess): Promise<void> {
    if (isChild(access.sessionId) || (await options.authorize(request, access)) !== true)
      throw new Refusal(403, 'You may not use this chat.');
  }

  function stream(reading: Reading, follow: (follower: SessionFollower) => AsyncIterable<UIChunk[]>): Response {
    const body = streamOf((signal) => follow(new SessionFollower(reading, streamText, signal)), report, sseEncoder());
    return new Response(body, { headers: STREAM_HEADERS });
  }

  async function talk(request: Request): Promise<Response> {
    const body = await readBody(request, maxBodyBytes);
    const { id: sessionId, message } = body;
    await authorize(request, { sessionId, action: message.role === 'user' ? 'send' : 'answer' });
    if (message.role === 'user') {
      const reading = await postMessage(loop, body, message);
      return answer(reading, message.id, [], []);
    }

    if (body.trigger === 'regenerate-message') throw new Refusal(409, NO_REWRITING);
    // The client would add the stream to the older message that it names.
    if ((body.messageId ?? message.id) !== message.id)
      throw new Refusal(409, 'That call no longer waits, since a later message came first.');
    const status = await sessions.status(sessionId);
    if (!status || !message.id.endsWith(REPLY_SUFFIX)) throw noSuchMessage();
    const messageId = message.id.slice(0, -REPLY_SUFFIX.length);
    const reading = await readSession(loop, status, messageId);
    if (!reading.transcript.turns.byId.has(messageId)) throw noSuchMessage();
    await postAnswers(reading, status, message, browserTools);
    await reading.transcript.catchUp();
    // To end the stream once more at a call that the client has seen and cannot answer would have it post for ever.
    const passedOver = reading.transcript.questions
      .filter(({ name, awaitsResult }) => awaitsResult && !browserTools.includes(name))
      .flatMap(({ id }) => (message.parts.some(({ toolCallId }) => toolCallId === id) ? id : []));
    // The client's parts say only where its stream is to go on.
    return answer(reading, messageId, message.parts as UIPart[], passedOver);
  }

  function answer(reading: Reading, messageId: string, shown: readonly UIPart[], passedOver: string[]): Response {
    const turn = reading.transcript.turns.byId.get(messageId);
    if (!turn) throw noSuchMessage();
    return stream(reading, (follower) => follower.answer(turn, shown, passedOver));
  }

  async function respond(request: Request): Promise<Response> {
    const [, encodedId, route] = ROUTE.exec(new URL(request.url).pathname) ?? [];
    // The handler's own path may end like a route, as /api/messages does.
    const methods = route === 'messages' || route === 'stream' ? ['GET', 'POST'] : ['POST'];
    if (!methods.includes(request.method))
      return new Response(null, { status: 405, headers: { allow: methods.join(', ') } });
    if (request.method === 'POST') expectJson(request);
    if (encodedId === undefined || (request.method === 'POST' && route !== 'stop')) return talk(request);

    const sessionId = parse(idSchema, decoded(encodedId));
    await authorize(request, { sessionId, action: route === 'stop' ? 'stop' : 'read' });
    if (route === 'messages') return Response.json(await readUIMessages(loop, sessionId), { headers: HEADERS });
    const status = await sessions.status(sessionId);
    if (status && route === 'stream') return stream(await readSession(loop, status), (follower) => follower.latest());
    if (status) await sessions.stop(sessionId);
    return new Response(null, { status: 204, headers: HEADERS });
  }

  return (request) =>
    respond(request).catch((error: unknown) => {
      const refusal = hasCode(error, 'unknown_session') ? noSuchMessage() : error;
      if (refusal instanceof Refusal)
        return new Response(refusal.message, { status: refusal.status, headers: HEADERS });
      report(error);
      return new Response(SERVER_FAILED, { status: 500, headers: HEADERS });
    });
}

function noSuchMessage(): Refusal {
  return new Refusal(404, 'The chat has no such message. Load it again.');
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new Refusal(400, "The chat's id is malformed.");
  }
}

/** Chunks as server-sent events. The first batch is never silent, so that a server sends the headers at once. */
function sseEncoder(): (chunks: UIChunk[], isLast: boolean) => Uint8Array[] {
  const encoder = new TextEncoder();
  let sentAt = -Infinity;
  return (chunks, isLast) => {
    const events = [...chunks.map((chunk) => JSON.stringify(chunk)), ...(isLast ? ['[DONE]'] : [])];
    if (events.length === 0 && performance.now() - sentAt < KEEP_ALIVE_MS) return [];
    sentAt = performance.now();
    return [encoder.encode(events.map((data) => `data: ${data}\n\n`).join('') || ':\n\n')];
  };
}
