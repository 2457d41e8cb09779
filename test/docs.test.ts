// Every `ts` block in the manual is a whole program, which is compiled against the built package and run.
// A block whose fence names a file, as in ```ts examples/x.ts, is instead an excerpt of that tested file.
// The programs in doc comments reach this test through docs/reference, whose signatures are not programs.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { entries } from '../scripts/entries.js';
import { SIGNATURE } from '../scripts/reference/pages.js';
import { pages } from './support/manual.js';
import { mockProvider } from './support/mock-provider.js';
import { tempDir } from './support/temp-dir.js';

const run = promisify(execFile);
const out = resolve('.docs-examples');
const blocks = pages.flatMap(({ path, tokens }) =>
  tokens
    .filter(({ type }) => type === 'code')
    .map(({ lang = '', text }, index) => {
      const [language, source] = lang.split(' ');
      return { name: `${path.replace(/\W/g, '-')}-${index + 1}`, language, source, code: text };
    })
    .filter(({ language, source }) => /^(ts|js|typescript|javascript)$/.test(language) && source !== SIGNATURE),
);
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
});
