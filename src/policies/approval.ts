import { inputDigest, inputOf, type OpenCall } from '../journal/run-state.js';
import type { ActiveRun } from '../loop/active-run.js';
import { hash } from '../support/hash.js';
import { isObject, type Json, type JsonObject, toJson } from '../support/json.js';
import type { Awaitable } from '../support/scope.js';
import { LATEST_DATE } from '../support/timer.js';
import type { Tool } from '../tool/tool.js';
import type { CallVerdict, ValidCall } from './policy.js';

/** A tool's own `needsApproval`. */
export function needsApproval(run: ActiveRun, { call, tool, input }: ValidCall): Awaitable<CallVerdict> {
  const { needsApproval: needs } = tool;
  if (!needs || call.approval || call.attempts > 0) return undefined;
  if (needs === true) return 'ask';
  const view = Object.assign(run.view(), { callId: call.part.id });
  return run.scope.race(needs(input, view)).then((yes) => (yes ? 'ask' : undefined));
}

/** Asks a person about a call, unless they have approved this very input. Resolves to whether it asked. */
export async function askUnlessApproved(run: ActiveRun, { call, tool, input }: ValidCall): Promise<boolean> {
  // The defaults that the person sees then stay, even one that is a time or a random id.
  const filled = await filledInput(run, tool, input);
  if (call.approval && isCovered(call, tool, input, filled !== undefined)) return false;
  const shown = filled ?? inputOf(call);
  run.record({
    type: 'approval',
    callId: call.part.id,
    state: 'asked',
    input: inputDigest(shown) === inputDigest(call.part.input) ? undefined : shown,
    // Such a schema may give another input each time, so from the second time on it is the schema that is compared.
    digest: filled || !call.approval ? inputDigest(input) : undefined,
    schema: schemaDigest(tool),
    expiresAt: expiryOf(tool),
  });
  return true;
}

/**
 * A valid input with its defaults filled in, for a person or a hook to see. There is none if the schema would transform its own output again.
 */
export async function filledInput(run: ActiveRun, tool: Tool, input: unknown): Promise<JsonObject | undefined> {
  const filled = toJson(input);
  const again = isObject(filled) && (await run.scope.race(tool.schema.validate(toJson(filled))));
  return again && !again.issues && inputDigest(again.value) === inputDigest(filled)
    ? (filled as JsonObject)
    : undefined;
}

/** When a call of this tool stops waiting, if it begins now. */
export function expiryOf({ expiresAfterMs = Infinity }: Tool): number | undefined {
  return expiresAfterMs < Infinity ? Math.min(Date.now() + expiresAfterMs, LATEST_DATE) : undefined;
}

/** Whether the tool would get what it would have got when the person decided. */
function isCovered(call: OpenCall, tool: Tool, input: unknown, isPlain: boolean): boolean {
  const { digest: expected, schema, edited } = call.approval ?? {};
  if (edited && inputDigest(inputOf(call)) !== inputDigest(call.part.input)) return false; // a hook has changed it since
  if (edited === 'plain' && !isPlain) return false;
  if (expected !== undefined) return expected === inputDigest(input);
  return schema === schemaDigest(tool) || inputDigest(inputOf(call)) === inputDigest(input);
}

/** Without its defaults, since one that is computed differs from process to process. */
function schemaDigest({ schema }: Tool): string {
  return hash(JSON.stringify(schema.json, (key, value: Json) => (key === 'default' ? undefined : value)));
}
