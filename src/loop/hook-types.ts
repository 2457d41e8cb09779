import type { PendingCall } from '../journal/ending.js';
import type { CallStatus, FilePart } from '../model/message.js';
import type { Model, ToolChoice } from '../model/model.js';
import type { RunView } from '../stop/views.js';
import type { Json } from '../support/json.js';
import type { Awaitable } from '../support/scope.js';

/** Ends the run as `stopped`, with `stop` as its reason. */
export interface HookStop<Reason extends string = string> {
  readonly stop: Reason;
  readonly detail?: string | undefined;
}

/** A hook changes nothing unless it returns a decision. Any hook may stop the run. */
type Decides<Decision, Reason extends string> =
  Awaitable<Decision | HookStop<Reason> | false | undefined> | Awaitable<void>;

/** The run as `beforeRun` sees it. Its `messages` do not have the new message yet. */
export interface MessageView<Context = unknown> extends RunView<Context> {
  /** The files that came with the message. */
  readonly files: readonly FilePart[];
  /** No person wrote the message. */
  readonly unattended: boolean;
}

/** What `beforeModel` may change, for the next model call alone. */
export interface ModelDecision {
  /** Replaces the loop's system prompt. */
  readonly system?: string | undefined;
  /**
   * The tools to offer. One that is left out cannot be called. A provider's own tools belong to the model, so withhold
   * those with another `model`, or `toolChoice: 'none'`.
   */
  readonly tools?: readonly string[] | undefined;
  /** Whether the model may, must or must not call a tool. */
  readonly toolChoice?: ToolChoice | undefined;
  /** Replaces the loop's model. */
  readonly model?: Model | undefined;
}

/**
 * What `beforeCall` may decide: refuse the call, ask a person, change its input, or give its result without running
 * it. `'ask'` holds unless a later hook denies or answers the call. A new input is checked against the schema, and
 * later hooks see it.
 */
export type CallDecision =
  'ask' | { readonly deny: string } | { readonly input: object } | { readonly output: unknown };

/** A call's result, as `afterCall` sees it before it is stored. */
export interface CallOutput {
  readonly status: CallStatus;
  readonly output: Json;
  readonly files: readonly FilePart[] | undefined;
}

/**
 * Steps into a run. Each hook is under the run's deadline, and what it decides is recorded, so that it holds through a
 * crash. One that throws fails closed. So does one that returns a decision that the loop does not know. `undefined` or
 * `false` changes nothing.
 */
export interface Hooks<Context = unknown, Call = PendingCall, Reason extends string = string> {
  /**
   * Sees the text of each message, steering included. One that it stops never joins the history. `input` rewrites it.
   * The message is stored before it is checked, so the journal keeps the original. Refusing a steering message stops
   * its run. A throw fails the run as `hook_error`.
   */
  readonly beforeRun?:
    | ((input: string, run: MessageView<Context>) => Decides<{ readonly input: string }, Reason>)
    | undefined;
  /**
   * Runs before each model call. A later hook replaces an earlier one's choice, but cannot bring back a tool that was
   * left out. Changing the tools or the system prompt can cost the provider's cache. If it chose a `model`, or a
   * `system` with a key in it, it is asked again after a crash. A throw fails the run as `hook_error`.
   */
  readonly beforeModel?: ((run: RunView<Context>) => Decides<ModelDecision, Reason>) | undefined;
  /**
   * Sees each call whose input is valid, before any approval. It sees it again if a person edits the input. A throw
   * refuses the call, and the model reads the error's message.
   */
  readonly beforeCall?: ((call: Call, run: RunView<Context>) => Decides<CallDecision, Reason>) | undefined;
  /**
   * Sees what a tool returned or threw, or what was posted for it. `output` replaces that, and its files. It runs
   * before the result is stored, but changes neither the status, `progress` events nor the post itself. A throw
   * withholds the result, and the error goes to the `hook-error` event.
   */
  readonly afterCall?:
    | ((call: Call & CallOutput, run: RunView<Context>) => Decides<{ readonly output: unknown }, Reason>)
    | undefined;
}
