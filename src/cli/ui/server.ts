import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { describeError, type ErrorCode, type LoopwrightError } from '../../index.js';
import { parse } from '../../support/options.js';
import type { OpenedStore } from '../open-store.js';
import { checkSite, checkToken, SAFE_HEADERS } from './access.js';
import { type Api, createApi } from './api.js';
import { type Problem, REQUESTS, type Route } from './protocol.js';
import { Bytes, Refusal } from './replies.js';

const MAX_BODY_BYTES = 4 * 1024 * 1024;

/** The built page, beside the built command. It holds nothing of a store's, and so needs no token. */
const FILES = new Map<string | undefined, Bytes>([
  ['/', builtFile('index.html', 'text/html; charset=utf-8')],
  ['/main.js', builtFile('main.js', 'text/javascript; charset=utf-8')],
  ['/main.css', builtFile('main.css', 'text/css; charset=utf-8')],
  ['/icon.svg', builtFile('icon.svg', 'image/svg+xml')],
]);

const STATUS_OF: Partial<Record<ErrorCode, number>> = { invalid_option: 400, unknown_session: 404, not_pending: 409 };

export interface PageServer {
  /** With the token. */
  readonly url: string;
  close(): Promise<void>;
}

/** Serves the page over a store, on loopback. */
export async function servePage(source: OpenedStore, port: number): Promise<PageServer> {
  const server = createServer();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const token = randomBytes(24).toString('base64url');
  const closing = new AbortController();
  const api = createApi(source, closing.signal);
  server.on('request', (request, response) => {
    answer(request, api, token)
      .then((body) => respond(response, 200, body))
      .catch((error: unknown) => refuse(response, error));
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/#token=${token}`,
    async close() {
      closing.abort();
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

async function answer(request: IncomingMessage, api: Api, token: string): Promise<unknown> {
  checkSite(request);
  const file = request.method === 'GET' && FILES.get(request.url);
  if (file) return file;

  checkToken(request, token);
  const route = Object.keys(REQUESTS).find((name): name is Route => request.url === `/api/${name}`);
  if (!route || request.method !== 'POST') throw new Refusal(404, 'not_found', 'There is no such address');
  // Node reads no more than the stated length. A body that states none is refused.
  if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) {
    throw new Refusal(413, 'too_large', 'A request must state its length, and be at most 4 MB');
  }
  const body = await json(request)
    .then((sent) => parse<unknown>(REQUESTS[route], sent))
    .catch(() => Promise.reject(new Refusal(400, 'bad_request', `This is not a valid "${route}" request`)));
  return api[route](body as never);
}

function builtFile(name: string, type: string): Bytes {
  return new Bytes(type, readFileSync(new URL(`../page/${name}`, import.meta.url)));
}

function respond(response: ServerResponse, status: number, body: unknown): void {
  const { type, data } = body instanceof Bytes ? body : { type: 'application/json', data: JSON.stringify(body) };
  response.writeHead(status, { ...SAFE_HEADERS, 'content-type': type }).end(data);
}

function refuse(response: ServerResponse, error: unknown): void {
  const { code = 'failed' } = Object(error) as Partial<LoopwrightError>;
  const status = error instanceof Refusal ? error.status : (STATUS_OF[code as ErrorCode] ?? 500);
  respond(response, status, { code, message: describeError(error) } satisfies Problem);
}
