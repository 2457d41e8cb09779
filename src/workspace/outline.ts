import { stripVTControlCharacters } from 'node:util';
import { Lexer, type MarkedToken, type Token } from 'marked';
import { isLabel } from './task-words.js';

/** A piece of a Markdown file. A heading holds what stands under it, and an item what is nested in it. */
export interface Part {
  readonly kind: 'heading' | 'item' | 'row' | 'prose' | 'quote';
  readonly text: string;
  readonly line: number;
  readonly parts: Part[];
  readonly depth?: number;
  /** The file itself, or a top heading that comes before its first list. */
  isTitle?: boolean;
  /** The line on which an item's list begins. */
  readonly list?: number;
  /** Each column's name and value. */
  readonly cells?: readonly (readonly string[])[];
}

/** A line such as `**Done**` or `For example:` becomes a heading of this depth, which ends with its list. */
export const LABEL_DEPTH = 6;
const UNCLOSED = /^ *(?:(?:```|~~~)(?!.*(?:```|~~~))|<!--(?!.*-->)).*\[ \]/s;

/** The file as a tree, under a heading with no text. */
export function outlineOf(text: string): Part {
  // What people type and Markdown lacks is respelled, line for line.
  const source = stripVTControlCharacters(text.replace(/^\uFEFF|<\/?details[^<>\n]*>/g, '').replace(/\r\n?/g, '\n'))
    .replace(/[\u00A0\u3000]/g, ' ')
    .replace(/^ *<summary>(.*)<\/summary>|^(?= *\[[^\]\n]+\]:)/gm, (_, label) => (label ? `${label}:` : '\\'))
    .replace(/^(#{2,6}|#(?=\p{L}))(?=[^#\s])/gmu, '$1 ')
    .replace(/^( *)(?:[•·●–—] *|-(?=[[\p{L}])|(?=\[[ xX]\] ))/gmu, '$1- ')
    .replace(/^( *\d+)(?:[、）．] *|\.(?=[[\p{L}]))/gmu, '$1. ')
    .replace(/^(?![\s#>|]|[-+*] |\d+[.)] |<!|```|~~~).+$(?!\n[-=]{3})/gm, (line) =>
      isLabel(line) ? `###### ${line}` : line,
    );
  const deep = source.split('\n').findIndex((line) => /^[-+*>\d.) \t]{64,}[^-+*>\d.) \t]/.test(line));
  if (deep >= 0) throw new SyntaxError(`line ${deep + 1} is nested more than 64 columns deep`);

  const root: Part = { kind: 'heading', text: '', line: 0, parts: [], depth: 0, isTitle: true };
  const open = [root];
  // Only the blocks are needed. Inline parsing takes quadratic time on some text.
  const parts = partsOf(new Lexer({ gfm: true }).blockTokens(source, []), 1);
  const first = parts.find(({ depth, list }) => depth === 1 || list);
  if (first?.depth) first.isTitle = true;
  for (const part of parts) {
    const last = open.at(-1)?.parts.at(-1)?.kind;
    const endsLabel = last === 'quote' || (last === 'item' && part.kind !== 'item');
    while ((open.at(-1)?.depth ?? 0) >= (part.depth ?? (endsLabel ? LABEL_DEPTH : Infinity))) open.pop();
    open.at(-1)?.parts.push(part);
    if (part.depth) open.push(part);
  }
  return root;
}

function partsOf(tokens: readonly Token[], firstLine: number): Part[] {
  let next = firstLine;
  return (tokens as MarkedToken[]).flatMap((token): Part[] => {
    const [line, lines] = [next, token.raw.split('\n')];
    next += lines.length - 1;
    const part = (kind: Part['kind'], text = '', at = 0): Part => ({ kind, text, line: line + at, parts: [] });
    if (UNCLOSED.test(token.raw)) throw new SyntaxError(`line ${line} opens code or a comment, and never closes it`);
    if (token.type === 'heading') return [{ ...part('heading', token.text), depth: token.depth }];
    if (token.type === 'list') return partsOf(token.items, line);
    if (token.type === 'list_item') {
      const parts = partsOf(token.tokens, line).filter((inner) => inner.line > line);
      return [{ ...part('item', lines[0]?.replace(/^\s*\S+\s*/, '')), parts, list: firstLine }];
    }
    if (token.type === 'table') {
      const rows = token.rows.map((row) => row.map(({ text }, at) => [token.header[at]?.text ?? '', text]));
      return rows.map((cells, at) => ({ ...part('row', lines[at + 2], at + 2), cells }));
    }
    if (token.type === 'blockquote' || /^ *(?:```|~~~)/.test(token.raw))
      return [part('quote', 'text' in token ? token.text : '')];
    const isProse = /^(?:paragraph|text|code|html)$/.test(token.type) && !/^ *<!--/.test(token.raw);
    return isProse ? lines.flatMap((text, at) => (text.trim() ? part('prose', text, at) : [])) : [];
  });
}

/** Everything that `part` holds, at any depth. */
export function within(part: Part): Part[] {
  return part.parts.flatMap((inner) => [inner, ...within(inner)]);
}
