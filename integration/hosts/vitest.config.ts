import { defineConfig } from 'vitest/config';
import root from '../../vitest.config.js';

export default defineConfig({
  // As in a user's project, the peer dependency is there once.
  resolve: { ...root.resolve, dedupe: ['@opentelemetry/api'] },
  test: { ...root.test, root: import.meta.dirname, include: ['*.test.ts'], fileParallelism: false },
});
