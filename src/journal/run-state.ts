import type { Message, ToolCallPart, ToolMessage } from '../model/message.js';
import type { Finish } from '../model/model.js';
import { NO_USAGE, type Usage } from '../model/usage.js';
import type { Stop } from '../stop/monitor.js';
import type { Iteration } from '../stop/views.js';
import type { CallResult, Ending, NoteSource } from './entry.js';

/** A call of the reply in hand. */
export interface OpenCall {
  readonly part: ToolCallPart;
  /** Recorded intents. Above 0, with no result, the tool may have run. */
  attempts: number;
  approval: 'asked' | 'granted' | undefined;
  result: CallResult | undefined;
}

/** A reply that asks for nothing more, and so may end the run. */
export interface Answer {
  readonly text: string;
  readonly finish: Finish;
  readonly empty: boolean;
}

/** A session's latest run, as the fold leaves it. */
export class RunState {
  iterations = 0;
  last: Iteration | undefined;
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

export function toolMessage({ id, name }: ToolCallPart, { output, files, status }: CallResult): ToolMessage {
  return files
    ? { role: 'tool', callId: id, name, output, files, status }
    : { role: 'tool', callId: id, name, output, status };
}

export function unknownResult(name: string, cause: string): CallResult {
  const output =
    `Outcome unknown: ${cause}. The call to ${name} had started, so it may have happened. ` +
    'Check before you repeat it.';
  return { status: 'unknown', output };
}

/** The result of a call that its run will not get back to. */
export function abandonedResult({ part, attempts, approval }: OpenCall, cause: string): CallResult {
  if (attempts > 0) return unknownResult(part.name, cause);
  return approval === 'asked'
    ? { status: 'denied', output: `Not run: it was not approved, and ${cause}.` }
    : { status: 'skipped', output: `Not run: ${cause}.` };
}
