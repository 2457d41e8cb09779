import manifest from '../package.json' with { type: 'json' };

/** The source file behind each import specifier, read from the package's `exports`. */
export const entries: Record<string, string> = Object.fromEntries(
  Object.keys(manifest.exports)
    .filter((path) => path !== './package.json')
    .map((path) => [`loopwright${path.slice(1)}`, `src${path.slice(1)}/index.ts`]),
);
