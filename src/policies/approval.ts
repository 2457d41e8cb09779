import type { OpenCall } from '../journal/run-state.js';
import type { ActiveRun } from '../loop/active-run.js';
import { digest } from '../support/digest.js';
import { canonicalJson, isObject, type JsonObject, toJson } from '../support/json.js';
import { LATEST_DATE } from '../support/timer.js';
import type { Tool } from '../tool/tool.js';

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
  const { approval, part } = call;
  const { needsApproval } = tool;
  if (approval ? covers(approval, part.input, tool, input) : !needsApproval) return false;
  if (!approval && typeof needsApproval === 'function' && !(await run.scope.race(needsApproval(input, run.view()))))
    return false;

  // A schema that fills in a time or a random id gives another input each time, so its input cannot be compared.
  const again = await run.scope.race(tool.schema.validate(toJson(part.input)));
  const isSteady = !again.issues && digestOf(again.value) === digestOf(input);
  const shown = approval && toJson(input);
  run.record({
    type: 'approval',
    callId: part.id,
    state: 'asked',
    input: isObject(shown) ? (shown as JsonObject) : undefined,
    digest: isSteady ? digestOf(input) : undefined,
    schema: digestOf(tool.schema.json),
    expiresAt: expiryOf(tool),
  });
  return true;
}

/** When a call of this tool stops waiting, if it begins now. */
export function expiryOf({ expiresAfterMs = Infinity }: Tool): number | undefined {
  return expiresAfterMs < Infinity ? Math.min(Date.now() + expiresAfterMs, LATEST_DATE) : undefined;
}

/** Whether the tool would get what it would have got when the person decided. */
function covers(approval: NonNullable<OpenCall['approval']>, seen: JsonObject, tool: Tool, input: unknown): boolean {
  if (approval.digest !== undefined) return approval.digest === digestOf(input);
  return approval.schema === digestOf(tool.schema.json) || digestOf(seen) === digestOf(input);
}

function digestOf(value: unknown): string {
  return digest(canonicalJson(toJson(value)));
}
