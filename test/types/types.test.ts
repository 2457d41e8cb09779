// Builds the declarations as they are published, and compiles the cases and the one-file examples against them.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import ts from 'typescript';
import { beforeAll, expect, test } from 'vitest';
import { entries } from '../../scripts/entries.js';

const out = resolve('node_modules/.cache/type-tests');
// The OpenAI example needs that SDK, so the suite that installs it compiles it.
const examples = readdirSync('examples').filter((name) => name.endsWith('.ts') && name !== 'openai-model.ts');
const sources = ['test/types/cases.ts', ...examples.map((name) => `examples/${name}`)];
const declarationOf = (source) => join(out, source.replace(/\.ts$/, '.d.ts'));
const host = { getCanonicalFileName: (name) => name, getCurrentDirectory: process.cwd, getNewLine: () => '\n' };
const built = {};

beforeAll(() => {
  rmSync(out, { recursive: true, force: true });
  mkdirSync(out, { recursive: true });
  writeFileSync(join(out, 'package.json'), '{ "type": "module" }');
  const { options } = ts.parseJsonConfigFileContent(
    ts.readConfigFile('tsconfig.json', ts.sys.readFile).config,
    ts.sys,
    '.',
  );
  const emitting = { noEmit: false, declaration: true, emitDeclarationOnly: true, rootDir: '.', outDir: out };
  built.emitted = ts.createProgram(Object.values(entries), { ...options, ...emitting }).emit();

  const paths = Object.fromEntries(Object.entries(entries).map(([name, source]) => [name, [declarationOf(source)]]));
  const roots = [...sources, ...Object.values(entries).map(declarationOf)];
  built.program = ts.createProgram(roots, { ...options, paths, skipLibCheck: false });
  built.declarations = built.program.getSourceFiles().filter(({ fileName }) => resolve(fileName).startsWith(out));
}, 240_000);

const problemsIn = (file) => [
  ...built.program.getSyntacticDiagnostics(file),
  ...built.program.getSemanticDiagnostics(file),
];

test.for(sources)('%s compiles', { timeout: 240_000 }, (source) => {
  expect(ts.formatDiagnostics(problemsIn(built.program.getSourceFile(source)), host)).toBe('');
});

test('the declarations compile, with their internals stripped', { timeout: 240_000 }, () => {
  expect(ts.formatDiagnostics([...built.emitted.diagnostics, ...built.declarations.flatMap(problemsIn)], host)).toBe(
    '',
  );
});

// `tsc --init` turns on exactOptionalPropertyTypes, under which `{ sessionId: process.argv[2] }` needs this.
test('every optional option takes undefined', () => {
  const options = [];
  for (const file of built.declarations) {
    const visit = (node) => {
      if (ts.isPropertySignature(node) && node.questionToken) options.push([node.getText(file), node.type]);
      if (!ts.isFunctionTypeNode(node)) ts.forEachChild(node, visit);
    };
    for (const statement of file.statements) if (statement.name?.text.endsWith('Options')) visit(statement);
  }
  const takesUndefined = (type) => type.types?.at(-1).kind === ts.SyntaxKind.UndefinedKeyword;
  expect(options.length).toBeGreaterThan(80);
  expect(options.filter(([, type]) => !takesUndefined(type)).map(([text]) => text)).toEqual([]);
});

test('the declarations hold no `any`', () => {
  const found = [];
  for (const file of built.declarations) {
    const visit = (node) => {
      if (node.kind === ts.SyntaxKind.AnyKeyword) found.push(`${file.fileName}: ${node.getFullText(file)}`);
      ts.forEachChild(node, visit);
    };
    visit(file);
  }
  expect(built.declarations.length).toBeGreaterThan(Object.keys(entries).length);
  expect(found).toEqual([]);
});
