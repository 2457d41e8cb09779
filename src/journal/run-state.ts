import type { Message, ToolCallPart, ToolMessage } from '../model/message.js';
import type { Finish } from '../model/model.js';
import { NO_USAGE, type Usage } from '../model/usage.js';
import type { Stop } from '../stop/monitor.js';
import type { Iteration } from '../stop/views.js';
import type { CallResult, ChildRef, Ending, FactOf, NoteSource, SharedBudget, WaitTerms } from './entry.js';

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
}

/** A call of the reply in hand. */
export interface OpenCall extends Job {
  part: ToolCallPart;
  result: CallResult | undefined;
  approval?: Omit<FactOf<'approval'>, 'type' | 'callId'> & {
    /** How often a person has been asked. */
    readonly asks: number;
  };
}

export type ClosedCall = OpenCall & { readonly result: CallResult };

/** A reply that asks for nothing more, and so may end the run. */
export interface Answer {
  readonly text: string;
  readonly finish: Finish;
  readonly empty: boolean;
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
  /** All its iterations, for conditions to catch up with. A live run keeps none, so that a compaction frees them. */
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
