import type { CallResult, ChildRef } from '../journal/entry.js';
import { childId } from '../journal/keys.js';
import { unknownResult } from '../journal/results.js';
import { inputOf, type Job, type OpenCall, openCalls } from '../journal/run-state.js';
import type { SessionState } from '../journal/session-state.js';
import { type ToolCallPart, userMessage } from '../model/message.js';
import { LoopwrightError } from '../support/errors.js';
import { Scope } from '../support/scope.js';
import { startTimer } from '../support/timer.js';
import type { Tool } from '../tool/tool.js';
import { ActiveRun } from './active-run.js';
import { returnedResult } from './call-tool.js';
import { unfinishedChildResult, withUnknownCalls } from './child-result.js';
import type { LoopCore } from './core.js';
import type { LoopEvent } from './events.js';
import { configOfJob } from './handoff.js';
import { perform } from './lifecycle.js';
import { type LoopConfig, PARENT_LIMIT } from './options.js';
import { explain, isLost, type RunResult, storeFailure } from './result.js';
import type { Task } from './task.js';

/** On the `execute` of an `asTool`, the loop behind it. The calling loop runs that itself, so that it can pause and resume. */
export const SUBAGENT: unique symbol = Symbol.for('loopwright.subagent');

export function subagentOf(tool: Tool | undefined): LoopCore | undefined {
  return (tool?.execute as { [SUBAGENT]?: LoopCore } | undefined)?.[SUBAGENT];
}

/** One call of a subagent. */
export interface ChildCall {
  readonly inner: LoopCore;
  readonly part: Pick<ToolCallPart, 'id' | 'name'>;
  readonly ref: ChildRef;
  readonly task: string;
  readonly context: unknown;
  readonly signal: Scope | AbortSignal;
  /** The child may exist already. */
  readonly known: boolean;
  /** It goes on even if its run is over. */
  readonly retry?: boolean;
  readonly isInTool?: true;
}

/** Begins or resumes a call's child session. Resolves to the call's result, or to nothing if the child pauses. */
export async function callChild(run: ActiveRun, call: OpenCall): Promise<CallResult | undefined> {
  if (call.child) return continueChild(run, call);
  const { id: callId, name } = call.part;
  const { sessionId, iteration, state } = run;
  try {
    // After an unfinished equal call, the same child goes on, so that it knows what it has done and keeps its keys.
    const keyFrom = state.unknown.equalTo(call.part)?.keyFrom;
    const isTaken = state.run.calls?.some(
      (other) => other.child?.sessionId === childId(sessionId, `${state.epoch}:${keyFrom}`),
    );
    const inherits = keyFrom !== undefined && !isTaken && !state.jobs?.has(keyFrom);
    const id = childId(sessionId, `${state.epoch}:${inherits ? keyFrom : callId}`);
    if (inherits) call.child = { sessionId: id, messageId: callId };
    const earlier = inherits ? await run.journal.reading(run.loop.journals.read(id)) : undefined;
    const messageId = (earlier && !needsNewMessage(earlier) && earlier.run.messageId) || callId;
    run.record({ type: 'intent', callId, child: { sessionId: id, messageId } });
    await run.journal.save();
    run.publish({ type: 'act', sessionId, iteration, callId, name, input: inputOf(call) });
    return await continueChild(run, call, inherits ? 'again' : 'new');
  } catch {
    return { status: 'skipped', output: 'Not run: the run was interrupted.', cause: 'interrupted' };
  }
}

/**
 * A run that reached a limit of its own would only stop again. And when its parent left it, its questions lapsed, with
 * any answers that they had.
 */
function needsNewMessage({ run }: SessionState): boolean {
  const { ending } = run;
  if (openCalls(run).some(({ approval, wait }) => approval ?? wait)) return true;
  return ending?.status === 'stopped' && ending.reason !== 'user_interrupted' && ending.reason !== PARENT_LIMIT;
}

export async function continueChild(
  run: ActiveRun,
  job: Job,
  start?: 'new' | 'again',
): Promise<CallResult | undefined> {
  const { part } = job;
  const tool = configOfJob(run, job).tools.get(part.name);
  const inner = subagentOf(tool);
  if (!inner) return unknownResult(part.name, 'unknown-tool', 'this agent no longer has that subagent');

  const scope = new Scope(run.scope);
  const limitMs = tool?.timeoutMs ?? Infinity;
  const cancelTimer = startTimer(limitMs, () =>
    scope.abort(new LoopwrightError('timeout', `Timed out after ${limitMs} ms`)),
  );
  try {
    return await runChild(run, {
      inner,
      part,
      ref: job.child as ChildRef,
      task: String(inputOf(job).task),
      context: run.context,
      signal: scope,
      known: start !== 'new',
      retry: start === 'again',
    });
  } finally {
    cancelTimer();
    scope.close();
  }
}

/** Runs a child until it ends or pauses. It is bounded by its signal as any run is, and never rejects. */
export async function runChild(parent: ActiveRun, call: ChildCall): Promise<CallResult | undefined> {
  const { inner, part, ref, context, signal } = call;
  const { journals } = parent.loop;
  const { sessionId, messageId } = ref;
  const step = { callId: part.id, name: part.name };
  const publish = (event: LoopEvent): void => {
    inner.publish(event);
    parent.publish({ ...event, path: [step, ...(event.path ?? [])] });
  };

  parent.journal.hasStoredSome = true;
  let child: ActiveRun;
  let result: RunResult<unknown>;
  try {
    const isBegun = call.known && (await parent.journal.reading(journals.read(sessionId))).knows(messageId);
    const task: Task = isBegun
      ? { type: 'resume', messageId, retry: call.retry ? 'any' : undefined }
      : { type: 'run', messageId, content: userMessage(call.task).content, unattended: true };
    const request = { task, sessionId, named: true, context, signal };
    const priceOf: LoopConfig['priceOf'] = (...reply) =>
      inner.config.priceOf(...reply) ?? parent.config.priceOf(...reply);
    child = new ActiveRun({ ...inner, config: { ...inner.config, priceOf }, journals }, request, publish, parent);
    if (call.isInTool || parent.isInTool) child.isInTool = true;
    result = (await perform(child, request)) as RunResult<unknown>;
  } catch (error) {
    parent.interrupt(storeFailure(error), error);
    return unknownResult(part.name, 'interrupted', 'the run was interrupted');
  }

  const tree = { state: child.state, children: child.children };
  if (result.status === 'paused') {
    parent.children = (parent.children ?? new Map()).set(sessionId, tree);
    return undefined;
  }
  parent.children?.delete(sessionId);
  if (result.status === 'completed') return withUnknownCalls(returnedResult(parent, part.name, result.output), tree);
  // The child is left as after a crash, and so is its parent: whoever resumes the one resumes the other.
  if (result.status === 'failed' && isLost(result)) parent.interrupt(storeFailure(result.error), result.error);
  const why = `It ended as ${result.reason}. ${explain(result)}\n${result.output}`.trim();
  if (parent.scope.aborted) return withUnknownCalls(unknownResult(part.name, 'interrupted', why), tree);
  return unfinishedChildResult(part.name, tree, 'child-ended', why, inner.config.tools);
}
