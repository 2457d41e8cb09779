import { readFileSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { defineConfig, type Options } from 'tsup';
import { entries } from './scripts/entries.js';
import { writePluginFiles } from './scripts/plugin-files.js';

type Plugin = NonNullable<Options['esbuildPlugins']>[number];

const common: Options = {
  format: 'esm',
  target: 'es2023',
  removeNodeProtocol: false,
  splitting: false,
  // Node would load all of zod's hundred files for zod/mini, which takes longer than the rest of this package.
  noExternal: [/^zod\/(mini|v4\/locales)/],
};

/** The entries by their paths in `dist`, each with the file that `inputOf` names for its source. */
function inputs(inputOf: (source: string) => string): Record<string, string> {
  const outputOf = (specifier: string): string => `${specifier}/index`.slice('loopwright/'.length);
  return Object.fromEntries(
    Object.entries(entries).map(([specifier, source]) => [outputOf(specifier), inputOf(source)]),
  );
}

/** Leaves the library out of a bundle, which then imports it from `dist` as any program would. */
const importLibrary: Plugin = {
  name: 'import-library',
  setup(build) {
    const outputs = new Map(Object.entries(inputs((source) => resolve(source))).map(([path, file]) => [file, path]));
    build.onResolve({ filter: /^\..*\/index\.js$/ }, ({ path, resolveDir }) => {
      const output = outputs.get(resolve(resolveDir, path.replace(/js$/, 'ts')));
      return output ? { path: `../${output}.js`, external: true } : undefined;
    });
  },
};

/** The package's `imports` choose how the validator of JSON Schemas is loaded. */
const importJsonSchema: Plugin = {
  name: 'import-json-schema',
  setup(build) {
    build.onResolve({ filter: /\/json-schema\/load\.js$/ }, () => ({ path: '#json-schema', external: true }));
  },
};

/** The entries share one copy of the core. Heeding our `sideEffects` would cut it into many files, which load slowly. */
const keepCoreTogether: Plugin = {
  name: 'keep-core-together',
  setup(build) {
    build.onResolve({ filter: /^\./ }, ({ path, resolveDir }) =>
      !resolveDir.startsWith(resolve('src'))
        ? undefined
        : { path: resolve(resolveDir, path.replace(/js$/, 'ts')), sideEffects: true },
    );
  },
};

const { 'acp/index': acp = '', ...library } = inputs((source) => source);

export default defineConfig([
  // The builds run together, so none may clean another's output.
  {
    ...common,
    entry: library,
    splitting: true,
    esbuildPlugins: [importJsonSchema, keepCoreTogether],
    // Marked is bundled too, as a development dependency. Installed, it is ten times the size of the part that is used.
    async onSuccess() {
      await copyFile('node_modules/zod/LICENSE', 'dist/LICENSE-zod');
      await copyFile('node_modules/marked/LICENSE', 'dist/LICENSE-marked');
    },
    // `npm run build` has `tsc` emit these first. Given the sources, tsup would compile all of them once for each entry.
    dts: { entry: inputs((source) => source.replace(/^src(.*)\.ts$/, '.declarations$1.d.ts')) },
    clean: ['!plugin/**', '!cli/**', '!page/**', '!json-schema/**', '!acp/index.js', '!acp/LICENSE'],
  },
  {
    ...common,
    entry: ['src/tool/json-schema/load.ts', 'src/tool/json-schema/load-lazily.ts'],
    outDir: 'dist/json-schema',
    clean: true,
    minify: true,
    noExternal: ['zod'],
    external: ['./load.js'],
  },
  {
    ...common,
    // The protocol's SDK is 5.8 MB installed, so the part that is used is bundled, and only this entry loads it.
    entry: [acp],
    outDir: 'dist/acp',
    minify: true,
    esbuildPlugins: [importLibrary],
    banner: { js: '/*! Includes parts of @agentclientprotocol/sdk, by Zed Industries. See LICENSE in this folder. */' },
    onSuccess: () => copyFile('node_modules/@agentclientprotocol/sdk/LICENSE', 'dist/acp/LICENSE'),
  },
  {
    ...common,
    entry: ['src/cli/main.ts'],
    outDir: 'dist/cli',
    clean: true,
    splitting: true,
    minify: true,
    esbuildPlugins: [importLibrary],
  },
  {
    ...common,
    entry: ['src/cli/ui/page/main.tsx'],
    tsconfig: 'src/cli/ui/page/tsconfig.json',
    publicDir: 'src/cli/ui/page/static',
    outDir: 'dist/page',
    clean: true,
    minify: true,
    platform: 'browser',
    // The page shares the command's formats, and none of those that need a terminal.
    external: ['node:util'],
    banner: { js: `/*! Includes Preact.\n\n${readFileSync('node_modules/preact/LICENSE', 'utf8')}*/` },
  },
  {
    ...common,
    entry: ['src/adapters/openclaw/index.ts'],
    outDir: 'dist/plugin',
    clean: true,
    // The folder is copied out of the package, so only what OpenClaw supplies stays outside the bundle.
    noExternal: [/^(?!openclaw\/|node:)/],
    external: [/^openclaw\//],
    minify: true,
    metafile: true,
    onSuccess: () => writePluginFiles('dist/plugin'),
  },
]);
