import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { describeError, type ExecutionLoop, LoopwrightError, printable, type Sessions } from 'loopwright';
import * as z from 'zod';

const sessionId = 'web';
const MAX_BODY_BYTES = 100_000;

const FILES = new Map([
  ['/', { name: 'index.html', type: 'text/html' }],
  ['/page.js', { name: 'page.js', type: 'text/javascript' }],
  ['/page.css', { name: 'page.css', type: 'text/css' }],
]);

const commandSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('message'), text: z.string().trim().min(1) }),
  z.object({ type: z.literal('decide'), callId: z.string(), approve: z.boolean() }),
  z.object({ type: z.literal('stop') }),
]);

/** Serves one session to the browsers of this machine: events at `GET /events`, commands at `POST /command`. */
export async function serveAgent(loop: ExecutionLoop, port: number): Promise<{ url: string; server: Server }> {
  const pages = new Set<ServerResponse>();
  const broadcast = (event: object): void => {
    for (const page of pages) page.write(frame(event));
  };

  loop.on('*', (event) => {
    if (event.sessionId !== sessionId || event.path) return; // another session's, or a subagent's
    // Errors stay on the server, since they can quote a provider's request.
    if (event.type === 'retry') return broadcast({ ...event, error: undefined });
    if (event.type !== 'end') return broadcast(event);
    if (event.result.status === 'failed') report(event.result.error);
    broadcast({ type: 'end', result: { ...event.result, error: undefined, messages: undefined } });
  });

  async function obey(command: z.output<typeof commandSchema>): Promise<unknown> {
    if (command.type === 'stop') return loop.sessions.stop(sessionId);
    if (command.type === 'decide') return loop.sessions.decide(sessionId, command.callId, command.approve);
    await loop.sessions.send(sessionId, command.text);
    return broadcast({ type: 'user', text: command.text });
  }

  async function respond(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { method, url = '', headers } = request;
    response.setHeader('content-security-policy', "default-src 'self'; frame-ancestors 'none'");
    response.setHeader('x-content-type-options', 'nosniff');
    if (!isOurs(request)) return response.writeHead(403).end('Only this server’s own page may use it');

    const file = method === 'GET' && FILES.get(url);
    if (file) {
      const body = await readFile(new URL(file.name, import.meta.url));
      return response.writeHead(200, { 'content-type': `${file.type}; charset=utf-8` }).end(body);
    }
    if (method === 'GET' && url === '/events') {
      const history = await historyOf(loop.sessions);
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.write(frame(history));
      pages.add(response);
      return response.on('close', () => pages.delete(response));
    }
    if (method !== 'POST' || url !== '/command') return response.writeHead(404).end('Not found');
    if (!(Number(headers['content-length']) <= MAX_BODY_BYTES)) return response.writeHead(413).end('Too long');
    const command = commandSchema.safeParse(await json(request).catch(() => undefined));
    if (!command.success) return response.writeHead(400).end(z.prettifyError(command.error));
    await obey(command.data).catch(unlessLate);
    return response.writeHead(204).end();
  }

  const server = createServer((request, response) => {
    respond(request, response).catch((error: unknown) => {
      report(error);
      response.destroy();
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const runner = loop.serve({ onError: report });
  server.on('close', () => runner.close());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, server };
}

/** Any site that the user visits can aim a request at loopback. `Origin` gives that away, and `Host` a DNS name that points here. */
function isOurs({ method, headers: { host = '', origin } }: IncomingMessage): boolean {
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host)) return false;
  return origin === undefined ? method === 'GET' : origin === `http://${host}`;
}

/** A history gives a stand-in result to each call that is still open. The page is sent only the real ones. */
async function historyOf(sessions: Sessions): Promise<object> {
  const [session, status] = await Promise.all([sessions.read(sessionId), sessions.status(sessionId)]);
  const { messages = [], entries = [] } = session ?? {};
  const answered = new Set(entries.flatMap((entry) => (entry.type === 'result' ? entry.callId : [])));
  return {
    type: 'history',
    messages: [
      ...messages.filter((message) => message.role !== 'tool' || answered.has(message.callId)),
      ...(status?.queued ?? []).map(({ text }) => ({ role: 'user', content: [{ type: 'text', text }] })),
    ],
    result: status?.ending && { ...status.ending, message: undefined },
    running: status !== undefined && !status.ending,
  };
}

/** A second click, or one on a page from before a restart, changes nothing. */
function unlessLate(error: unknown): void {
  if (!(error instanceof LoopwrightError && ['not_pending', 'unknown_session'].includes(error.code))) throw error;
}

function report(error: unknown): void {
  console.error(printable(describeError(error)));
}

function frame(event: object): string {
  return `data: ${JSON.stringify(event)}\n\n`;
}
