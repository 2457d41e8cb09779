import type { CallResult } from '../journal/entry.js';
import { unknownResult } from '../journal/results.js';
import { inputOf, type OpenCall } from '../journal/run-state.js';
import type { Message } from '../model/message.js';
import type { ModelUsage } from '../model/usage.js';
import { expiryOf } from '../policies/approval.js';
import type { ValidCall } from '../policies/policy.js';
import { RetryPolicy, type RetryTerms } from '../retry/retry-policy.js';
import { pendingCall } from '../sessions/tree.js';
import { describeError } from '../support/errors.js';
import { toJson } from '../support/json.js';
import { describeIssues, misuse } from '../support/options.js';
import { type Scope, withSignal } from '../support/scope.js';
import { readOutput } from '../tool/output.js';
import { lastValueOf } from '../tool/progress.js';
import type { Executing, Tool, ToolCall } from '../tool/tool.js';
import { isUnfinished } from '../tool/unfinished.js';
import { Wait, type WaitOptions } from '../tool/wait.js';
import type { ActiveRun } from './active-run.js';
import { afterCall } from './after-call.js';
import { callChild, subagentOf } from './child.js';
import { handOff, Transfer } from './handoff.js';
import { observe } from './observe.js';
import { reportToolUsage } from './spending.js';
import { publishRetry } from './tell.js';

const TWO_RETRIES = new RetryPolicy();
const NO_RETRIES = new RetryPolicy({ maxRetries: 0 });

/** On a `ToolCall`, whose call it is, for a tool that calls a subagent itself. */
export const CALLER: unique symbol = Symbol('caller');

export interface Caller {
  readonly run: ActiveRun;
  readonly open: OpenCall;
  /** How many subagents this attempt has called. */
  children: number;
}

type RunnableTool = Tool<unknown> & Executing<unknown, unknown>;

/** Runs one call to its result or its wait, and stores that. It never rejects: an interruption is a result too. */
export async function callTool(run: ActiveRun, ready: ValidCall): Promise<void> {
  const startedAt = performance.now();
  let result = await start(run, ready);
  if (result && ready.call.leftUnknown) result = { ...result, unknown: ready.call.leftUnknown };
  if (result && run.config.hooks.afterCall.length > 0) result = await afterCall(run, pendingCall(ready.call), result);
  if (result) observe(run, ready.call.part, result, performance.now() - startedAt);
  void run.journal.trySave();
}

function start(
  run: ActiveRun,
  { call, tool, input }: ValidCall,
): Promise<CallResult | undefined> | CallResult | undefined {
  // The calls before it may have spent what was left.
  const spent = call.attempts === 0 && run.overBudget();
  if (spent)
    return { status: 'skipped', output: `Not run: the run reached a limit (${spent.reason}).`, cause: 'budget' };
  if (!tool.execute) return void run.record({ type: 'wait', callId: call.part.id, expiresAt: expiryOf(tool) });
  return subagentOf(tool) ? callChild(run, call) : execute(run, call, tool as RunnableTool, input);
}

async function execute(
  run: ActiveRun,
  call: OpenCall,
  tool: RunnableTool,
  input: unknown,
): Promise<CallResult | undefined> {
  const { id: callId, name } = call.part;
  const { sessionId, iteration, config, state } = run;
  const policy = tool.retry ?? config.toolRetry ?? (tool.idempotent ? TWO_RETRIES : NO_RETRIES);
  const idempotencyKey = `${state.epoch}:${(tool.idempotent && state.unknown.equalTo(call.part)?.keyFrom) || callId}`;

  /** The tool has been started and has not yet been seen to fail. */
  let running = false;
  /** An attempt, here or in an earlier process, may have taken effect. */
  let inDoubt = call.attempts > 0;
  let lastFailure: { readonly error: unknown } | undefined;

  const terms: RetryTerms = {
    timeoutMs: tool.timeoutMs,
    timeLeftMs: () => run.clock.timeLeftMs,
    // The intent is stored outside the attempt, so that a slow store does not use up the tool's time.
    beforeAttempt: () => {
      run.record({ type: 'intent', callId });
      return run.journal.save();
    },
    onFailure: (error, { outcomeUnknown = false }) => {
      running = false;
      lastFailure = { error };
      inDoubt ||= outcomeUnknown;
      // A policy for all tools knows nothing of this one, so it takes proof that nothing happened.
      return tool.idempotent || (!inDoubt && (tool.retry !== undefined || policy.hadNoEffect(error)));
    },
    onRetry: (event) => publishRetry(run, event, { callId, name }),
  };

  let returned: unknown;
  try {
    returned = await policy.executeIn(run.scope, terms, (scope, attempt) => {
      if (attempt === 1) run.publish({ type: 'act', sessionId, iteration, callId, name, input: inputOf(call) });
      scope.throwIfAborted();
      running = true;
      const given = toolCall(run, scope, call, idempotencyKey);
      return attempt === 1 ? lastValueOf(tool.execute(input, given), given) : executeAgain(tool, call, given);
    });
  } catch {
    if (running || (inDoubt && run.scope.aborted)) return unknownResult(name, 'interrupted', 'the run was interrupted');
    if (!lastFailure) return { status: 'skipped', output: 'Not run: the run was interrupted.', cause: 'interrupted' };
    const detail = describeError(lastFailure.error);
    if (inDoubt) return unknownResult(name, 'threw', detail);
    const output = [`${name} failed: ${detail}`, config.toolErrorHint].filter(Boolean).join('\n');
    return { status: 'error', output, cause: 'threw', detail };
  }
  if (returned instanceof Wait) return void run.record({ type: 'wait', callId, ...returned.terms });
  if (isUnfinished(returned))
    return { status: returned.goesOn ? 'ok' : 'skipped', output: returned.text, cause: 'unfinished' };
  return returned instanceof Transfer ? handOff(run, call.part, returned) : returnedResult(run, name, returned);
}

/** The result of a call whose tool returned this. */
export function returnedResult({ config }: ActiveRun, name: string, returned: unknown): CallResult {
  try {
    const { output, files, whole } = readOutput(returned, config.maxResultChars);
    return whole ? { status: 'ok', output, files, whole } : { status: 'ok', output, files };
  } catch (error) {
    const detail = describeError(error);
    const output = `${name} ran, but its result could not be stored: ${detail}. Do not run it again for that.`;
    return { status: 'error', output, cause: 'unstorable', detail };
  }
}

/** A retry reads its input afresh, as one after a crash does, since the last attempt may have changed its copy. */
async function executeAgain(tool: RunnableTool, call: OpenCall, given: ToolCall): Promise<unknown> {
  const checked = await tool.schema.validate(toJson(inputOf(call)));
  if (checked.issues) throw misuse('Invalid arguments', describeIssues(checked.issues));
  given.signal.throwIfAborted();
  return lastValueOf(tool.execute(checked.value, given), given);
}

function toolCall(run: ActiveRun, scope: Scope, call: OpenCall, idempotencyKey: string): ToolCall {
  const { sessionId, context } = run;
  const { part, attempts: attempt } = call;
  const reportUsage = (usage: ModelUsage, modelId?: string): Promise<boolean> => reportToolUsage(run, usage, modelId);
  const progress = (value: unknown): void => {
    const { id: callId, name } = part;
    if (!call.result && !call.wait && !scope.aborted)
      run.publish({ type: 'progress', sessionId, iteration: run.iteration, callId, name, value });
  };
  const caller: Caller = { run, open: call, children: 0 };
  const fields = {
    sessionId,
    context,
    callId: part.id,
    idempotencyKey,
    attempt,
    reportUsage,
    progress,
    wait,
    [CALLER]: caller,
  };
  return Object.defineProperty(withSignal(scope, fields), 'messages', LAZY_MESSAGES) as unknown as ToolCall;
}

/** It is not enumerable, so that logging or spreading a call does not copy the history. */
const LAZY_MESSAGES: PropertyDescriptor = {
  get(this: { [CALLER]: Caller }): Message[] {
    return this[CALLER].run.state.sendableHistory();
  },
};

function wait(options?: WaitOptions): Wait {
  return new Wait(options);
}
