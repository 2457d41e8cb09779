import { stripVTControlCharacters } from 'node:util';
import { Lexer, type MarkedToken, type Token } from 'marked';
import { boxOf, is, stateOf } from './task-words.js';

/** A piece of a Markdown file. A heading holds what stands under it, and an item what is nested in it. */
export interface Part {
  readonly kind: 'heading' | 'item' | 'prose' | 'quote';
  readonly text: string;
  readonly line: number;
  readonly parts: Part[];
  readonly depth?: number;
  /** A table row is an item. Its `Status` cell, or a heading's `Status:` line. */
  status?: string | undefined;
}

/** A line such as `**Done**` or `Bugs:` becomes a heading of this depth, which ends with its list. */
export const LABEL_DEPTH = 6;
const LABEL = /^\*\*[^*:]+\*\*\s*$|[:：][*_]{0,2}\s*$|^\W*(do not|don't|never) .*(following|these|below)/i;
const UNCLOSED = /^ *(?:(?:```|~~~)(?!.*(?:```|~~~))|<!--(?!.*-->)).*\[ \]/s;

/** The file as a tree, under a heading of its own: "Tasks" if it is one list, and else one with no text. */
export function outlineOf(text: string): Part {
  const isLabel = (line: string): boolean => LABEL.test(line) || (!/\p{P}/u.test(line) && !!stateOf(line));
  // Kiro writes `[-]` for a task in progress. Most others mean that it is cancelled.
  const dashBox = /_Requirements: |\[-\]\W{0,6}in.progress/i.test(text) ? '[~]' : '[-]';
  // What people type and Markdown lacks is respelled, line for line.
  const source = stripVTControlCharacters(text.replaceAll('[-]', dashBox).replace(/\r\n?/g, '\n'))
    .replace(/^\uFEFF|<\/?details[^<>\n]*>/g, '')
    .replace(/[\u00A0\u3000]/g, ' ')
    .replace(/^ *<summary>(.*)<\/summary>/gm, '$1:')
    .replace(/^(?= *\[[^\]\n]+\]:)/gm, '\\') // The lexer would drop a link's definition, and its line with it.
    .replace(/^(#{2,6}|#(?=\p{L}))(?=[^#\s])/gmu, '$1 ') // ##Done
    .replace(/^( *)(?:[•·●–—] *|-(?=[[\p{L}])|(?=\[[ xX]\] ))/gmu, '$1- ') // • a, -a, [ ] a
    .replace(/^( *\d+)(?:[、）．] *|\.(?=[[\p{L}]))/gmu, '$1. ') // 1、a, 1.a
    .replace(/^(?![\s#>|<`~]|[-+*] |\d+[.)] ).+$(?!\n[-=]{3})/gm, (line) => (isLabel(line) ? `###### ${line}` : line));
  if (/^[-+*>\d.) \t]{64,}[^-+*>\d.) \t\n]/m.test(source)) throw new SyntaxError('it is nested more than 64 columns');
  // Only the blocks are needed. Inline parsing takes quadratic time on some text.
  const parts = partsOf(new Lexer({ gfm: true }).blockTokens(source, []), 1);
  const first = parts.find(({ kind, depth }) => depth === 1 || kind === 'item');
  const isOneList = parts.slice(parts.findIndex(({ kind }) => kind === 'item')).every(({ kind }) => kind === 'item');
  const root: Part = { kind: 'heading', text: isOneList ? 'Tasks' : '', line: 0, parts: [], depth: 0 };
  const open = [root];
  for (const part of parts) {
    if (part === first && part.depth && !stateOf(part.text)) continue; // The file's title says nothing of its tasks.
    const last = open.at(-1)?.parts.at(-1)?.kind;
    const endsList = last === 'quote' || (last === 'item' && part.kind !== 'item');
    while ((open.at(-1)?.depth ?? 0) >= (part.depth ?? (endsList ? LABEL_DEPTH : Infinity))) open.pop();
    const head = open.at(-1) ?? root;
    head.parts.push(part);
    head.status ??= /^\W*(?:status|状态)[*_ ]*[:：](.+)/i.exec(part.text)?.[1];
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
      return [{ ...part('item', lines[0]?.replace(/^\s*\S+\s*/, '')), parts }];
    }
    if (token.type === 'table' && token.header.some(({ text }) => is.taskColumn(text))) {
      const names = token.header.map(({ text }) => text);
      return token.rows.map((cells, at) => ({
        ...part('item', cells[names.findIndex(is.taskColumn)]?.text, at + 2),
        parts: cells.map(({ text }, column) => part('prose', `${names[column]}: ${text}`, at + 2)),
        status: (cells[names.findIndex(is.statusColumn)] ?? cells.find(({ text }) => boxOf(text)[0]))?.text,
      }));
    }
    if (token.type === 'blockquote' || /^ *(?:```|~~~)/.test(token.raw)) return [part('quote', token.raw)];
    if (token.type === 'hr' || /^ *<!--/.test(token.raw)) return [];
    return lines.flatMap((text, at) => (text.trim() ? part('prose', text, at) : []));
  });
}
