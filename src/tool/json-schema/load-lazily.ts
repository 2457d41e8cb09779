import type { jsonSchemaValidator } from './validator.js';

/** What `load.ts` is in a browser, which then fetches the whole of zod only if a plain JSON Schema checks a value. */
export async function loadValidator(): Promise<typeof jsonSchemaValidator> {
  return (await import('./load.js')).loadValidator();
}
