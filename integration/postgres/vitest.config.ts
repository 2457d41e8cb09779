import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    fileParallelism: false,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { requireAssertions: true, poll: { timeout: 60_000 } },
    // The tests load the built package as Node would, as the worker processes do.
    server: { deps: { external: [/\/dist\//] } },
  },
});
