import { defineConfig } from 'vitest/config';
import root from '../../vitest.config.js';

export default defineConfig({
  resolve: root.resolve,
  test: { ...root.test, root: import.meta.dirname, include: ['*.test.ts'] },
});
