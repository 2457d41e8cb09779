import type { PendingCall } from '../journal/ending.js';
import type { NoteSource } from '../journal/entry.js';
import type { MessagePart, ToolCallPart, ToolMessage } from '../model/message.js';
import type { Delta, Finish } from '../model/model.js';
import type { ModelUsage } from '../model/usage.js';
import type { EventTypes } from '../support/emitter.js';
import type { RunResult } from './result.js';

interface InSession {
  readonly sessionId: string;
  /** Set on a subagent's event, which its parent passes on: the calls that lead to it, outermost first. */
  readonly path?: readonly { readonly callId: string; readonly name: string }[] | undefined;
}

interface InIteration extends InSession {
  /** The iteration under way, counted from 1 in each run. */
  readonly iteration: number;
}

/** A value of which any part may be missing yet. */
export type PartialOutput<Value> = Value extends readonly (infer Item)[]
  ? readonly PartialOutput<Item>[]
  : Value extends object
    ? { readonly [Key in keyof Value]?: PartialOutput<Value[Key]> }
    : Value extends string
      ? string
      : Value;

/** Everything that a loop or a run emits. Each `start` is followed by one `end`. */
export type LoopEvent<Output = unknown, Reason extends string = string, Call = PendingCall> =
  /** A run was begun, or taken up again. */
  | (InSession & {
      readonly type: 'start';
      readonly resumed: boolean;
      readonly messageId: string | undefined;
      /** The caller chose the session's id. */
      readonly named: boolean;
      /** The message was passed with `unattended`. */
      readonly unattended: boolean;
    })
  /** A piece of a reply that is being streamed. A `retry` of the model voids the pieces before it. */
  | (InIteration & { readonly type: 'delta'; readonly kind: Delta['type']; readonly text: string })
  /** The answer so far, for a loop with an `output` schema. It is not validated. */
  | (InIteration & { readonly type: 'partial'; readonly value: PartialOutput<Output> })
  /** The model replied. `durationMs` includes its retries. */
  | (InIteration & {
      readonly type: 'think';
      readonly text: string;
      readonly calls: readonly ToolCallPart[];
      readonly content: readonly MessagePart[];
      readonly finish: Finish;
      readonly usage: ModelUsage;
      readonly modelId: string | undefined;
      readonly durationMs: number;
    })
  /** A tool is starting, and the intent to call it is stored. */
  | (InIteration & Call & { readonly type: 'act' })
  /** A tool called `call.progress`, or yielded a value. */
  | (InIteration & {
      readonly type: 'progress';
      readonly callId: string;
      readonly name: string;
      readonly value: unknown;
    })
  /** The conversation goes to another agent, once the reply's other calls are over. */
  | (InIteration & { readonly type: 'handoff'; readonly from: string | undefined; readonly to: string })
  /** `afterCall` threw, so a result was withheld. */
  | (InIteration & { readonly type: 'hook-error'; readonly hook: 'afterCall'; readonly error: unknown })
  /** A call got its result. One that never started has no `act`. */
  | (InIteration & Omit<ToolMessage, 'role'> & { readonly type: 'observe'; readonly durationMs: number })
  /** An attempt failed and another follows. `call` is set for a tool, and not for the model. */
  | (InIteration & {
      readonly type: 'retry';
      readonly call: { readonly callId: string; readonly name: string } | undefined;
      readonly attempt: number;
      readonly delayMs: number;
      readonly error: unknown;
    })
  /** The loop told the model something: a condition's nudge, a correction, or the request to wrap up. */
  | (InIteration & { readonly type: 'nudge'; readonly source: NoteSource | 'wrap-up'; readonly text: string })
  /** The prompt was cut from `before` messages to `after`. */
  | (InIteration & { readonly type: 'compact'; readonly before: number; readonly after: number })
  /** Usage that no `think` reports: a summary's, a failed attempt's, or what was given to `reportUsage`. */
  | (InIteration & { readonly type: 'usage'; readonly usage: ModelUsage; readonly modelId: string | undefined })
  /** The store acknowledged a write. The journal now has `length` entries. */
  | (InSession & { readonly type: 'checkpoint'; readonly length: number })
  /** The run ended or paused. `durationMs` is the time since its `start`. */
  | (InSession & {
      readonly type: 'end';
      readonly result: RunResult<Output, Reason, Call>;
      readonly durationMs: number;
    });

export const LOOP_EVENTS: EventTypes<LoopEvent> = {
  start: true,
  delta: true,
  partial: true,
  progress: true,
  handoff: true,
  'hook-error': true,
  think: true,
  act: true,
  observe: true,
  retry: true,
  nudge: true,
  compact: true,
  usage: true,
  checkpoint: true,
  end: true,
};
