import type { JournalEntry, Message, Sessions } from '../../../index.js';
import type { Guardrails } from '../../../loop/guardrails.js';
import { appendPart } from '../history/to-ui-messages.js';
import type { UIPart } from '../history/types.js';
import { type Call, CallLog, type EntryOf, isQuestion, partOf } from './calls.js';
import { hasReply, type Turn, Turns } from './turns.js';

/** Something that `verify` may yet stop. */
interface UncheckedAnswer {
  show(): void;
  hide(): void;
}

/**
 * What a browser may see of a session: a fold over its journal from the start of any run. The history and the stream
 * are both read off it, so they cannot disagree.
 */
export class Transcript {
  readonly turns = new Turns();
  readonly guardrails: Guardrails;
  /** The history that the session began with. One that replaces it later changes only what the model reads. */
  imported: readonly Message[] = [];
  /** The number of the next entry. */
  position: number;
  /** The position of the last entry that put an end to whatever the model was streaming. */
  lastReplyAt = -1;
  /** Another session has taken its id. */
  isReplaced = false;
  readonly #sessions: Sessions;
  readonly #sessionId: string;
  #epoch: string | undefined;
  readonly #log = new CallLog();
  /** The calls that are shown and have no result, each with its place, and the call that leads to it if it is a subagent's. */
  readonly #open = new Map<Call, { readonly parts: UIPart[]; readonly index: number; readonly via?: Call }>();
  readonly #placed = new WeakSet<Call>();
  readonly #answers: UncheckedAnswer[] = [];
  #isWrappingUp = false;

  constructor(sessions: Sessions, sessionId: string, guardrails: Guardrails, from: number) {
    this.#sessions = sessions;
    this.#sessionId = sessionId;
    this.guardrails = guardrails;
    this.position = from;
  }

  get current(): Turn | undefined {
    return this.turns.begun.at(-1);
  }

  /** The calls that wait for a person or a browser. */
  get questions(): Call[] {
    return [...this.#open.keys()].filter(isQuestion);
  }

  /** Reads to the journal's end. */
  async catchUp(): Promise<this> {
    for await (const entry of this.#sessions.entries(this.#sessionId, { from: this.position })) {
      this.#epoch ??= entry.epoch;
      this.isReplaced ||= entry.epoch !== this.#epoch;
      if (this.isReplaced) return this;
      if (entry.type === 'result') await this.#readSubagents(false);
      else if (entry.type === 'end' && 'pending' in entry.ending) await this.#readSubagents(true);
      this.#add(entry);
      this.position++;
    }
    await this.#readSubagents(false);
    return this;
  }

  /** A subagent's journal is read only if it has paused, and so may have something to ask. */
  async #readSubagents(isPause: boolean): Promise<void> {
    const parents = new Set([...this.#open].map(([call, { via }]) => via ?? (isPause ? call : undefined)));
    for (const parent of parents) await parent?.child?.catchUp(this.#sessions);
    for (const [call, { via }] of this.#open) if (via) this.#refresh(call);
  }

  #add(entry: JournalEntry): void {
    const before = this.current;
    if (entry.type === 'run' && !before) this.imported = (entry.history ?? []).map((message) => this.#visible(message));
    // The ending of a run settles its answer before any steering that is left begins a turn.
    if (entry.type === 'end' && entry.ending.status !== 'paused') this.#settle(this.#isAccepted(entry));
    this.turns.add(entry, this.position);
    const turn = this.current;
    if (!turn) return;
    if (turn !== before || entry.type === 'reply' || entry.type === 'wrap-up') this.#settle(!this.guardrails.answers);
    if (before && turn !== before) closeSteps(before);

    const call = this.#log.add(entry);
    if (call) this.#onCall(turn, call, entry);
    if (entry.type === 'reply') this.#onReply(turn, entry);
    else if (entry.type === 'end') this.#onEnd(turn, entry);
    else if (entry.type === 'claim') turn.ending = undefined;
    else if (entry.type === 'wrap-up' || entry.type === 'run') this.#isWrappingUp = entry.type === 'wrap-up';
    else if ((entry.type === 'hook' && entry.hook === 'verify') || (entry.type === 'note' && entry.source === 'verify'))
      this.#settle(false);
    if (['reply', 'end', 'claim', 'run'].includes(entry.type)) this.lastReplyAt = this.position;
  }

  #onReply({ parts }: Turn, { content, finish }: EntryOf<'reply'>): void {
    const { length } = parts;
    const show = (): void => {
      parts.push({ type: 'step-start' });
      for (const part of content) appendPart(parts, part, 'browser');
    };
    const goesOn = finish === 'continue' || content.some(({ type }) => type === 'tool-call');
    if (goesOn && !this.#isWrappingUp) show();
    else this.#hold({ show, hide: () => parts.splice(length) });
  }

  /** A call is shown once it has been let through. One that a hook or a schema refused is never shown. */
  #onCall({ parts }: Turn, call: Call, entry: JournalEntry): void {
    if (entry.type === 'intent' || (entry.type === 'result' && entry.status === 'ok')) this.#show(parts, call);
    const place = this.#open.get(call);
    if (entry.type !== 'result' || !place) return void this.#refresh(call);

    for (const [inner, { via }] of this.#open) {
      if (via !== call) continue;
      const status = inner.hasStarted ? 'unknown' : isQuestion(inner) && !inner.awaitsResult ? 'denied' : 'skipped';
      inner.result = { status, output: null };
      this.#refresh(inner);
    }
    if (!entry.final) return void this.#refresh(call);
    this.#open.delete(call);
    const put = (part: UIPart): void => void parts.splice(place.index, 1, part);
    const refused: Call = { ...call, result: { status: 'error', output: null } };
    this.#hold({ show: () => put(partOf(call)), hide: () => put(this.#partOf(refused)) });
  }

  #onEnd(turn: Turn, { ending }: EntryOf<'end'>): void {
    turn.ending = ending;
    if (ending.status !== 'paused') closeSteps(turn);
    if (!('pending' in ending)) return;

    const parents = [...this.#open.keys()].filter(({ child }) => child);
    const asked = ending.pending.flatMap(({ callId }) => {
      const via = parents.find(({ child }) => child?.find(callId));
      const call = via?.child?.find(callId) ?? this.#log.calls.get(callId);
      const needsResult = ending.reason === 'waiting' || ending.waiting?.includes(callId);
      return !call || (needsResult && call.hasStarted) ? [] : [{ call, via, needsResult }];
    });
    if (asked.length > 0 && this.#needsNewStep(turn.parts)) turn.parts.push({ type: 'step-start' });
    for (const { call, via, needsResult } of asked) {
      if (needsResult) call.awaitsResult = true;
      this.#show(turn.parts, call, via);
      this.#refresh(call);
    }
  }

  /**
   * The AI SDK's helpers send answers once no call of the last step is open, so questions stand apart from running calls.
   * A call that has yet to start must stay in the last step, since a client runs a tool of its own only there.
   */
  #needsNewStep(parts: readonly UIPart[]): boolean {
    const from = parts.findLastIndex(({ type }) => type === 'step-start');
    const open = [...this.#open].filter(([, { index }]) => index > from);
    const hasInner = parts.slice(from).some((part) => 'callProviderMetadata' in part);
    return !hasInner && open.length > 0 && open.every(([{ hasStarted }]) => hasStarted);
  }

  #show(parts: UIPart[], call: Call, via?: Call): void {
    if (this.#placed.has(call)) return;
    this.#placed.add(call);
    this.#open.set(call, { parts, index: parts.length, ...(via && { via }) });
    parts.push(this.#partOf({ ...call, result: undefined }));
  }

  #refresh(call: Call): void {
    const place = this.#open.get(call);
    if (place) place.parts[place.index] = this.#partOf(call);
    if (call.result) this.#open.delete(call);
  }

  /** Whoever is asked about a call must see its input. */
  #partOf(call: Call): UIPart {
    const { name, result, isInner, approval, awaitsResult } = call;
    const { checkedTools, recallTools, results } = this.guardrails;
    // This session's `afterCall` never sees a result that was posted to a subagent.
    const isWithheld = isInner ? results : recallTools.includes(name);
    if (result && isWithheld) return partOf({ ...call, result: { ...result, output: null } });
    const isUnchecked = checkedTools.includes(name) && !isInner && !approval && !awaitsResult;
    return partOf(isUnchecked ? { ...call, input: {} } : call);
  }

  #visible(message: Message): Message {
    const isRecalled = message.role === 'tool' && this.guardrails.recallTools.includes(message.name);
    return isRecalled ? { ...message, output: null } : message;
  }

  #hold(answer: UncheckedAnswer): void {
    this.#answers.push(answer);
    if (!this.guardrails.answers) answer.show();
  }

  /** A wrap-up is checked, unless the run was cut short. */
  #isAccepted({ ending, interrupted }: EntryOf<'end'>): boolean {
    return !this.guardrails.answers || ending.status === 'completed' || (this.#isWrappingUp && !interrupted);
  }

  #settle(isAccepted: boolean): void {
    for (const answer of this.#answers.splice(0)) {
      if (!isAccepted) answer.hide();
      else if (this.guardrails.answers) answer.show();
    }
  }
}

/**
 * Ends a turn with an empty step if its last one has calls, since `useChat` would take their results for something to
 * send, over and over. And the AI SDK refuses a message with no parts.
 */
function closeSteps(turn: Turn): void {
  const { parts } = turn;
  const last = parts.findLast((part) => part.type === 'step-start' || 'toolCallId' in part);
  if (hasReply(turn) && last?.type !== 'step-start') parts.push({ type: 'step-start' });
}
