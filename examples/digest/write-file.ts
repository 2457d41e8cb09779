import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs/promises';
import { join } from 'node:path';
import { type Tool, tool } from 'loopwright';
import * as z from 'zod';
import type { Story, Topic } from './web-fetch.js';

const PAGE_NAME = /^[\w-]{1,80}\.html$/;

const input = z.object({
  path: z.string().regex(PAGE_NAME, 'expected a plain file name, such as garden.html'),
  title: z.string(),
  stories: z.array(z.object({ title: z.string(), summary: z.string(), link: z.string().optional() })),
});

/** Writes a page into `folder`. The model gives text and never markup, so nothing in a feed can become a script. */
export function writeFile(folder: string): Tool<z.output<typeof input>> {
  return tool({
    description: 'Write an HTML page of the digest, from plain text. A link is a web address or the path of a page',
    input,
    idempotent: true,
    async execute({ path, ...topic }): Promise<string> {
      await fs.mkdir(folder, { recursive: true });
      // A rename leaves no half-written page, and replaces a link instead of following it out of the folder.
      const draft = join(folder, `.${randomUUID()}`);
      await fs.writeFile(draft, page(topic));
      await fs.rename(draft, join(folder, path));
      return `Wrote ${path}`;
    },
  });
}

function page({ title, stories }: Topic): string {
  return `<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>${escapeHtml(title)}</title>
<style>body { font: 1.05rem/1.5 system-ui; max-width: 42rem; margin: 2rem auto; padding: 0 1rem } h2 { font-size: 1.15rem }</style>
<h1>${escapeHtml(title)}</h1>
${stories.map(article).join('\n')}
`;
}

function article({ title, summary, link = '' }: Story): string {
  const isSafe = /^https?:\/\//i.test(link) || PAGE_NAME.test(link);
  const heading = isSafe ? `<a href="${escapeHtml(link)}">${escapeHtml(title)}</a>` : escapeHtml(title);
  return `<article><h2>${heading}</h2><p>${escapeHtml(summary)}</p></article>`;
}

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;', "'": '&#39;' };

function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (character) => ENTITIES[character] as string);
}
