// A loopback server that speaks OpenAI's chat completions and Anthropic's messages, streamed or whole.
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** One answer. A string is short for `{ text }`. */
export interface MockReply {
  text?: string;
  reasoning?: string;
  /** Anthropic's signature of the reasoning. */
  signature?: string;
  /** An `input` that is a string is sent as it is, so it can be broken JSON. */
  calls?: { id?: string; name: string; input?: unknown }[];
  /** The provider's own word, such as `length` or `pause_turn`. Default: a normal end. */
  finish?: string;
  /** `input` is the whole prompt, including `cached` and `written` tokens. */
  usage?: { input?: number; output?: number; cached?: number; written?: number };
  /** Answers with this status and `body` instead. */
  status?: number;
  headers?: Record<string, string>;
  body?: unknown;
  /** Breaks the stream off before its finish reason: it ends cleanly, is reset, goes silent, or carries an error. */
  breakOff?: 'end' | 'reset' | 'stall' | { error: object };
  /** Writes the whole response itself. */
  raw?: (response: ServerResponse) => void;
}

export interface MockRequest {
  path: string;
  headers: IncomingHttpHeaders;
  body: ReturnType<typeof JSON.parse>;
}

type Answer = MockReply | string;
type Script = Answer[] | ((request: MockRequest, index: number) => Answer | Promise<Answer>);
type Events = { before: object[]; after: object[]; whole: object };

/** Serves until the test ends. `baseURL` ends in `/v1`. A request past the end of a list gets status 400. */
export async function mockProvider(script: Script): Promise<{ baseURL: string; requests: MockRequest[] }> {
  const requests: MockRequest[] = [];
  const server = createServer(async (incoming, response) => {
    try {
      const request = { path: incoming.url ?? '', headers: incoming.headers, body: await json(incoming) };
      const index = requests.push(request) - 1;
      const answer = Array.isArray(script) ? script[index] : await script(request, index);
      if (answer === undefined) throw new Error(`The mock has no reply for request ${index + 1}`);
      respond(request, typeof answer === 'string' ? { text: answer } : answer, index, response);
    } catch (error) {
      sendJson(response, 400, { type: 'error', error: { type: 'invalid_request_error', message: String(error) } });
    }
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return { baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, requests };
}

/** Server-sent events, named by their `type` where they have one. */
export function sse(events: object[]): string {
  return events
    .map((event) => `${'type' in event ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`)
    .join('');
}

function sendJson(response: ServerResponse, status: number, body: unknown, headers = {}): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

function respond({ path, body }: MockRequest, reply: MockReply, index: number, response: ServerResponse): unknown {
  if (reply.raw) return reply.raw(response);
  if (reply.status) return sendJson(response, reply.status, reply.body ?? {}, reply.headers);
  const isAnthropic = path.includes('/messages');
  const calls = (reply.calls ?? []).map(({ id, name, input = {} }, position) => ({
    id: id ?? `call_aBcDeFgHiJkL_${index}_${position}`,
    name,
    text: typeof input === 'string' ? input : JSON.stringify(input),
  }));
  const { before, after, whole } = (isAnthropic ? anthropicEvents : chatEvents)(reply, calls, body);
  if (!body.stream) return sendJson(response, 200, whole);

  const { breakOff } = reply;
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  return response.write(sse(before), () => {
    if (!breakOff) response.end(sse(after) + (isAnthropic ? '' : 'data: [DONE]\n\n'));
    else if (breakOff === 'end') response.end();
    else if (breakOff === 'reset') response.destroy();
    else if (breakOff !== 'stall') response.end(sse([isAnthropic ? { type: 'error', ...breakOff } : breakOff]));
  });
}

type Calls = { id: string; name: string; text: string }[];

/** Text in two pieces, as a stream would bring it. */
function halves(text = ''): string[] {
  const chars = [...text];
  return [chars.slice(0, chars.length >> 1).join(''), chars.slice(chars.length >> 1).join('')].filter(Boolean);
}

function chatEvents(reply: MockReply, calls: Calls, request: MockRequest['body']): Events {
  const { input = 10, output = 5, cached = 0 } = reply.usage ?? {};
  const head = { id: 'chatcmpl-1', created: 1, model: `${request.model}-2026-01-01` };
  const finish_reason = reply.finish ?? (calls.length > 0 ? 'tool_calls' : 'stop');
  const usage = {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cached },
  };
  const toCall = (id: string, name: string, text: string): object => ({
    id,
    type: 'function',
    function: { name, arguments: text },
  });
  const deltas = [
    { role: 'assistant' },
    ...halves(reply.reasoning).map((reasoning_content) => ({ reasoning_content })),
    ...halves(reply.text).map((content) => ({ content })),
    ...calls.flatMap(({ id, name, text }, index) => [
      { tool_calls: [{ index, ...toCall(id, name, '') }] },
      ...halves(text).map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] })),
    ]),
  ];
  const message = {
    role: 'assistant',
    content: reply.text ?? null,
    reasoning_content: reply.reasoning,
    tool_calls: calls.length > 0 ? calls.map(({ id, name, text }) => toCall(id, name, text)) : undefined,
  };
  return {
    before: deltas.map((delta) => ({ ...head, choices: [{ index: 0, delta }] })),
    after: [
      { ...head, choices: [{ index: 0, delta: {}, finish_reason }] },
      // As on the real API, a stream has no usage unless it was asked for.
      ...(request.stream_options?.include_usage ? [{ ...head, choices: [], usage }] : []),
    ],
    whole: { ...head, choices: [{ index: 0, message, finish_reason }], usage },
  };
}

function anthropicEvents(reply: MockReply, calls: Calls, request: MockRequest['body']): Events {
  const { text, reasoning: thinking, signature = 'signed' } = reply;
  const { input = 10, output = 5, cached = 0, written = 0 } = reply.usage ?? {};
  const stop_reason = reply.finish ?? (calls.length > 0 ? 'tool_use' : 'end_turn');
  const usage = {
    input_tokens: input - cached - written,
    output_tokens: output,
    cache_read_input_tokens: cached,
    cache_creation_input_tokens: written,
  };
  const head = { id: 'msg_1', type: 'message', role: 'assistant', model: `${request.model}-20260101`, usage };
  const content: object[] = [];
  const before: object[] = [{ type: 'message_start', message: { ...head, content: [] } }];
  const addBlock = (start: object, deltas: object[], whole: object): void => {
    const index = content.push({ ...start, ...whole }) - 1;
    before.push(
      { type: 'content_block_start', index, content_block: start },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    );
  };
  if (thinking !== undefined) {
    const deltas = halves(thinking).map((piece) => ({ type: 'thinking_delta', thinking: piece }));
    addBlock({ type: 'thinking', thinking: '' }, [...deltas, { type: 'signature_delta', signature }], {
      thinking,
      signature,
    });
  }
  if (text !== undefined) {
    addBlock(
      { type: 'text', text: '' },
      halves(text).map((piece) => ({ type: 'text_delta', text: piece })),
      { text },
    );
  }
  for (const { id, name, text } of calls) {
    const deltas = halves(text).map((partial_json) => ({ type: 'input_json_delta', partial_json }));
    addBlock({ type: 'tool_use', id, name, input: {} }, deltas, request.stream ? {} : { input: JSON.parse(text) });
  }
  return {
    before,
    after: [
      { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: output } },
      { type: 'message_stop' },
    ],
    whole: { ...head, content, stop_reason },
  };
}
