// Every `ts` block in the manual is a whole program, which is compiled against the built package and run.
// A block whose fence names a file, as in ```ts examples/x.ts, is instead an excerpt of that tested file.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { promisify } from 'node:util';
import { marked } from 'marked';
import { beforeAll, describe, expect, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };
import { entries } from '../scripts/entries.js';
import { mockProvider } from './support/mock-provider.js';
import { tempDir } from './support/temp-dir.js';

const run = promisify(execFile);
const out = resolve('.docs-examples');
const pages = [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

const blocks = [];
const links = [];
for (const page of pages) {
  let count = 0;
  marked.walkTokens(marked.lexer(readFileSync(page, 'utf8')), (token) => {
    if ((token.type === 'link' || token.type === 'image') && !/^(https?:|#)/.test(token.href))
      links.push({ page, href: token.href });
    if (token.type !== 'code') return;
    const [language, source] = (token.lang ?? '').split(' ');
    const name = `${page.replace(/\W/g, '-')}-${++count}`;
    if (/^(ts|js|typescript|javascript)$/.test(language)) blocks.push({ name, source, code: token.text });
  });
}
const programs = blocks.filter(({ source }) => !source);

beforeAll(() => {
  rmSync(out, { recursive: true, force: true });
  mkdirSync(out);
  for (const { name, code } of programs) writeFileSync(join(out, `${name}.ts`), `${code}\nexport {};\n`);
});

describe('the manual', () => {
  test('its programs, and the examples that need only the root package, compile', { timeout: 240_000 }, async () => {
    const paths = Object.fromEntries(
      Object.entries(entries).map(([specifier, source]) => [specifier, [resolve(source)]]),
    );
    const config = {
      extends: '../tsconfig.json',
      compilerOptions: { paths },
      include: ['*.ts', '../examples/digest', '../examples/workspace'],
    };
    writeFileSync(join(out, 'tsconfig.check.json'), JSON.stringify(config));
    const tsc = await run(process.execPath, [
      'node_modules/typescript/bin/tsc',
      '-p',
      join(out, 'tsconfig.check.json'),
    ]).catch((error) => error);
    expect(tsc.stdout).toBe('');
    expect(tsc).not.toBeInstanceOf(Error);
  });

  test.for(programs)('$name runs', async ({ name }) => {
    const { baseURL } = await mockProvider(() => 'An answer.');
    const env = { PATH: process.env.PATH, ANTHROPIC_API_KEY: 'key', ANTHROPIC_BASE_URL: baseURL };
    const tsx = resolve('node_modules/tsx/dist/loader.mjs');
    const options = { cwd: tempDir(), env, timeout: 50_000 };
    const { stderr } = await run(process.execPath, ['--import', tsx, join(out, `${name}.ts`)], options);
    expect(stderr).toBe('');
  });

  test.for(blocks.filter(({ source }) => source))('$name is an excerpt of $source', ({ source, code }) => {
    const flat = (text) => text.replace(/\s+/g, ' ');
    expect(flat(readFileSync(source, 'utf8'))).toContain(flat(code));
  });

  test('its links lead somewhere, within the folders that are packed', () => {
    const packed = ['README.md', ...manifest.files.map((pattern) => pattern.split('/')[0])];
    const targets = links.map(({ page, href }) => join(dirname(page), href.split('#')[0]));
    expect(targets.filter((target) => !existsSync(target) || !packed.includes(target.split(sep)[0]))).toEqual([]);
  });
});
