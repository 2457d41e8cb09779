import type { UIChunk } from '../history/types.js';

/** Proxies close a connection that is silent for long. */
const KEEP_ALIVE_MS = 15_000;

/** Chunks as server-sent events. The first batch is never silent, so that a server sends the headers at once. */
export function sseEncoder(): (chunks: UIChunk[], isLast: boolean) => Uint8Array[] {
  const encoder = new TextEncoder();
  let sentAt = -Infinity;
  return (chunks, isLast) => {
    const events = [...chunks.map((chunk) => JSON.stringify(chunk)), ...(isLast ? ['[DONE]'] : [])];
    if (events.length === 0 && performance.now() - sentAt < KEEP_ALIVE_MS) return [];
    sentAt = performance.now();
    return [encoder.encode(events.map((data) => `data: ${data}\n\n`).join('') || ':\n\n')];
  };
}
