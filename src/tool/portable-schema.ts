import { canonicalJson, isObject, type Json, type JsonObject } from '../support/json.js';
import { mapSubschemas, pointerSteps, stepInto } from './subschemas.js';

/**
 * A schema in the form that every provider takes. Anthropic and xAI check it against draft 2020-12, and OpenAI
 * refuses an array without `items`. It may allow more than the original, against which arguments are still checked.
 */
export function portableSchema(root: JsonObject): JsonObject {
  const convert = (schema: JsonObject): JsonObject => {
    const converted = withItems(withNumericBounds(mapSubschemas(schema, convert)));
    const steps = pointerSteps(schema.$ref);
    return steps ? { ...converted, $ref: ['#', ...movedSteps(steps, root)].join('/') } : converted;
  };
  return convert(root);
}

function withItems(schema: JsonObject): JsonObject {
  const { items, prefixItems, additionalItems, ...rest } = schema;
  const positions = Array.isArray(items) ? items : prefixItems;
  if (!Array.isArray(positions)) {
    return items === undefined && [schema.type].flat().includes('array') ? { ...schema, items: {} } : schema;
  }
  const more = Array.isArray(items) ? additionalItems : items;
  const maxItems = Math.min(Number(rest.maxItems ?? Infinity), more === false ? positions.length : Infinity);
  // A server that knows no `prefixItems` applies `items` to every position.
  const allowed: Json[] = maxItems <= positions.length ? positions : [...positions, more ?? true];
  const kinds = [...new Map(allowed.map((one) => [canonicalJson(one), one])).values()];
  const isOpen = kinds.length === 0 || !kinds.every(isObject);
  return {
    ...rest,
    ...(positions.length > 0 && { prefixItems: positions }),
    items: isOpen ? {} : kinds.length === 1 ? (kinds[0] as Json) : { anyOf: kinds },
    ...(maxItems < Infinity && { maxItems }),
  };
}

/** Draft 4 and OpenAPI 3.0 write an exclusive bound as a flag beside the bound. */
function withNumericBounds(schema: JsonObject): JsonObject {
  const converted: Record<string, Json> = { ...schema };
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
    const limit = schema[bound];
    if (typeof schema[flag] !== 'boolean') continue;
    delete converted[flag];
    if (!schema[flag] || limit === undefined) continue;
    converted[flag] = limit;
    delete converted[bound];
  }
  return converted;
}

/** A reference into a tuple must follow it to its new keyword. */
function movedSteps(steps: readonly string[], root: JsonObject): string[] {
  let node: unknown = root;
  return steps.map((step) => {
    const isTuple = Array.isArray(Object(node).items);
    node = stepInto(node, step);
    return isTuple && step === 'items' ? 'prefixItems' : isTuple && step === 'additionalItems' ? 'items' : step;
  });
}
