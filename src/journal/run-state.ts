import type { Message, MessagePart, ToolCallPart, ToolMessage } from '../model/message.js';
import type { Finish } from '../model/model.js';
import { NO_USAGE, type Usage } from '../model/usage.js';
import type { Answers } from '../stop/answers.js';
import type { SavedConditions, Stop } from '../stop/monitor.js';
import type { Iteration } from '../stop/views.js';
import { hash } from '../support/hash.js';
import { canonicalJson, type JsonObject, toJson } from '../support/json.js';
import type { Ending, PendingCall } from './ending.js';
import type {
  AgentRecord,
  CallResult,
  ChildRef,
  FactOf,
  HookRecord,
  NoteSource,
  SharedBudget,
  WaitTerms,
} from './entry.js';

/** A call that has been handed to something outside the run, and what it waits for. */
export interface Job {
  readonly part: ToolCallPart;
  /** Recorded intents. Above 0, with no result, the tool may have run. */
  attempts: number;
  /** It waits for a result. */
  wait?: WaitTerms;
  child?: ChildRef;
  /** The session was stopped, so the end of this job begins no run. */
  quiet?: boolean;
  /** Set once it outlives its run: the agent that had been handed the session when the call was made, if any. */
  madeBy?: { readonly active: AgentRecord | undefined };
}

/** A call of the reply in hand. */
export interface OpenCall extends Job {
  part: ToolCallPart;
  result: CallResult | undefined;
  approval?: Omit<FactOf<'approval'>, 'type' | 'callId'> & {
    /** How often a person has been asked. */
    readonly asks: number;
    /** They approved an input of their own. It is `plain` if the schema that they were asked under changed no input. */
    readonly edited?: 'plain' | 'transformed' | undefined;
  };
  /** The unknown calls of the subagents that its `execute` has called. They are stored with its result. */
  leftUnknown?: readonly PendingCall[];
  /** What `beforeCall` decided. */
  checked?: Pick<HookRecord, 'input' | 'ask'> | undefined;
}

export type ClosedCall = OpenCall & { readonly result: CallResult };

/** A reply that asks for nothing more, and so may end the run. */
export interface Answer {
  readonly text: string;
  readonly finish: Finish;
  readonly empty: boolean;
  /** It is the result of a `final` tool, and not a reply. */
  readonly fromTool?: boolean;
}

/** A message that has yet to join the history. */
export interface UserInput {
  readonly content: MessagePart[];
  readonly unattended?: boolean | undefined;
  readonly unchecked?: boolean | undefined;
}

/** A session's latest run, as the fold leaves it. */
export class RunState {
  /** Counts from 1 in the session. It is 0 before the first run. */
  number = 0;
  messageId: string | undefined;
  owner: string | undefined;
  budget: SharedBudget | undefined;
  /** A stop has been posted. */
  stopped = false;

  iterations = 0;
  last: Iteration | undefined;
  /**
   * Its iterations (after those that `conditions` has seen), for conditions to catch up with. A live run keeps none, so
   * that a compaction frees them, and a reader drops them when there are many.
   */
  finished: Iteration[] | undefined;
  usage: Usage = NO_USAGE;
  elapsedMs = 0;
  ending: Ending | undefined;

  /** The text of the latest reply. */
  text = '';
  /** The latest reply's calls, until all have a result. */
  calls: OpenCall[] | undefined;
  /** The latest reply, until it is accepted or answered. */
  answer: Answer | undefined;
  /** The limit that led to a last call for an answer, and whether that call has been made. */
  wrapUp: { readonly stop: Stop; answered: boolean } | undefined;

  /** The message that began the run. */
  message: Message | undefined;
  /** The user has written since the last iteration. */
  afterUser = true;
  /** The nudges given since the last iteration. */
  nudges: readonly string[] | undefined;
  /** How often each kind of correction has been given. */
  corrections: Partial<Record<NoteSource, number>> | undefined;
  /** The prompt was compacted for an overflow, and the model has not replied since. */
  overflowed = false;
  /** Takeovers since the run last made progress. */
  crashes = 0;

  /** The position of its first entry, unless that is 0. */
  declare start?: number | undefined;
  /** The state of its conditions, as a snapshot held it. */
  declare conditions?: SavedConditions | undefined;

  // A run without hooks has none of these, and so does not pay for them.
  /** The run's message, until `beforeRun` has passed it. */
  declare unchecked?: UserInput | undefined;
  /** The hash of its message as it was sent, if that came with a history or `beforeRun` could rewrite it. */
  declare digest?: string | undefined;
  /** The messages that the run before left unchecked. They go first, and a refusal of one stops nothing. */
  declare leftOver?: UserInput[] | undefined;
  /** What `beforeModel` decided for the next model call. */
  declare setup?: HookRecord | undefined;
  /** The only tools that the reply in hand may call. */
  declare offered?: readonly string[] | undefined;
  /** A hook has stopped the run. */
  declare halt?: Stop | undefined;
  declare answers?: Answers | undefined;
  /** A handoff that waits for the other calls of its reply, and how many iterations came before the last one. */
  declare handoff?: FactOf<'handoff'> | undefined;
  declare handedOffAfter?: number | undefined;
}

/** A call's input: as a person saw it when they were asked, or else as a hook or the model gave it. */
export function inputOf(job: Job): JsonObject {
  const call = job as OpenCall;
  return call.approval?.input ?? checkedInput(call);
}

export function inputDigest(input: unknown): string {
  return hash(canonicalJson(toJson(input)));
}

/** A call's input as `beforeCall` left it. */
export function checkedInput({ part, checked }: OpenCall): JsonObject {
  return checked?.input ?? part.input;
}

/** The calls of the reply in hand that have no result yet. */
export function openCalls({ calls = [] }: RunState): OpenCall[] {
  return calls.filter(({ result }) => !result);
}

export function toolMessage({ id, name }: ToolCallPart, { output, files, status }: CallResult): ToolMessage {
  return files
    ? { role: 'tool', callId: id, name, output, files, status }
    : { role: 'tool', callId: id, name, output, status };
}
