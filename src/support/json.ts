/** Plain data that survives `JSON.stringify` unchanged. */
export type Json = string | number | boolean | null | readonly Json[] | JsonObject;

/** A JSON object. */
export type JsonObject = { readonly [key: string]: Json };

const MAX_DEPTH = 100;
const MAX_VALUES = 2_000_000;
export const MAX_CHARS = 100_000_000;

/**
 * Copies a value into plain JSON with well-formed text. It follows `JSON.stringify`, except that it keeps the
 * content of a BigInt, Map, Set or Error. Throws on a cycle, and past the limits on depth and size, where a shared
 * value counts each time it appears. The outer `freeLevels` do not count towards the depth.
 */
export function toJson(value: unknown, freeLevels: number = 0): Json {
  if (typeof value === 'string') return value.toWellFormed();
  return copy(value, { path: [], freeLevels, values: 0, chars: 0 }) ?? null;
}

interface Walk {
  readonly path: object[];
  readonly freeLevels: number;
  values: number;
  chars: number;
}

function copy(value: unknown, walk: Walk): Json | undefined {
  checkValues(++walk.values);
  switch (typeof value) {
    case 'string':
      return copyText(value, walk);
    case 'number':
      return Number.isFinite(value) ? value + 0 : null; // + 0 turns -0 into 0, as JSON does
    case 'boolean':
      return value;
    case 'bigint':
      return value.toString();
    case 'object': {
      if (value === null) return null;
      if (walk.path.includes(value)) throw new TypeError('it contains a circular reference');
      const depth = walk.path.push(value) - walk.freeLevels;
      if (depth > MAX_DEPTH) throw new RangeError(`it is nested deeper than ${MAX_DEPTH} levels`);
      const copied = copyObject(value, walk);
      walk.path.pop();
      return copied;
    }
    default:
      return undefined;
  }
}

function checkValues(count: number): void {
  if (count > MAX_VALUES) throw new RangeError(`it holds more than ${MAX_VALUES} values`);
}

function copyText(text: string, walk: Walk): string {
  walk.chars += text.length;
  if (walk.chars > MAX_CHARS) throw new RangeError(`it holds more than ${MAX_CHARS} characters`);
  return text.toWellFormed();
}

function copyObject(value: object, walk: Walk): Json | undefined {
  if (Array.isArray(value)) {
    const items: Json[] = [];
    for (const item of value) items.push(copy(item, walk) ?? null);
    return items;
  }
  // Listing the items of a large Buffer or typed array would exhaust the heap before the first was counted.
  if (ArrayBuffer.isView(value)) checkValues((value as Uint8Array).length);
  if ('toJSON' in value && typeof value.toJSON === 'function') return copy(value.toJSON(), walk);
  if (value instanceof Set) return copy([...value], walk);
  if (value instanceof Map) {
    const hasObjectKeys = [...value.keys()].some((key) => typeof key === 'object');
    return copy(hasObjectKeys ? [...value] : Object.fromEntries(value), walk);
  }
  if (value instanceof Error) return copy({ name: value.name, message: value.message }, walk);

  let fields: Record<string, Json> = {};
  for (const key of Object.keys(value)) {
    const field = copy((value as Record<string, unknown>)[key], walk);
    if (field === undefined) continue;
    if (key === '__proto__')
      fields = { ...fields, [key]: field }; // assigning would set the prototype
    else fields[copyText(key, walk)] = field;
  }
  return fields;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Freezes a tree of our own making, so that it can be shared with host code without a copy. */
export function deepFreeze<Value>(value: Value): Value {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) for (const item of value) deepFreeze(item);
  else for (const key in value) deepFreeze(value[key]);
  return Object.freeze(value);
}

/** JSON text that is equal for equal values, whatever the order of their keys. */
export function canonicalJson(value: Json): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (!isObject(value)) return `[${value.map(canonicalJson).join()}]`;
  const fields = Object.keys(value).sort();
  return `{${fields.map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key] as Json)}`).join()}}`;
}

/** A string as it is, anything else as JSON text. */
export function asText(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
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
