import type { CallResult } from '../journal/entry.js';
import type { OpenCall } from '../journal/run-state.js';
import type { ActiveRun } from '../loop/active-run.js';
import type { Awaitable } from '../support/scope.js';
import type { Tool } from '../tool/tool.js';

/** A call whose input is valid. */
export interface ValidCall {
  readonly call: OpenCall;
  readonly tool: Tool<unknown>;
  /** What the schema makes of its input. */
  readonly input: unknown;
}

/**
 * A result ends the call unrun. `ask` needs a person, unless a later policy ends the call. `later` holds it until the
 * calls before it have run. `changed`: something was recorded, so the call is judged afresh.
 */
export type CallVerdict = CallResult | 'ask' | 'later' | 'changed' | undefined;

/** One rule on whether a call may start. The host's `beforeCall` hooks are one, beside the built-in ones. */
export type CallPolicy = (run: ActiveRun, valid: ValidCall) => Awaitable<CallVerdict>;
