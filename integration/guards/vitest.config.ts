import { defineConfig } from 'vitest/config';
import root from '../../vitest.config.js';

export default defineConfig({
  resolve: root.resolve,
  test: {
    ...root.test,
    root: import.meta.dirname,
    include: ['*.test.ts'],
    env: { OPENAI_AGENTS_DISABLE_TRACING: '1', LANGSMITH_TRACING: 'false', LANGCHAIN_TRACING_V2: 'false' },
  },
});
