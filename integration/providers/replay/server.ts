import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import type { Exchange, Wire } from './recording.js';

export interface ReplayServer {
  readonly baseURL: string;
  /** The body of each request that got a recorded response. */
  readonly answered: Wire[];
  /** The body of each request that was turned away. */
  readonly refused: Wire[];
  /** How many more requests get a recorded response. The others get a 429 that pauses the run. */
  allowance: number;
  close(): void;
}

/** Serves the recorded responses in order on loopback, in pieces that are cut at random, even inside a character. */
export async function serve(exchanges: readonly Exchange[], seed: number): Promise<ReplayServer> {
  let state = seed;
  const random = (): number => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const exchange = exchanges[replay.answered.length];
    if (exchange && replay.allowance > 0) {
      replay.allowance--;
      replay.answered.push(body);
      await dribble(response, exchange, random);
    } else {
      replay.refused.push(body);
      response.writeHead(429, { 'retry-after-ms': '1' }).end('{}');
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const replay: ReplayServer = {
    baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    answered: [],
    refused: [],
    allowance: Infinity,
    close: () => server.close().closeAllConnections(),
  };
  return replay;
}

async function dribble(response: ServerResponse, exchange: Exchange, random: () => number): Promise<void> {
  const bytes = Buffer.from(exchange.response);
  response.writeHead(exchange.status, { 'content-type': exchange.contentType });
  for (let start = 0; start < bytes.length; ) {
    const end = start + Math.ceil(512 ** random());
    response.write(bytes.subarray(start, end));
    start = end;
    await setImmediate();
  }
  response.end();
}
