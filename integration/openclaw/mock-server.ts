import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

export interface MockServer {
  readonly port: number;
  readonly url: string;
  close(): void;
}

/** An HTTP server on a free loopback port. */
export async function serve(
  answer: (path: string, body: string, response: ServerResponse) => unknown,
): Promise<MockServer> {
  const server = createServer((request, response) => {
    text(request).then(
      (body) => answer(request.url ?? '', body, response),
      () => response.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  return { port, url: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}
