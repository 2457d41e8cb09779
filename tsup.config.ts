import { defineConfig, type Options } from 'tsup';
import { entries } from './scripts/entries.js';
import { writePluginFiles } from './scripts/plugin-files.js';

const common: Options = { format: 'esm', target: 'es2023', removeNodeProtocol: false, splitting: false };

/** The entries by their paths in `dist`, each with the file that `inputOf` names for its source. */
function inputs(inputOf: (source: string) => string): Record<string, string> {
  const outputOf = (specifier: string): string => `${specifier}/index`.slice('loopwright/'.length);
  return Object.fromEntries(
    Object.entries(entries).map(([specifier, source]) => [outputOf(specifier), inputOf(source)]),
  );
}

export default defineConfig([
  // The two builds run together, so neither may clean the other's output.
  {
    ...common,
    entry: inputs((source) => source),
    // The entries share one copy of the core. Heeding `sideEffects` would cut it into many files, which load slowly.
    splitting: true,
    esbuildOptions: (options) => Object.assign(options, { ignoreAnnotations: true }),
    // `npm run build` has `tsc` emit these first. Given the sources, tsup would compile all of them once for each entry.
    dts: { entry: inputs((source) => source.replace(/^src(.*)\.ts$/, '.declarations$1.d.ts')) },
    clean: ['!plugin/**'],
  },
  {
    ...common,
    entry: ['src/adapters/openclaw/index.ts'],
    outDir: 'dist/plugin',
    clean: true,
    // The folder is copied out of the package, so only what OpenClaw supplies stays outside the bundle.
    noExternal: [/^(?!openclaw\/|node:)/],
    external: [/^openclaw\//],
    minifySyntax: true,
    onSuccess: () => writePluginFiles('dist/plugin'),
  },
]);
