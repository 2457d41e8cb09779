import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

const SAMPLES = ['/garden.rss', '/night-sky.atom', '/workshop.rss'];
const FLAKY = '/night-sky.atom';

export interface Feeds {
  /** Each feed's real address, by the name that the model and the journal know it by. */
  readonly urls: ReadonlyMap<string, URL>;
  /** The same for the same feeds, in any process. */
  readonly identity: string;
  close(): void;
}

/** The feeds that were given, or else the samples. */
export async function openFeeds(addresses: readonly string[]): Promise<Feeds> {
  if (addresses.length === 0) return serveSamples();
  const urls = new Map<string, URL>();
  for (const address of new Set(addresses)) {
    const url = URL.parse(address);
    if (!url || !/^https?:$/.test(url.protocol)) throw new Error(`A feed must be an http or https URL: ${address}`);
    if (url.username || url.password) throw new Error(`A feed's URL cannot hold a user name or password: ${url.host}`);
    // A private feed has its token in the query, which must stay out of the journal.
    const name = url.origin + url.pathname;
    urls.set(urls.has(name) ? `${name}#${urls.size + 1}` : name, url);
  }
  return { urls, identity: addresses.join(' '), close: () => undefined };
}

/** Serves the samples on loopback. They are named without the port, which is a new one after a restart. */
async function serveSamples(): Promise<Feeds> {
  let hasFailed = false;
  const server = createServer(async ({ url = '' }, response) => {
    if (!SAMPLES.includes(url)) response.writeHead(404).end();
    else if (url === FLAKY && !hasFailed) {
      hasFailed = true;
      response.writeHead(503).end();
    } else response.end(await readFile(new URL(`samples${url}`, import.meta.url)));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  console.log(`Feeds: ${SAMPLES.length} samples on ${origin}, of which one fails once.`);
  return {
    urls: new Map(SAMPLES.map((path) => [path, new URL(path, origin)])),
    identity: 'samples',
    close: () => server.close().closeAllConnections(),
  };
}
