import { isObject } from '../support/json.js';
import { printable } from '../support/text.js';

export const ZOD_3_ADVICE = "This is zod 3: upgrade to zod 4, or import from 'zod/v4' with zod 3.25";

const AI_SDK_SCHEMA = Symbol.for('vercel.ai.schema');
const MAX_DEPTH = 100;

/** Keywords that say nothing about which values fit. So does any that begins with `x-`. */
const ANNOTATIONS = new Set([
  ...['$schema', '$id', 'id', '$anchor', '$dynamicAnchor', '$vocabulary', '$comment', 'title', 'description'],
  ...['default', 'examples', 'deprecated', 'readOnly', 'writeOnly', 'contentEncoding', 'contentMediaType'],
  ...['contentSchema', 'example', 'discriminator', 'externalDocs', 'xml', 'propertyOrdering', 'markdownDescription'],
]);

const UNSUPPORTED = new Set([
  ...['if', 'then', 'else', 'not', 'dependencies', 'dependentRequired', 'dependentSchemas'],
  ...['unevaluatedItems', 'unevaluatedProperties', '$dynamicRef', '$recursiveRef'],
]);

const ONE_SCHEMA = ['items', 'additionalItems', 'contains', 'additionalProperties', 'propertyNames'];
const SCHEMA_LISTS = ['prefixItems', 'anyOf', 'oneOf', 'allOf'];
const SCHEMA_MAPS = ['properties', 'patternProperties', 'definitions', '$defs'];
const TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];

type ValueRule = readonly [expected: string, test: (value: unknown) => boolean];

const isNumber = (value: unknown): boolean => typeof value === 'number';
const isString = (value: unknown): boolean => typeof value === 'string';
const isBoolean = (value: unknown): boolean => typeof value === 'boolean';
const isScalar = (value: unknown): boolean => Object(value) !== value;
const listOf = (test: ValueRule[1]) => (value: unknown) => Array.isArray(value) && value.every(test);
const each = (keywords: readonly string[], ...rule: ValueRule) => keywords.map((keyword) => [keyword, rule] as const);

/** The validator passes over a keyword whose value is of another kind. */
const VALUES = new Map<string, ValueRule>([
  ...each(['type'], `one or more of ${TYPES.join(', ')}`, (value) =>
    [value].flat().every((one) => TYPES.includes(one as string)),
  ),
  ...each(['minimum', 'maximum', 'multipleOf', 'minLength', 'maxLength', 'minItems', 'maxItems'], 'a number', isNumber),
  ...each(['minContains', 'maxContains', 'minProperties', 'maxProperties'], 'a number', isNumber),
  ...each(['exclusiveMinimum', 'exclusiveMaximum'], 'a number', (value) => isNumber(value) || isBoolean(value)),
  ...each(['uniqueItems', 'nullable'], 'true or false', isBoolean),
  ...each(['$ref', 'format', 'pattern'], 'a string', isString),
  ...each(['required'], "a list of names, beside the object's `properties`", listOf(isString)),
  ...each(['const'], 'a string, number, boolean or null; describe any other value with `type`', isScalar),
  ...each(
    ['enum'],
    'a list of strings, numbers, booleans or null; describe other values with `anyOf`',
    listOf(isScalar),
  ),
  ...each(['items'], 'a schema', () => true),
  ...each(ONE_SCHEMA.slice(1), 'a schema', (value) => !Array.isArray(value)),
  ...each(SCHEMA_LISTS, 'a list of schemas', Array.isArray),
  ...each(SCHEMA_MAPS, 'an object of schemas', isObject),
]);

/** The error for a part of a JSON Schema that would not be checked. */
export function cannotEnforce(what: string): Error {
  return new Error(`${what} cannot be enforced. Remove it, or write the schema with zod, where .refine() can check it`);
}

/** What is wrong with the AI SDK's wrapper of a schema, if this is one. */
export function wrapperProblem(schema: object): string | undefined {
  if (!(AI_SDK_SCHEMA in schema)) return undefined;
  return "is the AI SDK's wrapper: pass the schema itself, without jsonSchema() or zodSchema() around it";
}

/** Throws unless this is a JSON Schema with only known keywords. As a schema, any other object would accept anything. */
export function checkJsonSchema(schema: unknown, path: readonly string[] = []): void {
  if (isBoolean(schema)) return;
  const at = (...more: string[]): string => printable([...path, ...more].join('.')) || 'this';
  if (path.length > 2 * MAX_DEPTH) throw new Error('this is cyclic or too deep: use $ref for a recursive schema');
  const problem = objectProblem(schema, path.length === 0);
  if (problem) throw new Error(`${at()} ${problem}`);

  for (const [keyword, value] of Object.entries(schema as object)) {
    if (value === undefined || ANNOTATIONS.has(keyword) || keyword.startsWith('x-')) continue;
    if (keyword === 'not' && JSON.stringify(value) === '{}') continue;
    if (UNSUPPORTED.has(keyword)) throw cannotEnforce(`the keyword ${at(keyword)}`);
    const [expected, test] = VALUES.get(keyword) ?? [];
    if (!test) {
      throw new Error(
        `${at(keyword)} is no keyword of JSON Schema, so nothing would check it. Correct it, or begin it with "x-" if ` +
          "it is a note. An object's schema is { type: 'object', properties: { … } }, with nothing around it",
      );
    }
    if (!test(value)) throw new Error(`${at(keyword)}: expected ${expected}`);
    // The validator compiles a pattern without the flag `u`.
    const patterns = keyword === 'pattern' ? [value] : keyword === 'patternProperties' ? Object.keys(value) : [];
    for (const pattern of patterns) {
      if (/(?<!\\)\\[pPu]\{/.test(pattern)) throw cannotEnforce(`a Unicode escape in ${at(keyword)}`);
      RegExp(pattern); // throws here, and not at the first call, if it is no pattern
    }

    if (ONE_SCHEMA.includes(keyword) && !Array.isArray(value)) checkJsonSchema(value, [...path, keyword]);
    else if ([...ONE_SCHEMA, ...SCHEMA_LISTS, ...SCHEMA_MAPS].includes(keyword)) {
      for (const [name, inner] of Object.entries(value)) {
        if (inner !== undefined) checkJsonSchema(inner, [...path, keyword, name]);
      }
    }
  }
}

function objectProblem(schema: unknown, isRoot: boolean): string | undefined {
  if (typeof schema === 'function') return 'is a function: pass the schema that it returns';
  if (!isObject(schema)) return "is not a schema: expected an object such as { type: 'string' }";
  if (isLibrarySchema(schema))
    return "is a library's schema inside a JSON Schema: write the whole schema in one of the two";
  if (isRoot && Object.values(schema).some(isLibrarySchema)) {
    return 'is an object of schemas: expected one schema, so wrap them in z.object() or its like';
  }
  if (isPlain(schema)) return wrapperProblem(schema);
  if (Object(schema._def).typeName) return `is no Standard Schema. ${ZOD_3_ADVICE}`;
  return 'is neither a Standard Schema nor a plain JSON Schema: convert it to JSON Schema, or write it with zod 4';
}

/** What `z.toJSONSchema` returns has a hidden `~standard`, and is a JSON Schema none the less. */
function isLibrarySchema(value: unknown): boolean {
  if (Object(value) !== value || !('~standard' in (value as object))) return false;
  return !isPlain(value) || Object.keys(value as object).includes('~standard');
}

/** True of an object literal from any realm. */
function isPlain(value: unknown): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
