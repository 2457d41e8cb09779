import { defineConfig, type Options } from 'tsup';
import { entries } from './scripts/entries.js';
import { writePluginFiles } from './scripts/plugin-files.js';

const common: Options = { format: 'esm', target: 'es2023', removeNodeProtocol: false, splitting: false };

/** `npm run build` has `tsc` emit these first. Given the sources, tsup would compile all of them once for each entry. */
const declarations = Object.fromEntries(
  Object.values(entries).map((source) => {
    const name = source.slice('src/'.length, -'.ts'.length);
    return [name, `.declarations/${name}.d.ts`];
  }),
);

export default defineConfig([
  // The two builds run together, so neither may clean the other's output.
  {
    ...common,
    entry: Object.values(entries),
    // The core is one file, which the subpaths import as their sources do.
    external: ['../index.js'],
    dts: { entry: declarations },
    clean: ['!plugin/**'],
  },
  {
    ...common,
    entry: ['src/openclaw/index.ts'],
    outDir: 'dist/plugin',
    clean: true,
    // The folder is copied out of the package, so only what OpenClaw supplies stays outside the bundle.
    noExternal: [/^(?!openclaw\/|node:)/],
    external: [/^openclaw\//],
    minifySyntax: true,
    onSuccess: () => writePluginFiles('dist/plugin'),
  },
]);
