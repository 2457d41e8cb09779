// What the manual says, and that its reference follows the source. docs.test.ts runs its programs.
import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { describe, expect, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };
import { entries } from '../scripts/entries.js';
import { anchorsOf } from '../scripts/reference/anchors.js';
import { isOptions, readApi } from '../scripts/reference/api.js';
import { readCommandHelp } from '../scripts/reference/command-help.js';
import { GENERATED, referencePages } from '../scripts/reference/pages.js';
import { guides, pages, proseOf, readPage, reference } from './support/manual.js';

const subpaths = readApi();
const items = subpaths.flatMap(({ items }) => items);

const valuesOf = (items) => items.filter(({ kind }) => kind === 'value').map(({ name }) => name);

describe('the reference', () => {
  test('is what `npm run docs` writes', async () => {
    const committed = reference.filter(({ markdown }) => markdown.startsWith(GENERATED));
    const expected = referencePages(subpaths, await readCommandHelp());
    expect(Object.fromEntries(committed.map(({ path, markdown }) => [basename(path), markdown]))).toEqual(expected);
  });

  test.for(Object.keys(entries))('lists as values exactly what %s exports at run time', async (specifier) => {
    const { items } = subpaths.find((subpath) => subpath.specifier === specifier);
    expect(valuesOf(items).sort()).toEqual(Object.keys(await import(specifier)).sort());
  });

  test("shows a class's own and inherited members, and none that is private or internal", () => {
    const names = items.find(({ name }) => name === 'ExecutionLoop').members.map(({ name }) => name);
    expect(names).toEqual(expect.arrayContaining(['constructor', 'sessions', 'run', 'on']));
    expect(names.filter((name) => /^#|^core$|^emit/.test(name))).toEqual([]);
  });

  test('has a comment for every option', () => {
    const options = items.filter(isOptions);
    expect(options.map(({ name }) => name)).toContain('LoopOptions');
    const gaps = options.flatMap(({ name, members }) =>
      members.filter(({ comment }) => !comment).map((member) => `${name}.${member.name}`),
    );
    expect(gaps).toEqual([]);
  });
});

describe('the guides', () => {
  test('name every exported value, as code', () => {
    const forUsers = guides.filter(({ path }) => basename(path) !== 'architecture.md');
    const code = forUsers.flatMap(({ tokens }) => tokens.filter(({ type }) => type === 'code' || type === 'codespan'));
    const named = new Set(code.flatMap(({ text }) => text.match(/\w+/g) ?? []));
    expect(valuesOf(items).filter((name) => !named.has(name))).toEqual([]);
  });

  test('have at most 15,000 words outside code fences', () => {
    const counts = guides.map(({ path, markdown }) => [path, proseOf(markdown).match(/\S+/g).length]);
    const total = counts.reduce((sum, [, words]) => sum + words, 0);
    expect(total, counts.map((count) => count.join(' ')).join(', ')).toBeLessThanOrEqual(15_000);
  });
});

test('every link leads to a file in a packed folder, and its anchor to a heading there', () => {
  const packed = ['README.md', ...manifest.files.map((pattern) => pattern.split('/')[0])];
  const headingsOf = (path) => readPage(path).tokens.filter(({ type }) => type === 'heading');
  const anchors = new Map();
  const leadsSomewhere = (from, href) => {
    const [file, anchor] = href.split('#');
    const target = file ? join(dirname(from), file) : from;
    if (!existsSync(target) || !packed.includes(target.split(sep)[0])) return false;
    if (anchor === undefined) return true;
    if (!anchors.has(target)) anchors.set(target, anchorsOf(headingsOf(target).map(({ raw }) => proseOf(raw).trim())));
    return anchors.get(target).includes(anchor);
  };
  const examples = readdirSync('examples')
    .map((name) => join('examples', name, 'README.md'))
    .filter(existsSync);
  const broken = [...pages, ...examples.map(readPage)].flatMap(({ path, tokens }) =>
    tokens
      .filter(({ type, href }) => (type === 'link' || type === 'image') && !/^(https?|mailto):/.test(href))
      .filter(({ href }) => !leadsSomewhere(path, href))
      .map(({ href }) => `${path}: ${href}`),
  );
  expect(broken).toEqual([]);
});
