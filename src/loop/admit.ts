import type { CallResult } from '../journal/entry.js';
import { unknownResult } from '../journal/results.js';
import { inputOf, type OpenCall } from '../journal/run-state.js';
import { askUnlessApproved, needsApproval } from '../policies/approval.js';
import { hostHooks } from '../policies/before-call.js';
import { reuseResults } from '../policies/cache.js';
import type { CallPolicy, ValidCall } from '../policies/policy.js';
import { denyBlindRepeat } from '../policies/repeat-guard.js';
import { describeError } from '../support/errors.js';
import { toJson } from '../support/json.js';
import { describeIssues } from '../support/options.js';
import { isThenable } from '../support/scope.js';
import { hostedTool } from '../tool/hosted-call.js';
import type { Tool } from '../tool/tool.js';
import type { ActiveRun } from './active-run.js';
import { subagentOf } from './child.js';
import { observe } from './observe.js';

/** In the order in which they are asked. */
const POLICIES: readonly CallPolicy[] = [denyBlindRepeat, reuseResults, needsApproval];
const POLICIES_WITH_HOOKS: readonly CallPolicy[] = POLICIES.toSpliced(1, 0, hostHooks);

/** Decides whether a call may start. If it may not, it gets its result here, is left waiting, or is put off to `later`. */
export async function admit(run: ActiveRun, call: OpenCall): Promise<ValidCall | 'later' | undefined> {
  const { part } = call;
  const hosted = hostedTool(part);
  const tool = hosted ?? run.config.tools.get(part.name);
  const refuse = (result: CallResult): undefined => void observe(run, part, result);

  if (call.wait || call.approval?.state === 'asked') return undefined;
  if (tool && call.child && subagentOf(tool)) return { call, tool, input: inputOf(call) };
  if (call.attempts > 0 && (!tool?.idempotent || call.child)) {
    return refuse(unknownResult(part.name, 'interrupted', 'the run was interrupted'));
  }
  if (!tool || (!hosted && run.state.run.offered?.includes(part.name) === false))
    return refuse(notOffered(run, part.name, tool));

  try {
    // The tool gets a copy, which it is free to change.
    const validating = tool.schema.validate(toJson(inputOf(call)));
    const checked = isThenable(validating) ? await run.scope.race(validating) : validating;
    if (checked.issues) {
      const output = `Invalid arguments for ${part.name}: ${describeIssues(checked.issues)}`;
      return refuse({ status: 'error', output, cause: 'invalid-input' });
    }

    const valid = { call, tool, input: checked.value };
    let ask = call.approval !== undefined;
    for (const policy of run.config.hooks.beforeCall.length > 0 ? POLICIES_WITH_HOOKS : POLICIES) {
      const pending = policy(run, valid);
      const verdict = isThenable(pending) ? await pending : pending;
      if (verdict === 'ask') ask = true;
      else if (verdict === 'changed') return await admit(run, call);
      else if (verdict) return verdict === 'later' ? verdict : refuse(verdict);
    }
    return ask && call.attempts === 0 && (await askUnlessApproved(run, valid)) ? undefined : valid;
  } catch (error) {
    run.scope.throwIfAborted();
    const detail = describeError(error);
    const output = `Not run: checking the call to ${part.name} failed: ${detail}`;
    return refuse({ status: 'error', output, cause: 'check-failed', detail });
  }
}

function notOffered({ config, state }: ActiveRun, name: string, hidden: Tool | undefined): CallResult {
  const names = state.run.offered ?? [...config.tools.keys()];
  const known = names.length > 0 ? `The tools are: ${names.join(', ')}.` : 'There are no tools.';
  return hidden
    ? {
        status: 'denied',
        output: `Not allowed by policy. The tool "${name}" is not on offer now. ${known}`,
        cause: 'policy',
      }
    : { status: 'error', output: `Unknown tool "${name}". ${known}`, cause: 'unknown-tool' };
}
