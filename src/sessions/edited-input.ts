import type { SessionState } from '../journal/session-state.js';
import { describeError } from '../support/errors.js';
import { type JsonObject, toJson } from '../support/json.js';
import { describeIssues, type Issue, misuse } from '../support/options.js';
import { enforceableSchema } from '../tool/enforceable-schema.js';

/**
 * Prepares the input with which a person approves a call. The function that it resolves to checks that input against a
 * tool's recorded schema, so that a mistake leaves the call waiting, and returns it as plain JSON.
 */
export async function editedInput(given: object): Promise<(state: SessionState, toolName: string) => JsonObject> {
  let input: JsonObject;
  try {
    input = toJson(given) as JsonObject;
  } catch (error) {
    throw misuse('decide', `input: ${describeError(error)}`);
  }
  const { jsonSchemaValidator } = await import('../tool/json-schema-validator.js');

  function issuesOf(schema: JsonObject = {}): readonly Issue[] | undefined {
    try {
      return jsonSchemaValidator(enforceableSchema(schema))(input).issues;
    } catch {
      // Not every JSON Schema converts. The tool's own schema has the last word in any case.
      return undefined;
    }
  }

  return ({ agent, active = agent }, toolName) => {
    const issues = issuesOf(active?.tools.find(({ name }) => name === toolName)?.inputSchema);
    if (issues) throw misuse('decide', `input: ${describeIssues(issues)}`);
    return input;
  };
}
