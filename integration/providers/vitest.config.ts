import { defineConfig } from 'vitest/config';
import root from '../../vitest.config.js';

export default defineConfig({
  // The adapter's own tests run again here, with this folder's providers in place of the root's.
  resolve: { ...root.resolve, dedupe: ['@ai-sdk/anthropic', '@ai-sdk/openai', '@ai-sdk/openai-compatible'] },
  test: { ...root.test, root: import.meta.dirname, include: ['*.test.ts', '../../test/ai-sdk/*.test.ts'] },
});
