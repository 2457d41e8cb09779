import * as z from 'zod/mini';
import { isChild } from '../../../journal/keys.js';
import { hasCode } from '../../../support/errors.js';
import { checkOptions, count, identifier } from '../../../support/options.js';
import { errorReporter } from '../../../support/report-error.js';
import type { Awaitable } from '../../../support/scope.js';
import type { UIChunk, UIPart } from '../history/types.js';
import { type AnyLoop, loopOption } from './any-loop.js';
import { ChatStreamer } from './chat-streamer.js';
import { liveRunsOf } from './live-runs.js';
import { type LoadedChat, loadChat } from './load-chat.js';
import { NO_REWRITING, postAnswers, postMessage } from './posts.js';
import { readUIMessages } from './read-messages.js';
import { expectJson, HttpError, idSchema, parse, readBody } from './request.js';
import { sseEncoder } from './sse.js';
import { REPLY_SUFFIX } from './turns.js';
import { SERVER_FAILED, streamOf, streamShape, type UIStreamOptions } from './ui-stream.js';

/** What a request wants of a session. `answer` gives decisions on calls, or their results. */
interface ChatAccess {
  readonly sessionId: string;
  readonly action: 'read' | 'send' | 'answer' | 'stop';
}

/** Options of `createChatHandler`. */
export interface ChatHandlerOptions extends Omit<UIStreamOptions, 'messageId'> {
  /**
   * Return `true` if this request may use this session, whose id the browser chose. Anything else refuses it (403). The
   * second argument has the `sessionId` and an `action`: `read`, `send`, `answer` or `stop`. Required.
   */
  readonly authorize: (request: Request, access: ChatAccess) => Awaitable<boolean>;
  /**
   * The names of the tools that run in the browser. Give them no `execute`, and answer them with `addToolOutput`.
   * Default: none.
   *
   * `onToolCall` hears of such a call only after its schema, your hooks and any approval have passed it. A reload
   * offers the call again until the server has its result. That result comes from the user, so check it in an
   * `afterCall` hook.
   */
  readonly browserTools?: readonly string[] | undefined;
  /**
   * The limit on a request's body. Default 10,000,000. `useChat` sends the whole chat unless you have it send only the
   * last message.
   */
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

/**
 * Makes a function from a `Request` to a `Response` that serves the AI SDK's `useChat`. Route a path, such as
 * `/api/chat`, and everything below it to that function. It imports nothing of the AI SDK, and is tested with the
 * clients of versions 6.0, 7.0 and 7.1. Reloading needs a client that has the `resumeStreamIsReplay` option.
 *
 * The handler only stores what the browser sends, and reads the journal. `loop.serve()` must run in this process or in
 * another on the same store, and gives the runs their `context`. Build the loop with the same hooks and `verify` in
 * each process. The process that runs a session streams its text token by token. Any other sends each reply once it is
 * stored.
 *
 * | Request | What it does |
 * | --- | --- |
 * | `POST /api/chat` | Takes a new message, or answers to calls, and streams what follows |
 * | `GET /api/chat/:id/messages` | Gives the history, as `readUIMessages` does |
 * | `GET /api/chat/:id/stream` | Streams the latest answer from its start, even if it is over |
 * | `POST /api/chat/:id/stop` | Stops the run |
 *
 * A `POST` must have the content type `application/json`, so another site's page cannot send one unless your CORS rules
 * allow it. After a lost connection, fetch the history again, pass it to `setMessages` and call `resumeStream()`. A
 * stream stays open while its run waits for a job, a rate limit or an outage.
 *
 * | From the browser | What the handler does |
 * | --- | --- |
 * | The history | Ignores it, because the journal is the history |
 * | A new message | Takes its text, and files as data URLs, in at most 1,000 parts. A message that is sent twice under one id runs once. An id that begins with `loopwright-` or ends with `-reply` is refused (400) |
 * | A decision | Takes it if the call waits for one, and ignores any change to the input. The model reads the reason for a denial, unless the loop has a `beforeRun` hook, which could not check it |
 * | A result | Takes it if the call waits and is one of `browserTools`. It refuses one for another tool or for a job (403), and ignores the rest |
 * | `regenerate()`, or an edited message | Refuses it (409), because the tools have acted. Use `sessions.fork` instead. A message that never arrived is taken as new |
 *
 * A new message denies any approvals that are open, so show their buttons only in the last message. A subagent's
 * approvals and browser tools appear as calls in the parent's message. `readUIMessages` says what else the browser
 * sees.
 *
 * A new message, or an answer to a call of the latest run, reads only that run from the store. A request about an older
 * message reads the whole journal. An open stream asks the store for news five times a second.
 */
export function createChatHandler(loop: AnyLoop, options: ChatHandlerOptions): (request: Request) => Promise<Response> {
  const owner = 'createChatHandler';
  checkOptions(`${owner}: loop`, loopOption, loop);
  const { streamText, browserTools, maxBodyBytes } = checkOptions(owner, optionsSchema, options ?? {});
  const report = errorReporter(owner, options.onError);
  const { sessions } = loop;
  liveRunsOf(loop);

  async function authorize(request: Request, access: ChatAccess): Promise<void> {
    if (isChild(access.sessionId) || (await options.authorize(request, access)) !== true)
      throw new HttpError(403, 'You may not use this chat.');
  }

  function stream(chat: LoadedChat, chunksOf: (streamer: ChatStreamer) => AsyncIterable<UIChunk[]>): Response {
    const body = streamOf((signal) => chunksOf(new ChatStreamer(chat, streamText, signal)), report, sseEncoder());
    return new Response(body, { headers: STREAM_HEADERS });
  }

  async function post(request: Request): Promise<Response> {
    const body = await readBody(request, maxBodyBytes);
    const { id: sessionId, message } = body;
    await authorize(request, { sessionId, action: message.role === 'user' ? 'send' : 'answer' });
    if (message.role === 'user') {
      const chat = await postMessage(loop, body, message);
      return answer(chat, message.id, [], []);
    }

    if (body.trigger === 'regenerate-message') throw new HttpError(409, NO_REWRITING);
    // The client would add the stream to the older message that it names.
    if ((body.messageId ?? message.id) !== message.id)
      throw new HttpError(409, 'That call no longer waits, since a later message came first.');
    const status = await sessions.status(sessionId);
    if (!status || !message.id.endsWith(REPLY_SUFFIX)) throw noSuchMessage();
    const messageId = message.id.slice(0, -REPLY_SUFFIX.length);
    const chat = await loadChat(loop, status, messageId);
    if (!chat.transcript.turns.byId.has(messageId)) throw noSuchMessage();
    await postAnswers(chat, status, message, browserTools);
    await chat.transcript.catchUp();
    // To end the stream once more at a call that the client has seen and cannot answer would have it post for ever.
    const passedOver = chat.transcript.questions
      .filter(({ name, awaitsResult }) => awaitsResult && !browserTools.includes(name))
      .flatMap(({ id }) => (message.parts.some(({ toolCallId }) => toolCallId === id) ? id : []));
    // The client's parts say only where its stream is to go on.
    return answer(chat, messageId, message.parts as UIPart[], passedOver);
  }

  function answer(chat: LoadedChat, messageId: string, shown: readonly UIPart[], passedOver: string[]): Response {
    const turn = chat.transcript.turns.byId.get(messageId);
    if (!turn) throw noSuchMessage();
    return stream(chat, (streamer) => streamer.answer(turn, shown, passedOver));
  }

  async function respond(request: Request): Promise<Response> {
    const [, encodedId, route] = ROUTE.exec(new URL(request.url).pathname) ?? [];
    // The handler's own path may end like a route, as /api/messages does.
    const methods = route === 'messages' || route === 'stream' ? ['GET', 'POST'] : ['POST'];
    if (!methods.includes(request.method))
      return new Response(null, { status: 405, headers: { allow: methods.join(', ') } });
    if (request.method === 'POST') expectJson(request);
    if (encodedId === undefined || (request.method === 'POST' && route !== 'stop')) return post(request);

    const sessionId = parse(idSchema, decoded(encodedId));
    await authorize(request, { sessionId, action: route === 'stop' ? 'stop' : 'read' });
    if (route === 'messages') return Response.json(await readUIMessages(loop, sessionId), { headers: HEADERS });
    const status = await sessions.status(sessionId);
    if (status && route === 'stream') return stream(await loadChat(loop, status), (streamer) => streamer.latest());
    if (status) await sessions.stop(sessionId);
    return new Response(null, { status: 204, headers: HEADERS });
  }

  return (request) =>
    respond(request).catch((error: unknown) => {
      const known = hasCode(error, 'unknown_session') ? noSuchMessage() : error;
      if (known instanceof HttpError) return new Response(known.message, { status: known.status, headers: HEADERS });
      report(error);
      return new Response(SERVER_FAILED, { status: 500, headers: HEADERS });
    });
}

function noSuchMessage(): HttpError {
  return new HttpError(404, 'The chat has no such message. Load it again.');
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new HttpError(400, "The chat's id is malformed.");
  }
}
