// What a library costs before it runs. This file must import none of them.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { type Figures, type Scenario, timed } from '../harness/measure.ts';
import manifest from '../package.json' with { type: 'json' };

/** What a user installs and imports for a loop with a tool. npm adds the peer dependencies, zod among them. */
const LIBRARIES: Record<string, { readonly packages: string[]; readonly imports?: string[] }> = {
  loopwright: { packages: ['loopwright'] },
  bare: { packages: ['zod', 'eventemitter3'] },
  pi: { packages: ['@earendil-works/pi-agent-core'] },
  'ai-sdk': { packages: ['ai'] },
  'openai-agents': { packages: ['@openai/agents'] },
  langgraph: { packages: ['langchain', '@langchain/langgraph', '@langchain/core'], imports: ['langchain'] },
  mastra: { packages: ['@mastra/core'], imports: ['@mastra/core/agent', '@mastra/core/tools'] },
};

const PACK = join(import.meta.dirname, '../.pack');

function libraryOf(subject: string): { packages: string[]; imports: string[] } {
  const { packages, imports = packages } = LIBRARIES[subject] ?? assert.fail(`There is no library "${subject}"`);
  return { packages, imports };
}

/** The length of all the files under a folder. */
export function bytesIn(dir: string): number {
  return readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .reduce((sum, file) => sum + statSync(join(file.parentPath, file.name)).size, 0);
}

async function timeImports(specifiers: string[]): Promise<Figures> {
  const { wallUs, cpuUs } = await timed(async () => {
    for (const specifier of specifiers) await import(specifier);
  });
  return { wallMs: wallUs / 1000, cpuMs: cpuUs / 1000 };
}

export const importAlone: Scenario = (_size, subject) => timeImports(libraryOf(subject).imports);

export const importWithZod: Scenario = (_size, subject) => timeImports(['zod', ...libraryOf(subject).imports]);

/** The size of `node_modules`, after the library alone is installed in an empty folder. */
export const install: Scenario = async (_size, subject) => {
  const versions: Record<string, string> = {
    ...manifest.dependencies,
    loopwright: `file:${PACK}/${readdirSync(PACK)[0]}`,
  };
  const dependencies = Object.fromEntries(libraryOf(subject).packages.map((name) => [name, versions[name]]));
  writeFileSync('package.json', JSON.stringify({ dependencies }));
  execFileSync('npm', ['install', '--prefix', '.', '--ignore-scripts', '--no-audit', '--prefer-offline'], {
    stdio: 'pipe',
  });
  return { installedMB: bytesIn('node_modules') / 1e6 };
};

/** What a browser fetches before a loop with a tool can run: minified and gzipped, without the parts loaded on demand. */
export const bundle: Scenario = async () => {
  const { build } = await import('esbuild');
  const contents = "export { ExecutionLoop, maxIterations, tool } from 'loopwright';";
  const { outputFiles, metafile } = await build({
    stdin: { contents, resolveDir: import.meta.dirname },
    platform: 'browser',
    format: 'esm',
    outdir: '.',
    ...{ bundle: true, minify: true, splitting: true, metafile: true, write: false },
  });
  const imported = (metafile.outputs['stdin.js']?.imports ?? []).filter(({ kind }) => kind === 'import-statement');
  const names = ['stdin.js', ...imported.map(({ path }) => path)];
  const fetched = (outputFiles ?? []).filter(({ path }) => names.includes(basename(path)));
  return { gzippedKB: fetched.reduce((sum, file) => sum + gzipSync(file.contents).length, 0) / 1000 };
};
