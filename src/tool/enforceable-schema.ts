import { isObject, type Json, type JsonObject } from '../support/json.js';
import { printable } from '../support/text.js';
import { cannotEnforce } from './check-json-schema.js';
import { mapSubschemas, resolve } from './subschemas.js';

const ANY_TYPE = ['object', 'array', 'string', 'number', 'boolean', 'null'];

/** The keywords that `z.fromJSONSchema` reads only beside a `type`, and never beside `$ref`, `enum` or `const`. */
const TYPED = [
  ...['properties', 'required', 'additionalProperties', 'patternProperties', 'propertyNames', 'minProperties'],
  ...['maxProperties', 'items', 'prefixItems', 'minItems', 'maxItems', 'uniqueItems', 'contains', 'minLength'],
  ...['maxLength', 'pattern', 'format', 'minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'],
];

/**
 * For a schema that `checkJsonSchema` has passed, one of the same meaning of which `z.fromJSONSchema` passes over
 * nothing. Throws if a part of it cannot be enforced.
 */
export function enforceableSchema(root: JsonObject): JsonObject {
  const names = new Map<unknown, number>();
  const $defs: Record<number, Json> = {};

  // Zod finds only whole definitions, and only under the keyword of the schema's draft.
  const refer = (reference: Json): JsonObject => {
    const target = resolve(decodeURIComponent(String(reference)), root) as Json | undefined;
    if (target === undefined) {
      throw new Error(`$ref ${printable(String(reference))} is not in this schema: put what it names under $defs`);
    }
    if (!names.has(target)) {
      const name = names.size;
      names.set(target, name);
      $defs[name] = { allOf: [convert(target)] };
    }
    return { $ref: `#/$defs/${names.get(target)}` };
  };

  /** `outerType` is that of the schema of which this one is a branch. */
  const convert = (schema: Json, outerType?: Json): Json => {
    if (!isObject(schema)) return schema;
    const { $ref, enum: values, const: only, anyOf, oneOf, allOf, not, ...others } = schema as JsonObject;
    const { $defs: _, definitions: __, $schema: ___, default: fallback, nullable, type: written, ...own } = others;
    if (not) return false;
    const ownType = written && nullable ? [...new Set([written, 'null'].flat())] : written;
    const type = ownType ?? outerType;
    const branches = (list: Json): Json[] => (list as readonly Json[]).map((branch) => convert(branch, type));
    const choices = [values, only === undefined ? only : [only]].filter(Array.isArray);
    // Choices that all have the type make it redundant, and a wrong value is then reported once.
    const isImplied = choices.some((list) => list.every((value) => [type].flat().includes(typeOf(value))));
    const needsType = TYPED.some((keyword) => keyword in own) || (ownType !== undefined && !isImplied);
    const parts = [
      ...(needsType
        ? [
            typed(
              mapSubschemas(own, (inner) => ({ allOf: [convert(inner)] })),
              type ?? ANY_TYPE,
            ),
          ]
        : []),
      ...choices.map((list) => ({ enum: list })),
      ...($ref === undefined ? [] : [refer($ref)]),
      ...(anyOf ? [{ anyOf: branches(anyOf) }] : []),
      ...(oneOf ? [{ oneOf: branches(oneOf) }] : []),
      ...branches(allOf ?? []),
    ];
    return {
      allOf: parts.length > 1 ? parts.map(isolated) : parts,
      ...(fallback !== undefined && { default: fallback }),
    };
  };

  const isObjectRoot = root.type === undefined && root.properties !== undefined;
  return { allOf: [convert(root, isObjectRoot ? 'object' : undefined)], $defs };
}

/** In an intersection, zod forgives a key that only one side refuses. It does not look into an exclusive union for one. */
function isolated(schema: Json): Json {
  return { oneOf: [schema, false] };
}

function typed(schema: JsonObject, type: Json): JsonObject {
  const { properties, patternProperties, required = [], additionalProperties = true } = schema;
  if (patternProperties && isObject(additionalProperties)) {
    throw cannotEnforce('a schema as additionalProperties beside patternProperties');
  }
  const patterns = Object.keys(Object(patternProperties)).map((pattern) => new RegExp(pattern));
  // A required key counts only if it is among the properties, and a bound on a list only beside `items`.
  const unlisted = (required as readonly string[])
    .filter((key) => !Object.hasOwn(Object(properties), key))
    .map((key) => [key, patterns.some((pattern) => pattern.test(key)) || additionalProperties]);
  return { items: true, ...schema, type, properties: { ...Object(properties), ...Object.fromEntries(unlisted) } };
}

function typeOf(value: Json): string {
  return value === null ? 'null' : typeof value;
}
