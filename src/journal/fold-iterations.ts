// Part of the fold. How a reply, and what becomes of its calls, make an iteration.

import { answerOf, hasFiles, isCall, type MessagePart } from '../model/message.js';
import { hasSubstance } from '../model/reply.js';
import { addUsage, isMeasured } from '../model/usage.js';
import type { FinishedCall, Iteration } from '../stop/views.js';
import { asText, deepFreeze } from '../support/json.js';
import { isBlank } from '../support/text.js';
import type { FactOf } from './entry.js';
import { type ClosedCall, checkedInput, inputDigest, inputOf, type OpenCall, toolMessage } from './run-state.js';
import type { SessionState } from './session-state.js';

export function foldReply(session: SessionState, { content, finish, usage }: FactOf<'reply'>): Iteration | undefined {
  expectNoOpenCalls(session);
  const { run, prompt } = session;
  const parts = content.filter(isCall);
  const text = answerOf(content);
  const kept = hasSubstance(content);
  const empty = parts.length === 0 && isBlank(text) && !content.some((part) => part.type === 'file');
  if (session.uncut ?? session.outageMs) session.uncut = session.outageMs = undefined;
  if (session.newFilesRefused) session.newFilesRefused = !prompt.messages.slice(prompt.answeredCount).some(hasFiles);
  if (kept) prompt.push({ role: 'assistant', content });
  if (kept && isMeasured(usage)) prompt.measure(usage.inputTokens + usage.outputTokens);

  run.usage = addUsage(run.usage, usage);
  run.text = text;
  prompt.mayHaveBeenSent = false;
  if (session.unread && !content.some(isMarkedUnread)) session.unread = undefined;
  if (run.setup ?? run.offered) {
    run.offered = run.setup?.toolChoice === 'none' ? [] : run.setup?.tools;
    run.setup = undefined;
  }
  run.crashes = 0;
  run.overflowed = false;
  if (run.wrapUp) run.wrapUp.answered = true;
  if (run.corrections && !empty) run.corrections.empty = 0;
  if (run.corrections && finish !== 'length') run.corrections['cut-off'] = 0;
  if (run.corrections && content.some(isCall)) run.corrections['failed-call'] = 0;

  const goesOn = finish !== 'refusal' && (parts.length > 0 || (finish === 'continue' && kept));
  run.answer = goesOn ? undefined : { text, finish, empty };
  if (parts.length === 0) return finishIteration(session, []);
  run.calls = parts.map((part) => ({ part, attempts: 0, result: undefined }));
  session.unanswered = new Map();
  for (const call of run.calls) session.unanswered.set(call.part.id, call);
  return undefined;
}

/** A coding agent's adapter marks a reply that was made before the agent had heard the latest messages. */
function isMarkedUnread({ providerData }: MessagePart): boolean {
  return Object(providerData).loopwright?.unread === true;
}

export function foldApproval(
  session: SessionState,
  { callId, state, input, digest, schema, expiresAt }: FactOf<'approval'>,
): void {
  const call = openCall(session, callId);
  const asks = call.approval?.asks ?? 0;
  session.posts?.decisions.delete(callId);
  if (state === 'asked') call.approval = { state, asks: asks + 1, input, digest, schema, expiresAt };
  else if (!input) call.approval = { ...call.approval, state, asks };
  else {
    const edited = call.approval?.digest === inputDigest(inputOf(call)) ? 'plain' : 'transformed';
    call.approval = { state, asks, schema: call.approval?.schema, edited };
    call.checked = undefined;
    call.part = session.prompt.editCall(call.part, input);
  }
}

export function foldResult(session: SessionState, result: FactOf<'result'>): Iteration | undefined {
  const { run } = session;
  const { callId, cause } = result;
  const call = openCall(session, callId);
  call.result = result;
  deepFreeze(result.output);
  deepFreeze(result.files);
  if (result.status === 'ok' || result.status === 'error') run.crashes = 0;
  session.posts?.decisions.delete(callId);
  if (cause === 'resolved') session.posts?.outcomes.delete(callId);
  if (cause === 'under-way')
    session.jobs = (session.jobs ?? new Map()).set(callId, {
      ...call,
      result: undefined,
      madeBy: { active: session.active },
    });
  else if (call.child && !mayGoOn(session, call, result)) session.childUsage?.delete(call.child.sessionId);
  session.unanswered?.delete(callId);
  if (session.unanswered?.size) return undefined;

  // Results arrive as the tools finish, and join the history in call order once all are in.
  const batch = run.calls as ClosedCall[];
  const final = batch.find((closed) => closed.result.final)?.result;
  if (final && !run.handoff) {
    run.text = asText(final.output);
    run.answer = { text: run.text, finish: 'stop', empty: false, fromTool: true };
  }
  if (run.handoff) applyHandoff(session);
  run.calls = session.unanswered = undefined;
  session.unknown.afterBatch(batch);
  for (const closed of batch) session.prompt.pushResult(toolMessage(closed.part, closed.result));
  const iteration = finishIteration(session, batch.filter(isOver).map(finishedCall));
  if (iteration.calls.length === 0) run.last = { ...iteration, goesOn: true };
  return run.last;
}

/** A call that a later one carries on has neither failed nor succeeded, so conditions are not told of it. */
function isOver({ result }: ClosedCall): boolean {
  return result.cause !== 'unfinished' || result.status !== 'ok';
}

/** Whether an equal call could take up this call's child again. */
function mayGoOn({ unknown }: SessionState, { part }: OpenCall, { status, inDoubt }: FactOf<'result'>): boolean {
  return status !== 'ok' && (status === 'unknown' || inDoubt === true || unknown.equalTo(part) !== undefined);
}

export function applyHandoff(session: SessionState): void {
  const { run } = session;
  session.active = run.handoff?.agent;
  run.handoff = undefined;
  run.handedOffAfter = run.iterations + Number(run.calls !== undefined);
}

function finishIteration(session: SessionState, calls: readonly FinishedCall[]): Iteration {
  const { run } = session;
  run.last = { text: run.text, calls, afterUser: run.afterUser };
  run.iterations++;
  run.afterUser = false;
  run.nudges = undefined;
  return run.last;
}

function finishedCall(call: ClosedCall): FinishedCall {
  const { part, result } = call;
  const { status, output, files, polling = false } = result;
  return { callId: part.id, name: part.name, input: checkedInput(call), status, output, files, polling };
}

export function openCall(session: SessionState, callId: string): OpenCall {
  const call = session.unanswered?.get(callId);
  if (!call) throw new Error(`the call "${callId}" is not open`);
  return call;
}

export function expectNoOpenCalls(session: SessionState): void {
  if (session.run.calls) throw new Error('the calls before it have no results');
}
