import { isObject, type JsonObject, toJson } from '../support/json.js';
import { andThen } from '../support/scope.js';
import type { CompiledSchema, Validation } from './schema.js';
import { resolve } from './subschemas.js';

type Schema = Readonly<Record<string, unknown>>;

/** As deep as a stored value can be. */
const MAX_DEPTH = 100;

/**
 * Validates arguments and, only if they fail, their plain reading: JSON that was sent as text is parsed, and `null`
 * for an optional argument counts as absent. Some models and servers write every call that way.
 */
export function withPlainReading<Value>({ json, validate }: CompiledSchema<Value>): CompiledSchema<Value>['validate'] {
  return (input) => {
    const again = (first: Validation<Value>): ReturnType<typeof validate> => {
      if (!first.issues) return first;
      const read = plainReading(input, json);
      return read === input ? first : validate(read);
    };
    return andThen(validate(input), again) as ReturnType<typeof validate>;
  };
}

/** Arguments, with only those parts changed whose type the schema does not allow. */
export function plainReading(input: unknown, json: JsonObject): unknown {
  return readPlainly(input, [json], json, MAX_DEPTH);
}

/** `value` itself, unless some part of it has a type that none of `schemas` allows there. */
function readPlainly(value: unknown, schemas: readonly unknown[], root: JsonObject, depth: number): unknown {
  const options = optionsOf(schemas, root);
  if (depth === 0 || options.length === 0) return value;
  const fitting = options.filter((schema) => allows(schema, value));
  const inner = (item: unknown, its: unknown[]): unknown => readPlainly(item, its, root, depth - 1);

  if (fitting.length === 0) {
    const parsed = typeof value === 'string' ? parse(value) : undefined;
    return parsed !== undefined && options.some((schema) => allows(schema, parsed)) ? inner(parsed, options) : value;
  }
  if (Array.isArray(value)) {
    const items = value.map((item, at) =>
      inner(
        item,
        fitting.map((one) => Object(one.prefixItems)[at] ?? one.items ?? true),
      ),
    );
    return items.every((item, at) => item === value[at]) ? value : items;
  }
  if (!isObject(value)) return value;

  const tagged = fitting.filter((schema) => hasTagsOf(value, schema));
  const shapes = tagged.length > 0 ? tagged : fitting;
  const entries = Object.entries(value).flatMap(([key, item]) => {
    const its = schemasOfKey(key, shapes);
    const isRequired = shapes.every(({ required }) => Array.isArray(required) && required.includes(key));
    const isAbsent = item === null && !isRequired && !optionsOf(its, root).some((schema) => allows(schema, null));
    return isAbsent ? [] : [[key, inner(item, its)] as const];
  });
  const isSame = entries.length === Object.keys(value).length && entries.every(([key, item]) => item === value[key]);
  return isSame ? value : Object.fromEntries(entries);
}

/** The schemas that a value may be meant for, with references followed and unions spread. */
function optionsOf(schemas: readonly unknown[], root: JsonObject): Schema[] {
  const found = new Set(schemas);
  const options: Schema[] = [];
  // A set's iterator also visits what is added on the way, and a cycle of references adds nothing.
  for (const schema of found) {
    if (schema === true) options.push({});
    if (!isObject(schema)) continue;
    const branches = [schema.anyOf, schema.oneOf, schema.allOf, resolve(schema.$ref, root)].flat().filter(Boolean);
    for (const branch of branches) found.add(branch);
    if (branches.length === 0 || schema.properties) options.push(schema);
    if (schema.nullable === true) options.push({ type: 'null' });
  }
  return options;
}

function allows(schema: Schema, value: unknown): boolean {
  if ('const' in schema && !isObject(value) && !Array.isArray(value)) return schema.const === value;
  if (Array.isArray(schema.enum) && !isObject(value) && !Array.isArray(value)) return schema.enum.includes(value);
  const type = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  return [schema.type ?? type].flat().some((one) => one === type || (one === 'integer' && Number.isInteger(value)));
}

/** Whether the constants of one branch of a union are those of the value. */
function hasTagsOf(value: Schema, { properties }: Schema): boolean {
  return Object.entries(Object(properties)).every(
    ([key, its]) => !('const' in Object(its)) || Object(its).const === value[key],
  );
}

function schemasOfKey(key: string, shapes: readonly Schema[]): unknown[] {
  const named = shapes.flatMap(({ properties }) =>
    Object.hasOwn(Object(properties), key) ? [Object(properties)[key]] : [],
  );
  return named.length > 0
    ? named
    : shapes.map((shape) => (shape.patternProperties ? true : (shape.additionalProperties ?? true)));
}

function parse(text: string): unknown {
  try {
    // An id of twenty digits would silently become another.
    const exact = (_: string, value: unknown): unknown => {
      if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) throw new RangeError(text);
      return value;
    };
    return toJson(JSON.parse(text, exact));
  } catch {
    return undefined;
  }
}
