import { callFingerprint } from '../journal/doubts.js';
import type { CallResult } from '../journal/entry.js';
import { type OpenCall, unknownResult } from '../journal/run-state.js';
import type { ModelUsage } from '../model/usage.js';
import { RetryPolicy, type RetryTerms } from '../retry/retry-policy.js';
import { describeError } from '../support/errors.js';
import { toJson } from '../support/json.js';
import { describeIssues, misuse } from '../support/options.js';
import { type Scope, withSignal } from '../support/scope.js';
import { readOutput } from '../tool/output.js';
import type { Tool, ToolCall } from '../tool/tool.js';
import type { ActiveRun } from './active-run.js';
import type { ReadyCall } from './admit.js';
import { observe } from './observe.js';

const TWO_RETRIES = new RetryPolicy();
const NO_RETRIES = new RetryPolicy({ maxRetries: 0 });

/** Runs one call to its result, and stores that. It never rejects: an interruption is a result too. */
export async function callTool(run: ActiveRun, ready: ReadyCall): Promise<void> {
  const startedAt = performance.now();
  const result = await (ready.tool.cache ? reuseOrExecute(run, ready) : execute(run, ready));
  observe(run, ready.call.part, result, performance.now() - startedAt);
  void run.trySave();
}

async function reuseOrExecute(run: ActiveRun, ready: ReadyCall): Promise<CallResult> {
  const key = callFingerprint(ready.call.part);
  // A second try after an unknown outcome is the model's to ask for, once it has seen the first.
  const isTwinInDoubt = ({ part, result }: OpenCall): boolean =>
    result?.status === 'unknown' && callFingerprint(part) === key;
  const earlier = run.state.run.calls?.find(isTwinInDoubt)?.result ?? run.cache.get(key);
  const result = (async () => {
    const reused = await earlier;
    return reused && reused.status !== 'error' ? reused : execute(run, ready);
  })();
  run.cache.set(key, result);
  if ((await result).status !== 'ok') run.cache.delete(key);
  return result;
}

async function execute(run: ActiveRun, { call, tool, input }: ReadyCall): Promise<CallResult> {
  const { id: callId, name } = call.part;
  const { sessionId, iteration, config, state } = run;
  const policy = tool.retry ?? config.toolRetry ?? (tool.idempotent ? TWO_RETRIES : NO_RETRIES);
  // A person approved one side effect, so a policy for all tools does not make it several.
  const isApprovedOnce = call.approval === 'granted' && !tool.retry;
  const idempotencyKey = `${state.epoch}:${(tool.idempotent && state.doubts.about(call.part)?.callId) || callId}`;

  /** The tool has been started and has not yet been seen to fail. */
  let running = false;
  /** An attempt, here or in an earlier process, may have taken effect. */
  let inDoubt = call.attempts > 0;
  let lastFailure: { readonly error: unknown } | undefined;

  const terms: RetryTerms = {
    timeoutMs: tool.timeoutMs,
    timeLeftMs: () => run.timeLeftMs,
    // The intent is stored outside the attempt, so that a slow store does not use up the tool's time.
    beforeAttempt: () => {
      run.record({ type: 'intent', callId });
      return run.save();
    },
    onFailure: (error, { outcomeUnknown = false }) => {
      running = false;
      lastFailure = { error };
      inDoubt ||= outcomeUnknown;
      return tool.idempotent || !(inDoubt || isApprovedOnce);
    },
    onRetry: (event) => run.publishRetry(event, { callId, name }),
  };

  let returned: unknown;
  try {
    returned = await policy.executeIn(run.scope, terms, (scope, attempt) => {
      if (attempt === 1) run.publish({ type: 'act', sessionId, iteration, callId, name, input: call.part.input });
      scope.throwIfAborted();
      running = true;
      const given = toolCall(run, scope, callId, idempotencyKey, call.attempts);
      return attempt === 1 ? tool.execute(input, given) : executeAgain(tool, call, given);
    });
  } catch {
    if (running || (inDoubt && run.scope.aborted)) return unknownResult(name, 'the run was interrupted');
    if (!lastFailure) return { status: 'skipped', output: 'Not run: the run was interrupted.' };
    const problem = describeError(lastFailure.error);
    if (inDoubt && !tool.idempotent) return unknownResult(name, problem);
    const output = [`${name} failed: ${problem}`, config.toolErrorHint].filter(Boolean).join('\n');
    return { status: 'error', output, inDoubt: inDoubt || undefined };
  }

  try {
    const { output, files } = readOutput(returned, config.maxResultChars);
    return { status: 'ok', output, files };
  } catch (error) {
    const output = `${name} ran, but its result could not be stored: ${describeError(error)}. Do not run it again for that.`;
    return { status: 'error', output };
  }
}

/** A retry reads its input afresh, as one after a crash does, since the last attempt may have changed its copy. */
async function executeAgain(tool: Tool<unknown>, { part }: OpenCall, given: ToolCall): Promise<unknown> {
  const checked = await tool.schema.validate(toJson(part.input));
  if (checked.issues) throw misuse('Invalid arguments', describeIssues(checked.issues));
  given.signal.throwIfAborted();
  return tool.execute(checked.value, given);
}

function toolCall(run: ActiveRun, scope: Scope, callId: string, idempotencyKey: string, attempt: number): ToolCall {
  const { sessionId, context } = run;
  const reportUsage = (usage: ModelUsage, modelId?: string): Promise<boolean> => run.reportUsage(usage, modelId);
  return withSignal(scope, { sessionId, context, callId, idempotencyKey, attempt, reportUsage });
}
