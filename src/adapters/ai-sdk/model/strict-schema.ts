import type { Json, JsonObject } from '../../../index.js';
import { isObject } from '../../../support/json.js';

/** Within every provider's limits. The depth also ends a recursive schema, which Claude does not take. */
const MAX_DEPTH = 10;
const MAX_SCHEMAS = 1000;

/** Without these, a schema would describe other values and not merely more of them. */
const INEXPRESSIBLE = ['allOf', 'prefixItems', 'patternProperties', 'nullable'];

/**
 * An answer's schema in the part of JSON Schema that all strict modes share: an object at the root, closed objects,
 * and no references. Bounds and patterns are left to the prompt and to validation. Gives `undefined` if that part
 * would rule out answers that the schema asks for, such as the entries of a record.
 */
export function strictSchema(root: JsonObject, maxOptional: number): JsonObject | undefined {
  let schemas = 0;
  let optional = 0;
  let fits = true;
  const giveUp = (): JsonObject => {
    fits = false;
    return {};
  };

  const convert = (given: Json | undefined, depth: number): JsonObject => {
    if (!isObject(given) || depth > MAX_DEPTH || ++schemas > MAX_SCHEMAS) return giveUp();
    const schema = given as JsonObject;
    if (INEXPRESSIBLE.some((keyword) => schema[keyword])) return giveUp();
    const { type, description, properties, $ref, anyOf = schema.oneOf } = schema;
    const inner = (each: Json | undefined): JsonObject => convert(each, depth + 1);
    const described: JsonObject = description === undefined ? {} : { description };
    if (($ref || anyOf) && properties) return giveUp();
    if ($ref) return { ...inner(definitionOf($ref, root)), ...described };
    if (Array.isArray(anyOf)) return { anyOf: anyOf.map(inner), ...described };
    if (!type) return giveUp();

    const types = [type].flat();
    const values = schema.const === undefined ? schema.enum : [schema.const];
    return {
      type,
      ...described,
      ...(values !== undefined && { enum: values }),
      ...(types.includes('array') && { items: inner(schema.items) }),
      ...(types.includes('object') && closed(schema, inner)),
    };
  };

  const closed = (schema: JsonObject, inner: (each: Json) => JsonObject): JsonObject => {
    const entries = Object.entries<Json>(Object(schema.properties));
    const required: readonly Json[] = Array.isArray(schema.required) ? schema.required : [];
    const namesAll = required.every((key) => entries.some(([name]) => name === key));
    if (entries.length === 0 || schema.additionalProperties || !namesAll) return giveUp();
    optional += entries.length - required.length;
    const properties = Object.fromEntries(entries.map(([key, each]) => [key, inner(each)]));
    return { properties, required, additionalProperties: false };
  };

  const strict = convert(root, 0);
  return fits && strict.type === 'object' && optional <= maxOptional ? strict : undefined;
}

function definitionOf(reference: Json, root: JsonObject): Json | undefined {
  const [, keyword = '', name = ''] = /^#\/(\$defs|definitions)\/([^/]+)$/.exec(String(reference)) ?? [];
  return Object(root[keyword])[name];
}
