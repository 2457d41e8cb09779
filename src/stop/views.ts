import type { CallStatus, FilePart, Message } from '../model/message.js';
import type { Usage } from '../model/usage.js';
import type { Json, JsonObject } from '../support/json.js';
import type { HookCall } from '../tool/tool.js';

/** What every condition can see, in a run or across a trigger's rounds. */
export interface Progress {
  /** Includes the reply whose calls are about to run. */
  readonly usage: Usage;
  /** Working time: not the time spent paused or dead. */
  readonly elapsedMs: number;
}

/** A call and its result. */
export interface FinishedCall {
  readonly callId: string;
  readonly name: string;
  readonly input: JsonObject;
  readonly status: CallStatus;
  readonly output: Json;
  readonly files?: FilePart[] | undefined;
  /** The tool is marked `polling`. */
  readonly polling: boolean;
}

/** One model reply, its calls and their results. */
export interface Iteration {
  readonly text: string;
  readonly calls: readonly FinishedCall[];
  /** The user wrote just before this reply: the task, or a steering message. */
  readonly afterUser: boolean;
}

/** A run as a condition sees it. */
export interface RunView<Context = unknown> extends Progress, HookCall<Context> {
  /** How many iterations have finished. */
  readonly iterations: number;
  /** The last finished iteration. */
  readonly last: Iteration | undefined;
  /** The history so far, fit to send: a call that has yet to run shows as `skipped`. Each read copies the list. */
  readonly messages: readonly Message[];
}
