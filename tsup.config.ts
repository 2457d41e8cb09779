import { defineConfig } from 'tsup';
import { entries } from './scripts/entries.js';

export default defineConfig({
  entry: Object.values(entries),
  format: 'esm',
  target: 'es2023',
  dts: true,
  clean: true,
  removeNodeProtocol: false,
});
