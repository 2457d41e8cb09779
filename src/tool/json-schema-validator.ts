// The one file that needs the whole of zod. Load it with `import()`, so that only a plain JSON Schema pays for that.
import { type core, fromJSONSchema } from 'zod';
import type { JsonObject } from '../support/json.js';
import type { Issue } from '../support/options.js';
import type { Validation } from './schema.js';

export type Validator = (value: unknown) => Validation<unknown>;

/** Validates against what `enforceableSchema` returned. */
export function jsonSchemaValidator(schema: JsonObject): Validator {
  const checker = fromJSONSchema(schema);
  return (value) => {
    const { data, error } = checker.safeParse(value);
    return error ? { issues: error.issues.flatMap(withoutIsolation) } : { value: data };
  };
}

/** The issues of a schema that `enforceableSchema` isolated, in place of its union's "Invalid input". */
function withoutIsolation(issue: core.$ZodIssue): Issue[] {
  const [own = [], [other] = [], ...more] = issue.code === 'invalid_union' ? issue.errors : [];
  const isNever = other?.code === 'invalid_type' && other.expected === 'never' && other.path.length === 0;
  if (!isNever || more.length > 0) return [issue];
  return own.flatMap((inner) => withoutIsolation({ ...inner, path: [...issue.path, ...inner.path] }));
}
