import { DomUtils, parseDocument, parseFeed } from 'htmlparser2';
import { type Tool, tool } from 'loopwright';
import * as z from 'zod';

const MAX_BYTES = 10_000_000;
const MAX_STORIES = 10;
const MAX_CHARS = 400;

export type Story = { readonly title: string; readonly summary: string; readonly link?: string };
export type Topic = { readonly title: string; readonly stories: readonly Story[] };

/** Reads one of `feeds`, and no other address, so that a feed's text cannot send the agent elsewhere. */
export function webFetch(feeds: ReadonlyMap<string, URL>): Tool<{ url: string }> {
  return tool({
    description: 'Fetch an RSS or Atom feed, and return its latest stories as plain text',
    input: z.object({ url: z.enum([...feeds.keys()]) }),
    idempotent: true,
    timeoutMs: 20_000,
    async execute({ url }, { signal }): Promise<Topic> {
      const response = await fetch(feeds.get(url) as URL, { signal });
      const { ok, status, headers } = response;
      // With `status` and `headers`, the retry policy can tell a passing failure from a lasting one.
      if (!ok) throw Object.assign(new Error(`HTTP ${status}`), { status, headers });

      const feed = parseFeed(await new Response(response.body?.pipeThrough(sizeLimit())).text());
      if (!feed) throw unusable('This is not an RSS or Atom feed');
      const stories = feed.items.slice(0, MAX_STORIES).map(({ title = 'Untitled', description = '', link }) => ({
        title: shorten(title),
        summary: shorten(DomUtils.innerText(parseDocument(description))),
        link: link && URL.parse(link, new URL(response.url).origin)?.href,
      }));
      return { title: shorten(feed.title ?? url), stories };
    },
  });
}

function shorten(text: string): string {
  return text.replace(/\s+/g, ' ').trim().slice(0, MAX_CHARS);
}

function sizeLimit(): TransformStream<Uint8Array, Uint8Array> {
  let bytes = 0;
  return new TransformStream({
    transform(chunk, controller): void {
      bytes += chunk.length;
      if (bytes > MAX_BYTES) throw unusable(`The feed is larger than ${MAX_BYTES} bytes`);
      controller.enqueue(chunk);
    },
  });
}

function unusable(message: string): Error {
  return Object.assign(new Error(message), { status: 422 });
}
