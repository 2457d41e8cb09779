// Part of the fold. What the hooks' decisions do to a run.

import { deepFreeze } from '../support/json.js';
import type { FactOf } from './entry.js';
import { openCall } from './fold-iterations.js';
import { foldCheckedMessage } from './fold-messages.js';
import type { SessionState } from './session-state.js';

export function foldHook(session: SessionState, fact: FactOf<'hook'>): void {
  const { run } = session;
  const { hook, stop, input, ask } = fact;
  if (!run.leftOver?.length) run.halt ??= stop;
  if (hook === 'beforeRun') foldCheckedMessage(session, fact);
  else if (hook === 'verify') withdrawAnswer(session);
  else if (hook === 'beforeModel' && !stop) run.setup = { ...fact, partial: fact.partial === true };
  else if (hook === 'beforeCall' && !stop) {
    const call = openCall(session, fact.callId ?? '');
    call.checked = { input: deepFreeze(input), ask };
    if (input && call.approval) call.approval = { ...call.approval, input: undefined };
  }
}

/** An answer that a guardrail has stopped leaves the history, before any prompt has held it. */
function withdrawAnswer(session: SessionState): void {
  if (session.run.answer?.fromTool) session.prompt.withholdResults(session.run.text);
  else if (session.prompt.messages.at(-1)?.role === 'assistant') session.prompt.dropLastReply();
  session.run.text = '';
}
