import { existsSync } from 'node:fs';
import manifest from '../package.json' with { type: 'json' };

/** The source file behind each import specifier, read from the package's `exports`. */
export const entries: Record<string, string> = Object.fromEntries(
  Object.keys(manifest.exports)
    .filter((path) => path !== './package.json')
    .map((path) => [`loopwright${path.slice(1)}`, sourceOf(path.slice(1))]),
);

function sourceOf(subpath: string): string {
  const adapter = `src/adapters${subpath}/index.ts`;
  return existsSync(new URL(`../${adapter}`, import.meta.url)) ? adapter : `src${subpath}/index.ts`;
}
