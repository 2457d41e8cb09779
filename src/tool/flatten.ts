import { canonicalJson, deepFreeze, isObject, type Json, type JsonObject } from '../support/json.js';
import { resolve } from './subschemas.js';

/** At the top of a tool's schema, these make a provider refuse the whole request, with every other tool in it. */
const REFUSED_AT_TOP: readonly string[] = ['anyOf', 'oneOf', 'allOf', 'not', 'enum', '$ref'];

const MOVED = 'loopwright_rule';

/** Branches and references are followed this far. What lies deeper is shown only in the rule. */
const MAX_DEPTH = 32;

/** What a schema says about an object's keys. */
interface Shape {
  readonly properties: ReadonlyMap<string, Json>;
  readonly required: readonly Json[];
}

const ANY_OBJECT: Shape = { properties: new Map(), required: [] };

/** A tool's schema as providers accept it. */
interface FlatSchema {
  readonly json: JsonObject;
  /** What had to leave the schema, as a sentence for the tool's description. */
  readonly rule?: string;
}

/** Makes one object schema of a union or an intersection. Gives `undefined` for a schema that no object fits. */
export function flattenSchema(root: JsonObject): FlatSchema | undefined {
  if (!allowsObject(root)) return undefined;
  const keywords = Object.entries(root);
  const moved = keywords.filter(([keyword]) => REFUSED_AT_TOP.includes(keyword));
  if (moved.length === 0) return { json: root };

  const shape = shapeOf(root, root, new Map(), MAX_DEPTH) ?? (root.type ? ownShape(root) : undefined);
  if (!shape) return undefined;
  const json = {
    ...Object.fromEntries(keywords.filter(([keyword]) => !REFUSED_AT_TOP.includes(keyword))),
    type: 'object',
    properties: Object.fromEntries(shape.properties),
    ...(shape.required.length > 0 && { required: shape.required }),
  };
  const rule = Object.fromEntries(moved);
  return { json: deepFreeze(keepTargets(json, rule)), rule: `The arguments must also fit: ${JSON.stringify(rule)}` };
}

/** A reference into what has `moved` would lead nowhere, so that part is kept as a definition. */
function keepTargets(schema: JsonObject, moved: JsonObject): JsonObject {
  const intoMoved = /"\$ref":"#\/(?=(anyOf|oneOf|allOf|not)\b)/g;
  if (JSON.stringify(schema).search(intoMoved) < 0) return schema;
  const text = JSON.stringify({ ...schema, $defs: { ...Object(schema.$defs), [MOVED]: moved } });
  return JSON.parse(text.replace(intoMoved, (start) => `${start}$defs/${MOVED}/`));
}

function allowsObject({ type = 'object' }: JsonObject): boolean {
  return type === 'object';
}

/** `known` ends a cycle of references, and has each shared definition read once. */
function shapeOf(
  schema: unknown,
  root: JsonObject,
  known: Map<object, Shape | undefined>,
  depth: number,
): Shape | undefined {
  if (!isObject(schema) || depth === 0) return ANY_OBJECT;
  if (known.has(schema)) return known.get(schema);
  if (!allowsObject(schema as JsonObject)) return undefined;
  known.set(schema, ANY_OBJECT);
  const inner = (branch: unknown): Shape | undefined => shapeOf(branch, root, known, depth - 1);
  const parts = [
    ...[schema.anyOf, schema.oneOf].filter(Array.isArray).map((branches) => either(branches.map(inner))),
    ...[...listOf(schema.allOf), resolve(schema.$ref, root)].map(inner),
    ownShape(schema),
  ];
  const shape = parts.every((part) => part !== undefined) ? both(parts) : undefined;
  known.set(schema, shape);
  return shape;
}

function ownShape({ properties, required }: Readonly<Record<string, unknown>>): Shape {
  return {
    properties: new Map(isObject(properties) ? Object.entries(properties as JsonObject) : []),
    required: listOf(required),
  };
}

function both(shapes: readonly Shape[]): Shape {
  return {
    properties: mergeProperties(shapes, (schemas) =>
      Object.fromEntries(schemas.flatMap((schema) => (isObject(schema) ? Object.entries(schema as JsonObject) : []))),
    ),
    required: [...new Set(shapes.flatMap(({ required }) => required))],
  };
}

/** Branches that are no objects are left out, since arguments never take them. */
function either(branches: readonly (Shape | undefined)[]): Shape | undefined {
  const shapes = branches.filter((shape) => shape !== undefined);
  const required = shapes[0]?.required.filter((key) => shapes.every((shape) => shape.required.includes(key)));
  return required && { properties: mergeProperties(shapes, alternatives), required };
}

/** A discriminator becomes one `enum` of all its values. */
function alternatives(schemas: readonly Json[]): Json {
  const type = Object(schemas[0]).type;
  const values: Json[] = [];
  for (const schema of schemas) {
    const { type: ownType, const: one, enum: many = one === undefined ? undefined : [one] } = Object(schema);
    if (ownType !== type || !Array.isArray(many)) return { anyOf: distinct(schemas.flatMap(branchesOf)) };
    for (const value of many) values.push(value);
  }
  return { ...(type && { type }), enum: distinct(values) };
}

/** A bare `anyOf` is spread, so that nested unions do not copy their shared parts at every level. */
function branchesOf(schema: Json): readonly Json[] {
  const { anyOf, ...rest } = Object(schema);
  return Array.isArray(anyOf) && Object.keys(rest).length === 0 ? anyOf : [schema];
}

/** Every shape's properties. `merge` is given the schemas of a key on which the shapes differ. */
function mergeProperties(shapes: readonly Shape[], merge: (schemas: readonly Json[]) => Json): Map<string, Json> {
  const byKey = new Map<string, Json[]>();
  for (const { properties } of shapes) {
    for (const [key, schema] of properties) byKey.set(key, [...(byKey.get(key) ?? []), schema]);
  }
  return new Map(
    Array.from(byKey, ([key, all]) => {
      const schemas = distinct(all);
      return [key, schemas.length === 1 ? (schemas[0] as Json) : merge(schemas)];
    }),
  );
}

function distinct(values: readonly Json[]): Json[] {
  return [...new Map(values.map((value) => [canonicalJson(value), value])).values()];
}

function listOf(value: unknown): readonly Json[] {
  return Array.isArray(value) ? value : [];
}
