import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { entries } from '../scripts/entries.js';

const GROUND = ['model', 'tool', 'journal', 'checkpoint', 'stop', 'retry', 'support'];
const CORE = {
  ...Object.fromEntries(GROUND.map((folder) => [folder, GROUND])),
  support: [],
  loop: GROUND,
  trigger: GROUND,
  drive: [...GROUND, 'loop', 'trigger'],
  'index.ts': [...GROUND, 'loop', 'trigger', 'drive'],
};
const CORE_PACKAGES = ['zod', 'eventemitter3', 'p-retry', 'p-timeout'];

const imports = readdirSync('src', { recursive: true })
  .map((file) => file.replaceAll('\\', '/'))
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    ts.preProcessFile(readFileSync(`src/${file}`, 'utf8')).importedFiles.map(({ fileName }) => {
      const target = fileName.startsWith('.') ? posix.join(posix.dirname(file), fileName) : undefined;
      return { file, folder: file.split('/')[0], specifier: fileName, target };
    }),
  );

test('the core imports only its four packages, and its folders only what lies below them', () => {
  const broken = imports.filter(({ folder, specifier, target }) => {
    if (!(folder in CORE)) return false;
    return target ? ![folder, ...CORE[folder]].includes(target.split('/')[0]) : !CORE_PACKAGES.includes(specifier);
  });
  expect(imports.length).toBeGreaterThan(100);
  expect(broken).toEqual([]);
});

test('everything else builds on public exports alone', () => {
  const isPublic = (target) => Object.values(entries).includes(`src/${target.replace(/js$/, 'ts')}`);
  const outside = imports.filter(
    ({ folder, target }) => !(folder in CORE) && target && !target.startsWith(`${folder}/`),
  );
  expect(outside.length).toBeGreaterThan(10);
  expect(outside.filter(({ target }) => !isPublic(target))).toEqual([]);
});

test('every public export has a doc comment', () => {
  const program = ts.createProgram(Object.values(entries), { module: ts.ModuleKind.NodeNext, noLib: true, types: [] });
  const checker = program.getTypeChecker();
  const exported = Object.values(entries).flatMap((file) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file))),
  );
  const bare = exported.filter(
    (symbol) => checker.getAliasedSymbol(symbol).getDocumentationComment(checker).length === 0,
  );
  expect(exported.length).toBeGreaterThan(100);
  expect(bare.map(({ name }) => name)).toEqual([]);
});
