import * as z from 'zod/mini';
import { describeError } from '../support/errors.js';
import { deepFreeze, isObject, type JsonObject, toJson } from '../support/json.js';
import { type Issue, misuse } from '../support/options.js';
import { checkJsonSchema, wrapperProblem, ZOD_3_ADVICE } from './check-json-schema.js';
import { enforceableSchema } from './enforceable-schema.js';
import type { Validator } from './json-schema-validator.js';
import { portableSchema } from './portable-schema.js';

export type Validation<Value> =
  { readonly value: Value; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** The part of the Standard Schema interface that this library uses. Zod, Valibot and ArkType schemas all have it. */
export interface StandardSchema<Value = unknown, Accepted = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Validation<Value> | Promise<Validation<Value>>;
    readonly types?: { readonly input?: Accepted; readonly output: Value } | undefined;
  };
}

/**
 * A plain JSON Schema. The loop enforces all of it, or throws an error that names the keyword. For `if`, `not` or
 * dependencies between properties, use zod's `.refine()`. Begin a keyword of your own with `x-`. An unknown `format`
 * is only a note for the model.
 */
export type JsonSchema = { readonly [keyword: string]: unknown };

/** A schema in the two forms that are needed: one to show the model, one to check what it sends. */
export interface CompiledSchema<Value> {
  readonly json: JsonObject;
  readonly validate: StandardSchema<Value>['~standard']['validate'];
}

/** By a Standard Schema's `vendor`. */
const ADVICE = new Map([
  ['zod', ZOD_3_ADVICE],
  ['valibot', 'Wrap a Valibot schema in toStandardJsonSchema() from @valibot/to-json-schema'],
]);

interface Describable {
  readonly vendor?: string;
  readonly jsonSchema?: { input(options: { target: string }): JsonSchema };
}

/** Converts once, up front, so that a schema which cannot be shown to a model fails where it is written. */
export function compileSchema<Value>(
  owner: string,
  key: string,
  schema: StandardSchema<Value> | JsonSchema,
  shown?: JsonSchema,
): CompiledSchema<Value> {
  try {
    if (typeof schema !== 'function' && !isObject(schema)) throw new Error('expected a Standard Schema or JSON Schema');
    const isStandard = '~standard' in schema;
    const checker = (isStandard ? schema : fromJsonSchema(schema)) as StandardSchema<Value>;
    const problem = shown && wrapperProblem(shown);
    if (problem) throw new Error(`its \`jsonSchema\` ${problem}`);
    const standard = checker['~standard'];
    const { $schema: _dialect, ...json } = shown ?? (isStandard ? toJsonSchema(checker, key) : schema);
    return {
      json: deepFreeze(portableSchema(toJson(json) as JsonObject)),
      validate: (value) => standard.validate(value),
    };
  } catch (error) {
    throw misuse(owner, `${key}: ${describeError(error)}`);
  }
}

function fromJsonSchema(schema: JsonSchema): StandardSchema {
  checkJsonSchema(schema);
  const enforceable = enforceableSchema(toJson(schema) as JsonObject);
  let loaded: Validator | undefined;
  const loadAndValidate = async (value: unknown): Promise<Validation<unknown>> => {
    const { jsonSchemaValidator } = await import('./json-schema-validator.js');
    loaded ??= jsonSchemaValidator(enforceable);
    return loaded(value);
  };
  return { '~standard': { validate: (value) => (loaded ?? loadAndValidate)(value) } };
}

function toJsonSchema(schema: StandardSchema, key: string): JsonSchema {
  const { jsonSchema, vendor = '' } = schema['~standard'] as Describable;
  if (jsonSchema) return jsonSchema.input({ target: 'draft-07' });
  if ('_zod' in schema) return z.toJSONSchema(schema as z.ZodMiniType, { target: 'draft-07', io: 'input' });
  const advice = ADVICE.get(vendor) ?? 'Use a library with Standard JSON Schema, such as zod 4, or a plain JSON Schema';
  const alternative = key === 'input' ? ", or give the tool's `jsonSchema` too" : '';
  throw new Error(`this schema can validate but cannot describe itself to a model. ${advice}${alternative}`);
}
