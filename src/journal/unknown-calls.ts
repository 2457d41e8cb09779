import type { Message, ToolCallPart } from '../model/message.js';
import { canonicalJson, deepFreeze } from '../support/json.js';
import type { PendingCall } from './ending.js';
import type { ClosedCall } from './run-state.js';

type Call = Pick<ToolCallPart, 'name' | 'input'>;

/** Equal calls that may or may not have taken effect. */
export interface EqualCalls {
  /** Those whose outcome is still to be told. An idempotent call that failed is not among them. */
  calls: PendingCall[];
  /** The id of the call whose idempotency key an equal one inherits. */
  keyFrom: string | undefined;
  /** Since then no other call has run and the user has not written, so a repeat would be blind. */
  blind: boolean;
  /** The prompt has lost all word of them. */
  untold: boolean;
}

export interface SavedUnknownCalls {
  readonly equals: [string, EqualCalls][];
  readonly mayHaveUntold: boolean;
}

/** The same for calls of one tool with equal input. */
export function callFingerprint({ name, input }: Call): string {
  return canonicalJson([name, input]);
}

function hasRun({ attempts, result: { status, cause } }: ClosedCall): boolean {
  return attempts > 0 && (status === 'ok' || status === 'error') && cause !== 'unfinished';
}

/** The calls of a session whose outcome is unknown. It is nearly always empty, and then costs nothing. */
export class UnknownCalls {
  #byFingerprint: Map<string, EqualCalls> | undefined;
  /** Whether `untold` may have anything. */
  mayHaveUntold = false;

  equalTo(call: Call): EqualCalls | undefined {
    return this.#byFingerprint?.size ? this.#byFingerprint.get(callFingerprint(call)) : undefined;
  }

  list(): PendingCall[] {
    return this.#all().flatMap(({ calls }) => calls);
  }

  /** Those that nothing has checked since. */
  unchecked(): PendingCall[] {
    return this.#all().flatMap(({ calls, blind }) => (blind ? calls : []));
  }

  untold(): PendingCall[] {
    return this.#all().flatMap(({ calls, untold }) => (untold ? calls.slice(-1) : []));
  }

  afterBatch(batch: readonly ClosedCall[]): void {
    if (this.#byFingerprint?.size) {
      const ran = batch.filter(hasRun);
      if (ran.some(({ part }) => !this.equalTo(part)?.blind)) this.allowRepeats();
      for (const { part, result } of ran) if (result.status === 'ok') this.#byFingerprint.delete(callFingerprint(part));
    }
    for (const { part, result } of batch) {
      const isOpen = result.status === 'unknown' || result.cause === 'under-way';
      if (isOpen || result.inDoubt) this.#add({ callId: part.id, name: part.name, input: part.input }, isOpen);
      this.addFromOtherSession(result.unknown);
    }
  }

  addFromOtherSession(calls: readonly PendingCall[] | undefined): void {
    for (const call of calls ?? []) {
      this.resolve(call.callId);
      this.#add(call, true);
    }
  }

  /** The true outcome of this call is known now. */
  resolve(callId: string): void {
    for (const [key, equals] of this.#byFingerprint ?? []) {
      if (!equals.calls.some((call) => call.callId === callId)) continue;
      equals.calls = equals.calls.filter((call) => call.callId !== callId);
      if (equals.calls.length === 0) this.#byFingerprint?.delete(key);
    }
  }

  allowRepeats(): void {
    for (const equals of this.#byFingerprint?.values() ?? []) equals.blind = false;
  }

  /** After a finished task, an equal call is new work and must not inherit an old key. */
  dropKeys(): void {
    for (const [key, equals] of this.#byFingerprint ?? []) {
      if (equals.blind) continue;
      equals.keyFrom = undefined;
      if (equals.calls.length === 0) this.#byFingerprint?.delete(key);
    }
  }

  /** The prompt is now `messages`. If `blind`, whatever check the model made has gone with the old one. */
  afterCut(messages: readonly Message[], blind: boolean): void {
    if (!this.#byFingerprint?.size) return;
    const shown = new Set(messages.map((message) => message.role === 'tool' && message.callId));
    for (const equals of this.#all()) {
      equals.untold = equals.calls.some(({ callId }) => !shown.has(callId));
      equals.blind ||= blind && equals.untold;
      this.mayHaveUntold ||= equals.untold;
    }
  }

  markTold(): void {
    for (const equals of this.#all()) equals.untold = false;
    this.mayHaveUntold = false;
  }

  save(): SavedUnknownCalls {
    return { equals: [...(this.#byFingerprint ?? [])], mayHaveUntold: this.mayHaveUntold };
  }

  restore({ equals, mayHaveUntold }: SavedUnknownCalls): void {
    for (const [, { calls }] of equals) for (const { input } of calls) deepFreeze(input);
    this.#byFingerprint = new Map(equals);
    this.mayHaveUntold = mayHaveUntold;
  }

  #add(call: PendingCall, isOpen: boolean): void {
    const equals = this.equalTo(call) ?? { calls: [], keyFrom: undefined, blind: true, untold: false };
    equals.keyFrom ??= call.callId;
    equals.blind = true;
    if (isOpen) equals.calls.push(call);
    this.#byFingerprint ??= new Map();
    this.#byFingerprint.set(callFingerprint(call), equals);
  }

  #all(): EqualCalls[] {
    return [...(this.#byFingerprint?.values() ?? [])];
  }
}
