import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Parser } from 'htmlparser2';
import { Marked, marked } from 'marked';
import { REFERENCE_DIR } from '../../scripts/reference/pages.js';

const withoutFences = new Marked({ renderer: { code: () => '' } });

/** What a reader sees of some Markdown, less its code fences. */
export function proseOf(markdown) {
  let text = '';
  new Parser({ ontext: (piece) => (text += piece) }).end(withoutFences.parse(markdown));
  return text;
}

/** A page, with all its tokens in one flat list. */
export function readPage(path) {
  const markdown = readFileSync(path, 'utf8');
  const tokens = [];
  marked.walkTokens(marked.lexer(markdown), (token) => void tokens.push(token));
  return { path, markdown, tokens };
}

const pagesIn = (dir) =>
  readdirSync(dir)
    .filter((name) => name.endsWith('.md'))
    .map((name) => readPage(join(dir, name)));

/** The pages outside the reference. */
export const guides = [readPage('README.md'), ...pagesIn('docs')];
export const reference = pagesIn(REFERENCE_DIR);
export const pages = [...guides, ...reference];
