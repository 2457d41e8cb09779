import type { ToolCallPart } from '../model/message.js';
import { canonicalJson } from '../support/json.js';
import type { CallResult } from './entry.js';

/** A call that may or may not have taken effect. */
interface Doubt {
  /** The first such call, whose idempotency key an equal one inherits. */
  readonly callId: string;
  /** Since then the model has made no other call and the user has not written, so a repeat would be blind. */
  blind: boolean;
}

/** The same for calls of one tool with equal input. */
export function callFingerprint({ name, input }: Pick<ToolCallPart, 'name' | 'input'>): string {
  return canonicalJson([name, input]);
}

/** The calls of a session whose outcome is unknown. It is nearly always empty, and then costs nothing. */
export class Doubts {
  #byCall: Map<string, Doubt> | undefined;

  about(call: ToolCallPart): Doubt | undefined {
    return this.#byCall?.size ? this.#byCall.get(callFingerprint(call)) : undefined;
  }

  afterBatch(batch: readonly { readonly part: ToolCallPart; readonly result: CallResult }[]): void {
    if (this.#byCall && batch.some(({ part }) => !this.about(part)?.blind)) this.allowRepeats();
    for (const { part, result } of batch) {
      if (result.status === 'ok' && this.about(part)) this.#byCall?.delete(callFingerprint(part));
    }
    for (const { part, result } of batch) {
      if (result.status !== 'unknown' && !result.inDoubt) continue;
      this.#byCall ??= new Map();
      this.#byCall.set(callFingerprint(part), { callId: this.about(part)?.callId ?? part.id, blind: true });
    }
  }

  allowRepeats(): void {
    for (const doubt of this.#byCall?.values() ?? []) doubt.blind = false;
  }

  /** After a finished task, an equal call is new work and must not inherit an old key. */
  forgetAllowed(): void {
    for (const [key, { blind }] of this.#byCall ?? []) if (!blind) this.#byCall?.delete(key);
  }
}
