import type { CallStatus, FilePart, Message, MessagePart } from '../model/message.js';
import type { Finish, ToolChoice, ToolSpec } from '../model/model.js';
import type { ModelUsage, Usage, UsageReport } from '../model/usage.js';
import type { Budget } from '../stop/budget.js';
import type { Stop } from '../stop/monitor.js';
import type { Json, JsonObject } from '../support/json.js';
import type { Ending, PendingCall } from './ending.js';
import type { Entry } from './store.js';

export const JOURNAL_VERSION = 2;

export const NOTE_SOURCES = [
  'condition',
  'empty',
  'failed-call',
  'cut-off',
  'output',
  'verify',
  'retry',
  'files',
  'unknown',
  'outcome',
  'expired',
] as const;

/** What made the loop write to the model. */
export type NoteSource = (typeof NOTE_SOURCES)[number];

export const CAUSES = [
  'cut-off',
  'bad-arguments',
  'unknown-tool',
  'invalid-input',
  'check-failed',
  'denied',
  'blind-repeat',
  'cached',
  'threw',
  'unstorable',
  'interrupted',
  'run-ended',
  'budget',
  'unfinished',
  'resolved',
  'expired',
  'under-way',
  'child-ended',
  'policy',
  'hook',
  'withheld',
  'handoff',
] as const;

/** Why a result is something other than what its tool returned. `docs/reference/formats.md` describes each. */
export type ResultCause = (typeof CAUSES)[number];

/** What became of a call. */
export interface CallResult {
  readonly status: CallStatus;
  readonly output: Json;
  /** More of the output, if that is clipped. Only `recall` shows it to the model. */
  readonly whole?: string | undefined;
  readonly files?: FilePart[] | undefined;
  readonly cause?: ResultCause | undefined;
  /** The part of `output` that the loop did not write: an error's message, or the reason for a denial. */
  readonly detail?: string | undefined;
  /** The tool is marked `polling`. */
  readonly polling?: boolean | undefined;
  /** The tool is marked `final`, so this is the run's answer. */
  readonly final?: boolean | undefined;
  /** The call failed, but may have taken effect. An equal call will get the same idempotency key. */
  readonly inDoubt?: boolean | undefined;
  /** The calls that its child session left unknown. */
  readonly unknown?: readonly PendingCall[] | undefined;
}

/** The outcome of a call, given from outside. */
export type CallOutcome =
  | { readonly output: Json; readonly files?: FilePart[] | undefined; readonly error?: undefined }
  | { readonly error: string };

/** Which agent ran. It is recorded whenever it differs from the last. */
export interface AgentRecord {
  /** A digest of the rest. */
  readonly id: string;
  readonly name?: string | undefined;
  readonly system?: string | undefined;
  readonly tools: readonly ToolSpec[];
}

/** Whose work a session is, so that other runners on its store leave it alone. */
export interface Route {
  /** The agent of the driver that sends its rounds. */
  readonly agentId?: string | undefined;
  /** The queue of the workers that serve it. */
  readonly queue?: string | undefined;
  /** The `name` of the loop whose `sessions` were posted to. */
  readonly name?: string | undefined;
}

/** What is left of a budget that spans runs. Being data, it holds in whichever process takes the run up. */
export interface SharedBudget extends Budget {
  /** What earlier runs have spent of it. */
  readonly spent: Usage;
  /** The limits that the driver took from its loop. A user's message is left to those that the loop has by then. */
  readonly ofLoop?: readonly (keyof Budget)[] | undefined;
}

/** A message that begins a run. */
export interface RunMessage {
  readonly content: MessagePart[];
  readonly messageId?: string | undefined;
  readonly history?: readonly Message[] | undefined;
  readonly unattended?: boolean | undefined;
  readonly budget?: SharedBudget | undefined;
  readonly route?: Route | undefined;
}

/** Who takes a run up. */
export interface Ownership {
  /** The token that its process holds in the store. */
  readonly owner?: string | undefined;
  readonly agent?: AgentRecord | undefined;
}

/** The child session that a call runs, and the id of its message there. */
export interface ChildRef {
  readonly sessionId: string;
  readonly messageId: string;
}

/** How long a call waits for its result. */
export interface WaitTerms {
  readonly expiresAt?: number | undefined;
  readonly onExpiry?: CallOutcome | undefined;
}

interface Admission {
  /** The message was stopped before its run began, so it never joins the history. */
  readonly cancelled?: boolean | undefined;
  /** The message joins the history only once `beforeRun` has passed it. */
  readonly unchecked?: boolean | undefined;
}

export const HOOKS = ['beforeRun', 'beforeModel', 'beforeCall', 'afterCall', 'verify'] as const;

/** What the hooks of one kind decided. With none of these, they changed nothing. */
export interface HookRecord {
  readonly stop?: Stop | undefined;
  /** `beforeRun`: the message's new text. */
  readonly text?: string | undefined;
  /** `beforeModel`: the last `system` entry is the prompt. */
  readonly system?: boolean | undefined;
  readonly tools?: readonly string[] | undefined;
  readonly toolChoice?: ToolChoice | undefined;
  /** It also chose a model, or a prompt that holds a secret, and neither can be stored. */
  readonly partial?: boolean | undefined;
  /** `beforeCall`: the call, its new input, and whether it needs approval. */
  readonly callId?: string | undefined;
  readonly input?: JsonObject | undefined;
  readonly ask?: boolean | undefined;
}

/** What the owner of a run records. `docs/reference/formats.md` describes each kind. */
export type RunFact =
  | ({ readonly type: 'run' } & RunMessage & Ownership & Admission)
  | ({
      readonly type: 'claim';
      /** The budget of the driver that takes the run up, in place of the run's. */
      readonly budget?: SharedBudget | undefined;
    } & Ownership)
  | {
      readonly type: 'reply';
      readonly content: MessagePart[];
      readonly finish: Finish;
      readonly usage: ModelUsage;
      readonly modelId?: string | undefined;
    }
  | {
      readonly type: 'attempt';
      readonly error: string;
      /** The provider may have acted on the request. */
      readonly outcomeUnknown?: boolean | undefined;
      readonly usage?: ModelUsage | undefined;
      readonly modelId?: string | undefined;
    }
  | {
      readonly type: 'approval';
      readonly callId: string;
      readonly state: 'asked' | 'granted';
      /** What the person is shown, with its defaults, or what they edited it to, if that is not the call's own input. */
      readonly input?: JsonObject | undefined;
      /** Digests of what the tool would be given, and of its schema. */
      readonly digest?: string | undefined;
      readonly schema?: string | undefined;
      readonly expiresAt?: number | undefined;
    }
  | { readonly type: 'intent'; readonly callId: string; readonly child?: ChildRef | undefined }
  | ({ readonly type: 'wait'; readonly callId: string } & WaitTerms)
  | ({ readonly type: 'result'; readonly callId: string } & CallResult)
  | {
      readonly type: 'usage';
      readonly usage: UsageReport;
      readonly modelId?: string | undefined;
      /** The child session that spent it. */
      readonly child?: string | undefined;
    }
  | {
      readonly type: 'steer';
      readonly text: string;
      readonly messageId?: string | undefined;
      readonly unattended?: boolean | undefined;
      readonly unchecked?: Admission['unchecked'];
    }
  | { readonly type: 'deliver' }
  | ({ readonly type: 'hook'; readonly hook: (typeof HOOKS)[number] } & HookRecord)
  | { readonly type: 'system'; readonly text: string }
  | { readonly type: 'finding'; readonly name: string; readonly step: number; readonly value: Json }
  | {
      readonly type: 'handoff';
      readonly callId?: string | undefined;
      /** Absent when the session goes back to the loop that it belongs to. */
      readonly agent?: AgentRecord | undefined;
    }
  | {
      readonly type: 'note';
      readonly source: NoteSource;
      readonly text: string;
      /** The call whose outcome or expiry it tells of. */
      readonly callId?: string | undefined;
      /** The part of `text` that the loop did not write. */
      readonly detail?: string | undefined;
      /** The calls that this call's child session left unknown. */
      readonly unknown?: readonly PendingCall[] | undefined;
      /** More of `text`, if that is a clipped result. */
      readonly whole?: string | undefined;
      /** The files that go are those from before the last reply. */
      readonly earlier?: boolean | undefined;
    }
  | { readonly type: 'wrap-up'; readonly text: string; readonly reason: string; readonly detail: string }
  | {
      readonly type: 'compaction';
      readonly keepFrom: number;
      readonly text: string;
      readonly overflow: boolean;
      /** Where in `text` a model's summary begins. */
      readonly summaryFrom?: number | undefined;
      /** How much of what people wrote in the messages that go is quoted after `text`. */
      readonly wordChars?: number | undefined;
      /** No message goes. Those from `from` up to `keepFrom` lose their files, and their results are cut to this. */
      readonly resultChars?: number | undefined;
      readonly from?: number | undefined;
      /** It is undone if the run still fails as `context_overflow`. */
      readonly provisional?: boolean | undefined;
    }
  | { readonly type: 'no-summary'; readonly problem: 'blank' | 'cut-off' | 'overflow' }
  | {
      readonly type: 'end';
      readonly ending: Ending;
      /** A signal, a stop or the deadline ended it, wherever it was. */
      readonly interrupted?: boolean | undefined;
    };

/** What anyone may add to a session. It waits in the state until a fact of the owner's takes it up. */
export type Post =
  | ({
      readonly type: 'message';
      readonly messageId: string;
      readonly notBefore?: number | undefined;
      /** It may join the run of this number. Otherwise it begins one of its own. */
      readonly steers?: number | undefined;
      /** A trigger's round, which is withdrawn unless it directly follows the run of this number. */
      readonly follows?: number | undefined;
    } & RunMessage)
  | {
      readonly type: 'decision';
      readonly callId: string;
      readonly approved: boolean;
      readonly input?: JsonObject | undefined;
      readonly reason?: string | undefined;
    }
  | { readonly type: 'outcome'; readonly callId: string; readonly name: string; readonly outcome: CallOutcome }
  | { readonly type: 'stop'; readonly run?: number | undefined; readonly messageId?: string | undefined }
  /** The process with this token is about to delete the session. */
  | { readonly type: 'removal'; readonly owner: string };

/** Something that happened in a session. */
export type Fact = RunFact | Post;

/**
 * An entry of a session's journal. `ms` is the run's working time when it was written, and `at` the time of day, which
 * format 1 has only on `run`, `claim` and `end`.
 */
export type JournalEntry = Entry & Fact & { readonly ms: number; readonly at?: number | undefined };

export type FactOf<Type extends Fact['type']> = Extract<Fact, { type: Type }>;

export function isPost<Some extends { readonly type: string }>(fact: Some): fact is Some & Post {
  const { type } = fact;
  return type === 'message' || type === 'decision' || type === 'outcome' || type === 'stop' || type === 'removal';
}

/** A fact as it is stored: plain JSON, so without the keys that it leaves `undefined`. */
export function toEntry(fact: Fact, epoch: string, ms: number, at: number): JournalEntry {
  const entry: Record<string, unknown> = { v: JOURNAL_VERSION, epoch, ms, at, type: fact.type };
  for (const key in fact) {
    const value = fact[key as keyof Fact];
    if (value !== undefined) entry[key] = value;
  }
  return entry as unknown as JournalEntry;
}
