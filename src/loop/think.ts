import { isCall, type Message, textOf } from '../model/message.js';
import type { ModelRequest } from '../model/model.js';
import type { CleanReply } from '../model/reply.js';
import { type Cut, compact, dueCut, overflowCut } from '../policies/compaction.js';
import { leaveOutRefusedFiles } from '../policies/refused-files.js';
import type { RetryLaterError } from '../retry/retry-policy.js';
import { hasCode } from '../support/errors.js';
import type { ActiveRun } from './active-run.js';
import { type ModelSetup, setUpModelCall } from './before-model.js';
import { BudgetSpent, callModel } from './call-model.js';
import { hasUntoldOutcome } from './late-results.js';
import { observe } from './observe.js';
import { outagePause } from './outage.js';
import { failed, type Outcome } from './result.js';

/** A longer list is lent to the model, since copying it would make each step cost more than the last. */
const MAX_COPIED_MESSAGES = 1000;

/** Makes one model call: for the next reply or, if the prompt must be cut first, for its summary. */
export async function think(run: ActiveRun): Promise<Outcome | undefined> {
  if (run.durable) await run.journal.save();
  // A stop, an outcome or a message may have come during the write, and a hook may have stopped the run.
  if (run.requestedEnding || run.state.run.halt || hasUntoldOutcome(run) || run.deliverSteering()) return undefined;
  const cut = dueCut(run);
  // A summary's request repeats the system prompt and the tools, so it has to wait for those.
  if (cut && !run.config.compaction?.summary) return cutPrompt(run, cut, undefined);

  let setup: ModelSetup | undefined;
  if (run.config.hooks.beforeModel.length > 0 || typeof run.config.ownSystem === 'function') {
    try {
      setup = await setUpModelCall(run);
      if (!setup || run.requestedEnding) return undefined;
    } catch (error) {
      run.scope.throwIfAborted();
      // Steering that came meanwhile is checked first, so that it is not taken for the cause and dropped.
      return run.state.unchecked ? undefined : failed('hook_error', error);
    }
  }
  if (cut) return cutPrompt(run, cut, setup);

  const startedAt = performance.now();
  let reply: CleanReply;
  try {
    reply = await callModel(run, (setup ?? run.config).model, nextRequest(run, setup), true);
  } catch (error) {
    const outcome = outcomeOfError(run, error, startedAt);
    if (!outcome || leaveOutRefusedFiles(run, error)) return undefined;
    const cut = outcome.ending.reason === 'context_overflow' ? overflowCut(run) : undefined;
    return cut ? cutPrompt(run, cut, setup) : outcome;
  }
  recordReply(run, reply, performance.now() - startedAt);
  return undefined;
}

function nextRequest({ config, state }: ActiveRun, setup: ModelSetup | undefined): ModelRequest {
  const { compactedCount, mayHaveBeenSent } = state.prompt;
  let messages: readonly Message[] = state.prompt.messages;
  if (messages.length <= MAX_COPIED_MESSAGES) messages = messages.slice();
  const toolChoice = state.run.wrapUp ? 'none' : (setup?.toolChoice ?? 'auto');
  const request: ModelRequest = {
    system: (setup ?? config).system,
    messages,
    tools: setup?.tools ?? config.toolSpecs,
    toolChoice,
  };
  if (config.output) Object.assign(request, { output: config.output.json });
  if (compactedCount === 0 && !mayHaveBeenSent) return request;
  return { ...request, ...(compactedCount > 0 && { compactedCount }), ...(mayHaveBeenSent && { mayBeRepeat: true }) };
}

/** Calls that must not run get their results at once, so that no write can hold the reply without them. */
function recordReply(run: ActiveRun, reply: CleanReply, durationMs: number): void {
  const { content, finish, usage, modelId, rejected } = reply;
  const { sessionId, iteration } = run;
  const calls = content.filter(isCall);
  const text = textOf(content);
  run.record({ type: 'reply', content, finish, usage, modelId });
  run.publish({ type: 'think', sessionId, iteration, text, calls, content, finish, usage, modelId, durationMs });

  const isLast = finish === 'refusal' || run.state.run.wrapUp;
  if (!isLast && rejected.length === 0) return;
  for (const call of calls) {
    const { cause, output, detail } = rejected.find(({ callId }) => callId === call.id) ?? {};
    if (isLast) observe(run, call, { status: 'skipped', output: 'Not run: the run was ending.', cause: 'run-ended' });
    else if (output) observe(run, call, { status: 'error', output, cause, detail });
  }
}

async function cutPrompt(run: ActiveRun, cut: Cut, setup: ModelSetup | undefined): Promise<Outcome | undefined> {
  const startedAt = performance.now();
  try {
    await compact(run, cut, setup);
    return undefined;
  } catch (error) {
    return outcomeOfError(run, error, startedAt);
  }
}

/** With none, the next check of the conditions ends the run. */
function outcomeOfError(run: ActiveRun, error: unknown, startedAt: number): Outcome | undefined {
  run.scope.throwIfAborted();
  if (error instanceof BudgetSpent) return undefined;
  if (hasCode(error, 'retry_later')) {
    return { ending: { status: 'paused', reason: 'rate_limited', resumeAt: (error as RetryLaterError).resumeAt } };
  }
  const pause = outagePause(run, error, startedAt);
  if (pause) return { ending: pause };
  const { kind } = run.config.modelRetry.classify(error);
  return failed(kind === 'quota' ? 'quota' : kind === 'context-overflow' ? 'context_overflow' : 'model_error', error);
}
