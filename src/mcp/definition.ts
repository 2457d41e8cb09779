import * as z from 'zod';
import type { JsonSchema } from '../index.js';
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

/** At the top of a tool's schema, any of these makes a provider refuse the whole request, with every other tool in it. */
const REFUSED_AT_TOP: readonly string[] = ['anyOf', 'oneOf', 'allOf', 'not', 'enum'];

/** A schema that is nested deeper is shown as "any object". */
const MAX_DEPTH = 64;

const withProperties = z.object({ properties: z.looseObject({}) }).catch({ properties: {} });

/** What the model is shown. A rule that cannot stay in the schema moves to the description. */
export function describeTool({ description, inputSchema }: ListedTool): {
  description: string;
  jsonSchema: JsonSchema;
} {
  const { required, ...schema } = isShallow(inputSchema, MAX_DEPTH) ? inputSchema : {};
  const keywords = Object.entries(schema);
  const moved = keywords.filter(([keyword]) => REFUSED_AT_TOP.includes(keyword));
  const kept = Object.fromEntries(keywords.filter(([keyword]) => !REFUSED_AT_TOP.includes(keyword)));
  const branches = moved.flatMap(([keyword, value]) => (keyword.endsWith('Of') ? value : []));
  const properties = Object.fromEntries(
    [...branches, kept].flatMap((branch) => Object.entries(withProperties.parse(branch).properties)),
  );
  const rule = moved.length > 0 ? `The arguments must also fit: ${JSON.stringify(Object.fromEntries(moved))}` : '';
  return {
    description: `${description}\n\n${rule}`.trim().toWellFormed(),
    jsonSchema: { ...kept, type: 'object', properties, required: Array.isArray(required) ? required : undefined },
  };
}

function isShallow(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return depth > 0 && Object.values(value).every((child) => isShallow(child, depth - 1));
}
