import type { JournalEntry, JsonObject, Sessions } from '../../../index.js';
import { CALL_ERRORS } from '../history/to-ui-messages.js';
import type { UIToolPart, UIToolState } from '../history/types.js';

export type EntryOf<Type> = Extract<JournalEntry, { type: Type }>;

/** What a journal says of one call. */
export interface Call {
  readonly id: string;
  readonly name: string;
  /** It is a subagent's. */
  readonly isInner: boolean;
  /** What would run, or ran. */
  input: JsonObject;
  asks: number;
  approval?: { readonly id: string; readonly approved?: boolean; readonly reason?: string };
  /** A tool has begun it on the server, so its result is not a browser's to give. */
  hasStarted?: true;
  /** Its run has paused for its result, and none has been posted. */
  awaitsResult?: boolean;
  isAnswered?: true;
  child?: CallLog;
  result?: Pick<EntryOf<'result'>, 'status' | 'output' | 'cause' | 'unknown'> | undefined;
}

/** The calls of one session, by every id under which they may be pending. */
export class CallLog {
  readonly calls = new Map<string, Call>();
  readonly #childId: string | undefined;
  #position = 0;

  constructor(childId?: string) {
    this.#childId = childId;
  }

  /** Folds an entry, and returns the call that it is about. */
  add(entry: JournalEntry): Call | undefined {
    if (entry.type === 'reply') {
      const isInner = this.#childId !== undefined;
      for (const part of entry.content)
        if (part.type === 'tool-call')
          this.calls.set(part.id, { id: part.id, name: part.name, input: part.input, isInner, asks: 0 });
    }
    const call = 'callId' in entry ? this.calls.get(entry.callId ?? '') : undefined;
    if (!call || call.result) return undefined;
    if (entry.type === 'hook' || entry.type === 'approval') call.input = entry.input ?? call.input;

    if (entry.type === 'approval' && entry.state === 'asked') {
      call.approval = { id: ++call.asks > 1 ? `${call.id}_${call.asks}` : call.id };
      this.calls.set(call.approval.id, call);
    } else if (entry.type === 'approval') call.approval = { id: call.approval?.id ?? call.id, approved: true };
    else if (entry.type === 'decision' && call.approval) {
      const { approved, reason } = entry;
      call.approval = { id: call.approval.id, approved, ...(reason && { reason }) };
    } else if (entry.type === 'intent') {
      call.hasStarted = true;
      if (entry.child) call.child ??= new CallLog(entry.child.sessionId);
    } else if (entry.type === 'outcome') call.isAnswered = true;
    else if (entry.type === 'result') call.result = entry;
    return call;
  }

  /** Reads what is new in a subagent's journal, and in those of its own subagents. */
  async catchUp(sessions: Sessions): Promise<void> {
    for await (const entry of sessions.entries(this.#childId as string, { from: this.#position })) {
      this.#position++;
      this.add(entry);
    }
    for (const { child } of this.calls.values()) await child?.catchUp(sessions);
  }

  /** A subagent's call, at any depth. */
  find(id: string): Call | undefined {
    let found = this.calls.get(id);
    for (const { child } of this.calls.values()) found ??= child?.find(id);
    return found;
  }
}

/** Whether the call waits for what a browser could give. */
export function isQuestion({ result, approval, awaitsResult, isAnswered }: Call): boolean {
  return (
    !result && ((approval !== undefined && approval.approved === undefined) || (awaitsResult === true && !isAnswered))
  );
}

export function partOf(call: Call): UIToolPart {
  const { id: toolCallId, name, input, isInner } = call;
  const mark = isInner && { callProviderMetadata: { loopwright: { subagent: true } } };
  return { type: `tool-${name}`, toolCallId, input, ...stateOf(call), ...mark };
}

function stateOf(call: Call): UIToolState {
  const { result, approval, hasStarted, isInner } = call;
  if (!result) {
    if (hasStarted || (call.awaitsResult && !call.isAnswered)) return { state: 'input-available' };
    // A posted result is shown once `afterCall` has seen it. Until then, no browser may take the call for its own.
    if (!approval || call.isAnswered) return { state: 'input-streaming' };
    const { id, approved } = approval;
    return approved === undefined
      ? { state: 'approval-requested', approval: { id } }
      : { state: 'approval-responded', approval: { ...approval, approved } };
  }
  const { status, output, cause } = result;
  if (cause === 'under-way') return { state: 'output-error', errorText: 'The call had no result yet.' };
  // This session's hooks have not seen what a subagent's tool returned. And a subagent's answer ends with a note for the
  // model on the calls that it left unknown, which quotes their inputs.
  const isWithheld = (isInner && hasStarted) || result.unknown !== undefined;
  if (status === 'ok') return { state: 'output-available', output: isWithheld ? null : output };
  if (status === 'denied' && approval && !approval.approved)
    return { state: 'output-denied', approval: { ...approval, approved: false } };
  return { state: 'output-error', errorText: CALL_ERRORS[status] };
}
