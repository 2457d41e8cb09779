import { inputOf, type OpenCall } from '../journal/run-state.js';
import type { ActiveRun } from '../loop/active-run.js';
import { digest } from '../support/digest.js';
import { canonicalJson, isObject, type Json, type JsonObject, toJson } from '../support/json.js';
import type { Awaitable } from '../support/scope.js';
import { LATEST_DATE } from '../support/timer.js';
import type { Tool } from '../tool/tool.js';
import type { Ruling, ValidCall } from './policy.js';

/** A tool's own `needsApproval`. */
export function needsApproval(run: ActiveRun, { call, tool, input }: ValidCall): Awaitable<Ruling> {
  const { needsApproval: needs } = tool;
  if (!needs || call.approval || call.attempts > 0) return undefined;
  return needs === true ? 'ask' : run.scope.race(needs(input, run.view())).then((yes) => (yes ? 'ask' : undefined));
}

/** Asks a person about a call, unless they have approved this very input. Resolves to whether it asked. */
export async function askUnlessApproved(run: ActiveRun, { call, tool, input }: ValidCall): Promise<boolean> {
  if (call.approval && isCovered(call, tool, input)) return false;

  // The defaults that the person sees then stay, even one that is a time or a random id.
  const filled = await filledInput(run, tool, input);
  const shown = filled ?? inputOf(call);
  run.record({
    type: 'approval',
    callId: call.part.id,
    state: 'asked',
    input: digestOf(shown) === digestOf(call.part.input) ? undefined : shown,
    // Such a schema may give another input each time, so from the second time on it is the schema that is compared.
    digest: filled || !call.approval ? digestOf(input) : undefined,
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
  return again && !again.issues && digestOf(again.value) === digestOf(filled) ? (filled as JsonObject) : undefined;
}

/** When a call of this tool stops waiting, if it begins now. */
export function expiryOf({ expiresAfterMs = Infinity }: Tool): number | undefined {
  return expiresAfterMs < Infinity ? Math.min(Date.now() + expiresAfterMs, LATEST_DATE) : undefined;
}

/** Whether the tool would get what it would have got when the person decided. */
function isCovered(call: OpenCall, tool: Tool, input: unknown): boolean {
  const { digest: expected, schema, edited } = call.approval ?? {};
  if (edited && digestOf(inputOf(call)) !== digestOf(call.part.input)) return false; // a hook has changed it since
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
