import type { CallResult } from '../journal/entry.js';
import { unknownResult } from '../journal/results.js';
import type { OpenCall } from '../journal/run-state.js';
import { askIfNeeded, inputOf } from '../policies/approval.js';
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

/** A call that may start, with its validated input. */
export interface ReadyCall {
  readonly call: OpenCall;
  readonly tool: Tool<unknown>;
  readonly input: unknown;
}

/** Decides whether a call may start. If it may not, it gets its result here, or is left waiting. */
export async function admit(run: ActiveRun, call: OpenCall): Promise<ReadyCall | undefined> {
  const { part } = call;
  const { tools } = run.config;
  const tool = hostedTool(part) ?? tools.get(part.name);
  const refuse = (result: CallResult): undefined => void observe(run, part, result);

  if (call.wait || call.approval?.state === 'asked') return undefined;
  if (tool && call.child && subagentOf(tool)) return { call, tool, input: part.input };
  if (call.attempts > 0 && (!tool?.idempotent || call.child)) {
    return refuse(unknownResult(part.name, 'interrupted', 'the run was interrupted'));
  }
  if (!tool) {
    const known = tools.size > 0 ? `The tools are: ${[...tools.keys()].join(', ')}.` : 'There are no tools.';
    return refuse({ status: 'error', output: `Unknown tool "${part.name}". ${known}`, cause: 'unknown-tool' });
  }
  const denial = denyBlindRepeat(run.state, tool, part);
  if (denial) return refuse(denial);

  try {
    // The tool gets a copy, which it is free to change.
    const validating = tool.schema.validate(toJson(inputOf(call)));
    const checked = isThenable(validating) ? await run.scope.race(validating) : validating;
    if (checked.issues) {
      const detail = describeIssues(checked.issues);
      return refuse({
        status: 'error',
        output: `Invalid arguments for ${part.name}: ${detail}`,
        cause: 'invalid-input',
      });
    }
    const input = checked.value;
    const mayAsk = call.attempts === 0 && (tool.needsApproval || call.approval);
    return mayAsk && (await askIfNeeded(run, call, tool, input)) ? undefined : { call, tool, input };
  } catch (error) {
    run.scope.throwIfAborted();
    const detail = describeError(error);
    const output = `Not run: checking the call to ${part.name} failed: ${detail}`;
    return refuse({ status: 'error', output, cause: 'check-failed', detail });
  }
}
