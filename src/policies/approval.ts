import type { OpenCall } from '../journal/run-state.js';
import type { ActiveRun } from '../loop/active-run.js';
import { digest } from '../support/digest.js';
import { canonicalJson, isObject, type Json, type JsonObject, toJson } from '../support/json.js';
import { LATEST_DATE } from '../support/timer.js';
import type { Tool } from '../tool/tool.js';

/** A call's input as the model gave it or, once a person has been asked, as they saw it. */
export function inputOf({ part, approval }: OpenCall): JsonObject {
  return approval?.input ?? part.input;
}

/**
 * Asks a person about a call, unless it needs no approval or has one for this very input. `input` is what the schema
 * makes of the call. Resolves to whether it asked.
 */
export async function askIfNeeded(
  run: ActiveRun,
  call: OpenCall,
  tool: Tool<unknown>,
  input: unknown,
): Promise<boolean> {
  const { needsApproval } = tool;
  if (call.approval ? isCovered(call, tool, input) : !needsApproval) return false;
  if (
    !call.approval &&
    typeof needsApproval === 'function' &&
    !(await run.scope.race(needsApproval(input, run.view())))
  )
    return false;

  // The person sees the input with its defaults filled in, and those then stay, even one that is a time or a random id.
  // That cannot be done if the schema would transform its own output again.
  const filled = toJson(input);
  const again = isObject(filled) && (await run.scope.race(tool.schema.validate(toJson(filled))));
  const isFinal = again && !again.issues && digestOf(again.value) === digestOf(filled);
  const shown = isFinal ? (filled as JsonObject) : inputOf(call);
  run.record({
    type: 'approval',
    callId: call.part.id,
    state: 'asked',
    input: digestOf(shown) === digestOf(call.part.input) ? undefined : shown,
    // Such a schema may give another input each time, so from the second time on it is the schema that is compared.
    digest: isFinal || !call.approval ? digestOf(filled) : undefined,
    schema: schemaDigest(tool),
    expiresAt: expiryOf(tool),
  });
  return true;
}

/** When a call of this tool stops waiting, if it begins now. */
export function expiryOf({ expiresAfterMs = Infinity }: Tool): number | undefined {
  return expiresAfterMs < Infinity ? Math.min(Date.now() + expiresAfterMs, LATEST_DATE) : undefined;
}

/** Whether the tool would get what it would have got when the person decided. */
function isCovered(call: OpenCall, tool: Tool, input: unknown): boolean {
  const { digest: expected, schema } = call.approval ?? {};
  if (expected !== undefined) return expected === digestOf(input);
  return schema === schemaDigest(tool) || digestOf(inputOf(call)) === digestOf(input);
}

/** Without its defaults, since one that is computed differs from process to process. */
function schemaDigest({ schema }: Tool): string {
  return digest(JSON.stringify(schema.json, (key, value: Json) => (key === 'default' ? undefined : value)));
}

function digestOf(value: unknown): string {
  return digest(canonicalJson(toJson(value)));
}
