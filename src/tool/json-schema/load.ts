import type { Awaitable } from '../../support/scope.js';
import { jsonSchemaValidator } from './validator.js';

/**
 * Gives the validator at once, so that a test with fake timers never waits for a file. In the built package this module
 * is `#json-schema`, for which a browser's bundler takes `load-lazily.ts`.
 */
export function loadValidator(): Awaitable<typeof jsonSchemaValidator> {
  return jsonSchemaValidator;
}
