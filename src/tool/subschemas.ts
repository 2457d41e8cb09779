import { isObject, type Json, type JsonObject } from '../support/json.js';

/** Keywords whose value is a schema or a list of them, and those whose value holds one under each name. */
const DIRECT = new Set([
  ...['items', 'prefixItems', 'additionalItems', 'contains', 'additionalProperties', 'propertyNames'],
  ...['unevaluatedItems', 'unevaluatedProperties', 'anyOf', 'oneOf', 'allOf', 'not', 'if', 'then', 'else'],
]);
const NAMED = new Set(['properties', 'patternProperties', 'dependentSchemas', 'definitions', '$defs']);

/** A copy of `schema` with `change` applied to each schema directly inside it. Examples and defaults are left alone. */
export function mapSubschemas(schema: JsonObject, change: (inner: JsonObject) => JsonObject): JsonObject {
  const visit = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(visit);
    return isObject(value) ? change(value as JsonObject) : value;
  };
  const entries = Object.entries(schema).map(([keyword, value]) => {
    if (!NAMED.has(keyword) || !isObject(value)) return [keyword, DIRECT.has(keyword) ? visit(value) : value];
    return [keyword, Object.fromEntries(Object.entries(value as JsonObject).map(([name, one]) => [name, visit(one)]))];
  });
  return Object.fromEntries(entries);
}

/** The steps of a reference into the same document, still escaped. `undefined` for any other reference. */
export function pointerSteps(reference: unknown): string[] | undefined {
  return typeof reference === 'string' && /^#(\/|$)/.test(reference) ? reference.split('/').slice(1) : undefined;
}

export function stepInto(node: unknown, step: string): unknown {
  const key = step.replaceAll('~1', '/').replaceAll('~0', '~');
  return Object.hasOwn(Object(node), key) ? Object(node)[key] : undefined;
}

/** What a reference into `root` points to. */
export function resolve(reference: unknown, root: JsonObject): unknown {
  return pointerSteps(reference)?.reduce(stepInto, root);
}
