import type { CallStatus, FilePart, Message } from '../model/message.js';
import type { ModelUsage, Usage } from '../model/usage.js';
import type { Json, JsonObject } from '../support/json.js';
import type { Awaitable } from '../support/scope.js';
import type { HookCall } from '../tool/tool.js';

/** What every condition can see, in a run or across a trigger's rounds. */
export interface Progress {
  /** Includes the reply whose calls are about to run. */
  readonly usage: Usage;
  /** Working time: not the time spent paused or dead. */
  readonly elapsedMs: number;
}

/** For a condition or a hook that calls a model itself. */
export interface Spending {
  /** Whether the budgets allow another model call. */
  readonly canSpend: boolean;
  /** Counts such a call against the budgets. Resolves to whether they allow more. */
  readonly reportUsage: (usage: ModelUsage, modelId?: string) => Promise<boolean>;
  /**
   * Calls `ask` at most once for each iteration or round, however often a condition is checked. Its answer is recorded,
   * so it holds after a restart. `ask` is given the last answer under that name. In a hook, it always asks.
   */
  readonly once: <Value extends Json>(
    name: string,
    ask: (previous: Value | undefined) => Awaitable<Value>,
  ) => Promise<Value>;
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
  /** @internal It made calls, but a later iteration carries all of them on. */
  readonly goesOn?: true;
}

/** A run as a condition or a hook sees it. */
export interface RunView<Context = unknown> extends Progress, Spending, HookCall<Context> {
  /** How many iterations have finished. */
  readonly iterations: number;
  /** The last finished iteration. */
  readonly last: Iteration | undefined;
  /** The history so far, fit to send: a call that has yet to run shows as `skipped`. Each read copies the list. */
  readonly messages: readonly Message[];
}
