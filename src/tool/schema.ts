import * as z from 'zod';
import { describeError } from '../support/errors.js';
import { deepFreeze, isObject, type JsonObject, toJson } from '../support/json.js';
import { type Issue, misuse } from '../support/options.js';
import { portableSchema } from './portable-schema.js';

export type Validation<Value> =
  { readonly value: Value; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** The part of the Standard Schema interface that this library uses. Zod, Valibot and ArkType schemas all have it. */
export interface StandardSchema<Value = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Validation<Value> | Promise<Validation<Value>>;
    readonly types?: { readonly output: Value } | undefined;
  };
}

/** A plain JSON Schema. */
export type JsonSchema = { readonly [keyword: string]: unknown };

/** A schema in the two forms that are needed: one to show the model, one to check what it sends. */
export interface CompiledSchema<Value> {
  readonly json: JsonObject;
  readonly validate: StandardSchema<Value>['~standard']['validate'];
}

interface Describable {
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
    const standard = checker['~standard'];
    const { $schema: _dialect, ...json } = shown ?? (isStandard ? toJsonSchema(checker) : schema);
    return {
      json: deepFreeze(portableSchema(toJson(json) as JsonObject)),
      validate: (value) => standard.validate(value),
    };
  } catch (error) {
    throw misuse(owner, `${key}: ${describeError(error)}`);
  }
}

function fromJsonSchema(schema: JsonSchema): StandardSchema {
  // `{ url: z.string() }` is a common slip, and as a JSON Schema it would accept anything.
  if (Object.values(schema).some((value) => value instanceof z.core.$ZodType)) {
    throw new Error('expected one schema, not an object of schemas: wrap them in z.object()');
  }
  return z.fromJSONSchema(schema);
}

function toJsonSchema(schema: StandardSchema): JsonSchema {
  const { jsonSchema } = schema['~standard'] as Describable;
  if (jsonSchema) return jsonSchema.input({ target: 'draft-07' });
  if (schema instanceof z.core.$ZodType) return z.toJSONSchema(schema, { target: 'draft-07', io: 'input' });
  throw new Error(
    'this schema can validate but cannot describe itself to a model. Wrap a Valibot schema in toStandardJsonSchema() ' +
      "from @valibot/to-json-schema, or give the tool's `jsonSchema` too",
  );
}
