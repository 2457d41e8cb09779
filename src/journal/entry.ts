import type { CallStatus, FilePart, Message, MessagePart } from '../model/message.js';
import type { Finish } from '../model/model.js';
import type { ModelUsage } from '../model/usage.js';
import type { Json, JsonObject } from '../support/json.js';
import type { Entry } from './store.js';

export const JOURNAL_VERSION = 1;

/** A call that waits for a person's decision. */
export interface PendingCall {
  readonly callId: string;
  readonly name: string;
  readonly input: JsonObject;
}

export const FAILURES = [
  'model_error',
  'quota',
  'refused',
  'empty_reply',
  'invalid_output',
  'context_overflow',
  'store_error',
  'superseded',
  'crash_loop',
] as const;

/** Why a run failed. */
export type FailureReason = (typeof FAILURES)[number];

/** Why a run waits for `resume`. */
export type Pause =
  | { readonly status: 'paused'; readonly reason: 'approval'; readonly pending: readonly PendingCall[] }
  | { readonly status: 'paused'; readonly reason: 'rate_limited'; readonly resumeAt: number }
  | { readonly status: 'paused'; readonly reason: 'suspended' | 'forked' };

/** How a run ended, as the journal records it. */
export type Ending =
  | { readonly status: 'completed'; readonly reason: 'agent_declares_done' }
  | { readonly status: 'stopped'; readonly reason: string; readonly detail: string }
  | { readonly status: 'failed'; readonly reason: FailureReason; readonly message: string }
  | Pause;

export const NOTE_SOURCES = ['condition', 'empty', 'cut-off', 'output', 'verify', 'retry', 'files'] as const;

/** What made the loop write to the model. */
export type NoteSource = (typeof NOTE_SOURCES)[number];

/** What became of a call. */
export interface CallResult {
  readonly status: CallStatus;
  readonly output: Json;
  readonly files?: FilePart[] | undefined;
  /** The tool is marked `polling`. */
  readonly polling?: boolean | undefined;
  /** An idempotent call failed, but may have taken effect. An equal call will get the same idempotency key. */
  readonly inDoubt?: boolean | undefined;
}

/** Something that happened in a session. `docs/journal.md` describes each kind. */
export type Fact =
  | {
      readonly type: 'run';
      readonly at: number;
      readonly content: MessagePart[];
      readonly messageId?: string | undefined;
      readonly history?: readonly Message[] | undefined;
      readonly unattended?: boolean | undefined;
    }
  | { readonly type: 'claim'; readonly at: number }
  | {
      readonly type: 'reply';
      readonly content: MessagePart[];
      readonly finish: Finish;
      readonly usage: ModelUsage;
      readonly modelId?: string | undefined;
    }
  | { readonly type: 'approval'; readonly callId: string; readonly state: 'asked' | 'granted' }
  | { readonly type: 'intent'; readonly callId: string }
  | ({ readonly type: 'result'; readonly callId: string } & CallResult)
  | { readonly type: 'usage'; readonly usage: ModelUsage }
  | { readonly type: 'steer'; readonly text: string; readonly messageId?: string | undefined }
  | { readonly type: 'deliver' }
  | { readonly type: 'note'; readonly source: NoteSource; readonly text: string }
  | { readonly type: 'wrap-up'; readonly text: string; readonly reason: string; readonly detail: string }
  | { readonly type: 'compaction'; readonly keepFrom: number; readonly text: string; readonly overflow: boolean }
  | { readonly type: 'end'; readonly at: number; readonly ending: Ending };

/** An entry of a session's journal. `ms` is the run's working time when it was written. */
export type JournalEntry = Entry & Fact & { readonly ms: number };

export type FactOf<Type extends Fact['type']> = Extract<Fact, { type: Type }>;
