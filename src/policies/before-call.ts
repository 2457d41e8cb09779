import * as z from 'zod/mini';
import type { CallResult } from '../journal/entry.js';
import { inputOf } from '../journal/run-state.js';
import type { ActiveRun } from '../loop/active-run.js';
import type { CallDecision } from '../loop/hook-types.js';
import { askHook, isStop, recordStop } from '../loop/hooks.js';
import { deepFreeze, isObject, type JsonObject, toJson } from '../support/json.js';
import { describeIssues, misuse } from '../support/options.js';
import { readOutput } from '../tool/output.js';
import { filledInput } from './approval.js';
import type { CallVerdict, ValidCall } from './policy.js';

const decisionSchema: z.ZodMiniType<CallDecision> = z.union(
  [
    z.literal('ask'),
    z.strictObject({ deny: z.string() }),
    z.strictObject({ input: z.custom<object>(isObject) }),
    z.strictObject({ output: z.unknown() }).check(z.refine((given) => 'output' in given)),
  ],
  "expected 'ask', { deny: 'why' }, { input }, { output } or { stop }",
);

/** The host's `beforeCall` hooks. They are asked once, and from then on their recorded decision stands. */
export async function hostHooks(run: ActiveRun, { call, tool, input }: ValidCall): Promise<CallVerdict> {
  if (call.checked || call.attempts > 0) return call.checked?.ask ? 'ask' : undefined;
  const spent = run.overBudget();
  if (spent) return 'later';

  const { id: callId, name } = call.part;
  const filled = await filledInput(run, tool, input);
  let changed: JsonObject | undefined;
  let ask: true | undefined;
  for (const hook of run.config.hooks.beforeCall) {
    const seen = deepFreeze({ callId, name, input: changed ?? filled ?? inputOf(call) });
    const decision = await askHook(run, 'beforeCall', decisionSchema, hook(seen, run.view()));
    if (decision === 'ask') ask = true;
    else if (isStop(decision)) {
      recordStop(run, 'beforeCall', decision);
      return 'later';
    } else if (decision && 'input' in decision) {
      changed = toJson(decision.input) as JsonObject;
      const { issues } = await run.scope.race(tool.schema.validate(toJson(changed)));
      if (issues) throw misuse('beforeCall', `input: ${describeIssues(issues)}`);
    } else if (decision) return resultOf(run, decision);
  }
  run.record({ type: 'hook', hook: 'beforeCall', callId, input: changed, ask });
  return 'changed';
}

function resultOf({ config }: ActiveRun, decision: { deny: string } | { output: unknown }): CallResult {
  if (!('deny' in decision))
    return { status: 'ok', ...readOutput(decision.output, config.maxResultChars), cause: 'hook' };
  const detail = decision.deny.toWellFormed();
  return { status: 'denied', output: `Not allowed by policy. ${detail}`.trim(), cause: 'policy', detail };
}
