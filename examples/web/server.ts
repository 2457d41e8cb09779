import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { fileURLToPath } from 'node:url';
import { type ServerType, serve } from '@hono/node-server';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import type { ExecutionLoop } from 'loopwright';
import { createChatHandler } from 'loopwright/ai-sdk';

const pathOf = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

/** Serves the page, and one session, to the browsers of this machine. */
export async function serveAgent(loop: ExecutionLoop, port: number): Promise<{ url: string; server: ServerType }> {
  const chat = createChatHandler(loop, {
    // Put your login here. Any site can point a DNS name of its own at loopback, and the host gives that away.
    authorize: ({ url }, { sessionId }) =>
      sessionId === 'web' && ['127.0.0.1', 'localhost'].includes(new URL(url).hostname),
    browserTools: ['time_zone'],
  });
  const [html, css, { outputFiles }] = await Promise.all([
    readFile(pathOf('index.html'), 'utf8'),
    readFile(pathOf('page.css'), 'utf8'),
    build({
      entryPoints: [pathOf('page.tsx')],
      bundle: true,
      minify: true,
      format: 'esm',
      jsx: 'automatic',
      write: false,
    }),
  ]);

  const app = new Hono()
    .use(secureHeaders({ contentSecurityPolicy: { defaultSrc: ["'self'"], frameAncestors: ["'none'"] } }))
    .all('/api/chat/*', (c) => chat(c.req.raw))
    .get('/', (c) => c.html(html))
    .get('/page.css', (c) => c.body(css, 200, { 'content-type': 'text/css' }))
    .get('/page.js', (c) => c.body(outputFiles[0]?.text ?? '', 200, { 'content-type': 'text/javascript' }));
  const server = serve({ fetch: app.fetch, port, hostname: '127.0.0.1', overrideGlobalObjects: false });
  await once(server, 'listening');

  // The handler only stores what the page sends. This runs it, and takes up what a restart cut short.
  const runner = loop.serve();
  server.on('close', () => runner.close());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, server };
}
