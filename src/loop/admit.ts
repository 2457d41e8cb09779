import type { CallResult } from '../journal/entry.js';
import { type OpenCall, unknownResult } from '../journal/run-state.js';
import { describeError } from '../support/errors.js';
import { toJson } from '../support/json.js';
import { describeIssues } from '../support/options.js';
import { isThenable } from '../support/scope.js';
import type { Tool } from '../tool/tool.js';
import type { ActiveRun } from './active-run.js';
import { observe } from './observe.js';

/** A call that may start, with its validated input. */
export interface ReadyCall {
  readonly call: OpenCall;
  readonly tool: Tool<unknown>;
  readonly input: unknown;
}

const BLIND_REPEAT =
  'Not run: an equal call has an unknown outcome, and may already have happened. Check with another call, or ask the user.';

/** Decides whether a call may start. If it may not, it gets its result here, or is marked as waiting for approval. */
export async function admit(run: ActiveRun, call: OpenCall): Promise<ReadyCall | undefined> {
  const { part } = call;
  const { tools } = run.config;
  const tool = tools.get(part.name);
  const refuse = (result: CallResult): undefined => void observe(run, part, result);

  if (call.attempts > 0 && !tool?.idempotent) return refuse(unknownResult(part.name, 'the run was interrupted'));
  if (!tool) {
    const known = tools.size > 0 ? `The tools are: ${[...tools.keys()].join(', ')}.` : 'There are no tools.';
    return refuse({ status: 'error', output: `Unknown tool "${part.name}". ${known}` });
  }
  if (!tool.idempotent && run.state.doubts.about(part)?.blind)
    return refuse({ status: 'denied', output: BLIND_REPEAT });
  if (call.approval === 'asked') return undefined;

  try {
    // The tool gets a copy, which it is free to change.
    const validating = tool.schema.validate(toJson(part.input));
    const checked = isThenable(validating) ? await run.scope.race(validating) : validating;
    if (checked.issues) {
      return refuse({
        status: 'error',
        output: `Invalid arguments for ${part.name}: ${describeIssues(checked.issues)}`,
      });
    }
    const input = checked.value;
    const { needsApproval } = tool;
    if (!needsApproval || call.approval === 'granted' || call.attempts > 0) return { call, tool, input };
    if (needsApproval !== true && !(await run.scope.race(needsApproval(input, run.view()))))
      return { call, tool, input };
  } catch (error) {
    run.scope.throwIfAborted();
    return refuse({
      status: 'error',
      output: `Not run: checking the call to ${part.name} failed: ${describeError(error)}`,
    });
  }
  run.record({ type: 'approval', callId: part.id, state: 'asked' });
  return undefined;
}
