import * as z from 'zod/mini';
import type { JsonSchema } from '../../index.js';
import type { ListedTool } from './client.js';

const MAX_NAME_CHARS = 64;
const HASH_BYTES = 4;

/**
 * A name that providers accept. It depends on these two names alone, so a stored call still finds its tool after
 * servers or tools are added. One that had to be changed ends in a hash of the original, which keeps it distinct.
 */
export async function providerName(server: string, name: string): Promise<string> {
  const whole = `${server}__${name}`;
  const valid = whole.replace(/[^\w-]/g, '_');
  if (valid === whole && whole.length <= MAX_NAME_CHARS) return whole;
  const digest = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(name));
  const hash = Array.from(new Uint8Array(digest, 0, HASH_BYTES), (byte) => byte.toString(16).padStart(2, '0')).join('');
  return `${valid.slice(0, MAX_NAME_CHARS - hash.length - 1)}_${hash}`;
}

/** A schema that is nested deeper is shown as "any object". */
const MAX_DEPTH = 64;

/** Whatever a server sends, the result is the schema of an object. */
const objectSchema = z.looseObject({
  type: z.catch(z.literal('object'), 'object'),
  properties: z.catch(z.looseObject({}), {}),
  required: z.catch(z.optional(z.array(z.string())), undefined),
});

/** The server's schema, mended where a provider would refuse the whole request for it. */
export function shownSchema({ inputSchema }: ListedTool): JsonSchema {
  return objectSchema.parse(isShallow(inputSchema, MAX_DEPTH) ? inputSchema : {});
}

function isShallow(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return depth > 0 && Object.values(value).every((child) => isShallow(child, depth - 1));
}
