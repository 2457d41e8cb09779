import type { Json, JsonObject } from '../support/json.js';

/** How many characters a digest reads at each end of a long string, and about how many in between. */
const SAMPLE = 8;

/**
 * A small integer that is equal for equal values, whatever the order of their keys. It only samples long strings,
 * so it can show that two values differ, and never that they are equal.
 */
export function digest(value: Json): number {
  if (typeof value === 'string') return digestText(value);
  if (typeof value === 'number') return mix(value | 0, ((value % 1) * 2 ** 30) | 0);
  if (typeof value !== 'object' || value === null) return value ? 1 : 0;
  let sum = 0;
  if (Array.isArray(value)) for (const item of value) sum = mix(sum, digest(item));
  else for (const key in value) sum ^= mix(digestText(key), digest((value as JsonObject)[key] as Json));
  return sum;
}

function digestText(text: string): number {
  const tail = text.length - SAMPLE;
  const stride = 1 + ((text.length / SAMPLE) | 0);
  let sum = text.length;
  for (let at = 0; at < text.length; at = at < SAMPLE || at >= tail ? at + 1 : Math.min(at + stride, tail)) {
    sum = mix(sum, text.charCodeAt(at));
  }
  return sum;
}

/** Keeps to 30 bits, which an engine stores without allocating. */
function mix(sum: number, next: number): number {
  const product = Math.imul(Math.imul(sum, 31) + next + 1, 0x9e3779b1);
  return (product ^ (product >>> 15)) >>> 2;
}

/** Deep equality, whatever the order of keys. */
export function sameJson(a: Json, b: Json): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (Array.isArray(a) || Array.isArray(b)) {
    if (!Array.isArray(a) || !Array.isArray(b) || a.length !== b.length) return false;
    for (let index = 0; index < a.length; index++) if (!sameJson(a[index], b[index])) return false;
    return true;
  }
  let fields = 0;
  for (const key in a) {
    if (!Object.hasOwn(b, key) || !sameJson((a as JsonObject)[key] as Json, (b as JsonObject)[key] as Json))
      return false;
    fields++;
  }
  return fields === Object.keys(b).length;
}
