import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { entries } from '../scripts/entries.js';

const GROUND = ['model', 'tool', 'journal', 'stop', 'retry', 'support', 'stores/memory.ts'];
const LOOP = [...GROUND, 'sessions', 'loop', 'policies'];
const CORE = {
  ...Object.fromEntries(GROUND.map((part) => [part, GROUND])),
  support: [],
  effects: [...GROUND, 'sessions'],
  sessions: [...GROUND, 'trigger'],
  loop: LOOP,
  policies: LOOP,
  trigger: GROUND,
  runner: [...LOOP, 'trigger', 'execution-loop.ts'],
  'execution-loop.ts': [...LOOP, 'runner'],
  'typed-loop.ts': [...LOOP, 'execution-loop.ts'],
  'index.ts': [...LOOP, 'effects', 'trigger', 'runner', 'typed-loop.ts'],
};
const CORE_PACKAGES = ['zod', 'eventemitter3', 'p-retry', 'p-timeout'];
/** The files of the core that every subpath may import. */
const SHARED = [
  'journal/keys.ts',
  'model/history.ts',
  'model/usage.ts',
  'stop/guard-adapter.ts',
  'tool/plain-reading.ts',
];

const partOf = (file) => file.split('/', /^(stores|adapters)\//.test(file) ? 2 : 1).join('/');

const imports = readdirSync('src', { recursive: true })
  .map((file) => file.replaceAll('\\', '/'))
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) =>
    ts.preProcessFile(readFileSync(`src/${file}`, 'utf8')).importedFiles.map(({ fileName }) => {
      const path = posix.join(posix.dirname(file), fileName).replace(/js$/, 'ts');
      return { file, part: partOf(file), specifier: fileName, target: fileName.startsWith('.') ? path : undefined };
    }),
  );

test('the core imports only its four packages, and its folders only what lies below them', () => {
  const broken = imports.filter(({ part, specifier, target }) => {
    if (!(part in CORE)) return false;
    return target ? ![part, ...CORE[part]].includes(partOf(target)) : !CORE_PACKAGES.includes(specifier.split('/')[0]);
  });
  expect(imports.length).toBeGreaterThan(100);
  expect(broken).toEqual([]);
});

test('stores and adapters build on public exports and support/', () => {
  const shared = (part, target) => {
    if (Object.values(entries).includes(`src/${target}`) || target.startsWith('support/') || SHARED.includes(target))
      return true;
    // It tells a folder of journals from a mistyped one.
    if (part === 'cli' && target === 'stores/file/name.ts') return true;
    // It tells a post from an agent's own entry.
    if (part === 'cli' && target === 'journal/entry.ts') return true;
    // It lists them in its help, without loading the adapter.
    if (part === 'cli' && target === 'adapters/acp/call-kinds.ts') return true;
    // An agent's call may come to nothing, which a tool of the host's has no need to say.
    if (part === 'adapters/acp' && target === 'tool/unfinished.ts') return true;
    // Whatever starts a command does so through one piece of code.
    if (/^adapters\/node\/(start-command|run-command|process-records)/.test(target))
      return ['workspace', 'adapters/acp', 'cli'].includes(part);
    if (target.startsWith('stores/')) return /^(stores\/|adapters\/(node|postgres))/.test(part);
    // A chat shows only what has passed the loop's checks, and can begin from a stored history.
    if (part === 'adapters/ai-sdk' && ['loop/guardrails.ts', 'journal/new-session.ts'].includes(target)) return true;
    // It records which appends are posts.
    if (part === 'stores/postgres' && target === 'journal/entry.ts') return true;
    // These two work with the loop's own logic, so that they hold no copy of it.
    return ['testing', 'adapters/postgres'].includes(part) && partOf(target) in CORE;
  };
  const outside = imports.filter(({ part, target }) => !(part in CORE) && target && partOf(target) !== part);
  expect(outside.length).toBeGreaterThan(10);
  expect(outside.filter(({ part, target }) => !shared(part, target))).toEqual([]);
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
