import type { CallStatus, Ending, ResultCause, Usage } from '../index.js';

/** Items are plain JSON and small. The entry at `position` has what their texts leave out. */
interface Placed {
  /** Unique in its journal, and the same wherever the fold began. */
  readonly id: string;
  /** The item that it belongs under. A run has none, and nor has a post that came between runs. */
  readonly parent: string | undefined;
  readonly position: number;
  /** The time of day. Format 1 has it only where a run begins, is taken up or ends. */
  readonly at: number | undefined;
  /** The run's working time so far. */
  readonly ms: number;
  /** The start of its text, as it is stored: make it harmless before you show it. */
  text: string;
}

/** One task, from its message, which is the `text`, to its ending. */
export interface RunItem extends Placed {
  readonly kind: 'run';
  /** Counts from 1. It is not known to a fold that began in the middle of the journal. */
  readonly number: number | undefined;
  /** A trigger sent it, as the nth of all its rounds in this session. */
  readonly round: number | undefined;
  readonly unattended: boolean;
  readonly agent: string | undefined;
  readonly files: number;
  iterations: number;
  /** All that it has spent, with its children. */
  usage: Usage;
  /** Its whole working time. */
  durationMs: number;
  ending: Ending | undefined;
}

/** One reply of the model. Its calls belong under it. */
export interface IterationItem extends Placed {
  readonly kind: 'iteration';
  readonly number: number;
  readonly modelId: string | undefined;
  readonly usage: Usage;
  readonly promptTokens: number | undefined;
  readonly files: number;
  /** The working time since the entry before it. */
  readonly durationMs: number;
}

/** A call to a tool. Its `position` is the reply's, and its `text` is the input as JSON. */
export interface CallItem extends Placed {
  readonly kind: 'call';
  readonly callId: string;
  readonly name: string;
  /** The name, with a number if the reply calls that tool more than once: `search[2]`. */
  readonly label: string;
  /** A call that is `running` in a session that is not may be among the status's `unknown` calls. */
  state: 'queued' | 'asking' | 'running' | 'waiting' | 'expired' | CallStatus;
  attempts: number;
  /** The entry whose `input` replaced the model's, if a person, a hook or the schema's defaults did. */
  inputPosition: number | undefined;
  /** The `result`, or the `outcome` that was posted after it. */
  resultPosition: number | undefined;
  output: string | undefined;
  cause: ResultCause | undefined;
  files: number;
  /** The working time from its first attempt to its result. */
  durationMs: number | undefined;
}

/** A subagent's session, whose own journal makes a timeline in turn. Its `usage` is part of its run's. */
export interface ChildItem extends Placed {
  readonly kind: 'child';
  readonly sessionId: string;
  /** The message that began its run there. A child that a tool's own code started has none. */
  readonly messageId: string | undefined;
  usage: Usage;
}

export type Mark =
  | 'crash'
  | 'resume'
  | 'retry'
  | 'wait'
  | 'nudge'
  | 'note'
  | 'compaction'
  | 'steer'
  | 'handoff'
  | 'hook'
  | 'usage'
  | 'post'
  | 'end';

/** Anything else that happened. */
export interface MarkItem extends Placed {
  readonly kind: 'mark';
  readonly mark: Mark;
  /** What happened, in a few words. It may hold a stored name or reason. */
  readonly label: string;
  readonly usage: Usage | undefined;
}

export type Item = RunItem | IterationItem | CallItem | ChildItem | MarkItem;
